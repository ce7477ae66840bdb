//! `onehot`: a 0/1 feature for each category.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::context::NodeContext;
use super::encoder::{Encoder, Encoding};
use super::refusals::require;
use super::step::{Meaning, Step, Takes};
use super::tabulation::TableColumn;
use super::wiring::{Form, Scope, Wiring};
use crate::error::{Reason, Result};
use crate::frame::{Code, MISSING};
use crate::limits;
use crate::register;
use crate::stats::Counts;
use crate::stored::{Stored, pack_integers, unpack_integers};

/// More features than this are taken for a mistake, unless `max_categories` asks for them.
const WIDEST_UNASKED: usize = 1000;
const OTHER_NAME: &str = "(other)";
const MISSING_NAME: &str = "(missing)";

/// The options. Missing is never grouped, and neither option counts it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OneHot {
    /// Categories with fewer rows are grouped as `(other)`.
    #[serde(skip_serializing_if = "Option::is_none")]
    min_count: Option<u64>,
    /// The most features, `(other)` included. The rarest categories are grouped to fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_categories: Option<usize>,
}

/// The state.
#[derive(Debug)]
pub struct Indicators {
    names: Vec<String>,
    /// The output of each code that training had.
    outputs: Vec<Option<u32>>,
    /// The output of `(other)`, which unseen categories share.
    other: Option<u32>,
}

register!(OneHot);

impl Step for OneHot {
    const NAME: &'static str = "onehot";
    const TAKES: Takes = Takes::ENCODER;
    const MEANING: Meaning = Meaning::Options { except: &["min_count", "max_categories"] };

    type Summary = Counts;
    type State = Encoding<Indicators>;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        require(self.max_categories != Some(0), "`max_categories` must be at least 1")?;
        limits::COLUMNS.check(self.max_categories.unwrap_or(0))?;
        Ok(scope.encodes(Form::Expanding))
    }

    fn bytes(&self, context: &NodeContext<'_>) -> usize {
        Counts::bytes_for(context.dictionary(0))
    }

    fn start(&self, context: &NodeContext<'_>) -> Counts {
        Counts::new(context.dictionary(0).size())
    }

    fn finish(&self, counts: &Counts, context: &NodeContext<'_>) -> Result<Self::State> {
        let key = |code: &Code| context.dictionary(0).key(*code).unwrap_or_default();
        let mut kept = counts.sorted(context.dictionary(0));
        let seen = kept.len();
        kept.retain(|&code| counts.of(code) >= self.min_count.unwrap_or(0));
        if let Some(most) = self.max_categories.filter(|&most| kept.len() + usize::from(kept.len() < seen) > most) {
            // Among equal counts the later category stays, as in scikit-learn.
            let mut ranked: Vec<(usize, Code)> = kept.into_iter().enumerate().collect();
            ranked.sort_by_key(|&(_, code)| counts.of(code));
            ranked.drain(..ranked.len() + 1 - most);
            ranked.sort_unstable();
            kept = ranked.into_iter().map(|(_, code)| code).collect();
        }

        let grouped = kept.len() < seen;
        let had_missing = counts.of(MISSING) > 0;
        let width = kept.len() + usize::from(grouped) + usize::from(had_missing);
        if width > WIDEST_UNASKED && self.max_categories.is_none() {
            return Err(Reason::LimitExceeded
                .because(format_args!(
                    "one-hot encoding would make {width} features, over the limit of {WIDEST_UNASKED}"
                ))
                .remedy("Use a `target` step for this column, or set `max_categories`"));
        }
        // A category that is spelled like one of the two groups is told apart by quotes.
        let name =
            |key: &str| if [OTHER_NAME, MISSING_NAME].contains(&key) { format!("{key:?}") } else { key.to_owned() };
        let mut names: Vec<String> = kept.iter().map(key).map(name).collect();
        names.extend(grouped.then(|| OTHER_NAME.to_owned()));
        names.extend(had_missing.then(|| MISSING_NAME.to_owned()));

        let other = grouped.then_some(kept.len() as u32);
        let mut outputs: Vec<Option<u32>> = counts.by_code.iter().map(|&count| other.filter(|_| count > 0)).collect();
        kept.iter().zip(0..).for_each(|(&code, output)| outputs[code as usize] = Some(output));
        outputs[MISSING as usize] = had_missing.then_some(width as u32 - 1);
        Ok(Encoding(Indicators { names, outputs, other }))
    }
}

impl Indicators {
    #[inline]
    fn learned(&self, code: Code) -> Option<u32> {
        self.outputs.get(code as usize).copied().flatten()
    }

    /// How many training categories are `(other)`.
    fn grouped(&self) -> usize {
        self.outputs.iter().filter(|&&output| output.is_some() && output == self.other).count()
    }

    /// What follows `column=` in the name of the feature that is 1 for this category.
    fn hot(&self, code: Code) -> Option<&str> {
        self.names.get(self.learned(code).or(self.other)? as usize).map(String::as_str)
    }
}

impl Encoder for Indicators {
    fn expansion(&self) -> Option<&[String]> {
        Some(&self.names)
    }

    fn encode(&self, codes: &[Code], output: usize, values: &mut [f64]) {
        for (value, &code) in values.iter_mut().zip(codes) {
            *value = f64::from(self.learned(code).or(self.other) == Some(output as u32));
        }
    }

    fn knows(&self, code: Code) -> bool {
        self.learned(code).is_some()
    }

    fn flattens(&self) -> bool {
        self.names.len() == 1 && self.grouped() > 1
    }

    fn describe(&self) -> Value {
        json!({ "features": self.names.len(), "grouped": self.grouped() })
    }

    fn explain(&self, code: Code, _: usize) -> Value {
        json!({ "hot": self.hot(code) })
    }

    fn table(&self) -> Vec<TableColumn<'_>> {
        vec![TableColumn::texts("hot", |code| self.hot(code))]
    }
}

/// The stored state.
#[derive(Clone, PartialEq, prost::Message)]
pub struct IndicatorsMessage {
    #[prost(string, repeated, tag = 1)]
    pub(crate) names: Vec<String>,
    /// Packed integers: for each code, its output counted from 1, or 0 if it has none.
    #[prost(bytes = "bytes", tag = 2)]
    pub(crate) outputs: Bytes,
    #[prost(uint32, optional, tag = 3)]
    pub(crate) other: Option<u32>,
}

impl Stored for Indicators {
    type Message = IndicatorsMessage;

    fn to_message(&self) -> IndicatorsMessage {
        let outputs = self.outputs.iter().map(|output| output.map_or(0, |output| u64::from(output) + 1));
        IndicatorsMessage { names: self.names.clone(), outputs: pack_integers(outputs), other: self.other }
    }

    fn from_message(IndicatorsMessage { names, outputs, other }: IndicatorsMessage) -> Option<Self> {
        let outputs = unpack_integers(&outputs).map(|output| Some(u32::try_from(output?).ok()?.checked_sub(1)));
        Some(Self { names, outputs: outputs.collect::<Option<_>>()?, other })
    }
}
