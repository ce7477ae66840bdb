//! `lookup`: each category's numbers, from a table in the spec.

use std::collections::{BTreeMap, HashMap, HashSet};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::context::NodeContext;
use super::encoder::{Encoder, Encoding};
use super::kind::parse_options;
use super::refusals::require;
use super::step::{Step, Takes};
use super::wiring::{Form, Needs, Scope, Wiring};
use crate::error::{Error, Reason, Result};
use crate::frame::{Category, Code, Coder, Dictionary, MISSING, Respeller, canonical};
use crate::limits;
use crate::register;
use crate::stats::Counts;
use crate::stored::{Stored, pack_floats, pack_integers, unpack_floats, unpack_integers};

/// The row of the default, which comes before those of the table.
const DEFAULT_ROW: u32 = 0;

/// The options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    /// Sorted, so that the order of the keys cannot change a digest.
    table: BTreeMap<String, Entry>,
    /// For any other category. Without it they are missing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    default: Option<Entry>,
    /// What follows `column=` for each number of a list. By default its place, from 0.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    names: Vec<String>,
}

/// What a category stands for. JSON's null is missing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a number or a list of numbers")]
enum Entry {
    One(Option<f64>),
    List(Vec<Option<f64>>),
}

/// The state.
#[derive(Debug)]
pub struct Entries {
    /// Empty if each entry is a lone number.
    names: Vec<String>,
    /// Each code's row in `values`.
    rows: Vec<u32>,
    /// Row after row.
    values: Vec<f64>,
}

register!(Lookup);

impl Step for Lookup {
    const NAME: &'static str = "lookup";
    const TAKES: Takes = Takes::ENCODER;

    /// Only to refuse the training rows that serving would.
    type Summary = Option<Counts>;
    type State = Encoding<Entries>;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        let form = if self.names()?.is_empty() { Form::Fixed } else { Form::Expanding };
        let mut keys = HashMap::new();
        for key in self.table.keys() {
            if let Some(earlier) = keys.insert(canonical(key), key) {
                return Err(same_category(earlier, key));
            }
        }
        let categories: Vec<Category> = parse_options(self.table.keys().cloned().collect())?;
        Ok(Wiring { needs: Needs { categories, ..Needs::default() }, ..scope.encodes(form) })
    }

    fn bytes(&self, context: &NodeContext<'_>) -> usize {
        let numbers: usize = self.table.values().map(|entry| entry.numbers().len()).sum();
        context.dictionary(0).size() * (size_of::<u32>() + size_of::<u64>()) + numbers * size_of::<f64>()
    }

    fn start(&self, context: &NodeContext<'_>) -> Option<Counts> {
        context.refuses_unseen.then(|| Counts::new(context.dictionary(0).size()))
    }

    fn finish(&self, counts: &Option<Counts>, context: &NodeContext<'_>) -> Result<Self::State> {
        let dictionary = context.dictionary(0);
        let keys: Vec<&String> = self.table.keys().collect();
        let mut rows = vec![DEFAULT_ROW; dictionary.size()];
        for (key, row) in keys.iter().zip(1..) {
            // A spelling of missing has no code of its own.
            let code = dictionary.find(&canonical(key)).unwrap_or(MISSING);
            match std::mem::replace(&mut rows[code as usize], row) {
                DEFAULT_ROW => {}
                earlier => return Err(same_category(keys[earlier as usize - 1], key)),
            }
        }
        match_other_spellings(dictionary, &mut rows)?;
        let is_unlisted = |&(code, _): &(Code, u64)| rows[code as usize] == DEFAULT_ROW;
        if let Some((code, _)) = counts.iter().flat_map(Counts::present).find(is_unlisted) {
            return Err(Self::refusal().with_value(dictionary.key(code).unwrap_or_default()));
        }
        let names = self.names()?;
        let default = self.default.as_ref().map_or(&[None][..], Entry::numbers).iter().cycle().take(names.len().max(1));
        let values = default.chain(self.table.values().flat_map(Entry::numbers)).map(|value| value.unwrap_or(f64::NAN));
        Ok(Encoding(Entries { values: values.collect(), names, rows }))
    }
}

impl Lookup {
    /// The error for a category that the table lacks, with `unseen = "error"`.
    pub(crate) fn refusal() -> Error {
        Reason::UnseenCategory
            .because("is not in `table`, and the step has `unseen = \"error\"`")
            .remedy("Correct it, or add it to the table")
    }

    /// The names of an entry's numbers, which are none for a lone number without `names`.
    fn names(&self) -> Result<Vec<String>> {
        require(!self.table.is_empty(), "`table` is empty; give it at least one category")?;
        let width = self.table.values().next().map_or(0, |first| first.numbers().len());
        let lists = self.default.iter().filter(|default| default.is_list());
        let entries = self.table.iter().map(|(key, entry)| (key.as_str(), entry));
        if let Some((key, entry)) =
            entries.chain(lists.map(|list| ("default", list))).find(|(_, entry)| entry.numbers().len() != width)
        {
            let problem = format!("has {} numbers, and the first entry has {width}", entry.numbers().len());
            return Err(Reason::InvalidSpec.because(problem).with_value(key).remedy("Give each as many"));
        }
        require(width > 0, "the lists in `table` are empty")?;
        limits::COLUMNS.check(width)?;
        if self.names.is_empty() {
            let count = if self.table.values().any(Entry::is_list) { width } else { 0 };
            return Ok((0..count).map(|place| place.to_string()).collect());
        }
        require(self.names.len() == width, &format!("`names` must have one for each of an entry's {width} numbers"))?;
        require(HashSet::<_>::from_iter(&self.names).len() == width, "`names` must all differ")?;
        Ok(self.names.clone())
    }
}

/// Gives each category of training that the table lacks the row of the one key that it is another
/// spelling of, as serving does for a new category: 2101 finds `02101`.
fn match_other_spellings(dictionary: &Dictionary, rows: &mut [u32]) -> Result<()> {
    let mut listed = Dictionary::default();
    for (key, _) in dictionary.keys().zip(&*rows).filter(|&(_, &row)| row != DEFAULT_ROW) {
        (&mut listed).code_of_canonical(key)?;
    }
    let respeller = Respeller::new(listed.into(), false);
    for (code, key) in dictionary.keys().enumerate().skip(1) {
        if let Some(spelling) = respeller.respell(key, false)?.and_then(|spelling| dictionary.find(spelling)) {
            rows[code] = rows[spelling as usize];
        }
    }
    Ok(())
}

fn same_category(earlier: &str, later: &str) -> Error {
    Reason::InvalidSpec
        .because(format_args!("and {earlier:?} are one category, which `table` has twice"))
        .with_value(later)
        .remedy("Keep one of them")
}

impl Entry {
    fn numbers(&self) -> &[Option<f64>] {
        match self {
            Self::One(number) => std::slice::from_ref(number),
            Self::List(numbers) => numbers,
        }
    }

    fn is_list(&self) -> bool {
        matches!(self, Self::List(_))
    }
}

impl Entries {
    fn width(&self) -> usize {
        self.names.len().max(1)
    }

    fn row(&self, code: Code) -> u32 {
        self.rows.get(code as usize).copied().unwrap_or(DEFAULT_ROW)
    }
}

impl Encoder for Entries {
    fn expansion(&self) -> Option<&[String]> {
        (!self.names.is_empty()).then_some(&self.names)
    }

    fn encode(&self, codes: &[Code], output: usize, values: &mut [f64]) {
        let width = self.width();
        for (value, &code) in values.iter_mut().zip(codes) {
            *value = self.values[self.row(code) as usize * width + output];
        }
    }

    fn knows(&self, code: Code) -> bool {
        self.row(code) != DEFAULT_ROW
    }

    /// `unlisted` counts the categories of training that get the default, which shows a mistyped key.
    fn describe(&self) -> Value {
        let width = self.width();
        let default = if self.names.is_empty() { json!(self.values[0]) } else { json!(self.values[..width]) };
        let unlisted = self.rows.iter().skip(1).filter(|&&row| row == DEFAULT_ROW).count();
        json!({ "categories": self.values.len() / width - 1, "unlisted": unlisted, "default": default })
    }

    fn explain(&self, _: Code, output: usize) -> Value {
        json!({ "default": self.values[output] })
    }
}

/// The stored state.
#[derive(Clone, PartialEq, prost::Message)]
pub struct EntriesMessage {
    #[prost(string, repeated, tag = 1)]
    names: Vec<String>,
    /// Packed integers.
    #[prost(bytes = "bytes", tag = 2)]
    rows: Bytes,
    /// Packed floats.
    #[prost(bytes = "bytes", tag = 3)]
    values: Bytes,
}

impl Stored for Entries {
    type Message = EntriesMessage;

    fn to_message(&self) -> EntriesMessage {
        let rows = pack_integers(self.rows.iter().map(|&row| row.into()));
        EntriesMessage { names: self.names.clone(), rows, values: pack_floats(&self.values) }
    }

    fn from_message(message: EntriesMessage) -> Option<Self> {
        let rows = unpack_integers(&message.rows).map(|row| row?.try_into().ok()).collect::<Option<_>>()?;
        let entries = Self { names: message.names, rows, values: unpack_floats(&message.values)? };
        let last = entries.rows.iter().max().map_or(0, |&row| row as usize);
        (last < entries.values.len() / entries.width()).then_some(entries)
    }
}
