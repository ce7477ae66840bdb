//! The step's options, what they make of each column, and how it is fitted.

use serde::{Deserialize, Serialize};

use super::filling::Filling;
use crate::error::Result;
use crate::frame::{Category, Code, Dictionary, MISSING, ValueType, sort_categories};
use crate::register;
use crate::stats::{Counts, Moments, OfColumn, Quantiles, Repetitions};
use crate::steps::context::NodeContext;
use crate::steps::refusals::{no_values, require, require_finite};
use crate::steps::step::{Meaning, Step};
use crate::steps::wiring::{Form, Port, Scope, Signature, Wiring};

/// The options.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Impute {
    strategy: FillRule,
    /// The fill for `strategy = "constant"`. A field of the `Spec` message has one type, so there
    /// text goes by the other name.
    #[serde(alias = "text_value", skip_serializing_if = "Option::is_none")]
    value: Option<Filling>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FillRule {
    #[default]
    Mean,
    Median,
    MostFrequent,
    Constant,
}

impl Impute {
    /// The type of the column `name`, which it writes as `written`. The rows have no say in it.
    fn type_of(&self, name: &str, written: &str, scope: &Scope<'_>) -> ValueType {
        let has_text = matches!(self.value, Some(Filling::Category(_)));
        if self.strategy != FillRule::MostFrequent && !has_text {
            return ValueType::Number;
        }
        match ((scope.type_of)(name), (scope.read_later)(written)) {
            (Some(ValueType::Category | ValueType::Text), _) | (None, Some(ValueType::Text)) => ValueType::Text,
            (None, Some(ValueType::Category)) => ValueType::Category,
            _ if has_text => ValueType::Category,
            _ => ValueType::Number,
        }
    }

    fn counts_numbers(&self, context: &NodeContext<'_>) -> bool {
        self.strategy == FillRule::MostFrequent && context.types == [ValueType::Number]
    }

    /// The place of the column whose categories are counted, if any is.
    fn counted_place(&self, context: &NodeContext<'_>) -> Option<usize> {
        let place = context.types.iter().position(|&kind| kind == ValueType::Category);
        place.filter(|_| self.strategy == FillRule::MostFrequent)
    }
}

register!(Impute);

impl Step for Impute {
    const NAME: &'static str = "impute";
    const MEANING: Meaning = Meaning::Options { except: &["strategy"] };

    type Summary = ((Option<Moments>, Option<Quantiles>), (Option<Repetitions>, Option<OfColumn<Counts>>));
    type State = Filling;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        let paired = (self.strategy == FillRule::Constant) == self.value.is_some();
        require(paired, "`strategy = \"constant\"` and `value` go together; give both or neither")?;
        let is_blank = matches!(&self.value, Some(Filling::Category(fill)) if fill.as_ref().is_empty());
        require(!is_blank, "`value` must not be blank, since that is missing")?;
        let signature = |name: &String| {
            let written = format!("{name}{}", scope.suffix);
            let kind = self.type_of(name, &written, scope);
            let is_counted_apart = kind == ValueType::Text && self.strategy == FillRule::MostFrequent;
            Signature {
                reads: vec![Port::new(name, kind)],
                learns_from: is_counted_apart.then(|| Port::new(name, ValueType::Category)).into_iter().collect(),
                writes: vec![Port::new(written, kind)],
                form: if kind == ValueType::Number { Form::EachFeature } else { Form::Fixed },
                replaces: true,
                ..Signature::default()
            }
        };
        Ok(Wiring::of(scope.columns.iter().map(signature)))
    }

    fn bytes(&self, context: &NodeContext<'_>) -> usize {
        match self.counted_place(context) {
            Some(place) => context.dictionary(place).size() * size_of::<u64>(),
            None if self.counts_numbers(context) => Repetitions::bytes(context.rows),
            None if self.strategy == FillRule::Median => Quantiles::bytes(context.rows),
            None => 0,
        }
    }

    fn start(&self, context: &NodeContext<'_>) -> Self::Summary {
        let counts = |place| OfColumn { place, summary: Counts::new(context.dictionary(place).size()) };
        let mean = (self.strategy == FillRule::Mean).then(Moments::default);
        let median = (self.strategy == FillRule::Median).then(Quantiles::default);
        let numbers = self.counts_numbers(context).then(Repetitions::default);
        ((mean, median), (numbers, self.counted_place(context).map(counts)))
    }

    fn finish(&self, summary: &Self::Summary, context: &NodeContext<'_>) -> Result<Filling> {
        let fill = match summary {
            ((Some(moments), _), _) => (moments.count > 0).then_some(Filling::Number(moments.mean)),
            ((_, Some(quantiles)), _) => quantiles.at(&[0.5]).map(|median| Filling::Number(median[0])),
            (_, (Some(numbers), _)) => numbers.most_frequent().map(Filling::Number),
            (_, (_, Some(counts))) => {
                most_frequent(&counts.summary, context.dictionary(counts.place)).map(Filling::Category)
            }
            _ => self.value.clone(),
        };
        let fill = fill.ok_or_else(no_values)?;
        require_finite(!matches!(fill, Filling::Number(fill) if !fill.is_finite()))?;
        Ok(fill)
    }
}

/// Of several, the one that sorts first.
fn most_frequent(counts: &Counts, dictionary: &Dictionary) -> Option<Category> {
    let present = || counts.present().filter(|&(code, _)| code != MISSING);
    let most = present().map(|(_, count)| count).max()?;
    let key = |code: &Code| dictionary.key(*code).unwrap_or_default();
    let mut tied: Vec<Code> = present().filter(|&(_, count)| count == most).map(|(code, _)| code).collect();
    sort_categories(&mut tied, key);
    tied.first().map(key).map(Category::new)
}
