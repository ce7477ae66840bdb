//! Logs and metrics.

use serde_json::Value;

use crate::support::*;

#[test]
fn json_logs_trace_each_request_and_hold_no_token_or_input_value() {
    let sandbox = Sandbox::with_churn();
    sandbox.write("token", "a-very-secret-token");
    sandbox.write("wrong", "a-very-secret-guess");
    sandbox.write("bad.csv", sandbox.read("new.csv").replace("c1002,,", "c1002,secret-age,"));
    let mut command = sandbox.command("serve --json-logs --admin-tokens token");
    command.env("FITSTORE_LOG", "fitstore=trace");
    let server = Served::start(command);
    let remote = format!("--server {} --token-file", server.address);
    sandbox.ok(&format!("transform churn@prod new.csv --request-id r1 {remote} token"));
    sandbox.fails(&format!("list {remote} wrong"));
    assert_mentions(&sandbox.fails(&format!("transform churn@1 bad.csv {remote} token")), &["secret-age"]);
    eventually(|| server.log().contains("INVALID_VALUE"));

    let log = server.log();
    assert!(!log.contains("secret") && !log.contains("Tartu"), "{log}");
    let lines: Vec<Value> = log
        .lines()
        .filter(|line| !line.starts_with("listening on"))
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let answered = lines.iter().find(|line| line["message"] == "answered").unwrap();
    assert_eq!([&answered["span"]["request_id"], &answered["span"]["version"]], ["r1", "churn@1"]);
}

#[test]
fn metrics_cover_calls_rows_errors_aliases_and_drift() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("--metrics 127.0.0.1:0");
    sandbox.write("moved.csv", sandbox.read("train.csv").replace(",basic,", ",free,"));
    sandbox.ok("transform churn@prod moved.csv");
    sandbox.fails("transform churn@7 new.csv");
    let page = server.metrics();
    let value = |series: &str| -> f64 {
        page.lines()
            .find_map(|line| line.strip_prefix(series))
            .unwrap_or_else(|| panic!("no {series} in {page}"))
            .trim()
            .parse()
            .unwrap()
    };
    let column = |metric: &str, column: &str| {
        value(&format!("fitstore_{metric}{{pipeline=\"churn\",version=\"1\",column=\"{column}\"}}"))
    };
    assert_eq!(value("fitstore_rows_total{pipeline=\"churn\",version=\"1\"}"), 1000.0);
    assert_eq!(value("fitstore_alias_version{pipeline=\"churn\",alias=\"prod\"}"), 1.0);
    assert_eq!(
        value("fitstore_call_duration_seconds_count{method=\"fitstore.v1.TransformService/TransformStream\"}"),
        1.0
    );
    assert_eq!(
        value("fitstore_call_errors_total{method=\"fitstore.v1.TransformService/Transform\",reason=\"IO\"}"),
        0.0
    );
    assert_eq!(
        value("fitstore_call_errors_total{method=\"fitstore.v1.TransformService/GetSignature\",reason=\"NOT_FOUND\"}"),
        1.0
    );
    let disk = rustix::fs::statvfs(sandbox.path("")).unwrap();
    assert_eq!(value("fitstore_disk_size_bytes"), (disk.f_blocks * disk.f_frsize) as f64);
    assert!((1.0..value("fitstore_disk_size_bytes")).contains(&value("fitstore_disk_free_bytes")));
    assert_eq!(value("fitstore_ready"), 1.0);
    assert!(page.ends_with("\n# EOF\n") && page.matches("# EOF").count() == 1);
    assert_eq!((column("missing_ratio", "age"), column("drift_psi", "city")), (0.078, 0.0));
    assert!(column("drift_psi", "plan") > 1.0 && (0.4..0.6).contains(&column("unseen_ratio", "plan")));
}

#[test]
fn a_column_that_is_read_in_two_ways_has_one_gauge_with_the_worse_figure() {
    let sandbox = Sandbox::new();
    let steps = serde_json::json!([
        {"kind": "standard", "columns": ["code"], "suffix": "_z"},
        {"kind": "frequency", "columns": ["code"]},
    ]);
    sandbox.write("spec.json", serde_json::json!({"steps": steps}).to_string());
    // Even codes become odd ones: much the same numbers, and all new categories.
    for (name, first) in [("train.csv", 0), ("later.csv", 1)] {
        let rows: String = (0..2000).map(|row| format!("{}\n", first + row % 100 * 2)).collect();
        sandbox.write(name, format!("code\n{rows}"));
    }
    sandbox.ok("fit p train.csv --spec spec.json");
    let server = sandbox.serve("--metrics 127.0.0.1:0");
    sandbox.ok("transform p@1 later.csv");
    let drift = sandbox.json("drift p@1 --split traffic");
    let [worse, better] = [0, 1].map(|at| drift["columns"][at]["psi"].as_f64().unwrap());
    assert!(worse > better + 1.0, "{drift}");
    let page = server.metrics();
    let series = "fitstore_drift_psi{pipeline=\"p\",version=\"1\",column=\"code\"} ";
    let gauges: Vec<f64> = page.lines().filter_map(|line| line.strip_prefix(series)?.parse().ok()).collect();
    assert!(gauges.len() == 1 && (gauges[0] - worse).abs() < 1e-9, "{gauges:?} {worse}");
}
