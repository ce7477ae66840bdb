//! Updates, against one fit of the whole log.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use fitstore_core::artifact::{Artifact, PartCache, bundle, parts_of};
use fitstore_core::error::Result;
use fitstore_core::fit::Settings;
use fitstore_core::stats::Cutoff;
use fitstore_core::update::{UpdateRules, Updated, Updater};
use serde_json::{Value, json};

use crate::support::*;
use crate::windows::{DAY, Event, at, every_window, fit_until, log, rows, timed};

/// The rules of a job that runs at this `second`.
fn job(second: i64) -> UpdateRules {
    UpdateRules { from: None, cutoff: Cutoff { until: None, now: at(second) }, rows_only: false, force: false }
}

fn between(from: i64, until: i64) -> UpdateRules {
    UpdateRules { from: Some(at(from * DAY)), cutoff: Cutoff::at(Some(at(until * DAY))), ..job(0) }
}

fn try_update(parent: &Artifact, rows: &RecordBatch, rules: UpdateRules) -> Result<Updated> {
    let mut updater = Updater::new(parent.clone(), rules, Settings::default())?;
    let half = rows.num_rows() / 2;
    updater.push(&rows.slice(0, half))?;
    updater.push(&rows.slice(half, rows.num_rows() - half))?;
    updater.finish()
}

#[track_caller]
fn update(parent: &Artifact, rows: &RecordBatch, rules: UpdateRules) -> Artifact {
    try_update(parent, rows, rules).unwrap().artifact
}

#[track_caller]
fn refusal(parent: &Artifact, rows: &RecordBatch, rules: UpdateRules) -> String {
    try_update(parent, rows, rules).err().expect("the update should be refused").to_string()
}

fn days(events: &[Event], days: Range<i64>) -> Vec<Event> {
    events.iter().copied().filter(|event| days.contains(&(event.time / DAY))).collect()
}

fn fitted(spec: &Value, events: &[Event], until: i64) -> Artifact {
    Artifact::new(
        fit_until(spec, &rows(&days(events, 0..until)), Cutoff::at(Some(at(until * DAY)))).unwrap().plan().clone(),
    )
}

fn ends(version: &Artifact) -> (i32, i32) {
    let horizon = version.plan().fit().history().unwrap().horizon();
    (horizon.rows_until, horizon.labels_until)
}

#[test]
fn nightly_updates_serve_the_training_features_of_one_fit_of_the_whole_log() {
    for seed in 0..6 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let spec = every_window(["continuous", "multiclass"][seed as usize % 2]);
        let events = log(seed, 90);
        let whole = training(&fit(&spec, &rows(&events)));
        let mut version = fitted(&spec, &events, 20);
        let mut store = version.parts().clone();
        let cache = PartCache::default();
        let mut compared = 0;
        for day in 21..90 {
            if rng.u8(..5) == 0 {
                continue;
            }
            // Some jobs run at midday, and see half of the day. None can know a label before its time.
            let now = day * DAY + rng.i64(0..2) * DAY / 2;
            let seen = |start: i64, rng: &mut fastrand::Rng| {
                let mut seen: Vec<Event> =
                    events.iter().copied().filter(|event| (start * DAY..now).contains(&event.time)).collect();
                seen.iter_mut()
                    .filter(|event| event.time >= (day - 2) * DAY)
                    .for_each(|event| event.y = [NAN, 0.0, 1.0][rng.usize(..3)]);
                rng.shuffle(&mut seen);
                rows(&seen)
            };
            let rules = |start: i64| UpdateRules {
                from: Some(at(start * DAY)),
                cutoff: Cutoff { until: Some(at(now)), now: at(now) },
                ..job(now)
            };
            let labels_until = i64::from(ends(&version).1);
            let start = labels_until.min(day - 4);
            if start < day - 4 {
                let name = &at(labels_until * DAY).to_string()[..10];
                assert_mentions(
                    &refusal(&version, &seen(day - 4, &mut rng), rules(day - 4)),
                    &[&format!("Send the rows from {name}")],
                );
            }
            let child = update(&version, &seen(start, &mut rng), rules(start));
            assert_eq!(ends(&child), (day as i32, day as i32 - 2));
            assert_eq!(update(&child, &seen(day - 4, &mut rng), rules(day - 4)).digest(), child.digest(), "a retry");

            // What is served has been through its bytes, and every tenth has nothing in memory to share.
            store.extend(child.parts().clone());
            let fresh = PartCache::default();
            let cache = if day % 10 == 0 { &fresh } else { &cache };
            version = cache.load(child.bytes().clone(), child.digest(), |part| Ok(store[&part].clone())).unwrap();
            let (served, expected): (Vec<Event>, Vec<&Vec<f64>>) =
                events.iter().zip(&whole).filter(|(event, _)| (day - 9..=day).contains(&(event.time / DAY))).unzip();
            let served = version.plan().transform(&rows(&served)).unwrap();
            assert_eq!(served.stale_by, 0);
            assert_close(
                &rows_of(&served.features).concat(),
                &expected.into_iter().flatten().copied().collect::<Vec<_>>(),
                1e-12,
            );
            compared += served.features.rows();
        }
        assert!(compared > 2000);
    }
}

#[test]
fn a_backtest_gives_each_row_its_own_features_in_one_update() {
    let spec = every_window("continuous");
    let events = log(11, 80);
    let (later, expected): (Vec<Event>, Vec<_>) = events
        .iter()
        .copied()
        .zip(training(&fit(&spec, &rows(&events))))
        .filter(|(event, _)| event.time >= 12 * DAY)
        .unzip();
    let start =
        || Updater::new(fitted(&spec, &events, 20), job(99 * DAY), Settings::default()).unwrap().with_features();
    let mut updater = start();
    updater.push(&rows(&later)).unwrap();
    let features: Vec<_> = updater.finish().unwrap().features(500).flat_map(|part| rows_of(&part.unwrap())).collect();
    assert_close(&features.concat(), &expected.concat(), 1e-12);
    assert_mentions(
        &start().push(&rows(&days(&events, 10..11))).unwrap_err().to_string(),
        &["row 1", "before 1970-01-12"],
    );
}

#[test]
fn an_update_that_would_lose_or_skip_something_is_refused() {
    let events = log(4, 40);
    let parent = fitted(&every_window("continuous"), &events, 20);
    let send = |range| rows(&days(&events, range));
    let late = job(99 * DAY);
    assert_eq!(update(&parent, &send(12..20), late).digest(), parent.digest());
    assert_eq!(update(&parent, &send(20..21), job(20 * DAY + 5)).digest(), parent.digest());
    assert_mentions(&refusal(&parent, &send(10..22), late), &["row ", "1970-01-11 is before 1970-01-12"]);
    assert_eq!(ends(&update(&parent, &send(0..22), UpdateRules { from: Some(at(17 * DAY + 1)), ..late })), (22, 20));
    assert_mentions(&refusal(&parent, &send(21..23), late), &["rows end at 1970-01-21", "`--from`"]);
    assert_mentions(&refusal(&parent, &send(0..0), late), &["no rows"]);

    let mut fewer = days(&events, 16..22);
    fewer.swap_remove(fewer.iter().position(|event| event.time / DAY == 19).unwrap());
    let mut unlabelled = days(&events, 16..22);
    unlabelled.iter_mut().filter(|event| event.time / DAY == 17).for_each(|event| event.y = NAN);
    for (sent, cause) in [(fewer, ["1970-01-20", "rows to"]), (unlabelled, ["1970-01-18", "labels to 0"])] {
        assert_mentions(&refusal(&parent, &rows(&sent), late), &cause);
        assert_eq!(ends(&update(&parent, &rows(&sent), UpdateRules { force: true, ..late })), (22, 20));
    }
    assert_mentions(&refusal(&parent, &send(0..0), between(16, 18)), &["to 0"]);
    let plain =
        Artifact::new(fit(&step(json!({"kind": "standard", "columns": ["amount"]})), &rows(&events)).plan().clone());
    assert_mentions(&refusal(&plain, &send(0..5), late), &["no windows"]);
}

#[test]
fn labels_may_fall_behind_when_asked_and_then_catch_up() {
    let spec = every_window("continuous");
    let events = log(6, 60);
    let parent = fitted(&spec, &events, 20);
    let mut bare = rows(&days(&events, 15..45));
    bare.remove_column(4);
    assert_mentions(&refusal(&parent, &bare, job(99 * DAY)), &["column \"y\"", "--rows-only"]);
    let behind = update(&parent, &bare, UpdateRules { rows_only: true, ..job(99 * DAY) });
    assert_eq!(ends(&behind), (45, 18));

    let today = rows(&days(&events, 45..46));
    let served = behind.plan().transform(&today).unwrap();
    let stale = parent.plan().transform(&today).unwrap();
    let fresh = serve(fitted(&spec, &events, 45).plan(), &today);
    assert_eq!((served.stale_by, served.features.column(2)), (25, stale.features.column(2)));
    assert_close(&rows_of(&served.features)[0][3..11], &fresh[0][3..11], 1e-12);

    let caught_up = update(&behind, &rows(&days(&events, 18..45)), job(99 * DAY));
    assert_eq!(ends(&caught_up), (45, 43));
    assert_close(&serve(caught_up.plan(), &today).concat(), &fresh.concat(), 1e-12);
}

#[test]
fn a_key_that_an_update_brings_is_matched_in_any_spelling() {
    let steps = json!([
        {"kind": "cross", "columns": ["zip", "kind"], "name": "pair"},
        {"kind": "aggregate", "columns": ["card", "pair"], "over": ["9d"]},
    ]);
    let spec = json!({"time": {"column": "time"}, "steps": steps});
    let row = |day: &str, code: arrow_array::ArrayRef| {
        table([("time", words(day)), ("card", code.clone()), ("zip", code), ("kind", words("x"))])
    };
    let mut version = Artifact::new(fit(&spec, &row("2026-03-01", words("0020"))).plan().clone());
    for (day, code) in [("2026-03-02", integers([20])), ("2026-03-03", words("0777")), ("2026-03-04", integers([777]))]
    {
        version = update(&version, &row(day, code), job(i64::from(i32::MAX)));
    }
    for code in [words("0020"), integers([20]), words("0777"), floats([777.0])] {
        let served = version.plan().transform(&row("2026-03-05", code)).unwrap();
        assert_eq!((rows_of(&served.features), unseen_rows(&served)), (vec![vec![2.0, 2.0]], vec![]));
    }
    let served = version.plan().transform(&row("2026-03-05", words("0778"))).unwrap();
    assert_eq!((rows_of(&served.features), unseen_rows(&served).len()), (vec![vec![0.0, 0.0]], 3));
}

/// A version that counts the rows of `k`, fitted on the first of these days' keys and updated with the others.
fn counting(days: &[&[Option<&str>]]) -> Artifact {
    let spec = json!({"time": {"column": "time"}, "steps": [{"kind": "aggregate", "columns": ["k"], "over": ["9d"]}]});
    let first = Artifact::new(fit(&spec, &keyed(1, days[0])).plan().clone());
    let next = |version, (keys, day): (&&[_], _)| update(&version, &keyed(day, keys), job(i64::from(i32::MAX)));
    days[1..].iter().zip(2..).fold(first, next)
}

fn keyed(day: u8, keys: &[Option<&str>]) -> RecordBatch {
    let times = arrow_array::StringArray::from(vec![format!("2026-03-{day:02}"); keys.len()]);
    table([("time", Arc::new(times) as _), ("k", Arc::new(arrow_array::StringArray::from(keys.to_vec())) as _)])
}

#[test]
fn keys_are_truths_only_if_those_of_training_and_of_every_period_are() {
    for (trained, also, count) in [("a", "1", 0.0), ("no", "b", 0.0), ("no", "no", 2.0)] {
        let version = counting(&[&[Some(trained)], &[Some("1"), Some("1")], &[Some(also)]]);
        let served = version.plan().transform(&keyed(5, &[Some("y"), Some("true")])).unwrap();
        assert_eq!(rows_of(&served.features), [[count], [count]], "{trained} and {also}");
    }
}

#[test]
fn a_missing_key_that_updates_bring_is_one_key_in_any_spelling() {
    let spellings = [None, Some("NA"), Some("null")];
    for first in spellings {
        for second in spellings {
            let version = counting(&[&[Some("a")], &[first], &[second]]);
            let served = version.plan().transform(&keyed(5, &spellings)).unwrap();
            assert_eq!((rows_of(&served.features), unseen_rows(&served)), (vec![vec![2.0]; 3], vec![]));
        }
    }
    let served = counting(&[&[Some("a")], &[Some("b")]]).plan().transform(&keyed(5, &spellings)).unwrap();
    assert_eq!(unseen_rows(&served).len(), 1);
}

#[test]
fn a_catch_up_that_is_longer_than_the_hold_can_be_retried_but_not_changed() {
    let event = |day| Event { time: day * DAY, key: day % 3, shop: 0, amount: 1.0, y: (day % 2) as f64 };
    let events: Vec<_> = (0..40).map(event).collect();
    let spec = timed("binary", "1d", json!([{"kind": "target", "columns": ["k"], "over": ["3d"], "smoothing": 1}]));
    let mut missed = days(&events, 9..40);
    let child = update(&fitted(&spec, &days(&events, 0..10), 10), &rows(&missed), job(99 * DAY));
    assert_eq!(update(&child, &rows(&missed), job(99 * DAY)).digest(), child.digest());

    let too_early = "the earliest period that this version can replace";
    assert!(refusal(&child, &rows(&days(&events, 9..20)), job(99 * DAY)).contains(too_early));
    missed[21].y = 1.0 - missed[21].y;
    assert!(refusal(&child, &rows(&missed), job(99 * DAY)).contains(too_early));
}

#[test]
fn bounds_that_leave_out_every_row_or_lie_far_ahead_are_refused() {
    let version = counting(&[&[Some("a")]]);
    let rows = keyed(2, &[Some("a")]);
    let time = |day: &str| format!("{day}T00:00Z").parse().unwrap();
    let until = |day| UpdateRules { cutoff: Cutoff { until: Some(time(day)), now: time("2026-03-20") }, ..job(0) };
    let from = UpdateRules { from: Some(time("2026-03-09")), ..job(i64::from(i32::MAX)) };
    assert!(refusal(&version, &rows, from).contains("every row is before `--from`"));
    assert!(refusal(&version, &rows, until("2026-03-02")).contains("no row is in a whole period before `--until`"));
    assert!(refusal(&version, &rows, until("2062-03-03")).contains("could serve no row before 2062-02-24"));
    assert_ne!(update(&version, &rows, until("2026-03-27")).digest(), version.digest());
}

#[test]
fn an_update_writes_its_own_rows_and_old_keys_leave() {
    // Every day has a hundred new keys.
    let day = |day: i64| {
        (0..100).map(move |row| Event { time: day * DAY, key: 1000 * day + row, shop: 0, amount: 1.0, y: 1.0 })
    };
    for over in ["3d", "all"] {
        let spec =
            timed("continuous", "0d", json!([{"kind": "aggregate", "columns": ["k"], "of": "amount", "over": [over]}]));
        let mut version = fitted(&spec, &(0..20).flat_map(day).collect::<Vec<_>>(), 20);
        let origin = version.digest();
        let mut store: HashMap<_, _> = version.parts().clone();
        let page = store.values().map(|part| part.len()).min().unwrap();
        let mut written = 0;
        for today in 20..320 {
            let child = update(&version, &rows(&day(today).collect::<Vec<_>>()), job(999 * DAY));
            assert_eq!(child.succession().map(|it| (it.parent, it.origin)), Some((version.digest(), origin)));
            written += child.bytes().len() + child.parts().values().map(|part| part.len()).sum::<usize>();
            store.extend(child.parts().clone());
            version = child;
        }
        let parts = parts_of(version.bytes()).unwrap();
        let whole = bundle(version.bytes().clone(), |part| Ok(store[&part].clone())).unwrap();
        let has_old_key = whole.windows(12).any(|bytes| bytes == b"100007100008");
        let (most_parts, most_pages) = if over == "all" { (18, 12) } else { (11, 2) };
        assert!(
            parts.len() <= most_parts && written < 300 * most_pages * page,
            "{over}: {} parts, {written} bytes",
            parts.len()
        );
        assert_eq!(has_old_key, over == "all");

        let imported = Artifact::from_bytes(whole, version.digest()).unwrap();
        let asked =
            rows(&[7, 100_007, 319_007].map(|key| Event { time: 320 * DAY, key, shop: 0, amount: NAN, y: NAN }));
        let old = if over == "all" { 1.0 } else { NAN };
        assert_close(&serve(imported.plan(), &asked).concat(), &[old, old, 1.0], 0.0);
    }
}

#[test]
fn relatives_in_memory_spare_a_load_their_parts_and_damage_is_named() {
    let events = log(8, 30);
    let parent = fitted(&every_window("continuous"), &events, 20);
    let child = update(&parent, &rows(&days(&events, 18..21)), job(99 * DAY));
    let cache = PartCache::default();
    cache.share(&parent);
    let loaded = cache.load(child.bytes().clone(), child.digest(), |part| Ok(child.parts()[&part].clone())).unwrap();
    assert_eq!(loaded.parts(), child.parts());
    assert!(!Arc::ptr_eq(loaded.plan(), child.plan()));

    let wrong = PartCache::default().load(child.bytes().clone(), child.digest(), |_| Ok(parent.bytes().clone()));
    assert_mentions(&wrong.unwrap_err().to_string(), &["part's bytes have the digest"]);
    let fit_alone = &parent.parts()[&parts_of(parent.bytes()).unwrap()[0]];
    let alone = Artifact::from_bytes(fit_alone.clone(), fitstore_core::digest::Digest::of(fit_alone));
    assert_mentions(&alone.unwrap_err().to_string(), &["lacks the history"]);
}
