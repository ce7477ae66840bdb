//! Parquet and Arrow files, and directories of parts. `python/tests/test_files.py` has those that other programs write.

use arrow_ipc::convert::IpcSchemaEncoder;
use fitstore::grpc::{encode_arrow, pb};
use parquet::arrow::ArrowWriter;
use serde_json::json;

use crate::support::*;

/// With a spec that passes `x` through.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("x.json", step(json!({"kind": "passthrough", "columns": ["x"]})).to_string());
    sandbox
}

fn write_part(sandbox: &Sandbox, name: &str, x: f64) {
    let rows = table([("x", floats([x]))]);
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), None).unwrap();
    writer.write(&rows).unwrap();
    sandbox.write(name, writer.into_inner().unwrap());
}

#[test]
fn every_part_is_read_whatever_its_extension_and_other_files_are_named() {
    let sandbox = sandbox();
    for (name, x) in ["a.parquet", "b.parquet.gzip", "c.parquet.snappy", "_temporary/d.parquet"].into_iter().zip(1..) {
        write_part(&sandbox, &format!("parts/{name}"), x.into());
    }
    for name in ["_SUCCESS", ".a.parquet.crc", "e.csv"] {
        sandbox.write(&format!("parts/{name}"), "x\n9\n");
    }
    let (features, notes) = sandbox.exits(0, "fit p parts --spec x.json -o -");
    assert_eq!(features, "x\n1.0\n2.0\n3.0\n");
    assert_mentions(&notes, &["skipped what is hidden or is not Parquet: \"e.csv\", \"_temporary\"\n"]);
    assert_eq!(sandbox.ok("transform p@1 parts/b.parquet.gzip"), "x\n2.0\n");
    sandbox.write("parts/f.parquet", "");
    assert_mentions(&sandbox.fails("transform p@1 parts"), &["cannot read parts/f.parquet as Parquet"]);
}

#[test]
fn directories_give_their_values_as_text() {
    let sandbox = sandbox();
    write_part(&sandbox, "parts/_id=007/t=2026-03-01 00%3A00%3A00/0.parquet", 1.0);
    write_part(&sandbox, "parts/_id=a%2Fb+c/t=__HIVE_DEFAULT_PARTITION__/0.parquet", 2.0);
    assert_eq!(
        sandbox.ok("fit p parts --spec x.json --keep _id,t -o -"),
        "_id,t,x\n007,2026-03-01 00:00:00,1.0\na/b+c,,2.0\n"
    );
}

#[test]
fn a_table_with_a_log_is_refused_by_name() {
    let tables = [
        ("_delta_log/00.json", "a Delta Lake table", "read_delta"),
        ("metadata/v1.metadata.json", "an Iceberg table", "scan_iceberg"),
        (".hoodie/hoodie.properties", "a Hudi table", "hudi"),
        ("_spark_metadata/0", "a Spark stream", "spark.read"),
    ];
    for (log, kind, way) in tables {
        let sandbox = sandbox();
        write_part(&sandbox, "lake/t/data/k=a/0.parquet", 1.0);
        sandbox.write(&format!("lake/t/{log}"), "{}");
        for path in ["lake", "lake/t", "lake/t/data", "lake/t/data/k=a"] {
            assert_mentions(&sandbox.fails(&format!("fit p {path} --spec x.json")), &[kind, way]);
        }
    }
}

/// A stream of one float, `x`, whose schema gives this order of bytes.
fn stream(endianness: arrow_ipc::Endianness) -> Vec<u8> {
    use arrow_ipc::*;
    let rows = table([("x", floats([1.0]))]);
    let mut buffer = IpcSchemaEncoder::new().schema_to_fb(rows.schema_ref());
    buffer.reset();
    let name = Some(buffer.create_string("x"));
    let float = FloatingPoint::create(&mut buffer, &FloatingPointArgs { precision: Precision::DOUBLE });
    let field =
        FieldArgs { name, type_type: Type::FloatingPoint, type_: Some(float.as_union_value()), ..Default::default() };
    let field = Field::create(&mut buffer, &field);
    let fields = Some(buffer.create_vector(&[field]));
    let schema = Schema::create(&mut buffer, &SchemaArgs { endianness, fields, ..Default::default() });
    let header = Some(schema.as_union_value());
    let message =
        MessageArgs { version: MetadataVersion::V5, header_type: MessageHeader::Schema, header, ..Default::default() };
    let message = Message::create(&mut buffer, &message);
    buffer.finish(message, None);
    let mut schema = buffer.finished_data().to_vec();
    schema.resize(schema.len().next_multiple_of(8), 0);

    let usual = encode_arrow(&rows).unwrap();
    let batch = &usual[8 + u32::from_le_bytes(usual[4..8].try_into().unwrap()) as usize..];
    [&usual[..4], &(schema.len() as u32).to_le_bytes(), &schema, batch].concat()
}

#[tokio::test]
async fn a_big_endian_stream_is_refused_in_a_file_and_in_a_call() {
    let sandbox = sandbox();
    sandbox.write("little.arrows", stream(arrow_ipc::Endianness::Little));
    sandbox.write("big.arrows", stream(arrow_ipc::Endianness::Big));
    assert_eq!(sandbox.ok("fit p little.arrows --spec x.json -o -"), "x\n1.0\n");
    assert_mentions(&sandbox.fails("transform p@1 big.arrows"), &["big-endian"]);

    let server = sandbox.serve("");
    let batch = pb::Batch { arrow_ipc: stream(arrow_ipc::Endianness::Big).into(), ..Default::default() };
    let refusal = server.client().await.transform().transform(request("p@1", batch)).await.unwrap_err();
    assert_mentions(refusal.message(), &["big-endian"]);
}
