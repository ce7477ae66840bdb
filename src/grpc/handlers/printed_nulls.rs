//! Missing values that a client has printed.
//!
//! A `BYTES` tensor has no null, and tritonclient writes each object of an array with Python's
//! `str`. So a NaN arrives as `nan`.

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray};
use arrow_select::nullif::nullif;
use fitstore_core::error::{Context, Reason, Result};
use fitstore_core::frame::{ValueType, loose_name};
use fitstore_core::transform::Plan;

const NONE: &str = "None";
const PRINTED: [&str; 4] = ["nan", NONE, "<NA>", "NaT"];

/// The column `name`, with each printed null as a null, unless training had it as a category.
pub(super) fn restore_nulls(plan: &Plan, name: &str, column: ArrayRef) -> Result<ArrayRef> {
    let Some(texts) = column.as_string_opt().filter(|texts| any_printed(texts)) else { return Ok(column) };
    let name = loose_name(name);
    let kinds: Vec<ValueType> =
        plan.columns().into_iter().filter(|(input, _)| loose_name(input) == name).map(|(_, kind)| kind).collect();
    let dictionary = plan.fit().category_inputs().find(|(_, input, _)| loose_name(input) == name);
    let is_null = |printed: &&str| {
        let is_category = dictionary.is_some_and(|(.., dictionary)| dictionary.find(printed).is_some());
        let is_word = *printed == NONE && kinds.contains(&ValueType::Text);
        !kinds.is_empty() && !is_category && !is_word
    };
    let nulls: Vec<&str> = PRINTED.into_iter().filter(is_null).collect();
    nullif(texts, &BooleanArray::from_unary(texts, |text| nulls.contains(&text)))
        .context(Reason::Internal, "bad tensor")
}

fn any_printed(texts: &arrow_array::StringArray) -> bool {
    texts.iter().flatten().any(|text| PRINTED.contains(&text))
}
