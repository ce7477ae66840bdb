//! Drift through the command: of a named split, of traffic, and in the report.

use fastrand::Rng;
use serde_json::json;

use crate::support::*;

/// Draws a cell, which is a shifted one if it is told so.
type Draw = fn(&mut Rng, bool) -> String;

const COLUMNS: [(&str, Draw); 5] = [
    ("two_values", |rng, is_shifted| (rng.u8(..2) * if is_shifted { 1 } else { 100 }).to_string()),
    ("tail", |rng, is_shifted| {
        let unit = if is_shifted { 0.01 } else { 1.0 };
        if rng.u8(..30) == 0 { unit * (4.0 + normal(rng)).exp() } else { 0.0 }.to_string()
    }),
    ("shop", |rng, is_shifted| format!("shop {}", rng.u16(..if is_shifted { 250 } else { 700 }))),
    ("title", |rng, is_shifted| format!("{} {}", if is_shifted { "n/a" } else { "analyst" }, rng.u32(..))),
    ("signed", |rng, is_shifted| format!("{}-03-{:02}", if is_shifted { 1970 } else { 2026 }, rng.u8(1..29))),
];

fn rows(rng: &mut Rng, shifted: &str) -> String {
    let row = |_| COLUMNS.map(|(name, cell)| cell(rng, name == shifted)).join(",") + "\n";
    COLUMNS.map(|(name, _)| name).join(",") + "\n" + &(0..2000).map(row).collect::<String>()
}

#[test]
fn each_shift_fails_the_check_and_a_second_sample_passes() {
    let sandbox = Sandbox::new();
    let rng = &mut Rng::with_seed(1);
    let steps = json!([
        {"kind": "standard", "columns": ["two_values", "tail"]},
        {"kind": "frequency", "columns": ["shop"]},
        {"kind": "expr", "name": "size", "sql": "length(title)"},
        {"kind": "date", "columns": ["signed"]},
    ]);
    sandbox.write("spec.json", json!({"steps": steps}).to_string());
    sandbox.write("train.csv", rows(rng, "none"));
    for shifted in COLUMNS.map(|(name, _)| name).into_iter().chain(["none"]) {
        sandbox.write("later.csv", rows(rng, shifted));
        sandbox.ok(&format!("fit {shifted} train.csv --spec spec.json"));
        sandbox.ok(&format!("observe {shifted}@1 later.csv --split later"));
        sandbox.ok(&format!("transform {shifted}@1 later.csv -o features.csv"));
        for split in ["later", "traffic"] {
            let check = format!("drift {shifted}@1 --split {split} --fail-over 0.1");
            let (_, note) = sandbox.exits(if shifted == "none" { 0 } else { 3 }, &check);
            assert!(shifted == "none" || note.trim_end().ends_with(&format!("for \"{shifted}\"")), "{note}");
        }
        sandbox.ok(&format!("report {shifted}@1 -o {shifted}.html"));
        let page = sandbox.read(&format!("{shifted}.html"));
        assert_eq!(page.matches("class=\"psi large").count(), if shifted == "none" { 0 } else { 2 }, "{shifted}");
        assert_mentions(&page, &["Length in bytes", "Hour of the day"]);
    }
}

#[test]
fn a_backtest_is_journalled_and_is_no_traffic() {
    let sandbox = Sandbox::new();
    sandbox.write("spec.json", json!({"steps": [{"kind": "frequency", "columns": ["shop"]}]}).to_string());
    sandbox.write("rows.csv", rows(&mut Rng::with_seed(1), "none"));
    sandbox.ok("fit shops rows.csv --spec spec.json");
    sandbox.ok("transform shops@1 rows.csv -o features.csv --no-traffic --request-id backtest");
    sandbox.ok("verify rows.csv --request backtest");
    assert_mentions(&sandbox.exits(1, "drift shops@1 --split traffic").1, &["has had no traffic"]);
    sandbox.ok("transform shops@1 rows.csv -o features.csv");
    assert_mentions(&sandbox.ok("drift shops@1 --split traffic"), &["traffic (2000 rows)"]);
}

#[test]
fn an_encoding_that_stops_predicting_shows_though_nothing_has_drifted() {
    let sandbox = Sandbox::new();
    let rng = &mut Rng::with_seed(2);
    let mut write = |name: &str, is_broken: bool| {
        let row = |_| {
            let shop = rng.u8(..40);
            let plan = rng.u8(..2);
            let risk = if is_broken { rng.u8(..40) } else { shop } % 2;
            format!("s{shop},p{plan},{}\n", u8::from(rng.u8(..10) < 1 + 5 * risk + 2 * plan))
        };
        sandbox.write(&format!("{name}.csv"), "shop,plan,y\n".to_owned() + &(0..4000).map(row).collect::<String>());
    };
    write("train", false);
    write("same", false);
    write("broken", true);
    let steps = json!([{"kind": "target", "columns": ["plan", "shop"]}]);
    sandbox.write("spec.json", json!({"target": {"column": "y", "type": "binary"}, "steps": steps}).to_string());
    sandbox.ok("fit p train.csv --spec spec.json");
    let shop = |split: &str| {
        sandbox.ok(&format!("observe p@1 {split}.csv --split {split}"));
        let drift = sandbox.json(&format!("drift p@1 --split {split} --fail-over 0.005"));
        let encodings = drift["encodings"].as_array().unwrap();
        let place = encodings.iter().position(|skill| skill["column"] == "shop").unwrap();
        (place, ["training_r2", "r2"].map(|name| encodings[place][name].as_f64().unwrap()))
    };
    // The shop explains 0.25² of a variance of 0.45 · 0.55.
    let (_, same) = shop("same");
    assert!(same.iter().all(|r2| (r2 - 0.25).abs() < 0.04), "{same:?}");
    let (place, [training, broken]) = shop("broken");
    assert!(place == 0 && broken < -0.2, "{place} {broken}");

    let figures = [training, broken].map(|r2| format!("{r2:.3}"));
    assert_mentions(&sandbox.ok("drift p@1 --split broken"), &["4000 rows with labels", &figures[0], &figures[1]]);
    sandbox.ok("report p@1 -o page.html");
    let cells = [training, same[1], broken].map(|r2| format!("<td>{r2:.3}</td>")).concat();
    assert_mentions(&sandbox.read("page.html"), &[&format!("<td>shop</td><td>1</td>{cells}")]);
    sandbox.ok("transform p@1 broken.csv -o features.csv");
    assert!(!sandbox.ok("drift p@1 --split traffic").contains("R²"));
}

#[test]
fn a_version_with_windows_is_observed_and_compared_though_some_labels_are_late() {
    let sandbox = Sandbox::new();
    let rng = &mut Rng::with_seed(3);
    let mut write = |name: &str, month: u8, cards: u8| {
        let row = |row: usize| {
            let shop = rng.u8(..10);
            let y = if row % 4 == 3 { String::new() } else { u8::from(rng.u8(..10) < 1 + 8 * (shop % 2)).to_string() };
            format!("2026-{month:02}-{:02}T12:00,c{},s{shop},{},{y}\n", 1 + row / 80, rng.u8(..cards), rng.u8(..))
        };
        sandbox.write(name, "time,card,shop,amount,y\n".to_owned() + &(0..2000).map(row).collect::<String>());
    };
    write("train.csv", 3, 30);
    write("later.csv", 4, 60);
    let steps = json!([
        {"kind": "target", "columns": ["card"], "over": ["7d", "all"]},
        {"kind": "aggregate", "columns": ["card"], "of": "amount", "over": ["3d"]},
        {"kind": "target", "columns": ["shop"], "over": ["14d"]},
    ]);
    let time = json!({"column": "time", "label_delay": "2d"});
    let spec = json!({"target": {"column": "y", "type": "binary"}, "time": time, "steps": steps});
    sandbox.write("spec.json", spec.to_string());
    sandbox.ok("fit p train.csv --spec spec.json");
    assert_mentions(&sandbox.ok("observe p@1 later.csv --split later"), &["2000 rows, 1500 with labels"]);
    sandbox.ok("transform p@1 later.csv -o features.csv");
    for split in ["later", "traffic"] {
        let drift = sandbox.json(&format!("drift p@1 --split {split}"));
        let worst = &drift["columns"][0];
        assert!(worst["column"] == "card" && (worst["unseen_rate"].as_f64().unwrap() - 0.5).abs() < 0.05, "{drift}");
        assert!(drift["columns"][1]["psi"].as_f64().unwrap() < 0.02, "{drift}");
    }
    let encodings = &sandbox.json("drift p@1 --split later")["encodings"];
    assert!(
        encodings[2]["window"] == "14d" && (encodings[2]["r2"].as_f64().unwrap() - 0.64).abs() < 0.08,
        "{encodings}"
    );
    assert_mentions(&sandbox.ok("drift p@1 --split later"), &["card over all", "shop over 14d"]);

    sandbox.ok("fit p later.csv --spec spec.json");
    assert_mentions(&sandbox.ok("diff p@1 p@2"), &["p@2"]);
    sandbox.ok("report p@1 -o page.html");
    assert_mentions(&sandbox.read("page.html"), &["later (1,500 labels)", "card over 7d"]);
}
