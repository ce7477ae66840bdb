//! Which fit produced this feature, and how?

use fitstore::grpc::pb;
use serde_json::json;

use crate::support::*;

#[test]
fn records_are_found_by_request_entity_pipeline_and_time() {
    let sandbox = Sandbox::with_churn();
    sandbox.refit_churn();
    sandbox.ok("transform churn@prod new.csv --request-id same");
    sandbox.ok("transform churn@2 new.csv --request-id same --entity customer");
    let receipt = sandbox.json("transform churn@1 train.csv -o out.csv");

    let same = sandbox.json_lines("audit --request same");
    assert_eq!(
        same.iter().map(|record| (&record["reference"], &record["version"], &record["rows"])).collect::<Vec<_>>(),
        [(&json!("churn@prod"), &json!(1), &json!(5)), (&json!("churn@2"), &json!(2), &json!(5)),]
    );
    assert_eq!(
        sandbox.json(&format!("audit --request {}", receipt["request_id"].as_str().unwrap()))["digest"],
        receipt["digest"]
    );
    assert_eq!(sandbox.json("audit --entity c1003")["entity_rows"], json!([3]));
    let second = same[1]["time"].as_str().unwrap();
    assert_eq!(sandbox.json_lines(&format!("audit --pipeline churn --since {second}")).len(), 2);
    assert_eq!(sandbox.json_lines(&format!("audit --since 1h --until {second}")), same[..1]);
    assert_eq!(sandbox.ok("audit --pipeline other"), "");
    assert_mentions(&sandbox.fails("audit --request never"), &["no journal record"]);
}

#[test]
fn the_journal_holds_no_input_value() {
    let sandbox = Sandbox::with_churn();
    sandbox.ok("transform churn@1 new.csv --entity customer");
    let segment = std::fs::read_dir(sandbox.path(".fitstore/journal")).unwrap().next().unwrap().unwrap().path();
    let text = String::from_utf8_lossy(&std::fs::read(segment).unwrap()).into_owned();
    assert!(text.contains("c1005") && !text.contains("Tartu") && !text.contains("premium"));
}

#[test]
fn verify_recomputes_with_the_version_of_the_time() {
    let sandbox = Sandbox::with_churn();
    sandbox.ok("transform churn@prod new.csv --request-id r --entity customer");
    sandbox.refit_churn();
    sandbox.ok("alias set churn prod 2");
    let rows = sandbox.read("new.csv");
    let lines: Vec<&str> = rows.lines().collect();
    sandbox.write("edited.csv", rows.replace("Tartu", "Oslo"));
    sandbox.write("one.csv", [lines[0], lines[2]].join("\n"));
    sandbox.write("keyless.csv", [lines[0], lines[2]].map(|line| line.split_once(',').unwrap().1).join("\n"));

    for matching in ["new.csv", "edited.csv --entity c1002", "one.csv --entity c1002", "keyless.csv --entity c1002"] {
        assert_mentions(&sandbox.ok(&format!("verify {matching} --request r")), &["match", "churn@1"]);
    }
    let differing = [
        ("edited.csv", "rows 1 to 5"),
        ("edited.csv --entity c1005", "differ"),
        ("one.csv", "had 5 rows"),
        ("one.csv --entity c1001", "no row"),
    ];
    for (arguments, cause) in differing {
        assert_mentions(&sandbox.exits(3, &format!("verify {arguments} --request r")).0, &["MISMATCH", cause]);
    }
    assert_mentions(&sandbox.fails("verify new.csv --request other"), &["no request \"other\""]);
    assert_eq!(sandbox.json_lines("audit").len(), 1);
}

#[tokio::test]
async fn a_stream_has_a_record_for_each_batch_and_verifies_from_one_file() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("");
    let rows = read(&sandbox.path("train.csv"));
    let client = server.client().await;
    transform(&client, pb::TransformRequest { request_id: "s".into(), ..request("churn@1", customer()) })
        .await
        .unwrap();
    let message = |(first, count)| pb::TransformStreamRequest {
        reference: "churn@prod".into(),
        request_id: "s".into(),
        batch: Some(pb::Batch::arrow(&rows.slice(first, count)).unwrap()),
        ..Default::default()
    };
    let requests = tokio_stream::iter([(0, 1), (1, 0), (1, 600), (601, 399)].map(message));
    let mut replies = client.transform().transform_stream(requests).await.unwrap().into_inner();
    while replies.message().await.unwrap().is_some() {}

    let records =
        all_records(&client, pb::ListRecordsRequest { request_id: "s".into(), page_size: 2, ..Default::default() })
            .await;
    assert_eq!(
        records.iter().map(|record| (record.first_row, record.rows)).collect::<Vec<_>>(),
        [(0, 1), (0, 1), (1, 0), (1, 600), (601, 399)]
    );
    let verdicts = sandbox.json("verify train.csv --request s")["verdicts"].clone();
    assert_eq!([&verdicts[0]["matches"], &verdicts[1]["matches"]], [false, true]);
}

#[test]
fn explain_shows_the_numbers_that_make_the_feature() {
    let sandbox = Sandbox::with_sample();
    sandbox.write("spec.toml", sandbox.read("spec.toml") + "[[steps]]\nkind = 'lasso'\n");
    sandbox.ok("fit churn train.csv --spec spec.toml");
    let explained = sandbox.json("explain churn@1 new.csv --row 2");
    assert_eq!(explained["digest"], sandbox.json("show churn@1")["digest"]);
    let feature =
        |name: &str| explained["features"].as_array().unwrap().iter().find(|feature| feature["name"] == name).unwrap();
    let number =
        |feature: &serde_json::Value, path: &str| feature.pointer(&format!("/steps/{path}")).unwrap().as_f64().unwrap();

    let [n, sum, m, prior] =
        ["n", "S", "m", "prior"].map(|name| number(feature("city"), &format!("0/statistics/{name}")));
    assert_eq!(feature("city")["value"], (sum + m * prior) / (n + m));
    assert!(n > 0.0 && number(feature("city"), "1/statistics/coefficient") > 0.0);
    let [x, mean, scale] =
        ["0/input", "1/statistics/mean", "1/statistics/scale"].map(|path| number(feature("months"), path));
    assert_eq!(feature("months")["value"], (x - mean) / scale);

    let served = sandbox.ok("transform churn@1 new.csv");
    let values: Vec<String> =
        explained["features"].as_array().unwrap().iter().map(|feature| feature["value"].to_string()).collect();
    assert_eq!(served.lines().nth(2).unwrap(), values.join(","));
    assert_mentions(&sandbox.fails("explain churn@1 new.csv --row 6"), &["there is no row 6; the input has 5"]);
    sandbox.write("narrow.csv", sandbox.read("new.csv").replacen("city", "town", 1));
    assert_mentions(&sandbox.fails("explain churn@1 narrow.csv"), &["\"city\": the input has no such column"]);
}

#[test]
fn an_entity_verifies_only_with_each_of_its_rows_once() {
    let sandbox = Sandbox::new();
    sandbox.write("spec.json", step(serde_json::json!({"kind": "passthrough", "columns": ["x"]})).to_string());
    sandbox.write("rows.csv", "id,x\n1,5\n1,6\n2,7\n");
    sandbox.ok("fit p rows.csv --spec spec.json");
    sandbox.ok("transform p@1 rows.csv --entity id --request-id e");
    for (rows, status) in [("1,6\n1,5\n", 0), ("1,5\n1,5\n", 3), ("1,5\n", 3), ("1,5\n1,6\n1,5\n", 3)] {
        sandbox.write("again.csv", format!("id,x\n{rows}"));
        sandbox.exits(status, "verify again.csv --request e --entity 1");
    }
}
