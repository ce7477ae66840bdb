//! How cells of every type become numbers and categories.

use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, DictionaryArray, Float32Array, Int8Array, ListArray, UInt64Array,
};
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit};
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
