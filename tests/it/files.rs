//! Files as people save them, in and out.

use std::fs::File;
use std::io::Write;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use serde_json::{Value, json};

use crate::support::*;

const CLEAN: &str = "price,name\n1234.5,Zoë\n-0.25,\"a, \"\"b\"\"\nc\"\n1000000,Zoë\n";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "spec.json",
        json!({"steps": [{"kind": "standard", "columns": ["price"]}, {"kind": "onehot", "columns": ["name"]}]})
            .to_string(),
    );
    sandbox.write("price.json", step(json!({"kind": "passthrough", "columns": ["price"]})).to_string());
    sandbox.write("clean.csv", CLEAN);
    sandbox
}

#[track_caller]
fn digest(sandbox: &Sandbox, data: &str) -> Value {
    sandbox.json(&format!("fit p {data} --spec spec.json"))["digest"].clone()
}

fn write_parquet(sandbox: &Sandbox, name: &str, rows: &RecordBatch, compression: Compression) {
    let properties = WriterProperties::builder().set_compression(compression).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties)).unwrap();
    writer.write(rows).unwrap();
    sandbox.write(name, writer.into_inner().unwrap());
}

#[test]
fn ordinary_text_files_give_the_same_fit_as_a_clean_one() {
    let sandbox = sandbox();
    let quoted = "\"a, \"\"b\"\"\nc\"";
    let variants = [
        format!("\u{FEFF}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.trim_end().to_owned(),
        format!("Price list, spring\n\nprice\n,\n{CLEAN}\n,\n\n"),
        format!("sep=;\n NAME ;Price;\nZoe\u{308};1.234,5;\n;;\n{quoted};-0,25;\nZoë;1.000.000;\n"),
        format!("price\tname\n1 234,5\tZoë\n\u{2212}0,25\t{quoted}\n1\u{202F}000\u{202F}000\tZoë\n"),
        format!("price | name\n1'234.5 | Zoë\n-0.25 | {quoted} \n1e6 | Zoë\n"),
        format!("\"price\", \"name\"\n\"1,234.50\", Zoë \n-.25, {quoted}\n\"10,00,000\", \"Zoë\"\n"),
    ];
    let expected = digest(&sandbox, "clean.csv");
    for variant in variants {
        sandbox.write("variant.txt", &variant);
        assert_eq!(digest(&sandbox, "variant.txt"), expected, "{variant:?}");
    }

    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(CLEAN.as_bytes()).unwrap();
    sandbox.write("rows.csv.gz", gzip.finish().unwrap());
    sandbox
        .write("utf16.csv", format!("\u{FEFF}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    sandbox.write("latin.csv", encoding_rs::WINDOWS_1252.encode(CLEAN).0);
    sandbox.write("bare.csv", CLEAN.split_once('\n').unwrap().1);
    sandbox.write("spec.json", format!("\u{FEFF}{}", sandbox.read("spec.json")));
    for data in ["rows.csv.gz", "utf16.csv", "latin.csv --encoding cp1252", "bare.csv --names price,name"] {
        assert_eq!(digest(&sandbox, data), expected, "{data}");
    }
    for wrong in ["", "--encoding cp949"] {
        assert_mentions(
            &sandbox.fails(&format!("fit p latin.csv --spec spec.json {wrong}")),
            &["latin.csv is not", "--encoding"],
        );
    }
}

#[test]
fn parquet_arrow_and_directories_give_the_same_fit_as_text() {
    let sandbox = sandbox();
    let rows = table([
        ("name", texts(["Zoë", "a, \"b\"\nc", "Zoë"])),
        ("unused", integers(0..3)),
        ("price", floats([1234.5, -0.25, 1e6])),
    ]);
    let expected = digest(&sandbox, "clean.csv");
    let gzip = Compression::GZIP(Default::default());
    let zstd = Compression::ZSTD(Default::default());
    let brotli = Compression::BROTLI(Default::default());
    for compression in
        [Compression::UNCOMPRESSED, Compression::SNAPPY, Compression::LZ4_RAW, Compression::LZ4, gzip, zstd, brotli]
    {
        write_parquet(&sandbox, "rows.parquet", &rows, compression);
        assert_eq!(digest(&sandbox, "rows.parquet"), expected);
    }
    for (part, first, count) in [("part-1", 0, 1), ("part-2", 1, 0), ("part-9", 1, 1), ("part-10", 2, 1)] {
        write_parquet(&sandbox, &format!("parts/{part}.parquet"), &rows.slice(first, count), Compression::SNAPPY);
    }
    sandbox.write("parts/_SUCCESS", "");
    sandbox.write("rows.arrows", fitstore::grpc::encode_arrow(&rows).unwrap());
    sandbox.ok("fit copy clean.csv --spec price.json -o rows.arrow --keep name");
    for data in ["parts", "rows.arrows", "rows.arrow"] {
        assert_eq!(digest(&sandbox, data), expected, "{data}");
    }

    for (directory, price) in [("name=Zo%C3%AB", 1.0), ("name=__HIVE_DEFAULT_PARTITION__", 2.0)] {
        write_parquet(
            &sandbox,
            &format!("hive/{directory}/0.parquet"),
            &table([("price", floats([price]))]),
            Compression::SNAPPY,
        );
    }
    assert_eq!(sandbox.json("fit p hive --spec spec.json")["features"], json!(["price", "name=Zoë", "name=(missing)"]));
    sandbox.write("text.parquet", CLEAN);
    assert_mentions(&sandbox.fails("fit p text.parquet --spec spec.json"), &["cannot read text.parquet as Parquet"]);
}

#[test]
fn an_ambiguous_number_is_an_error_until_an_option_or_another_value_settles_it() {
    let sandbox = sandbox();
    let read = |text: &str, options: &str| {
        sandbox.write("rows.csv", text);
        let output = sandbox.run(&format!("fit p rows.csv --spec price.json -o - {options}"));
        String::from_utf8(if output.status.success() { output.stdout } else { output.stderr })
            .unwrap()
            .replace('\n', " ")
    };
    assert_mentions(
        &read("price,x\n7,a\n\"1,234\",b\n", ""),
        &["row 2: \"1,234\" is ambiguous", "1234 or 1.234", "--decimal point"],
    );
    assert_mentions(&read("price;x\n1.234;a\n", ""), &["\"1.234\" is ambiguous", "--decimal comma"]);
    assert_mentions(&read("price;x\n1,5;a\n2.5;b\n", ""), &["row 2: \"2.5\"", "one way"]);
    let settled = [
        ("price,x\n\"1,234\",b\n", "--decimal point", "price 1234.0 "),
        ("price,x\n\"1,234\",b\n", "--decimal comma", "price 1.234 "),
        ("price,x\n1.234,b\n", "", "price 1.234 "),
        ("price;x\n1.234;a\n0,5;b\n", "", "price 1234.0 0.5 "),
        ("price;x\n1,234;a\n0.5;b\n", "", "price 1234.0 0.5 "),
    ];
    for (text, options, expected) in settled {
        assert_eq!(read(text, options), expected, "{text:?}");
    }
    // Rows that were read one way cannot be left so when a later batch shows the other.
    let long = format!("price\tx\n{}0,5\tb\n", format!("1.234\t{}\n", "a".repeat(200)).repeat(30_000));
    assert_mentions(&read(&long, ""), &["row 1: \"1.234\" is ambiguous"]);
}

#[test]
fn an_ambiguous_date_is_an_error_until_an_option_or_another_date_settles_it() {
    let sandbox = Sandbox::new();
    let step = json!({"kind": "target", "columns": ["c"], "scheme": "expanding", "order": {"column": "t"}, "smoothing": 0, "prior": 0});
    sandbox.write("spec.json", supervised("continuous", json!([step])).to_string());
    sandbox.write("short.csv", "c,t,y\np,01/02/2026,1\np,02/01/2026,2\n");
    sandbox.write("long.csv", sandbox.read("short.csv") + "q,13.01.2026 5:30 PM,3\n");
    assert_mentions(
        &sandbox.fails("fit p short.csv --spec spec.json"),
        &["2026-02-01 or 2026-01-02", "--date-order dmy"],
    );
    assert_eq!(sandbox.ok("fit p short.csv --spec spec.json -o - --date-order mdy"), "c\n0.0\n1.0\n");
    assert_eq!(sandbox.ok("fit p long.csv --spec spec.json -o -"), "c\n2.0\n0.0\n0.0\n");
}

#[test]
fn a_blank_line_is_missing_in_one_column_and_rows_of_missing_survive_a_round_trip() {
    let sandbox = sandbox();
    sandbox.write("one.csv", "price\n1\n\n0.1\n");
    assert_eq!(sandbox.ok("fit p one.csv --spec price.json -o -"), "price\n1.0\n\"\"\n0.1\n");
    sandbox.write("two.csv", "name,price\n\"\",\n,\nx,2\n");
    let (stdout, stderr) = sandbox.exits(0, "transform p@1 two.csv --keep name");
    assert_eq!(stdout, "name,price\n,\"\"\nx,2.0\n");
    assert_mentions(&stderr, &["skipped 1 row"]);
    sandbox.write("none.csv", "price,name\n");
    assert_eq!(sandbox.ok("transform p@1 none.csv"), "price\n");
}

#[test]
fn a_malformed_file_is_an_error_naming_the_cause() {
    let sandbox = sandbox();
    let cases = [
        ("", "no header line"),
        ("price,name\n", "no rows"),
        ("price,name\n1,a\n2,b,c\n", "row 2: the header has 2 fields, and this row has 3"),
        ("price,name\n1,a\n2,\"b\n3,c\n", "row 2: a quote opens here and never closes"),
        (
            "cost;name;size\n1;a;2\n",
            "column \"price\": the input has no such column; it has \"cost\", \"name\", \"size\"",
        ),
    ];
    for (text, cause) in cases {
        sandbox.write("bad.csv", text);
        assert_mentions(&sandbox.fails("fit p bad.csv --spec spec.json"), &[cause]);
    }
    assert_mentions(&sandbox.fails("fit p absent.csv --spec spec.json"), &["cannot read absent.csv"]);
}

/// Several pieces are parsed at once, and most line ends here are inside quotes.
#[test]
fn quoted_line_ends_survive_wherever_a_long_file_is_cut() {
    let sandbox = sandbox();
    let note = |row: usize| format!("{row},\"x\"\n{}", "9,line\n".repeat(row % 97));
    let text = (0..40_000).fold("price,note\r\n".to_owned(), |text, row| {
        text + &format!("{row},\"{}\"\r\n", note(row).replace('"', "\"\""))
    });
    sandbox.write("long.csv", text);
    sandbox.ok("fit p long.csv --spec price.json -o out.parquet --keep note");
    let written = read(&sandbox.path("out.parquet"));
    assert!(written["note"].as_string::<i32>().iter().flatten().eq((0..40_000).map(note)));
    assert_eq!(&written["price"], &floats((0..40_000).map(f64::from)));
}

#[test]
fn text_stays_text_in_csv_and_exact_in_parquet_and_arrow_which_carry_the_receipt() {
    let sandbox = sandbox();
    let cells = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=x", " =x", "-5", "+1.5e3", "-1,234.50", "a=b"];
    write_parquet(
        &sandbox,
        "rows.parquet",
        &table([("=name", texts(cells)), ("price", floats([0.1 + 0.2; 10]))]),
        Compression::SNAPPY,
    );
    sandbox.ok("fit p rows.parquet --spec price.json");
    let (stdout, stderr) = sandbox.exits(0, "transform p@1 rows.parquet --keep =name");
    let expected =
        ["'=1+1", "'+SUM(A1)", "'-2+3", "'@cmd", "\"'\t=x\"", "\"' =x\"", "-5", "+1.5e3", "\"-1,234.50\"", "a=b"];
    assert_eq!(
        stdout,
        expected.iter().fold("'=name,price\n".to_owned(), |text, cell| text + cell + ",0.30000000000000004\n")
    );
    assert_mentions(&stderr, &["7 cells", "formula"]);

    for name in ["out.parquet", "out.arrow"] {
        let receipt = sandbox.json(&format!("transform p@1 rows.parquet --keep =name -o {name}"));
        assert_eq!(&read(&sandbox.path(name))["=name"], &texts(cells));
        let file = File::open(sandbox.path(name)).unwrap();
        let schema = match name {
            "out.arrow" => arrow_ipc::reader::FileReader::try_new(file, None).unwrap().schema(),
            _ => ParquetRecordBatchReaderBuilder::try_new(file).unwrap().schema().clone(),
        };
        let carried = ["request_id", "pipeline", "version", "digest"]
            .map(|key| json!(schema.metadata().get(&format!("fitstore.{key}"))));
        assert_eq!(carried, [receipt["request_id"].clone(), json!("p"), json!("1"), receipt["digest"].clone()]);
    }
}

#[test]
fn respelling_leaves_missing_values_categories_and_other_formats_alone() {
    let sandbox = sandbox();
    let impute = step(json!({"kind": "impute", "columns": ["x"]}));
    sandbox.write("missing.json", with(impute, json!({"missing": ["-999,00", "9.999"]})).to_string());
    sandbox.write("rows.csv", "x;k\n1,50;a\n-999,00;b\n9.999;c\n");
    assert_eq!(sandbox.ok("fit p rows.csv --spec missing.json -o -"), "x\n1.5\n1.5\n1.5\n");
    assert_eq!(sandbox.ok("transform p@1 rows.csv"), "x\n1.5\n1.5\n1.5\n");

    let steps =
        json!([{"kind": "passthrough", "columns": ["x"], "suffix": "_n"}, {"kind": "onehot", "columns": ["x"]}]);
    sandbox.write("both.json", json!({"steps": steps}).to_string());
    sandbox.write("rows.csv", "x\n+5\n\"1,000.5\"\n");
    assert_mentions(&sandbox.fails("fit p rows.csv --spec both.json"), &["1,000.5", "not a number"]);

    write_parquet(&sandbox, "rows.parquet", &table([("price", texts(["2,5"]))]), Compression::SNAPPY);
    assert_mentions(&sandbox.fails("fit p rows.parquet --spec price.json"), &["2,5", "not a number"]);

    // A transform that did not read `y` would take `1.200` as written.
    sandbox.write("two.json", step(json!({"kind": "passthrough", "columns": ["x", "y"]})).to_string());
    sandbox.write("rows.tsv", "x\ty\n1.200\t2,5\n");
    assert_mentions(&sandbox.fails("fit p rows.tsv --spec two.json"), &["\"1.200\" is ambiguous"]);
}

#[test]
fn respelling_leaves_text_and_dates_with_a_format_alone() {
    let sandbox = sandbox();
    let steps = json!([
        {"kind": "expr", "name": "letters", "sql": "length(code)"},
        {"kind": "date", "columns": ["day"], "parts": ["month"], "format": "%m/%d/%Y"},
    ]);
    sandbox.write("spec.json", json!({"steps": steps}).to_string());
    sandbox.write("rows.csv", "code;day\n1.000,50;01/02/2026\n");
    sandbox.write("rows.xlsx", workbook(&[("Data", cells("code|day\n1.000,50|01/02/2026"))]));
    for command in ["fit p rows.csv --spec spec.json -o -", "transform p@1 rows.xlsx --date-order dmy"] {
        assert_eq!(sandbox.ok(command), "letters,day_month\n8.0,1.0\n");
    }
}

#[test]
fn a_row_is_never_taken_for_the_header() {
    let sandbox = sandbox();
    sandbox.write("c.json", step(json!({"kind": "onehot", "columns": ["c"]})).to_string());
    let files =
        [("c,y\np,1,oops\np,1\nc,y\nq,2\n", "fields"), ("cat,y\np,1\nC,2\nq,3\n", "cat"), ("cat\np\nC\nq\n", "cat")];
    for (text, cause) in files {
        sandbox.write("rows.csv", text);
        assert_mentions(&sandbox.fails("fit p rows.csv --spec c.json"), &[cause]);
    }
}

#[test]
fn an_output_never_changes_a_kept_value_or_joins_its_inputs() {
    let sandbox = sandbox();
    let part = |name: &str, ids| {
        write_parquet(&sandbox, name, &table([("id", ids), ("price", floats([1.0]))]), Compression::SNAPPY);
    };
    part("parts/0.parquet", integers([1]));
    part("parts/1.parquet", floats([2.0]));
    assert_eq!(sandbox.ok("fit p parts --spec price.json --keep id -o -"), "id,price\n1,1.0\n2,1.0\n");
    for ids in [texts(["007"]), floats([3.7])] {
        part("parts/1.parquet", ids);
        assert_mentions(&sandbox.fails("transform p@1 parts --keep id -o out.csv"), &["\"id\"", "one type"]);
    }
    assert_mentions(&sandbox.fails("transform p@1 parts -o parts/2.parquet"), &["inside the input directory"]);
    assert_mentions(&sandbox.fails("fit p parts --spec price.json -o price.json"), &["names the input file"]);
}
