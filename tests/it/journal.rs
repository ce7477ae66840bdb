//! The journal on a real disk: segments, indexes, damage and retention.

use std::path::PathBuf;
use std::time::Duration;

use fitstore::grpc::pb;
use fitstore_core::digest::Digest;
use fitstore_core::frame::Dictionary;
use fitstore_registry::store::journal::{Entities, FIRST_NUMBER, Filter, Journal, Record, Retention};
use fitstore_registry::store::{Directory, Lock, Store};
use jiff::Timestamp;

use crate::support::*;

/// Records this long fill a segment after a few hundred.
const PADDING: usize = 100_000;

fn record(number: i64, padding: usize) -> Record {
    let mut rng = fastrand::Rng::with_seed(number as u64);
    let keys = Dictionary::of([format!("customer-{}", number % 100).as_str()]).unwrap();
    Record {
        number: 0,
        time: Timestamp::from_second(1_000_000 + number).unwrap(),
        request_id: format!("request-{number}"),
        caller: std::iter::repeat_with(|| rng.alphanumeric()).take(padding).collect(),
        reference: "p".into(),
        pipeline: if number < 50 { "early" } else { "late" }.into(),
        version: 1,
        digest: Digest::of(b""),
        call: 0,
        first_row: 0,
        origin: None,
        rows: number as u64,
        fingerprint: [0; 16],
        entities: Some(Entities { column: "id".into(), keys, rows: vec![(1, [0; 8])] }),
    }
}

fn open(sandbox: &Sandbox) -> (Journal, Lock) {
    let mut lock = None;
    // A process that another test is starting holds a copy of every open file for a moment.
    eventually(|| (lock = Lock::try_take(&Directory::new(sandbox.path("store"))).unwrap(), lock.is_some()).1);
    let Store { journal, lock, .. } = Store::open(lock.unwrap()).unwrap();
    (journal, lock)
}

fn files(sandbox: &Sandbox, extension: &str) -> Vec<PathBuf> {
    let mut paths = files_in(sandbox, "store/journal");
    paths.retain(|path| path.extension().unwrap() == extension);
    paths
}

/// The numbers of the matching records, read a few at a time.
fn find(journal: &Journal, filter: Filter) -> Vec<u64> {
    let mut numbers = Vec::new();
    let mut next = Some(FIRST_NUMBER);
    while let Some(from) = next {
        let page = journal.search(&filter, from, 60).unwrap();
        numbers.extend(page.records.iter().map(|record| record.rows));
        assert_eq!(page.damage, [""; 0]);
        next = page.next;
    }
    numbers
}

fn three_segments() -> (Sandbox, Journal, Lock) {
    let sandbox = Sandbox::new();
    let (journal, lock) = open(&sandbox);
    (0..400).for_each(|number| journal.append(record(number, PADDING)).unwrap());
    journal.sync().unwrap();
    journal.pack().unwrap();
    assert_eq!(["log", "packed", "index"].map(|kind| files(&sandbox, kind).len()), [1, 2, 2]);
    (sandbox, journal, lock)
}

#[test]
fn records_are_found_across_segments_with_good_absent_and_damaged_indexes() {
    let (sandbox, journal, _lock) = three_segments();
    let damages: [fn(&PathBuf); 4] = [
        |_| {},
        |index| std::fs::remove_file(index).unwrap(),
        |index| std::fs::write(index, "nonsense").unwrap(),
        |index| std::fs::write(index, &std::fs::read(index).unwrap()[..300]).unwrap(),
    ];
    for damage in damages {
        files(&sandbox, "index").iter().for_each(damage);
        assert_eq!(
            find(&journal, Filter { entity: Some("customer-7".into()), ..Filter::default() }),
            [7, 107, 207, 307]
        );
        assert_eq!(find(&journal, Filter { request_id: Some("request-39".into()), ..Filter::default() }), [39]);
    }
    let at = |number: i64| Some(record(number, 0).time);
    assert_eq!(
        find(&journal, Filter { since: at(100), until: at(350), ..Filter::default() }),
        Vec::from_iter(100..350)
    );
    assert_eq!(find(&journal, Filter { pipeline: Some("early".into()), ..Filter::default() }), Vec::from_iter(0..50));
    assert!(find(&journal, Filter { request_id: Some("customer-7".into()), ..Filter::default() }).is_empty());
}

#[test]
fn a_search_names_damage_whether_it_came_before_or_after_the_index() {
    let (sandbox, journal, _lock) = three_segments();
    let packed = &files(&sandbox, "packed")[0];
    let modified = packed.metadata().unwrap().modified().unwrap();
    flip_a_bit(packed, PADDING / 2);
    // A disk that rots does not change the file's time.
    std::fs::File::open(packed).unwrap().set_modified(modified).unwrap();
    let by_entity = Filter { entity: Some("customer-0".into()), ..Filter::default() };
    for _ in 0..2 {
        for (filter, whole) in [(&by_entity, 3), (&Filter::default(), 99)] {
            let page = journal.search(filter, FIRST_NUMBER, 99).unwrap();
            assert_eq!((page.records.len(), page.damage.len()), (whole, 1));
            assert_mentions(&page.damage[0], &["records 1 to 2", packed.to_str().unwrap()]);
        }
        std::fs::remove_file(&files(&sandbox, "index")[0]).unwrap();
    }
}

#[test]
fn a_tail_is_torn_if_it_was_never_synced_and_lost_if_it_was() {
    let sandbox = Sandbox::new();
    let (journal, lock) = open(&sandbox);
    (0..2).for_each(|number| journal.append(record(number, 10)).unwrap());
    journal.sync().unwrap();
    let mark = std::fs::read(sandbox.path("store/journal-mark")).unwrap();
    journal.append(record(2, 10)).unwrap();
    journal.close().unwrap();
    drop((journal, lock));
    shell(&sandbox, "truncate -s -20 store/journal/*; cp -a store lost");
    assert_mentions(&sandbox.exits(3, "check --store lost").0, &["lacks record 3,"]);

    sandbox.write("store/journal-mark", mark);
    let (journal, _lock) = open(&sandbox);
    journal.append(record(3, 10)).unwrap();
    assert_eq!(find(&journal, Filter::default()), [0, 1, 3]);
    assert_eq!(journal.check().unwrap().torn, 1);
}

#[test]
fn retention_removes_the_oldest_whole_segments_and_nothing_by_default() {
    let (sandbox, journal, _lock) = three_segments();
    let retain = |bytes, age, keep_from| {
        journal.retain(Retention { bytes, age }, Timestamp::now(), keep_from).unwrap();
        find(&journal, Filter::default())
    };
    assert_eq!(retain(None, None, u64::MAX).len(), 400);
    assert_eq!(retain(Some(0), None, 11).len(), 400, "a follower keeps what its hub lacks");
    let kept = retain(Some(25 << 20), Some(Duration::from_hours(24 * 365 * 100)), u64::MAX);
    assert!(files(&sandbox, "packed").len() == 1 && kept[0] > 100 && kept == Vec::from_iter(kept[0]..400));

    journal.append(Record { time: Timestamp::now() + Duration::from_hours(1), ..record(400, 0) }).unwrap();
    journal.sync().unwrap();
    let kept = retain(None, Some(Duration::ZERO), u64::MAX);
    assert!(kept[0] > 300 && kept.last() == Some(&400), "a segment stays while any of its records is young");
    assert_eq!(journal.check().unwrap().damage, [""; 0]);
}

/// To a server that starts, records of 500 days ago are just what a clock that is 500 days fast shows.
#[test]
fn retention_removes_nothing_on_a_jump_of_the_clock_and_logs_what_it_does_remove() {
    let sandbox = Sandbox::new();
    let (journal, lock) = open(&sandbox);
    let time = Timestamp::now() - Duration::from_hours(500 * 24);
    (0..12).for_each(|number| journal.append(Record { time, ..record(number, PADDING) }).unwrap());
    journal.close().unwrap();
    drop((journal, lock));

    let server = sandbox.serve("--store store --retain-for 400d");
    std::thread::sleep(Duration::from_secs(5));
    assert_eq!(audited(&sandbox, "store").len(), 12);
    assert_mentions(&server.log(), &["the clock has jumped"]);
    server.stop();

    let server = sandbox.serve("--store store --retain-for 1s --force");
    eventually(|| server.log().contains("`--retain-for` removed records 1 to 12 from the journal"));
    assert_eq!(sandbox.ok("check --store store"), "sound: 0 versions and 0 journal records\n");
}

#[tokio::test]
async fn a_one_row_request_takes_under_64_bytes_once_its_segment_is_closed() {
    const REQUESTS: u64 = 7000;
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("");
    let client = server.client().await;
    let mut rng = fastrand::Rng::with_seed(64);
    for _ in 0..REQUESTS {
        let mut row = customer();
        row.columns[0] = doubles("age", [rng.f64()]);
        let request_id = uuid::Uuid::from_u128(rng.u128(..)).to_string();
        transform(&client, pb::TransformRequest { request_id, ..request("churn@prod", row) }).await.unwrap();
    }
    server.stop();
    let files = files_in(&sandbox, ".fitstore/journal");
    assert!(files.iter().all(|file| file.extension().unwrap() != "log"));
    let bytes: u64 = files.iter().map(|file| file.metadata().unwrap().len()).sum();
    assert!(bytes <= 64 * REQUESTS, "{} bytes each", bytes / REQUESTS);
    assert_eq!(sandbox.ok("check"), format!("sound: 1 version and {REQUESTS} journal records\n"));
}
