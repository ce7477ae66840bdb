//! One budget for all heavy work: who waits, who is refused, and what each holds. These look at
//! the accounting; resident memory is for the benchmarks.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_array::RecordBatch;
use fitstore::grpc::{Client, pb};
use fitstore_core::cancel::Cancel;
use fitstore_core::digest::Digest;
use fitstore_core::error::{Reason, Result};
use fitstore_core::fit::{Fitter, Settings};
use fitstore_core::memory::{Job, Lease, Pool, Pressure};
use fitstore_core::monitor::{Observation, Observer};
use fitstore_core::spec::{Blueprint, Spec};
use fitstore_core::transform::Plan;
use fitstore_registry::store::{Directory, Lock};
use fitstore_registry::versions::{Protection, Reference};
use fitstore_registry::{Budget, Registry};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use crate::support::*;

const MIB: usize = 1 << 20;

fn job(pool: &Pool) -> Job {
    pool.job(Cancel::default())
}

fn reason<T>(result: Result<T>) -> Option<Reason> {
    result.err().map(|error| error.reason())
}

#[test]
fn a_job_waits_for_room_and_may_then_have_the_whole_pool() {
    let pool = Pool::new(1600);
    let first = job(&pool).need(1).unwrap();
    assert_eq!(reason(job(&pool).need(1601)), Some(Reason::LimitExceeded));
    std::thread::scope(|scope| {
        let second = scope.spawn(|| job(&pool).need(1600));
        eventually(|| pool.waiting() == 1);
        assert_eq!(pool.used(), 1);
        drop(first);
        let _second = second.join().unwrap().unwrap();
        assert_eq!(pool.used(), 1600);
    });
    assert_eq!(pool.used(), 0);
}

#[test]
fn a_wait_ends_when_it_is_cancelled_or_too_long() {
    let pool = Pool::new(1600);
    let _full = job(&pool).need(1600).unwrap();
    let cancel = Cancel::default();
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| pool.job(cancel.clone()).need(1));
        eventually(|| pool.waiting() == 1);
        cancel.cancel();
        assert_eq!(reason(waiter.join().unwrap()), Some(Reason::Cancelled));
    });
    assert_eq!(pool.waiting(), 0);

    let impatient = Pool::with_patience(1600, Duration::ZERO);
    let _full = job(&impatient).need(1600).unwrap();
    assert_eq!(reason(job(&impatient).need(1)), Some(Reason::Overloaded));
}

#[test]
fn of_jobs_that_wait_for_each_other_the_youngest_gives_way() {
    let pool = Pool::new(1600);
    let _idle = job(&pool).need(10).unwrap();
    let leases = [390; 3].map(|bytes| job(&pool).need(bytes).unwrap());
    let growing = leases.map(|mut lease| std::thread::spawn(move || reason(lease.resize(1100, 0))));
    assert_eq!(growing.map(|thread| thread.join().unwrap()), [None, None, Some(Reason::Overloaded)]);
}

#[test]
fn jobs_that_grow_to_half_the_pool_all_succeed() {
    let pool = Pool::new(1600);
    let grow = || {
        let mut lease = job(&pool).lease();
        for bytes in (50..=800).step_by(50) {
            lease.resize(bytes, 0).unwrap();
            assert!(pool.used() <= 1600);
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    std::thread::scope(|scope| (0..12).for_each(|_| drop(scope.spawn(grow))));
}

#[test]
fn only_small_jobs_pass_one_that_waits() {
    let pool = Pool::new(1600);
    let first = job(&pool).need(1000).unwrap();
    std::thread::scope(|scope| {
        let second = scope.spawn(|| job(&pool).need(1500));
        eventually(|| pool.waiting() == 1);
        assert!(job(&pool).lease().try_resize(100, 0));
        assert!(!job(&pool).lease().try_resize(200, 0));
        drop(first);
        assert!(second.join().unwrap().is_ok());
    });
}

#[test]
fn urgent_work_overdraws_a_full_pool_one_at_a_time() {
    let pool = Pool::new(1600);
    let _full = job(&pool).need(1600).unwrap();
    let first = pool.urgent(300).unwrap();
    std::thread::scope(|scope| {
        let second = scope.spawn(|| pool.urgent(200));
        eventually(|| pool.waiting() == 1);
        assert_eq!(pool.used(), 1900);
        drop(first);
        let _second = second.join().unwrap().unwrap();
        assert_eq!(pool.used(), 1800);
    });
}

#[test]
fn a_pool_says_when_it_fills_and_empties() {
    static TOLD: Mutex<Vec<Pressure>> = Mutex::new(Vec::new());
    let mut lease = job(&Pool::watched(1200, |pressure| TOLD.lock().unwrap().push(pressure))).lease();
    for (bytes, changes) in [(400, 0), (401, 1), (1200, 1), (301, 1), (300, 2)] {
        lease.resize(bytes, 0).unwrap();
        assert_eq!(*TOLD.lock().unwrap(), [Pressure::High, Pressure::Low][..changes]);
    }
}

/// Rows with the keys `range`, one each.
fn keyed(range: std::ops::Range<i64>) -> RecordBatch {
    table([("k", texts(range.clone().map(|key| format!("key{key}")))), ("y", integers(range.map(|key| key % 3 / 2)))])
}

fn encoding(kind: &str) -> Value {
    supervised("binary", json!([{"kind": kind, "columns": ["k"]}]))
}

fn observe_with(plan: &Plan, batches: &[RecordBatch], settings: Settings) -> Result<Observation> {
    let mut observer = Observer::new(plan, settings)?;
    batches.iter().try_for_each(|batch| observer.push(batch))?;
    observer.finish()
}

/// A row more than one block, of number columns with some missing, a category and a target.
fn wide(columns: i64) -> (Value, RecordBatch) {
    let names: Vec<String> = (0..columns).map(|column| format!("x{column}")).collect();
    let cell = |row: i64, column: i64| if row % 97 == column { NAN } else { (row * (column + 3) % 1013) as f64 / 8.0 };
    let numbers = (0..columns).map(|column| floats((0..8193).map(|row| cell(row, column))));
    let others = [("k".to_owned(), integers((0..8193).map(|row| row / 40))), ("y".to_owned(), integers(0..8193))];
    let steps = json!([{"kind": "standard", "columns": names}, {"kind": "target", "columns": ["k"]}]);
    (supervised("continuous", steps), table(names.into_iter().zip(numbers).chain(others)))
}

#[test]
fn a_wide_observation_spills_its_block_and_keeps_its_bytes() {
    let (spec, rows) = wide(60);
    let trained = fit(&spec, &rows.slice(0, 100));
    let pool = Pool::new(MIB);
    let mut observer = Observer::new(trained.plan(), Settings::new(job(&pool))).unwrap();
    (0..8000).step_by(100).for_each(|first| observer.push(&rows.slice(first, 100)).unwrap());
    // The block has nearly 4 MiB of numbers by now.
    assert!(pool.used() < 3 * MIB / 4, "{}", pool.used());
    observer.push(&rows.slice(8000, 193)).unwrap();
    let whole = observe_with(trained.plan(), std::slice::from_ref(&rows), Settings::default()).unwrap();
    for Observation { distribution, fingerprint } in [observer.finish().unwrap(), whole] {
        assert_eq!(Digest::of(&distribution.to_bytes()), Digest::of(&observe(trained.plan(), &rows).to_bytes()));
        // What release 0.1.0 stores for these rows.
        assert_eq!(format!("{fingerprint:032x}"), "6db3792c5ed8ba9646bcfc7dadcba47c");
    }
    let nowhere = Settings { spill_dir: "no/such/directory".into(), ..Settings::alone(MIB) };
    assert_mentions(&observe_with(trained.plan(), &[rows], nowhere).unwrap_err().to_string(), &["cannot spill"]);
}

#[test]
fn what_was_fitted_within_a_budget_can_be_observed_within_it() {
    let plain = supervised("multiclass", json!([{"kind": "target", "columns": ["k"], "scheme": "plain"}]));
    let (many_columns, wide_rows) = wide(300);
    let cases = [
        (encoding("target"), keyed(0..5000)),
        (encoding("frequency"), keyed(0..5000)),
        (encoding("ordinal"), keyed(0..7000)),
        (plain, keyed(0..5000)),
        (many_columns, wide_rows.slice(0, 200)),
    ];
    for (spec, rows) in cases {
        let rows = [rows];
        let budgets = std::iter::successors(Some(MIB / 4), |memory| Some(memory + memory / 8));
        let fitted = |memory| Some((memory, try_fit_with(&spec, &rows, Settings::alone(memory)).ok()?));
        let (least, trained) = budgets.take(40).find_map(fitted).unwrap();
        assert!(least > MIB / 4, "{spec}");
        let loaded =
            Plan::new(fitstore_core::transform::Fit::from_bytes(&trained.plan().fit().to_bytes()).unwrap()).unwrap();
        for plan in [trained.plan(), &loaded] {
            observe_with(plan, &rows, Settings::alone(least)).unwrap_or_else(|error| panic!("{spec}: {error}"));
        }
    }
}

#[test]
fn a_fit_spills_its_rows_before_it_waits_and_is_the_same_for_it() {
    let rows = table([
        ("k", integers((0..100_000).map(|row| row % 15_000))),
        ("y", integers((0..100_000).map(|row| row % 7 / 6))),
    ]);
    let pool = Pool::new(8 * MIB);
    let blueprint = Blueprint::new(Spec::from_value(encoding("target")).unwrap()).unwrap();
    let mut fitter = Fitter::new(blueprint, Settings::new(job(&pool)));
    fitter.push(&rows).unwrap();
    let with_rows = pool.used();
    let other = job(&pool).need(8 * MIB - with_rows).unwrap();
    let finishing = std::thread::spawn(move || fitter.finish().unwrap());
    eventually(|| pool.waiting() == 1);
    assert!(pool.used() < 7 * MIB);
    drop(other);
    assert!(
        finishing.join().unwrap().plan().fit().to_bytes() == fit(&encoding("target"), &rows).plan().fit().to_bytes()
    );
    assert_eq!(pool.used(), 0);
}

/// A store held by the test, so that its pool can be seen and filled, with `p@1` as `p@prod`.
#[derive(Clone)]
struct Store {
    registry: Arc<Registry>,
    client: Client,
    _sandbox: Arc<Sandbox>,
}

fn arrow(rows: &RecordBatch) -> pb::Batch {
    pb::Batch::arrow(rows).unwrap()
}

fn appending(reference: &str, rows: &RecordBatch) -> pb::ObserveRequest {
    pb::ObserveRequest {
        reference: reference.into(),
        split: "test".into(),
        mode: pb::ObserveMode::Append.into(),
        batch: Some(arrow(rows)),
        ..Default::default()
    }
}

impl Store {
    async fn new(budget: Budget) -> Self {
        let sandbox = Sandbox::new();
        let lock = Lock::try_take(&Directory::new(sandbox.path("store"))).unwrap().unwrap();
        let registry = Registry::open(lock, budget).unwrap();
        let store = Self { client: Client::in_process(registry.clone()), registry, _sandbox: sandbox.into() };
        store.fit(0..1000).await.unwrap();
        set_alias(&store.client, "p", "prod", 1).await.unwrap();
        store
    }

    async fn within(memory: usize) -> Self {
        Self::new(Budget { work: memory, ..Budget::default() }).await
    }

    fn pool(&self) -> &Pool {
        self.registry.pool()
    }

    fn fill(&self) -> Lease {
        job(self.pool()).need(self.pool().size()).unwrap()
    }

    /// Starts `call`, and returns once it waits for memory.
    fn waiting<T: Send + 'static, F>(&self, call: impl FnOnce(Self) -> F) -> JoinHandle<T>
    where
        F: Future<Output = T> + Send + 'static,
    {
        let before = self.pool().waiting();
        let call = tokio::spawn(call(self.clone()));
        eventually(|| self.pool().waiting() > before || call.is_finished());
        assert!(!call.is_finished(), "call {before} did not wait");
        call
    }

    async fn fit(&self, keys: std::ops::Range<i64>) -> Result<pb::Version, Status> {
        fit_remotely(&self.client, fit_request("p", &encoding("target"), arrow(&keyed(keys)))).await
    }

    async fn append(&self, reference: &str, keys: std::ops::Range<i64>) -> Result<u64, Status> {
        let requests = tokio_stream::once(appending(reference, &keyed(keys)));
        Ok(self.client.statistics().observe(requests).await?.into_inner().split.unwrap().rows)
    }

    async fn drift(&self) -> Result<u64, Status> {
        let request = pb::GetDriftRequest { reference: "p@1".into(), split: "test".into(), since: None };
        Ok(self.client.statistics().get_drift(request).await?.into_inner().rows)
    }

    async fn resmooth(&self, reference: &str) -> Result<(), Status> {
        let request = pb::ResmoothRequest {
            reference: reference.into(),
            splits: vec!["test".into()],
            method: pb::ResmoothMethod::Pool.into(),
            ..Default::default()
        };
        self.client.statistics().resmooth(request).await.map(drop)
    }

    async fn report(&self) -> Result<(), Status> {
        self.client.statistics().get_report(pb::GetReportRequest { reference: "p@1".into() }).await.map(drop)
    }

    async fn export(&self) -> Result<pb::ExportVersionResponse, Status> {
        let request = pb::ExportVersionRequest { reference: "p@1".into() };
        Ok(self.client.registry().export_version(request).await?.into_inner().message().await?.unwrap())
    }

    fn delete(&self, reference: &str) {
        self.registry.versions.delete(Reference::parse(reference).unwrap(), Protection::Override).unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_kind_of_heavy_work_waits_for_one_budget_and_serving_does_not() {
    let store = Store::new(Budget { work: 64 * MIB, cache: 1 }).await;
    store.append("p@1", 0..2000).await.unwrap();
    store.fit(0..900).await.unwrap();
    store.fit(0..800).await.unwrap();
    let chunk = store.export().await.unwrap().chunk;
    let served = pb::TransformRequest { request_id: "r".into(), ..request("p@prod", arrow(&keyed(0..5))) };
    transform(&store.client, served).await.unwrap();

    let full = store.fill();
    let verify = pb::VerifyRequest { request_id: "r".into(), batch: Some(arrow(&keyed(0..5))), ..Default::default() };
    let import = pb::ImportVersionRequest { chunk, draft: false };
    let diff = pb::DiffVersionsRequest { before: "p@1".into(), after: "p@2".into() };
    let calls = [
        store.waiting(async |store| store.fit(0..700).await.map(drop)),
        store.waiting(async |store| store.append("p@1", 2000..3000).await.map(drop)),
        store.waiting(async |store| store.drift().await.map(drop)),
        store.waiting(async |store| store.resmooth("p@1").await),
        store.waiting(async |store| store.report().await),
        store.waiting(async |store| store.export().await.map(drop)),
        store.waiting(async |store| store.client.registry().diff_versions(diff).await.map(drop)),
        store.waiting(async |store| store.client.registry().import_version(tokio_stream::once(import)).await.map(drop)),
        store.waiting(async |store| store.client.audit().verify(tokio_stream::once(verify)).await.map(drop)),
        store.waiting(async |store| store.client.registry().check(pb::CheckRequest::default()).await.map(drop)),
    ];
    // The cache has dropped version 2, so this loads it.
    for reference in ["p@prod", "p@2"] {
        values(&store.client, reference, arrow(&keyed(0..5))).await;
    }
    set_alias(&store.client, "p", "prod", 3).await.unwrap();
    store.registry.traffic.save().unwrap();
    assert_eq!(store.pool().waiting(), calls.len());

    drop(full);
    for call in calls {
        call.await.unwrap().unwrap();
    }
    eventually(|| store.pool().used() == 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_is_given_up_stops_waiting() {
    let store = Store::within(8 * MIB).await;
    let _full = store.fill();
    store.waiting(async |store| store.report().await).abort();
    eventually(|| store.pool().waiting() == 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_split_stops_growing_at_the_budget_and_can_still_be_read() {
    let store = Store::within(4 * MIB).await;
    let mut rows = 0;
    let refusal = loop {
        assert!(rows < 80_000, "nothing was refused");
        match store.append("p@1", rows..rows + 8000).await {
            Ok(all) => rows = all as i64,
            Err(refusal) => break refusal,
        }
    };
    assert!(rows >= 24_000, "{rows}");
    for refusal in [refusal, store.resmooth("p@1").await.unwrap_err()] {
        assert_eq!(kind_of(&refusal), "ResourceExhausted LIMIT_EXCEEDED");
        assert_mentions(refusal.message(), &["`--memory` is 4.0 MiB", "fewer new categories"]);
    }
    store.report().await.unwrap();

    // There is room for one drift at a time, so six take turns.
    let half = job(store.pool()).need(2 * MIB).unwrap();
    let drifts = [(); 6].map(|()| store.waiting(async |store| store.drift().await));
    drop(half);
    for drift in drifts {
        assert_eq!(drift.await.unwrap().unwrap(), rows as u64);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn small_fits_and_appends_at_once_all_succeed_beside_an_idle_fit() {
    let store = Store::within(4 * MIB).await;
    let (open, requests) = mpsc::channel(1);
    open.send(fit_request("idle", &encoding("target"), arrow(&keyed(0..10)))).await.unwrap();
    let _idle = store.client.fit().fit(ReceiverStream::new(requests)).await.unwrap();
    eventually(|| store.pool().used() > 0);
    assert!(store.pool().used() < MIB / 16);

    // The fits need over twice the budget together.
    let fits = futures_util::future::try_join_all((0..8).map(|first| store.fit(first..first + 5000)));
    assert_eq!(fits.await.unwrap().len(), 8);
    let appends = (0..8).map(|part| store.append("p@1", 100 * part..100 * (part + 1)));
    futures_util::future::try_join_all(appends).await.unwrap();
    assert_eq!(store.drift().await.unwrap(), 800);
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_stored_for_a_version_that_is_deleted_meanwhile() {
    let store = Store::within(64 * MIB).await;
    store.fit(0..900).await.unwrap();
    let record = store.registry.versions.resolve(Reference::parse("p@2").unwrap()).unwrap().record.clone();
    values(&store.client, "p@2", arrow(&keyed(0..5))).await;
    let (upload, requests) = mpsc::channel(1);
    upload.send(appending("p@2", &keyed(0..10))).await.unwrap();
    let mut statistics = store.client.statistics();
    let observing = tokio::spawn(async move { statistics.observe(ReceiverStream::new(requests)).await });
    eventually(|| store.pool().used() > 0);
    store.delete("p@2");
    drop(upload);
    assert_eq!(kind_of(&observing.await.unwrap().unwrap_err()), "NotFound VERSION_DELETED");
    assert!(store.registry.splits.named(&record).unwrap().is_empty());
    store.registry.traffic.save().unwrap();
    assert!(store.registry.traffic.saved(&record, None).unwrap().is_none());

    // Its parent keeps the split, so re-smoothing the child could still read that.
    store.append("p@1", 0..10).await.unwrap();
    store.resmooth("p@1").await.unwrap();
    let full = store.fill();
    let resmoothing = store.waiting(async |store| store.resmooth("p@3").await);
    store.delete("p@3");
    drop(full);
    assert_eq!(kind_of(&resmoothing.await.unwrap().unwrap_err()), "NotFound VERSION_DELETED");
    assert_eq!(store.registry.versions.pipeline("p").unwrap().latest(), Some(1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deletion_waits_for_a_save_of_traffic_and_then_removes_it() {
    let store = Store::within(64 * MIB).await;
    store.fit(0..900).await.unwrap();
    let record = store.registry.versions.resolve(Reference::parse("p@2").unwrap()).unwrap().record.clone();
    values(&store.client, "p@2", arrow(&keyed(0..5))).await;
    let _full = store.fill();
    let pause = store.pool().urgent(1).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| store.registry.traffic.save().unwrap());
        eventually(|| store.pool().waiting() == 1);
        let deleting = scope.spawn(|| store.delete("p@2"));
        std::thread::sleep(Duration::from_millis(200));
        let has_crossed = deleting.is_finished();
        drop(pause);
        assert!(!has_crossed);
    });
    assert!(store.registry.traffic.saved(&record, None).unwrap().is_none());
}

#[test]
fn a_version_from_a_larger_budget_is_served_and_exported_but_not_analysed() {
    let sandbox = Sandbox::with_churn();
    for command in ["diff churn@1 churn@1", "drift churn@1 --split train", "report churn@1 -o page.html"] {
        assert_mentions(&sandbox.fails(&format!("{command} --memory 1KiB")), &["`--memory` is 1.0 KiB"]);
    }
    for command in ["transform churn@1 new.csv", "export churn@1 -o churn.fit", "check"] {
        sandbox.ok(&format!("{command} --memory 1KiB"));
    }
}

/// Starts a server with no options after the shell command `limit`, which leaves it a budget of
/// `memory`. It must refuse a fit of 2M categories, and go on.
async fn refuses_two_million_categories(sandbox: &Sandbox, limit: &str, memory: &str) {
    let mut command = sandbox.program("sh");
    command.args(["-ec", &format!("{limit}; exec \"$0\" serve"), BINARY]).env("RAYON_NUM_THREADS", "2");
    command.env("TOKIO_WORKER_THREADS", "2");
    let server = Served::start(command);
    let client = server.client().await;
    let part = |first: i64| {
        let keys = first..first + 100_000;
        let rows = table([("k", integers(keys.clone())), ("y", integers(keys.map(|key| key % 2)))]);
        fit_request("p", &encoding("target"), arrow(&rows))
    };
    let refusal = fit_replies(&client, (0..2_000_000).step_by(100_000).map(part).collect()).await.unwrap_err();
    assert_eq!(kind_of(&refusal), "ResourceExhausted LIMIT_EXCEEDED", "{refusal}");
    assert_mentions(refusal.message(), &["column \"k\"", &format!("`--memory` is {memory}")]);
    fit_remotely(&client, part(0)).await.unwrap();
    server.stop();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_default_budget_follows_a_limit_on_data() {
    refuses_two_million_categories(&Sandbox::new(), "ulimit -d 524288", "128.0 MiB").await;
}

/// A control group with a limit on memory, and one without inside it. Both are removed when this is dropped.
struct Groups(PathBuf);

impl Groups {
    fn new(bytes: usize) -> Self {
        let name = format!("fitstore-test-{}", std::process::id());
        let ours = std::fs::read_to_string("/proc/self/cgroup").unwrap();
        let (outer, limit) = match ours.lines().find_map(|line| line.split_once(":memory:/")) {
            Some((_, path)) => {
                // A container sees its own group as the root.
                let root = Path::new("/sys/fs/cgroup/memory");
                let parent = Some(root.join(path)).filter(|parent| parent.exists()).unwrap_or(root.into());
                (parent.join(name), "memory.limit_in_bytes")
            }
            // In version 2, only the root may have both processes and groups with limits.
            None => (Path::new("/sys/fs/cgroup").join(name), "memory.max"),
        };
        std::fs::create_dir(&outer).unwrap();
        let groups = Self(outer);
        std::fs::write(groups.0.join(limit), bytes.to_string()).unwrap();
        if limit == "memory.max" {
            std::fs::write(groups.0.join("cgroup.subtree_control"), "+memory").unwrap();
        }
        std::fs::create_dir(groups.inner()).unwrap();
        groups
    }

    fn inner(&self) -> PathBuf {
        self.0.join("inner")
    }
}

impl Drop for Groups {
    fn drop(&mut self) {
        for group in [&self.inner(), &self.0] {
            eventually(|| !group.exists() || std::fs::remove_dir(group).is_ok());
        }
    }
}

#[tokio::test]
#[ignore = "makes a control group"]
async fn with_root_the_default_budget_follows_the_limit_of_a_container() {
    let groups = Groups::new(512 * MIB);
    let enter = format!("echo $$ > {}", groups.inner().join("cgroup.procs").display());
    refuses_two_million_categories(&Sandbox::new(), &enter, "256.0 MiB").await;
}
