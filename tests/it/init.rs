//! The starter spec.

use serde_json::json;

use crate::support::*;

#[test]
fn it_proposes_a_spec_that_fits_and_points_out_ids_constants_and_leaks() {
    let sandbox = Sandbox::new();
    let rng = &mut fastrand::Rng::with_seed(1);
    let mut text = "row;\"odd \"\"name\"\"\n#\";size;shop_id;kind;same;refund;empty;left\n".to_owned();
    for row in 0..400 {
        let left = rng.u8(..3) == 0;
        let size = if row % 9 == 0 { "NA".to_owned() } else { format!("{},5", rng.u8(..)) };
        let (refund, answer) = if left { (rng.u8(50..99), "Yes") } else { (0, "No") };
        text += &format!("{row};{};{size};{};k{};1;{refund};;{answer}\n", rng.u8(..99), rng.u8(..40), rng.u8(..3));
    }
    sandbox.write("rows.csv", text);
    let spec = sandbox.ok("init rows.csv --target LEFT");
    assert_mentions(
        &spec,
        &[
            "\"row\": it looks like an id",
            "\"same\": it is constant",
            "\"refund\": it gives the target away",
            "\"empty\": it is empty",
        ],
    );
    sandbox.write("spec.toml", spec);
    let version = sandbox.json("fit p rows.csv --spec spec.toml");
    assert_eq!(version["features"], json!(["odd \"name\"\n#", "size", "kind=k0", "kind=k1", "kind=k2", "shop_id"]));
    assert_eq!(version["spec"]["target"], json!({"column": "left", "type": "binary", "positive": "Yes"}));
    assert_eq!(version["spec"]["steps"][2]["kind"], "target");
}

#[test]
fn it_proposes_the_target_type_or_says_why_it_cannot() {
    let sandbox = Sandbox::new();
    let write = |label: fn(u32) -> String| {
        sandbox.write(
            "rows.csv",
            (0..300).fold("x,y\n".to_owned(), |text, row| text + &format!("{},{}\n", row % 7, label(row))),
        )
    };
    type Label = fn(u32) -> String;
    let kinds: [(Label, &str); 4] = [
        (|row| (row % 2).to_string(), "binary"),
        (|row| format!("class {}", row % 12), "multiclass"),
        (|row| (row % 3).to_string(), "multiclass"),
        (|row| (row % 40).to_string(), "continuous"),
    ];
    for (label, kind) in kinds {
        write(label);
        sandbox.write("spec.toml", sandbox.ok("init rows.csv --target y"));
        assert_eq!(sandbox.json("fit p rows.csv --spec spec.toml")["spec"]["target"]["type"], kind);
    }
    write(|row| format!("note {row}"));
    assert_mentions(&sandbox.fails("init rows.csv --target y"), &["limit of 100 classes"]);
    write(|row| if row == 5 { String::new() } else { row.to_string() });
    assert_mentions(&sandbox.fails("init rows.csv --target y"), &["missing in 1 of 300 rows"]);
    assert_mentions(&sandbox.fails("init rows.csv --target z"), &["no such column; it has \"x\", \"y\""]);
    sandbox.write("rows.csv", "x,y\n");
    assert_mentions(&sandbox.fails("init rows.csv --target y"), &["no rows"]);
}

/// Rows as a European spreadsheet exports them, each of which is there twice.
#[test]
fn a_spec_fits_the_locale_markers_and_copies_of_its_file_and_serves_typed_rows() {
    let sandbox = Sandbox::new();
    let rng = &mut fastrand::Rng::with_seed(2);
    let mut text = "day;size;price;shop;y\n".to_owned();
    for row in 0..300 {
        let size = if row % 10 == 0 { "#NV".to_owned() } else { format!("1.{:03},5", rng.u16(..1000)) };
        let day = format!("{:02}.{:02}.2025", row % 28 + 1, row / 28 + 1);
        text += &format!("{day};{size};{},50 €;s{};{}\n", rng.u8(..), rng.u8(..80), rng.u8(..2)).repeat(2);
    }
    sandbox.write("rows.csv", text);
    let spec = sandbox.ok("init rows.csv --target y");
    assert_mentions(&spec, &["format = \"%d.%m.%Y\"", "\"#NV\",  # in \"size\"", "group = [\"day\", \"size\""]);
    assert_eq!(sandbox.ok("init rows.csv --target y"), spec);
    sandbox.write("spec.toml", spec);
    sandbox.ok("fit p rows.csv --spec spec.toml");
    sandbox.write("later.csv", "day;size;price;shop\n31.01.2026;1.234,5;7,50 €;s1\n");
    sandbox.write("typed.csv", "day,size,price,shop\n2026-01-31,1234.50,7.5,s1\n");
    assert_eq!(sandbox.ok("transform p@1 later.csv"), sandbox.ok("transform p@1 typed.csv"));
}

#[test]
fn with_a_time_it_proposes_the_windows_that_pay_on_the_latest_rows() {
    let sandbox = Sandbox::new();
    let rng = &mut fastrand::Rng::with_seed(2);
    // Each till is bad for one fortnight, so only its recent labels tell. The last days have none yet.
    let bad_from: Vec<u32> = (0..60).map(|_| rng.u32(..70)).collect();
    let mut text = "at,till,clerk,amount,bad\n".to_owned();
    for row in 0..7000 {
        let day = row / 100;
        let till = rng.usize(..60);
        let is_bad = (bad_from[till]..bad_from[till] + 14).contains(&day);
        let label = if day < 68 { u8::from(is_bad).to_string() } else { String::new() };
        let date = jiff::civil::date(2026, 1, 1) + jiff::Span::new().days(day);
        text += &format!("{date},t{till},c{},{}.5,{label}\n", rng.u8(..40), rng.u8(..));
    }
    sandbox.write("rows.csv", &text);
    let arguments = "init rows.csv --target bad --time at --label-delay 2d";
    let spec = sandbox.ok(arguments);
    assert_eq!(spec, sandbox.ok(arguments));
    assert_mentions(&spec, &["label_delay = \"2d\"", "the latest rows by \"at\"", "\"clerk\": no window of it paid"]);
    sandbox.write("spec.toml", spec);
    let version = sandbox.json("fit p rows.csv --spec spec.toml");
    assert!(version["features"].as_array().unwrap().contains(&json!("till_3d")), "{version}");
    assert_eq!(version["warnings"], json!([]));

    sandbox.write("stray.csv", text + "2062-01-01,t1,c1,1.5,0\n");
    assert_mentions(&sandbox.fails("init stray.csv --target bad --time at"), &["row 7001", "empty periods"]);
}

#[test]
fn numbers_that_no_step_reads_and_a_dash_for_a_label_are_named() {
    let sandbox = Sandbox::new();
    let wide = |digit: char| digit.to_digit(10).and_then(|digit| char::from_u32(0xFF10 + digit)).unwrap_or(digit);
    let row = |at: u32| {
        format!(
            "{at}.5-,({at}.5),{},{}.5,{}\n",
            format!("{at}.5").chars().map(wide).collect::<String>(),
            at % 7,
            at % 2
        )
    };
    let rows: String = (0..200).map(|at| row(at % 100)).collect();
    sandbox.write("rows.csv", format!("after,round,wide,plain,y\n{rows}"));
    let spec = sandbox.ok("init rows.csv --target y");
    for column in ["after", "round", "wide"] {
        assert_mentions(&spec, &[&format!("\"{column}\": most cells are numbers, but")]);
    }
    sandbox.write("units.csv", format!("after,round,wide,plain,y\n-,-,-,-,-\n{rows}"));
    assert_mentions(&sandbox.fails("init units.csv --target y"), &["column \"y\", row 1", "\"-\""]);
}
