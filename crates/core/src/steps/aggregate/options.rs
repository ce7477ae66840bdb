//! The step's options, and how it is fitted.

use serde::{Deserialize, Serialize};

use super::groups::Groups;
use super::statistic::{Statistic, Totals};
use super::tables::{KeyStatistics, OutsideFolds};
use crate::error::Result;
use crate::frame::ValueType::{Category, Number};
use crate::register;
use crate::steps::context::NodeContext;
use crate::steps::encoder::Encoding;
use crate::steps::refusals::require;
use crate::steps::state::Kernel;
use crate::steps::step::{Meaning, Step, Takes};
use crate::steps::wiring::{Needs, Port, Scope, Signature, Wiring};

/// The options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "WrittenAggregate")]
pub struct Aggregate {
    /// The column of values. Without one, rows are counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    of: Option<String>,
    statistics: Vec<Statistic>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenAggregate {
    of: Option<String>,
    statistics: Option<Vec<Statistic>>,
}

impl From<WrittenAggregate> for Aggregate {
    fn from(WrittenAggregate { of, statistics }: WrittenAggregate) -> Self {
        let default = if of.is_some() { Statistic::Mean } else { Statistic::Count };
        Self { of, statistics: statistics.unwrap_or_else(|| vec![default]) }
    }
}

impl Aggregate {
    pub(in crate::steps) fn statistics(&self) -> &[Statistic] {
        &self.statistics
    }
}

register!(Aggregate);

impl Step for Aggregate {
    const NAME: &'static str = "aggregate";
    const TAKES: Takes = Takes::ENCODER;
    const MEANING: Meaning = Meaning::Options { except: &["statistics"] };

    type Summary = Groups;
    type State = Encoding<KeyStatistics>;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        let Self { of, statistics } = self;
        require(!statistics.is_empty(), "`statistics` is empty; name at least one")?;
        let is_distinct = statistics.iter().enumerate().all(|(at, statistic)| !statistics[..at].contains(statistic));
        require(is_distinct, "`statistics` must name each statistic once")?;
        require(
            of.is_some() || statistics == &[Statistic::Count],
            "every statistic but \"count\" needs `of`, the column to summarise",
        )?;
        let signature = |key: Port| {
            let stem = of.as_ref().map_or_else(|| key.name.clone(), |of| format!("{}_{of}", key.name));
            let write =
                |statistic: &Statistic| Port::new(format!("{stem}_{}{}", statistic.name(), scope.suffix), Number);
            Signature {
                writes: statistics.iter().map(write).collect(),
                reads: vec![key],
                learns_from: of.iter().map(|of| Port::new(of, Number)).collect(),
                ..Signature::default()
            }
        };
        let needs = Needs { folds: true, out_of_fold: true, ..Needs::default() };
        Ok(Wiring { needs, ..Wiring::of(scope.ports(Category).into_iter().map(signature)) })
    }

    fn bytes(&self, context: &NodeContext<'_>) -> usize {
        let cell = size_of::<Totals>() + self.statistics.len() * size_of::<f64>();
        context.dictionary(0).size() * (context.folds + 1) * cell
    }

    fn start(&self, context: &NodeContext<'_>) -> Groups {
        Groups::new(context.dictionary(0).size(), context.folds)
    }

    fn finish(&self, groups: &Groups, _: &NodeContext<'_>) -> Result<Self::State> {
        KeyStatistics::new(groups, &self.statistics).map(Encoding)
    }

    fn training_kernel(&self, groups: &Groups, _: &Self::State, _: &NodeContext<'_>) -> Option<Box<dyn Kernel>> {
        Some(Box::new(OutsideFolds::new(groups, &self.statistics)))
    }
}
