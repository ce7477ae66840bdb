//! Damage to each kind of file in a store. It gives right answers or names the damage, and never panics.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::*;

#[derive(Debug, Clone, Copy)]
enum Harm {
    FlipABit,
    ZeroARun,
    Truncate,
    Remove,
}

const HARMS: [Harm; 4] = [Harm::FlipABit, Harm::ZeroARun, Harm::Truncate, Harm::Remove];

impl Harm {
    /// It falls before any zeros that the file ends in, where it would mean nothing.
    fn do_to(self, path: &Path, rng: &mut fastrand::Rng) {
        let mut bytes = std::fs::read(path).unwrap();
        let used = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let at = rng.usize(..used.max(1));
        match self {
            Self::Remove => return std::fs::remove_file(path).unwrap(),
            _ if used == 0 => bytes.push(1),
            Self::FlipABit => bytes[at] ^= 1 << rng.u8(..8),
            Self::ZeroARun => bytes[at..used.min(at + rng.usize(1..4096))].fill(0),
            Self::Truncate => bytes.truncate(if rng.bool() { at } else { 0 }),
        }
        std::fs::write(path, bytes).unwrap();
    }
}

/// A store with every kind of file: six versions, small and large, alias moves, a tombstone,
/// splits, traffic, a packed segment and an open one.
fn stocked() -> Sandbox {
    let sandbox = Sandbox::with_sample();
    let server = sandbox.serve("");
    let spec = sandbox.read("spec.toml");
    for smoothing in 1..=6 {
        let large = if smoothing % 2 == 0 { "[[steps]]\nkind = \"frequency\"\ncolumns = [\"customer\"]\n" } else { "" };
        sandbox.write("next.toml", format!("{spec}smoothing = {smoothing}\n{large}"));
        sandbox.ok("fit churn train.csv --spec next.toml --alias prod --force");
    }
    sandbox.ok("delete churn@3");
    sandbox.ok("observe churn@1 train.csv --split test");
    sandbox.ok("observe churn@2 train.csv --split test");
    let train = sandbox.read("train.csv");
    let (header, rows) = train.split_once('\n').unwrap();
    let many: String = (0..50).map(|copy| rows.replace("\nc", &format!("\n{copy}-customer-"))).collect();
    sandbox.write("many.csv", format!("{header}\n{many}"));
    sandbox.ok("transform churn@1 many.csv --request-id packed --entity customer -o out.csv");
    server.stop();
    for number in [1, 2, 6] {
        sandbox.ok(&format!("transform churn@{number} new.csv --request-id open-{number} --entity customer"));
    }
    sandbox
}

/// What is asked of each damaged store.
const QUESTIONS: [&str; 10] = [
    "list churn --json",
    "alias history churn prod --json",
    "audit --json",
    "audit --entity c1003 --json",
    "audit --entity 7-customer-0500 --json",
    "drift churn@1 --split test --json",
    "drift churn@2 --split test --json",
    "drift churn@2 --split traffic --json",
    "explain churn@4 new.csv --json",
    "explain churn@prod new.csv --json",
];

/// A file's kind: its directory and extension, or else its name.
fn kind_of_file(path: &Path) -> String {
    let text = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
    match text(path.parent().unwrap().file_name()).as_str() {
        "objects" => "objects".to_owned(),
        "journal" => format!("journal/{}", text(path.extension())),
        "catalog" => format!("catalog/{}", text(path.file_stem())),
        _ => text(path.file_name()),
    }
}

fn damage_in_turn(rounds: usize) {
    let sandbox = stocked();
    let answers = QUESTIONS.map(|question| sandbox.exits(0, question)).map(|(answer, notes)| {
        assert_eq!(notes, "", "a sound store gives no warning");
        answer
    });
    let mut rng = fastrand::Rng::with_seed(11);
    let mut named = BTreeSet::new();
    for round in 0..rounds {
        shell(&sandbox, "rm -rf copy; cp -a .fitstore copy");
        let mut kinds: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
        files_in(&sandbox, "copy")
            .into_iter()
            .for_each(|file| kinds.entry(kind_of_file(&file)).or_default().push(file));
        assert!(kinds.len() >= 12, "{kinds:?}");
        let (kind, files) = kinds.iter().nth(round % kinds.len()).unwrap();
        let harm = HARMS[(round / kinds.len() + round % kinds.len()) % HARMS.len()];
        harm.do_to(&files[rng.usize(..files.len())], &mut rng);

        let run = |line: &str| {
            let output = sandbox.run(&format!("{line} --store copy"));
            let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
            let case = format!("round {round}, {harm:?} on {kind}: {line}\n{stdout}{stderr}");
            assert!(matches!(output.status.code(), Some(0 | 1 | 3)) && !stderr.contains("panicked"), "{case}");
            (output.status.success(), stdout, case)
        };
        let can_cost = ["objects", "journal/log", "journal/packed", "fitstore-format"].contains(&kind.as_str());
        let mut is_named = false;
        for (question, answer) in QUESTIONS.iter().zip(&answers) {
            let (has_passed, stdout, case) = run(question);
            if has_passed {
                assert_eq!(&stdout, answer, "{case}");
            } else {
                assert!(can_cost, "{case}");
                assert!(
                    ["checksum", "is missing", "journal lacks", "is damaged"].iter().any(|it| case.contains(it)),
                    "{case}"
                );
                assert!(stdout.lines().all(|line| answer.contains(line)), "{case}");
                is_named = true;
            }
        }
        let (is_sound, _, case) = run("check");
        assert!(is_sound || can_cost, "{case}");
        assert!(!is_sound || !(is_named || kind == "objects"), "{case}");
        named.extend((!is_sound).then(|| kind.clone()));

        let (is_repaired, _, case) = run("repair");
        assert!(is_repaired || kind == "objects", "{case}");
        assert!(run("audit").0, "{case}");
        assert_eq!(run(QUESTIONS[0]).1, answers[0], "{case}");
        let (_, stored, case) = run("fit churn train.csv --spec spec.toml --json");
        assert!(serde_json::from_str::<Value>(&stored).unwrap()["version"].as_u64() > Some(6), "{case}");
    }
    assert!(["objects", "journal/log", "journal/packed"].iter().all(|kind| named.contains(*kind)), "{named:?}");
}

#[test]
fn each_kind_of_file_is_damaged_in_turn() {
    damage_in_turn(26);
}

#[test]
#[ignore = "takes minutes"]
fn long_each_kind_of_file_is_damaged_five_hundred_times() {
    damage_in_turn(500);
}

/// `churn@1` to `churn@6` through a server, each made `prod` in turn, and each one's features.
fn six_versions() -> (Sandbox, Served, Vec<String>) {
    let sandbox = Sandbox::with_sample();
    let server = sandbox.serve("");
    let fit = |smoothing| {
        sandbox.write("next.toml", format!("{}smoothing = {smoothing}\n", sandbox.read("spec.toml")));
        sandbox.ok("fit churn train.csv --spec next.toml --alias prod");
        sandbox.ok("transform churn@prod new.csv")
    };
    let features = (1..=6).map(fit).collect();
    (sandbox, server, features)
}

#[track_caller]
fn assert_all_six_serve(sandbox: &Sandbox, features: &[String]) {
    for (number, expected) in (1..).zip(features) {
        assert_eq!(&sandbox.ok(&format!("transform churn@{number} new.csv")), expected);
    }
    assert_eq!(sandbox.json("show churn@prod")["version"], 6);
    sandbox.ok("check");
}

#[test]
fn damage_to_sleds_file_costs_nothing_whether_the_server_stopped_or_crashed() {
    for has_crashed in [false, true] {
        let (sandbox, server, features) = six_versions();
        if has_crashed {
            drop(server)
        } else {
            server.stop()
        }
        let mut rng = fastrand::Rng::with_seed(6);
        for harm in HARMS {
            harm.do_to(&sandbox.path(".fitstore/catalog/db"), &mut rng);
            let notes = sandbox.exits(0, "list").1;
            assert!(has_crashed || notes.contains("catalog is damaged"), "{harm:?}: {notes}");
            assert_all_six_serve(&sandbox, &features);
        }
        assert_eq!(sandbox.json("fit churn train.csv --spec spec.toml")["version"], 7);
        assert_eq!(sandbox.exits(0, "list").1, "", "a sound catalog is not taken for a damaged one");
    }
}

#[test]
fn damage_while_a_server_runs_is_found_and_mended_through_it() {
    let (sandbox, server, features) = six_versions();
    shell(&sandbox, "rm .fitstore/ledger-a; : > .fitstore/ledger-b");
    assert_mentions(&sandbox.exits(3, "check").0, &["ledger-a lacks", "ledger-b lacks"]);
    assert_mentions(&sandbox.ok("repair"), &["wrote the ledger and the catalog again"]);
    Harm::ZeroARun.do_to(&sandbox.path(".fitstore/catalog/db"), &mut fastrand::Rng::with_seed(1));
    server.stop();
    assert_all_six_serve(&sandbox, &features);
}

#[test]
fn with_both_ledgers_damaged_the_store_is_refused_until_it_is_repaired() {
    let (sandbox, server, features) = six_versions();
    server.stop();
    for script in ["rm .fitstore/ledger-?", "truncate -s 3000 .fitstore/ledger-?"] {
        shell(&sandbox, script);
        assert_mentions(&sandbox.fails("list"), &["both damaged", "fitstore repair"]);
        assert_mentions(&sandbox.exits(3, "check").0, &["both damaged"]);
        assert_mentions(&sandbox.ok("repair"), &["from the catalog, which was proved whole"]);
        assert_all_six_serve(&sandbox, &features);
    }

    shell(&sandbox, "truncate -s 3000 .fitstore/ledger-?; rm -r .fitstore/catalog");
    assert_mentions(&sandbox.ok("repair"), &["may be lost", "recorded that the catalog lacks churn@6"]);
    assert!(sandbox.json("fit churn train.csv --spec spec.toml")["version"].as_u64() > Some(6));
}

#[test]
fn the_last_commit_damaged_in_both_ledgers_after_a_crash_is_not_taken_for_a_torn_one() {
    let (sandbox, server, features) = six_versions();
    drop(server);
    for ledger in ["a", "b"].map(|copy| sandbox.path(format!(".fitstore/ledger-{copy}"))) {
        flip_a_bit(&ledger, std::fs::read(&ledger).unwrap().iter().rposition(|&byte| byte != 0).unwrap() - 9);
    }
    assert_mentions(&sandbox.fails("list"), &["both damaged"]);
    sandbox.ok("repair");
    assert_all_six_serve(&sandbox, &features);
}

#[test]
fn writing_an_earlier_formats_number_into_a_store_costs_nothing() {
    let (sandbox, server, features) = six_versions();
    server.stop();
    sandbox.write(".fitstore/fitstore-format", "1\n");
    assert_all_six_serve(&sandbox, &features);
    assert_eq!(sandbox.read(".fitstore/fitstore-format"), "2\n");
}

#[test]
fn a_followers_log_that_is_cut_short_under_it_costs_no_later_record() {
    let sandbox = Sandbox::with_churn();
    let hub = sandbox.serve("");
    let follower = follow(&sandbox, "f", &hub.address, "");
    let serve = |id: usize| drop(sandbox.ok(&format!("transform churn@1 new.csv --store f --request-id {id}")));
    (0..3).for_each(serve);
    eventually(|| audited(&sandbox, ".fitstore").len() == 3);
    shell(&sandbox, "truncate -s -200 f/journal/*.log; rm f/journal-mark");
    (3..20).for_each(serve);
    follower.stop();
    assert_eq!(sandbox.ok("check"), "sound: 1 version and 20 journal records\n");
    assert_mentions(&sandbox.exits(3, "check --store f").0, &["lacks records 2 to 3"]);
    assert!(sandbox.path("f/journal-mark").exists());
}

#[test]
fn check_holds_the_journals_versions_against_the_catalog() {
    let sandbox = Sandbox::with_churn();
    shell(&sandbox, "mkdir old; cp -a .fitstore/ledger-? .fitstore/catalog* old");
    sandbox.refit_churn();
    sandbox.ok("transform churn@2 new.csv");
    shell(&sandbox, "rm -r .fitstore/catalog; cp -a old/* .fitstore");
    assert_mentions(&sandbox.exits(3, "check").0, &["the catalog lacks churn@2", "the journal says"]);
    sandbox.ok("repair");
    assert_mentions(&sandbox.ok("check"), &["lost: the catalog lacks churn@2"]);
    assert!(sandbox.json("resmooth churn@1 --smoothing 7")["version"].as_u64() > Some(2));
}

#[test]
fn lost_journal_records_are_named_until_a_repair_records_them() {
    for (script, lost) in [
        ("truncate -s $(($(cat .fitstore/journal/* | wc -c) / 2)) .fitstore/journal/*", "records 3 to 4"),
        ("dd if=/dev/zero bs=1 seek=200 count=20 conv=notrunc status=none of=$(echo .fitstore/journal/*)", "record 2"),
        ("rm .fitstore/journal/*", "records 1 to 4"),
        ("rm -r .fitstore/journal", "records 1 to 4"),
    ] {
        let sandbox = Sandbox::with_churn();
        (1..=4).for_each(|id| drop(sandbox.ok(&format!("transform churn@1 new.csv --request-id request-{id}"))));
        shell(&sandbox, script);
        sandbox.ok("transform churn@1 new.csv --request-id later");
        let lacks = format!("the journal lacks {lost}");
        assert_mentions(&sandbox.exits(3, "check").0, &[&lacks]);
        assert_mentions(&sandbox.exits(3, "audit").1, &[&lacks]);
        assert_mentions(&sandbox.exits(3, "backup copy").1, &[&lacks]);
        assert_mentions(&sandbox.exits(3, "check --store copy").0, &[&lacks]);
        assert_mentions(&sandbox.ok("repair"), &[&format!("recorded that {lacks}")]);
        assert_mentions(&sandbox.ok("check"), &[&format!("lost: {lacks}")]);
        assert_mentions(&sandbox.exits(0, "audit").1, &[&lacks, "loss was recorded"]);
        assert_eq!(sandbox.json("audit --request later")["number"], 5);
    }
}
