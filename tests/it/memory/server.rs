//! The one budget that all of a server's calls share.

use std::sync::Arc;
use std::time::Duration;

use arrow_array::RecordBatch;
use fitstore::grpc::{Client, pb};
use fitstore_core::error::Result;
use fitstore_core::memory::{Lease, Pool};
use fitstore_registry::store::{Directory, Lock};
use fitstore_registry::versions::{Protection, Reference};
use fitstore_registry::{Budget, Registry};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use super::work::*;
use crate::support::*;

/// A store held by the test, so that its pool can be seen and filled, with `p@1` as `p@prod`.
#[derive(Clone)]
struct Store {
    registry: Arc<Registry>,
    client: Client,
    _sandbox: Arc<Sandbox>,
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
