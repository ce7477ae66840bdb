//! `expr`, `date`, `lookup` and `drop` through the commands and the server.

use fitstore::grpc::{oip, pb};

use crate::support::*;

const SPEC: &str = r#"steps = [
  { kind = "date", columns = ["signed"], format = "%m/%d/%Y", parts = ["month", "day"], zone = "Europe/Oslo" },
  { kind = "expr", name = "gap", sql = "date_diff('day', signed, seen)" },
  { kind = "expr", name = "lacks", sql = "income IS NULL AND NOT is_member" },
  { kind = "impute", columns = ["income"], strategy = "constant", value = 0 },
  { kind = "expr", name = "odd", sql = "city = 'Rare Town' OR signed LIKE '03/%'" },
  { kind = "lookup", columns = ["city"], table = { Oslo = 1, Lima = 2 }, default = 0 },
  { kind = "drop", columns = ["signed_day"] },
]"#;

/// `seen` has its days first, which says nothing of `signed`. The numbers have decimal commas.
const ROWS: &str = "signed;seen;income;is_member;city
03/04/2026;13.04.2026;1.234,5;yes;Oslo
05/04/2026;01.05.2026;NA;no;Lima
2026-04-07;02.05.2026;2,5;;Rare Town
";

const FEATURES: &str = "signed_month,gap,lacks,income,odd,city
3.0,40.0,0.0,1234.5,1.0,1.0
5.0,-3.0,1.0,0.0,0.0,2.0
4.0,25.0,0.0,2.5,1.0,0.0
";

fn fitted() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", ROWS);
    sandbox.write("spec.toml", SPEC);
    sandbox.ok("fit p rows.csv --spec spec.toml --alias default -o trained.csv");
    sandbox
}

#[test]
fn every_command_knows_them() {
    let sandbox = fitted();
    assert_eq!(sandbox.read("trained.csv"), FEATURES);
    assert_eq!(sandbox.ok("transform p rows.csv --request-id r"), FEATURES);
    assert_mentions(&sandbox.ok("verify rows.csv --request r"), &["match"]);
    sandbox.ok("observe p rows.csv --split same");
    assert_mentions(&sandbox.ok("show p"), &["zone=Europe/Oslo", "sql=date_diff(", "unlisted=1", "drop"]);
    assert_mentions(&sandbox.ok("show p --table city"), &["Oslo", "Lima"]);
    assert_mentions(
        &sandbox.ok("explain p rows.csv"),
        &["[2026-03-04T00:00:00, 2026-04-13T00:00:00]", "[1234.5, yes]"],
    );

    sandbox.ok("report p -o report.html");
    let report = sandbox.read("report.html");
    assert_mentions(&report, &["month, day in Europe/Oslo", "lacks = income IS NULL AND NOT is_member"]);
    assert!(!report.contains("Rare Town"));

    sandbox.write("spec.toml", SPEC.replace("Europe/Oslo", "Asia/Tokyo").replace("'day'", "'hour'"));
    sandbox.ok("fit p rows.csv --spec spec.toml");
    assert_mentions(&sandbox.ok("diff p@1 p@2"), &["date(signed).rules", "date_diff('hour', signed, seen)"]);
}

#[tokio::test]
async fn a_server_says_how_it_reads_text_and_times_and_takes_the_format() {
    let sandbox = fitted();
    let server = sandbox.serve("");
    let client = server.client().await;
    let request = pb::GetSignatureRequest { reference: "p".into() };
    let signature = client.transform().get_signature(request).await.unwrap().into_inner();
    let read_as = |name| {
        let inputs = signature.inputs.iter().filter(|input| input.name == name);
        inputs.map(|input| (input.r#type(), input.format.as_str())).collect::<Vec<_>>()
    };
    assert_eq!(read_as("signed"), [(pb::ValueType::Text, ""), (pb::ValueType::Time, "%m/%d/%Y")]);
    assert_eq!(read_as("seen"), [(pb::ValueType::Time, "")]);

    let request = oip::ModelMetadataRequest { name: "p".into(), ..Default::default() };
    let model = client.inference().model_metadata(request).await.unwrap().into_inner();
    let tensors: Vec<_> = model.inputs.iter().map(|tensor| format!("{} {}", tensor.name, tensor.datatype)).collect();
    assert_eq!(tensors, ["income FP64", "city BYTES", "is_member BYTES", "signed BYTES", "seen BYTES"]);

    let row = plain([
        strings("signed", ["03/04/2026"]),
        strings("seen", ["2026-04-13"]),
        doubles("income", [1234.5]),
        doubles("is_member", [1.0]),
        strings("city", ["Oslo"]),
    ]);
    assert_eq!(values(&client, "p", row).await, [3.0, 40.0, 0.0, 1234.5, 1.0, 1.0]);
}
