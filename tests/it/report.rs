//! The HTML report.

use serde_json::json;

use crate::support::*;

const SCRIPT: &str = "<script>document.title='ran'</script>";

/// A report on a version with every kind of step, hostile and Korean text, and rare categories.
fn reported() -> Sandbox {
    let sandbox = Sandbox::new();
    let rng = &mut fastrand::Rng::with_seed(2);
    let mut rows = |count: usize, extra: &str| {
        (0..count).fold("x,<b>지역</b>,who,y\n".to_owned(), |text, row| {
            let region = rng.usize(..3);
            let (who, class) = if row < 9 {
                ("Rare Person", "rare class")
            } else if row % 3 == 0 {
                (extra, "a")
            } else {
                ("crowd", ["a", "b"][region % 2])
            };
            text + &format!(
                "{},{},{who},{class}\n",
                rng.f64() + region as f64,
                ["서울특별시 강남구", "<script>", SCRIPT][region]
            )
        })
    };
    sandbox.write("train.csv", rows(400, "regular"));
    sandbox.write("test.csv", rows(200, "newcomer").replace("Rare Person", "Other Person"));
    let numeric = ["minmax", "standard", "robust", "clip", "log1p", "bins", "impute", "passthrough"]
        .map(|kind| json!({"kind": kind, "columns": ["x"], "suffix": kind}));
    let encoders = ["onehot", "ordinal", "frequency", "target"]
        .map(|kind| json!({"kind": kind, "columns": ["<b>지역</b>", "who"], "suffix": kind}));
    let last = [
        json!({"kind": "cross", "columns": ["who", "<b>지역</b>"], "name": "both"}),
        json!({"kind": "aggregate", "columns": ["both"], "statistics": ["count"]}),
        json!({"kind": "onehot", "columns": ["both"]}),
        json!({"kind": "standard", "columns": ["whoonehot"]}),
        json!({"kind": "expr", "name": "day", "sql": "CASE WHEN who <> 'Rare Person' THEN DATE '2026-03-31' END"}),
        json!({"kind": "date", "columns": ["day"]}),
        json!({"kind": "lookup", "columns": ["who"], "suffix": "lookup", "table": {"Rare Person": 1}}),
        json!({"kind": "drop", "columns": ["day_hour"]}),
    ];
    let steps: Vec<_> = numeric
        .into_iter()
        .chain(encoders)
        .chain(last)
        .chain([json!({"kind": "lasso", "columns": ["xbins", "whoonehot", "both"]})])
        .collect();
    sandbox.write("spec.json", supervised("multiclass", json!(steps)).to_string());
    sandbox.ok("fit 집값 train.csv --spec spec.json --alias prod --label <i>by</i>=<img/src=x>");
    sandbox.ok("observe 집값@1 test.csv --split test");
    sandbox.ok("resmooth 집값@1 --with test --method pool");
    for _ in 0..2 {
        sandbox.ok("transform 집값@2 train.csv");
    }
    sandbox.ok("report 집값@2 -o report.html");
    sandbox
}

#[test]
fn it_covers_every_step_names_no_rare_category_and_escapes_text() {
    let page = reported().read("report.html");
    assert_mentions(&page, &fitstore_core::steps::Kind::names());
    assert_mentions(
        &page,
        &[
            "Distributions",
            "Target encodings",
            "cross-validation",
            "Lineage",
            "Alias history",
            "traffic PSI",
            "labels of test",
        ],
    );
    assert_mentions(&page, &["서울특별시 강남구", "&lt;script&gt;", "&lt;b&gt;지역", "crowd", "=(rare)"]);
    for hidden in ["Person", "rare class", "<script", "<img", "<b>지역", "href=", "url("] {
        assert!(!page.contains(hidden), "{hidden}");
    }
}

#[test]
fn it_can_be_drawn_for_empty_constant_and_enormous_columns() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", "none,same,huge,c,y\n,5,1e308,a,7\n,5,-1e308,a,7\n,5,1e-308,,7\n");
    let steps =
        json!([{"kind": "passthrough", "columns": ["none", "same", "huge"]}, {"kind": "target", "columns": ["c"]}]);
    sandbox.write("spec.json", supervised("continuous", steps).to_string());
    for command in ["fit p rows.csv --spec spec.json", "observe p@1 rows.csv --split test", "report p@1 -o report.html"]
    {
        sandbox.ok(command);
    }
    assert_eq!(sandbox.read("report.html").matches("<svg").count(), 6);
}

#[test]
#[ignore = "needs chromium on PATH"]
fn with_tools_a_browser_shows_users_text_as_text() {
    let sandbox = reported();
    let quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    let mut chromium = sandbox.program("chromium");
    chromium.args(quiet.split(' ')).args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    let output = chromium
        .arg(format!("--user-data-dir={}", sandbox.path("profile").display()))
        .arg("--dump-dom")
        .arg(sandbox.path("report.html"))
        .output()
        .unwrap();
    let document = String::from_utf8(output.stdout).unwrap();
    assert_mentions(
        &document,
        &["<title>집값@2 · fitstore</title>", "&lt;script&gt;\n</text>", "서울특별시 강남구\n</text>", "</footer>"],
    );
    assert!(!document.contains("<script") && !document.contains("<img"));
}
