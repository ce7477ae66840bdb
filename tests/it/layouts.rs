//! Titles, units, totals and repeated headers, which text and sheets treat alike.

use serde_json::json;

use crate::support::*;

/// A store whose `p@1` passes `x` through.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("x.json", step(json!({"kind": "passthrough", "columns": ["x"]})).to_string());
    sandbox.write("x.csv", "x\n0\n");
    sandbox.ok("fit p x.csv --spec x.json");
    sandbox
}

/// Transforms `lines` of [`cells`] both as text and as a sheet. It must give these values of `x`,
/// or else fail, and must say `said`, or else nothing of skipping.
#[track_caller]
fn check(sandbox: &Sandbox, lines: &str, options: &str, values: Option<&str>, said: &[&str]) {
    sandbox.write("rows.csv", lines.replace('|', ","));
    sandbox.write("rows.xlsx", workbook(&[("Data", cells(lines))]));
    for name in ["rows.csv", "rows.xlsx"] {
        let (features, notes) = sandbox.exits(values.is_none().into(), &format!("transform p@1 {name} {options}"));
        let found: Vec<_> = features.lines().skip(1).map(|value| value.trim_end_matches(".0")).collect();
        assert!(values.is_none_or(|values| found.join(" ") == values), "{name} of {lines:?} gave {found:?}");
        assert!(!said.is_empty() || !notes.contains("skipped"), "{name} of {lines:?}: {notes}");
        assert_mentions(&notes, said);
    }
}

#[test]
fn a_last_row_with_a_label_and_a_sum_is_skipped() {
    let sandbox = sandbox();
    for totals in ["Total||12|", "|Grand Total:|12|3", "합계|-|12.004|", "TOTAL (3 rows)|all|4|3\n|||\n"] {
        let lines = format!("id|name|x|n\n1|a|2|1\n2|b|4|1\n3|a|6|1\n{totals}");
        check(&sandbox, &lines, "", Some("2 4 6"), &["skipped the last row, which holds totals"]);
    }
    check(&sandbox, "k|x\na|1\nb|2\nTotal|3", "--last-row data", Some("1 2 3"), &[]);
    sandbox.write("rows.csv", "k;x\na;1.000,5\nb;2,25\nSumme;1.002,75\n");
    assert_eq!(sandbox.ok("transform p@1 rows.csv"), "x\n1000.5\n2.25\n");
}

#[test]
fn a_last_row_that_may_be_totals_is_refused_until_an_option_settles_it() {
    let sandbox = sandbox();
    let tables = [
        ("k|x|n\na|2|1\nb|4|1\nTotal|3|", "row 3: the last row is labelled as a total", "2 4"),
        ("k|x|n\na|2|1\nb|4|2\nc|5|7\n|11|10", "row 4: the last row holds the sums", "2 4 5"),
        ("k|x\na|2\nb|3\nSubtotal|5\nGrand total|5", "subtotals", "2 3 5"),
    ];
    for (lines, cause, values) in tables {
        check(&sandbox, lines, "", None, &[cause, "--last-row totals"]);
        check(&sandbox, lines, "--last-row totals", Some(values), &["skipped the last row"]);
    }
}

#[test]
fn a_last_row_that_only_resembles_totals_is_data() {
    let sandbox = sandbox();
    let tables = [
        ("k|x\na|1\nb|2\nc|3", "1 2 3"),
        ("k|x\na|1\nb|2\n|3", "1 2 3"),
        ("k|x\nShell|1\nBP|2\nTotal|7", "1 2 7"),
        ("k|x|n\nTotal|1|1\nBP|2|1\nTotal|3|", "1 2 3"),
        ("k|x|n\nUp|0|1\nHeat|1|1\nTotal Recall|1|", "0 1 1"),
        ("k|x|n\nTotal|5|", "5"),
    ];
    for (lines, values) in tables {
        check(&sandbox, lines, "", Some(values), &[]);
    }
}

#[test]
fn totals_are_found_at_the_end_of_a_file_of_several_pieces() {
    let sandbox = sandbox();
    let rows = format!("k,x\n{}", format!("{},2\n", "a".repeat(997)).repeat(9000));
    sandbox.write("rows.csv", format!("{rows}Total,18000\n"));
    assert_eq!(sandbox.json("fit p rows.csv --spec x.json")["rows"], 9000);
    sandbox.write("rows.csv", format!("{rows},18000\n"));
    assert_mentions(&sandbox.fails("fit p rows.csv --spec x.json"), &["row 9001", "holds the sums"]);
}

#[test]
fn a_row_of_units_is_refused_until_an_option_settles_it() {
    let sandbox = sandbox();
    let rows = "a|1|10|5\nb|2|NA|6\nc|3|30|7\nd|4|40|8";
    for units in ["||kg|-", "name||kg|%"] {
        let lines = format!("k|x|w|n\n{units}\n{rows}");
        check(&sandbox, &lines, "", None, &["column \"w\", row 1: \"kg\" is not a number", "--first-row units"]);
        check(&sandbox, &lines, "--first-row units", Some("1 2 3 4"), &["1 line above the table"]);
        check(&sandbox, &lines, "--first-row data", Some("\"\" 1 2 3 4"), &[]);
    }
    for (first, values) in [("z|0|none|few", "0 1 2 3 4"), ("z|NA|#N/A|-", "\"\" 1 2 3 4"), ("z||A1|", "\"\" 1 2 3 4")]
    {
        check(&sandbox, &format!("k|x|w|n\n{first}\n{rows}"), "", Some(values), &[]);
    }
}

#[test]
fn a_repeated_header_is_skipped() {
    let sandbox = sandbox();
    for again in ["name|x", "NAME |X", "\u{FEFF}name|x"] {
        let lines = format!("Sales|\n\nname|x\na|1\n\n{again}\nname|2");
        check(&sandbox, &lines, "", Some("1 2"), &["1 row repeating the header", "1 line above the table: \"Sales\""]);
    }
    check(&sandbox, "name|x\na|1", "--names name,x", Some("1"), &["repeating the header"]);
    check(&sandbox, "name|x\na|1\nx|name\n2|b", "", None, &["row 2: the header comes again", "another order"]);
    check(&sandbox, "name|x\na|1\nTotal|1\nname|x\nb|2", "", None, &["row 2: this row is labelled as a total"]);

    let half: String = (0..12).map(|row| format!("k{},{row}.5\n", row % 3)).collect();
    sandbox.write("one.csv", format!("\"key\",\"y\"\n{half}{half}"));
    sandbox.write("two.csv", format!("\u{FEFF}\"key\",\"y\"\n{half}").repeat(2));
    assert_eq!(sandbox.ok("init two.csv --target y"), sandbox.ok("init one.csv --target y"));
}

#[test]
fn a_file_without_a_header_needs_names_and_may_have_titles() {
    let sandbox = sandbox();
    check(&sandbox, "a|1|p\nb|2|q", "", None, &["no such column", "`--names`"]);
    for title in ["Sales of 2026", "Sales of 2026||", "Sales||\n||", "Sales\nby region\n"] {
        check(&sandbox, &format!("{title}\na|1|p\nb|2|q"), "--names k,x,c", Some("1 2"), &["above the table: \"Sales"]);
    }
    check(&sandbox, "Oslo||\nb|2|q", "--names k,x,c", Some("\"\" 2"), &[]);
    check(&sandbox, "a|1|p|9\nb|2|q", "--names k,x,c", None, &["row 1"]);
    sandbox.write("rows.csv", "1,5;a\n2,5;b\n");
    assert_mentions(&sandbox.fails("transform p@1 rows.csv --names x,k"), &["--delimiter"]);
    assert_eq!(sandbox.ok("transform p@1 rows.csv --names x,k --delimiter ;"), "x\n1.5\n2.5\n");
}
