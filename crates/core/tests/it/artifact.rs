//! Stored fits and exports: those of today, those of format 1, and those of a later release.

use fitstore_core::artifact::{Artifact, Export, Lineage};
use fitstore_core::digest::Digest;
use fitstore_core::error::Reason;
use fitstore_core::frame::{CellRules, read_numbers};
use fitstore_core::monitor::Resmoothing;
use fitstore_core::stats::Distribution;
use fitstore_core::steps::target_encoding::Smoothing;
use fitstore_core::transform::{Fit, Plan};
use serde_json::json;

use crate::support::*;

fn artifact() -> Artifact {
    let spec = step(json!({"kind": "impute", "columns": ["x"], "strategy": "constant", "value": -0.0}));
    Artifact::new(fit(&spec, &table([("x", floats([1.0]))])).plan().clone())
}

/// `bytes` with the first `old` changed to `new`, which is as long.
fn edited(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
    [&bytes[..at], new, &bytes[at + old.len()..]].concat()
}

fn old_export(name: &str) -> Export {
    Export::from_bytes(std::fs::read(in_tests(&format!("formats/1/{name}.fit"))).unwrap()).unwrap()
}

#[test]
fn what_a_later_release_wrote_is_refused_by_name_before_its_spec_is_read() {
    let bytes = artifact().bytes().to_vec();
    let without_spec = edited(&bytes, b"{\"missing", b"(\"missing");
    let refusals: [(&[u8], &[u8], &str); 5] = [
        (b"impute", b"future", "the step \"future\", which this release lacks"),
        (b"impute\x18\x01", b"impute\x18\x07", "version 7 of the step \"impute\""),
        (b"cells\x18\x02", b"cells\x18\x09", "version 9 of the rule \"cells\""),
        (b"rule", b"zone", "the zone \"cells\""),
        (b"FIT\x02", b"FIT\x03", "format 3"),
    ];
    for (old, new, named) in refusals {
        let error = Fit::from_bytes(&edited(&without_spec, old, new)).unwrap_err();
        assert_eq!(error.reason(), Reason::NewerFormat, "{error}");
        assert_mentions(&error.to_string(), &[named, "Upgrade"]);
    }
    assert_eq!(Fit::from_bytes(&without_spec).unwrap_err().reason(), Reason::Damaged);
    let error = Fit::from_bytes(&edited(&bytes, b"strategy", b"tomorrow")).unwrap_err();
    assert_eq!(error.reason(), Reason::NewerFormat);
    assert_mentions(&error.to_string(), &["tomorrow"]);
}

#[test]
fn an_older_number_is_never_read_in_todays_layout() {
    let artifact = artifact();
    let split = artifact.plan().fit().training().to_bytes();
    for number in [0, 1] {
        let renumbered = |bytes: &[u8]| [&bytes[..12], &[number], &bytes[13..]].concat();
        assert_eq!(Fit::from_bytes(&renumbered(artifact.bytes())).unwrap_err().reason(), Reason::Damaged);
        assert_eq!(Distribution::from_bytes(&renumbered(&split)).unwrap_err().reason(), Reason::Damaged);
    }
}

#[test]
fn bytes_are_kept_as_they_came_with_any_field_that_is_not_known() {
    // Field 100 holds the integer 1.
    let bytes = [artifact().bytes(), &[0xA0, 0x06, 0x01][..]].concat();
    let artifact = Artifact::from_bytes(bytes.clone(), Digest::of(&bytes)).unwrap();
    let lineage =
        Lineage { source: "rows.csv".into(), labels: [("team".into(), "growth".into())].into(), ..Lineage::default() };
    let file = Export { pipeline: "churn".into(), lineage: lineage.clone(), artifact }.to_bytes();
    let read = Export::from_bytes(file.clone()).unwrap();
    assert_eq!((&*read.pipeline, &read.lineage, &read.artifact.bytes()[..]), ("churn", &lineage, &bytes[..]));
    assert_eq!(bits(&serve(read.artifact.plan(), &table([("x", floats([NAN]))]))), [(-0.0f64).to_bits()]);
    for (old, new) in [(b"growth", b"grouch"), (b"impute", b"impure")] {
        assert_eq!(Export::from_bytes(edited(&file, old, new)).unwrap_err().reason(), Reason::Damaged);
    }
}

#[test]
fn every_step_and_option_of_format_1_gives_the_bits_of_its_release() {
    let rows = read(&in_tests("formats/1/rows.csv"));
    for name in ["binary", "multiclass", "continuous", "pooled"] {
        let old = old_export(name);
        let released = read(&in_tests(&format!("formats/1/{name}.csv")));
        let expected: Vec<_> =
            released.columns().iter().map(|cells| read_numbers(cells, &Default::default()).unwrap()).collect();
        let exported_again = Export::from_bytes(old.to_bytes()).unwrap().artifact;
        assert_eq!(exported_again.digest(), old.artifact.digest());
        assert_eq!(old.artifact.plan().fit().cell_rules(), CellRules::Canonical);
        let in_format_2 = Plan::new(Fit::from_bytes(&old.artifact.plan().fit().to_bytes()).unwrap()).unwrap();
        for plan in [old.artifact.plan(), &in_format_2] {
            assert!(names(plan).iter().eq(released.schema_ref().fields().iter().map(|field| field.name())));
            let features = plan.transform(&rows).unwrap().features;
            assert_eq!(bits(&[features.column_major().to_vec()]), bits(&expected), "{name}");
        }
    }
}

#[test]
fn a_format_1_fit_is_resmoothed_into_format_2() {
    let parent = old_export("binary").artifact;
    let resmoothing = Resmoothing { smoothing: Some(Smoothing::Fixed(50.0)), ..Resmoothing::default() };
    let bytes = parent.plan().resmooth(parent.digest(), resmoothing).unwrap().to_bytes();
    assert!(bytes.starts_with(b"FITSTORE.FIT\x02"));
    let child = Plan::new(Fit::from_bytes(&bytes).unwrap()).unwrap();
    let rows = read(&in_tests("formats/1/rows.csv"));
    assert_eq!(child.fit().descent().unwrap().parent, parent.digest());
    assert_ne!(bits(&serve(&child, &rows)), bits(&serve(parent.plan(), &rows)));
}

#[test]
fn no_damage_to_a_format_1_fit_causes_a_panic() {
    let bytes = old_export("pooled").artifact.bytes().to_vec();
    let row = read(&in_tests("formats/1/rows.csv")).slice(0, 1);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..600 {
        let mut damaged = bytes.clone();
        damaged[rng.usize(..bytes.len())] = if rng.bool() { rng.u8(..4) } else { rng.u8(..) };
        match Fit::from_bytes(&damaged).and_then(Plan::new) {
            Ok(plan) => drop(plan.transform(&row)),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 0);
}
