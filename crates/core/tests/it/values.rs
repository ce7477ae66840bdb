//! How cells of every type become numbers and categories.

use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, DictionaryArray, FixedSizeBinaryArray, Float32Array, Int8Array, Int32Array,
    ListArray, RecordBatch, RunArray, StringArray, UInt64Array, UnionArray,
};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Schema, TimeUnit, UnionFields};
use fitstore_core::frame::{Dictionary, Missing, read_categories, read_numbers};
use serde_json::json;

use crate::support::*;

fn categories(cells: ArrayRef) -> Result<Vec<String>, String> {
    let mut dictionary = Dictionary::default();
    let codes =
        read_categories(&cells, &Missing::default(), &mut &mut dictionary).map_err(|error| error.to_string())?;
    Ok(codes.into_iter().map(|code| dictionary.key(code).unwrap().to_owned()).collect())
}

#[test]
fn only_the_documented_spellings_are_merged() {
    let same = [
        ("7.0", "7"),
        (" 7 ", "7"),
        ("-7.0", "-7"),
        ("-0.0", "0"),
        ("True", "true"),
        ("FALSE", "false"),
        ("e\u{301}", "é"),
        ("\u{1112}\u{1161}\u{11AB}", "한"),
        ("\u{A0}\t", ""),
    ];
    assert_eq!(categories(texts(same.map(|pair| pair.0))).unwrap(), same.map(|pair| pair.1));
    let kept = [
        "007", "3.10", "7.00", "07.0", "1e3", "Oak", "oak", "NA", "null", "None", "?", "a", "aa", "aaa", "aaaa",
        "aaaaa", "a\0",
    ];
    assert_eq!(categories(texts(kept)).unwrap(), kept);
}

#[test]
fn typed_cells_take_their_shortest_text() {
    assert_eq!(
        categories(floats([7.0, -0.0, 0.1, 2.5e-9, NAN, 9007199254740992.0])).unwrap(),
        ["7", "0", "0.1", "2.5e-9", "", "9007199254740992"]
    );
    assert_eq!(categories(Arc::new(Float32Array::from(vec![0.1, 3.0]))).unwrap(), ["0.1", "3"]);
    assert_eq!(categories(integers([i64::MAX, i64::MAX - 1])).unwrap(), ["9223372036854775807", "9223372036854775806"]);
    assert_eq!(categories(Arc::new(UInt64Array::from(vec![u64::MAX]))).unwrap(), ["18446744073709551615"]);
    assert_eq!(categories(Arc::new(BooleanArray::from(vec![Some(true), None]))).unwrap(), ["true", ""]);
    assert_eq!(categories(Arc::new(Date32Array::from(vec![1]))).unwrap(), ["1970-01-02"]);
    assert_eq!(
        categories(cast(&words("7.00,3.10,100"), &DataType::Decimal128(9, 2)).unwrap()).unwrap(),
        ["7", "3.1", "100"]
    );
    assert_mentions(&categories(floats([1.0, 1e17])).unwrap_err(), &["row 2", "beyond 2^53"]);
}

#[test]
fn a_timestamp_in_any_zone_can_be_a_category_or_a_time() {
    for zone in [None, Some("UTC"), Some("+09:00"), Some("Asia/Seoul")] {
        let times = cast(
            &integers([7_200_000, 0, 3_600_000]),
            &DataType::Timestamp(TimeUnit::Millisecond, zone.map(Into::into)),
        )
        .unwrap();
        assert!(categories(times.clone()).unwrap()[1].starts_with("1970-01-01T00:00:00"), "{zone:?}");
        let step = json!({"kind": "target", "columns": ["c"], "scheme": "expanding", "order": {"column": "t"}, "smoothing": 0, "prior": 0});
        let trained = fit(
            &supervised("continuous", json!([step])),
            &table([("c", words("p,p,p")), ("t", times), ("y", integers([9, 2, 4]))]),
        );
        assert_eq!(training(&trained).concat(), [3.0, 0.0, 2.0]);
    }
}

#[test]
fn every_ordinary_type_gives_the_same_fit() {
    use DataType::*;
    let dictionary = |values| Dictionary(Box::new(Int16), Box::new(values));
    let kinds = [
        Int8,
        Int16,
        Int32,
        Int64,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
        Float16,
        Float32,
        Float64,
        Decimal128(9, 2),
        Decimal256(50, 1),
    ];
    let kinds =
        kinds.into_iter().chain([Utf8, LargeUtf8, Utf8View, dictionary(Utf8), dictionary(Int64), dictionary(Float64)]);
    let spec = json!({"steps": [{"kind": "standard", "columns": ["a"], "suffix": "_n"}, {"kind": "onehot", "columns": ["a"]}]});
    let cells: ArrayRef =
        Arc::new(Int8Array::from(vec![Some(99), Some(30), None, Some(1), Some(30), Some(0), Some(1)]));
    let expected = fit(&spec, &table([("a", cells.slice(1, 6))])).plan().fit().to_bytes();
    for kind in kinds {
        let found = fit(&spec, &table([("a", cast(&cells, &kind).unwrap().slice(1, 6))]));
        assert!(found.plan().fit().to_bytes() == expected, "{kind}");
    }
}

#[test]
fn a_dictionary_teaches_only_the_values_that_rows_use_and_errors_name_the_row() {
    let cells = |keys: Vec<i8>, values| Arc::new(DictionaryArray::<Int8Type>::new(keys.into(), values)) as ArrayRef;
    let trained = fit(
        &step(json!({"kind": "onehot", "columns": ["c"]})),
        &table([("c", cells(vec![2, 2, 0, 2], words("a,unused,b")))]),
    );
    assert_eq!(names(trained.plan()), ["c=a", "c=b"]);
    assert_mentions(&categories(cells(vec![1, 1, 1, 0], floats([1e17, 5.0]))).unwrap_err(), &["row 4"]);
}

#[test]
fn a_number_column_has_more_spellings_of_missing() {
    let numbers = read_numbers(&words(", ,NA,n/a,NaN,NULL,none,?, 1.5 ,true"), &Missing::default()).unwrap();
    assert_close(&numbers, &[[NAN; 8].as_slice(), &[1.5, 1.0]].concat(), 0.0);
}

#[test]
fn the_specs_spellings_of_missing_apply_to_text_and_numbers_alike() {
    let spec = json!({"missing": ["-", -999], "steps": [{"kind": "impute", "columns": ["a"]}, {"kind": "onehot", "columns": ["c"]}]});
    let trained = fit(&spec, &table([("a", words("2,-,4,-999.0")), ("c", words("x,-,-999,x"))]));
    assert_eq!(names(trained.plan()), ["a", "c=x", "c=(missing)"]);
    assert_eq!(serve(trained.plan(), &table([("a", integers([-999])), ("c", floats([-999.0]))])), [[3.0, 0.0, 1.0]]);
}

#[test]
fn a_bad_cell_is_named_by_step_column_row_and_value() {
    let spec = json!({"steps": [{"kind": "onehot", "columns": ["c"]}, {"kind": "standard", "columns": ["a"]}]});
    let list = Arc::new(ListArray::from_iter_primitive::<Int8Type, _, _>([Some([Some(1)]), Some([Some(2)])]));
    let cases = [
        (words("1,12 kg"), "row 5: \"12 kg\" is not a number"),
        (words("1,1e999"), "row 5: \"1e999\" is not finite"),
        (floats([1.0, f64::NEG_INFINITY]), "row 5: \"-inf\" is not finite"),
        (Arc::new(Date32Array::from(vec![1, 2])), "its type is Date32"),
        (list, "cannot be read as numbers"),
    ];
    for (cells, cause) in cases {
        let batches =
            [table([("c", words("x,y,z")), ("a", integers(0..3))]), table([("c", words("x,y")), ("a", cells)])];
        let error = try_fit_with(&spec, &batches, Default::default()).err().unwrap().to_string();
        assert_mentions(&error, &["step 2 (standard), column \"a\"", cause]);
    }
}

#[test]
fn a_category_is_limited_to_four_kibibytes() {
    assert!(categories(texts(["x".repeat(4096)])).is_ok());
    assert_mentions(&categories(texts(["x".repeat(4097)])).unwrap_err(), &["row 1", "limit of 4096 bytes"]);
}

#[test]
fn a_float_is_no_category_beyond_the_integers_that_its_width_holds() {
    for (kind, digits) in [(DataType::Float16, 11), (DataType::Float32, 24), (DataType::Float64, 53)] {
        let last = 1i64 << digits;
        let narrow = |values: [i64; 2]| categories(cast(&integers(values), &kind).unwrap());
        assert_eq!(narrow([1, -last]).unwrap(), ["1".to_owned(), (-last).to_string()]);
        assert_mentions(&narrow([1, last + 2]).unwrap_err(), &["row 2", &format!("beyond 2^{digits}")]);
    }
}

#[test]
fn a_marker_of_missing_covers_its_number_at_every_width() {
    let narrow = |kind| cast(&floats([10.0, -999.9, 30.0]), &kind).unwrap();
    let widened = cast(&narrow(DataType::Float32), &DataType::Float64).unwrap();
    let printed = cast(&widened, &DataType::Utf8).unwrap();
    for marker in ["-999.9", "-999.90", "-999.9000244140625"] {
        let spec = json!({"missing": [marker], "steps": [
            {"kind": "impute", "columns": ["a"], "suffix": "_filled"},
            {"kind": "ordinal", "columns": ["a"]},
        ]});
        for cells in [narrow(DataType::Float64), narrow(DataType::Float32), widened.clone(), printed.clone()] {
            let rows = table([("a", cells)]);
            let trained = fit(&spec, &rows);
            assert_eq!(training(&trained), [[10.0, 0.0], [20.0, 2.0], [30.0, 1.0]], "{marker} {rows:?}");
            assert_eq!(serve(trained.plan(), &rows), training(&trained));
        }
    }
    let impute = |marker: &str, cells| {
        let spec = json!({"missing": [marker], "steps": [{"kind": "impute", "columns": ["a"]}]});
        training(&fit(&spec, &table([("a", cells)]))).concat()
    };
    assert_eq!(impute("-999.9", narrow(DataType::Float16)), [10.0, 20.0, 30.0]);
    // Float32 rounds this marker to 1e8, which in a wider column is data.
    let rounded = floats([2.0, 1e8, 4.0]);
    assert_eq!(impute("99999999", cast(&rounded, &DataType::Float32).unwrap()), [2.0, 3.0, 4.0]);
    assert_eq!(impute("99999999", rounded), [2.0, 1e8, 4.0]);
}

#[test]
fn a_marker_of_missing_covers_its_instant_and_leaves_other_codes_alone() {
    let onehot = |marker: &str, cells| {
        let spec = json!({"missing": [marker], "steps": [{"kind": "onehot", "columns": ["c"]}]});
        names(fit(&spec, &table([("c", cells)])).plan()).join(" ")
    };
    let times = cast(&words("2026-03-01,9999-12-31"), &DataType::Timestamp(TimeUnit::Second, None)).unwrap();
    assert_eq!(onehot("9999-12-31", times), "c=2026-03-01T00:00:00 c=(missing)");
    assert_eq!(onehot("0", words("0,00,1")), "c=00 c=1 c=(missing)");
    assert_eq!(onehot("000", integers([0, 1])), "c=1 c=(missing)");
}

fn mixed(kinds: Vec<i8>, children: Vec<ArrayRef>) -> ArrayRef {
    let fields = children.iter().map(|child| Field::new("", child.data_type().clone(), true));
    Arc::new(UnionArray::try_new(UnionFields::from_fields(fields), kinds.into(), None, children).unwrap())
}

#[test]
fn each_cell_of_a_mixed_column_is_read_as_in_a_column_of_its_own_type() {
    let texts = Arc::new(StringArray::from(vec![None, Some("007"), None, None, None]));
    let children = vec![floats([7.0, 1e300, 1e300, NAN, 0.0]), texts, Arc::new(BooleanArray::from(vec![true; 5]))];
    let cells = mixed(vec![0, 1, 1, 0, 2], children.clone());
    assert_eq!(categories(cells.clone()).unwrap(), ["7", "007", "", "", "true"]);
    assert_eq!(categories(cells.slice(1, 4)).unwrap(), ["007", "", "", "true"]);
    let huge = mixed(vec![0, 1, 0, 0, 2], children);
    assert_close(&read_numbers(&huge, &Missing::default()).unwrap(), &[7.0, 7.0, 1e300, NAN, 1.0], 0.0);
    assert_mentions(&categories(huge).unwrap_err(), &["row 3", "beyond 2^53"]);

    let trained = fit(&step(json!({"kind": "frequency", "columns": ["c"]})), &table([("c", words("07,007"))]));
    let ambiguous =
        |kinds| trained.plan().transform(&table([("c", mixed(kinds, vec![words("7,7"), integers([7, 7])]))]));
    assert_eq!(unseen_rows(&ambiguous(vec![0, 0]).unwrap()), [("c", 2)]);
    assert_mentions(&ambiguous(vec![0, 1]).unwrap_err().to_string(), &["row 2", "\"007\", \"07\""]);
}

#[test]
fn runs_are_read_without_being_unpacked() {
    let values = StringArray::from(vec![Some("9"), None, Some("4"), Some("oak")]);
    let runs: ArrayRef = Arc::new(RunArray::try_new(&Int32Array::from(vec![2, 3, 6, 7]), &values).unwrap());
    assert_eq!(categories(runs.clone()).unwrap(), ["9", "9", "", "4", "4", "4", "oak"]);
    assert_eq!(categories(runs.slice(2, 3)).unwrap(), ["", "4", "4"]);
    assert!(categories(runs.slice(3, 0)).unwrap().is_empty());
    assert_close(&read_numbers(&runs.slice(1, 3), &Missing::default()).unwrap(), &[9.0, NAN, 4.0], 0.0);
    assert_mentions(&read_numbers(&runs, &Missing::default()).unwrap_err().to_string(), &["row 7", "\"oak\""]);

    let long = RunArray::try_new(&Int32Array::from(vec![300]), &texts(["x".repeat(1 << 20)])).unwrap();
    let refusal = fitstore_core::frame::read_texts(&long, &Missing::default()).unwrap_err();
    assert_mentions(&refusal.to_string(), &["256 MiB"]);
}

#[test]
fn fixed_bytes_are_text_a_uuid_or_hexadecimal() {
    let bytes = |cells: &[&[u8]]| Arc::new(FixedSizeBinaryArray::try_from_iter(cells.iter()).unwrap()) as ArrayRef;
    assert_eq!(categories(bytes(&[b"DEU", b"US ", b"\x00\xAB\x01"])).unwrap(), ["DEU", "US", "00ab01"]);
    let id = 0x0198_c0de_7a11_7abc_8def_0123_4567_89ab_u128.to_be_bytes();
    assert_eq!(categories(bytes(&[&id])).unwrap(), ["0198c0de-7a11-7abc-8def-0123456789ab"]);

    // One that is declared a UUID is one even if its bytes are printable.
    let declared = Field::new("c", DataType::FixedSizeBinary(16), true)
        .with_metadata([("ARROW:extension:name".to_owned(), "arrow.uuid".to_owned())]);
    let rows = RecordBatch::try_new(Arc::new(Schema::new(vec![declared])), vec![bytes(&[&[b'A'; 16]])]).unwrap();
    let trained = fit(&step(json!({"kind": "onehot", "columns": ["c"]})), &rows);
    assert_eq!(names(trained.plan()), ["c=41414141-4141-4141-4141-414141414141"]);
    assert_eq!(serve(trained.plan(), &rows), [[1.0]]);
}
