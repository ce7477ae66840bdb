//! `.xlsx` files.

use arrow_schema::{DataType, TimeUnit};
use serde_json::json;

use crate::support::*;

/// With a spec that passes `x` through.
fn sandbox(lines: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("x.json", step(json!({"kind": "passthrough", "columns": ["x"]})).to_string());
    sandbox.write("rows.xlsx", workbook(&[("Data", cells(lines))]));
    sandbox
}

const FIT: &str = "fit p rows.xlsx --spec x.json";

#[test]
fn cells_keep_their_types() {
    let sandbox = sandbox(
        "x|id|day|moment|flag|code|clock|span\n\
         1.5|7|@46082|@46082|TRUE|'007|@0.4375|~1.5\n\
         2||@2958465|@46082.75|FALSE|#N/A|@0.5|~-0.25",
    );
    let keep = format!("{FIT} --keep id,day,moment,flag,code,clock,span -o");
    assert_eq!(
        sandbox.ok(&format!("{keep} -")),
        "id,day,moment,flag,code,clock,span,x\n\
         7,2026-03-01,2026-03-01T00:00:00,true,007,10:30:00,36:00:00,1.5\n\
         ,9999-12-31,2026-03-01T18:00:00,false,#N/A,12:00:00,'-06:00:00,2.0\n"
    );
    sandbox.ok(&format!("{keep} out.arrow"));
    let written = read(&sandbox.path("out.arrow"));
    assert_eq!(
        ["id", "day", "moment", "flag", "code"].map(|name| written[name].data_type().clone()),
        [
            DataType::Int64,
            DataType::Date32,
            DataType::Timestamp(TimeUnit::Millisecond, None),
            DataType::Boolean,
            DataType::Utf8
        ]
    );
}

#[test]
fn mixed_columns_give_the_fit_of_the_same_sheet_as_csv() {
    let sandbox = sandbox(
        "k|x|t|y\n7|1.234|@46082|1\n'7|1,234.5|13/02/2026|2\n2.5|'2|@46083.5|3\nTRUE|TRUE|'2026-01-01|4\n\
         @46082|#N/A|@46084|5\n#N/A||@46085|6\n'007|NA|@46086|7",
    );
    sandbox.write(
        "rows.csv",
        "k,x,t,y\n7,1.234,2026-03-01,1\n7,\"1,234.5\",13/02/2026,2\n2.5,2,2026-03-02 12:00,3\nTRUE,TRUE,2026-01-01,4\n\
         2026-03-01,#N/A,2026-03-03,5\n#N/A,,2026-03-04,6\n007,NA,2026-03-05,7\n",
    );
    let steps = json!([
        {"kind": "onehot", "columns": ["k"], "suffix": "_is"},
        {"kind": "target", "columns": ["k"], "scheme": "expanding", "order": {"column": "t"}, "smoothing": 1},
        {"kind": "passthrough", "columns": ["x"]},
    ]);
    sandbox.write("spec.json", with(supervised("continuous", steps), json!({"missing": ["#N/A"]})).to_string());
    let features = sandbox.ok("fit p rows.xlsx --spec spec.json -o -");
    assert_eq!(features, sandbox.ok("fit p rows.csv --spec spec.json -o -"));
    assert_mentions(&features, &["k_is=007,k_is=2.5,k_is=2026-03-01,k_is=7,k_is=true,k_is=(missing)", ",1234.5\n"]);
    assert_eq!(sandbox.json_lines("list p").len(), 1, "both have one digest");
    assert_mentions(&sandbox.fails(FIT), &["row 5: \"#N/A\" is not a number"]);
}

#[test]
fn a_typed_number_belongs_to_no_locale() {
    let sandbox = sandbox("x|k\n1.234|a\n0,5|b\n'1.234|c");
    assert_eq!(sandbox.ok(&format!("{FIT} -o -")), "x\n1.234\n0.5\n1234.0\n");
}

#[test]
fn a_column_has_one_type_however_late_another_cell_comes() {
    let sandbox = sandbox(&format!("x|k\n{}2|@46082.5", "1|@46082\n".repeat(66_000)));
    let features = sandbox.ok(&format!("{FIT} --keep k -o -"));
    assert_eq!(features, format!("k,x\n{}2026-03-01T12:00:00,2.0\n", "2026-03-01T00:00:00,1.0\n".repeat(66_000)));
}

#[test]
fn it_reads_the_first_visible_sheet_or_the_one_named() {
    let sandbox = sandbox("");
    let sheets = [(".old", "x\n1"), ("Notes", "Read me"), ("Q1", "x\n2"), ("Q2", "x\n3")];
    sandbox.write("rows.xlsx", workbook(&sheets.map(|(name, lines)| (name, cells(lines)))));
    assert_mentions(&sandbox.fails(FIT), &["no such column", "the sheet \"Notes\"", "`--sheet`", "\"Q1\", \"Q2\""]);
    assert_eq!(sandbox.ok(&format!("{FIT} --sheet q2 -o -")), "x\n3.0\n");
    assert_eq!(sandbox.ok("transform p@1 rows.xlsx --sheet .old"), "x\n1.0\n");
    assert_mentions(&sandbox.fails(&format!("{FIT} --sheet Q3")), &["no sheet \"Q3\"", "\"Q2\""]);

    sandbox.write("rows.xlsx", workbook(&[("Q1", cells("x\n2")), ("Q2", cells("x\n3"))]));
    let (features, notes) = sandbox.exits(0, "transform p@1 rows.xlsx");
    assert_eq!(features, "x\n2.0\n");
    assert_mentions(&notes, &["skipped every sheet but the first", "\"Q2\""]);
    sandbox.write("rows.csv", "x\n1\n");
    assert_mentions(&sandbox.fails("transform p@1 rows.csv --sheet Q1"), &["not an `.xlsx` workbook"]);
    assert_mentions(&sandbox.fails("transform p@1 rows.csv -o out.xlsx"), &["not written"]);
}

#[test]
fn a_blank_row_is_missing_in_one_column() {
    assert_eq!(sandbox("\n|x\n|1\n\n|2").ok(&format!("{FIT} -o -")), "x\n1.0\n\"\"\n2.0\n");
}

#[test]
fn a_sparse_sheet_costs_only_its_cells() {
    let sandbox = sandbox("");
    let corner = r#"<row r="1048576"><c r="A1048576"><v>2</v></c><c r="XFD1048576"><v>9</v></c></row>"#;
    sandbox.write("rows.xlsx", workbook(&[("Data", cells("x|k\n1|a") + corner)]));
    assert_eq!(sandbox.ok(&format!("{FIT} -o -")), "x\n1.0\n2.0\n");
}

#[test]
fn what_cannot_be_read_is_named() {
    let sandbox = sandbox("x|k|unread\n1|a|=1+1\n=A2*2|b");
    assert_mentions(&sandbox.fails(FIT), &["column \"x\", row 2", "formula without its result"]);

    let sound = workbook(&[("Data", cells("x\n1"))]);
    let checksum = &sound[14..18];
    let mut damaged = sound.clone();
    (0..sound.len()).filter(|&at| sound[at..].starts_with(checksum)).for_each(|at| damaged[at] ^= 1);
    let files = [
        (workbook(&[("Data", " ".repeat(24 << 20))]), "over the limit of 100 times its size"),
        (workbook(&[("Data", cells("x\n1\n2") + &cells("\n3"))]), "out of order"),
        (workbook(&[("Data", String::new())]), "no header line"),
        (damaged, "checksum"),
        (sound[..sound.len() / 2].to_vec(), "cannot read rows.xlsx as a workbook"),
        (b"x\n1\n".to_vec(), "another kind of file"),
    ];
    for (bytes, cause) in files {
        sandbox.write("rows.xlsx", bytes);
        assert_mentions(&sandbox.fails(FIT), &[cause]);
    }

    let others: [(_, &[u8], _); 4] = [
        ("rows.zip", &sound, "rows.zip is a zip archive"),
        ("rows.ods", &sound, "save it as `.xlsx`"),
        ("rows.xls", b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1", "Save it as `.xlsx`"),
        ("rows.csv.zst", b"\x28\xB5\x2F\xFD\0", "a zstd archive"),
    ];
    for (name, bytes, cause) in others {
        sandbox.write(name, bytes);
        assert_mentions(&sandbox.fails(&format!("fit p {name} --spec x.json")), &[cause]);
    }
}
