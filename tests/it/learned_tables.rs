//! `show --table` and `GetTable`.

use arrow_array::cast::AsArray;
use fitstore::grpc::pb;
use serde_json::json;

use crate::support::*;

fn sandbox(rows: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let steps = json!([
        {"kind": "target", "columns": ["k"], "smoothing": 1, "scheme": "plain", "suffix": "_te"},
        {"kind": "frequency", "columns": ["k"]},
    ]);
    sandbox.write("spec.json", supervised("continuous", steps).to_string());
    sandbox.write("rows.csv", format!("k,y\n{rows}"));
    sandbox.ok("fit p rows.csv --spec spec.json");
    sandbox
}

#[test]
fn a_table_is_printed_or_written_and_its_text_stays_text() {
    let sandbox = sandbox("007,1\n=1+1,4\n007,3\n,0\n");
    let printed = sandbox.ok("show p@1 --table k --step 1");
    let lines: Vec<_> = printed.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_mentions(&lines[0], &["step 1 (target) of p@1"]);
    assert_eq!(lines[2..], ["CATEGORY COUNT MEAN ENCODING", "007 2 2 2", "(missing) 1 0 1", "=1+1 1 4 3"]);
    assert_eq!(
        sandbox.json_lines("show p@1 --table k --step 2")[..2],
        [
            json!({"category": "007", "count": 2, "encoding": 0.5}),
            json!({"category": null, "count": 1, "encoding": 0.25})
        ]
    );
    assert_eq!(
        sandbox.ok("show p@1 --table k_te -o -"),
        "category,count,mean,encoding\n007,2,2.0,2.0\n,1,0.0,1.0\n'=1+1,1,4.0,3.0\n"
    );
    for name in ["out.parquet", "out.arrow"] {
        assert_eq!(sandbox.json(&format!("show p@1 --table k_te -o {name}"))["rows"], 3);
        let written = read(&sandbox.path(name));
        assert!(written["category"].as_string::<i32>().iter().eq([Some("007"), None, Some("=1+1")]));
    }
    assert_mentions(&sandbox.fails("show p@1 --table k -o out.csv"), &["1 (target), 2 (frequency)"]);
    assert!(!sandbox.path("out.csv").exists());
}

#[test]
fn a_pooled_table_counts_the_splits_too() {
    let sandbox = sandbox("a,1\na,3\n");
    sandbox.write("more.csv", "k,y\nb,6\nb,6\nb,9\n");
    sandbox.ok("observe p@1 more.csv --split more");
    sandbox.ok("resmooth p@1 --with more --method pool");
    assert_eq!(sandbox.ok("show p@2 --table k_te -o -"), "category,count,mean,encoding\nb,3,7.0,6.5\na,2,2.0,3.0\n");
}

#[tokio::test]
async fn a_long_table_comes_in_small_replies() {
    let keys: Vec<String> = (0..3000).map(|key| format!("{key:k>1000}")).collect();
    let sandbox = sandbox(&keys.iter().map(|key| format!("{key},1\n")).collect::<String>());
    let server = sandbox.serve("");
    let client = server.client().await;
    for arrow in [false, true] {
        let request = pb::GetTableRequest { reference: "p@1".into(), column: "k".into(), step: 1, arrow };
        let mut replies = client.registry().get_table(request).await.unwrap().into_inner();
        let mut parts = Vec::new();
        while let Some(reply) = replies.message().await.unwrap() {
            assert!(prost::Message::encoded_len(&reply) < 1100 << 10);
            assert_eq!((reply.version, reply.step, &*reply.kind), (1, 1, "target"));
            let rows = reply.rows.unwrap();
            assert_eq!(rows.columns.is_empty(), arrow);
            parts.push(rows.into_rows().unwrap());
        }
        let whole = concat(&parts);
        assert_eq!(&whole["category"], &texts(keys.iter().collect::<std::collections::BTreeSet<_>>()));
        assert_eq!(&whole["count"], &integers([1; 3000]));
    }
}
