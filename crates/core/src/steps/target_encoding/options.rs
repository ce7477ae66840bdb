//! The step's options, and how it is fitted.

use serde::{Deserialize, Serialize};

use super::encoding::TargetEncoding;
use super::expanding::{AllCodes, EarlierRows};
use super::kfold::OtherFolds;
use super::smoothing::{Shrinkage, Smoothing};
use crate::error::{Reason, Result, some_of};
use crate::register;
use crate::stats::{FoldSums, Outcome, TargetType};
use crate::steps::context::NodeContext;
use crate::steps::encoder::Encoding;
use crate::steps::refusals::{require, require_finite, require_weighted_folds};
use crate::steps::state::Kernel;
use crate::steps::step::{Meaning, Step, Takes};
use crate::steps::wiring::{Form, Needs, Order, Scope, Wiring};

/// The options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Target {
    #[serde(default)]
    scheme: Scheme,
    /// How m is chosen.
    #[serde(default)]
    pub smoothing: Smoothing,
    /// Pins p, which is otherwise the training mean.
    #[serde(skip_serializing_if = "Option::is_none")]
    prior: Option<Prior>,
    /// Which rows count as earlier, for the expanding scheme.
    #[serde(skip_serializing_if = "Option::is_none")]
    order: Option<Order>,
}

impl<'de> Deserialize<'de> for Target {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut target = Self::deserialize(deserializer)?;
        if target.scheme == Scheme::Expanding {
            target.order.get_or_insert(Order::Shuffle);
        }
        Ok(target)
    }
}

impl Serialize for Target {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Scheme {
    #[default]
    Kfold,
    Expanding,
    Plain,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a number, or a list with one for each class")]
enum Prior {
    Same(f64),
    ByClass(Vec<f64>),
}

impl Target {
    /// The pinned prior of each response.
    pub(in crate::steps) fn pinned(&self, outcome: &Outcome) -> Result<Option<Vec<f64>>> {
        match &self.prior {
            None => Ok(None),
            Some(Prior::Same(prior)) => Ok(Some(vec![*prior; outcome.width()])),
            Some(Prior::ByClass(priors)) if priors.len() == outcome.width() => Ok(Some(priors.clone())),
            Some(Prior::ByClass(priors)) => Err(Reason::InvalidSpec
                .because(format_args!(
                    "`prior` has {} numbers for the classes {}",
                    priors.len(),
                    some_of(&outcome.classes)
                ))
                .remedy("Give one for each, in that order")),
        }
    }

    fn folds(&self, context: &NodeContext<'_>) -> usize {
        if self.scheme == Scheme::Kfold { context.folds } else { 1 }
    }
}

register!(Target);

impl Step for Target {
    const NAME: &'static str = "target";
    const TAKES: Takes = Takes::ENCODER;
    const MEANING: Meaning = Meaning::Target;

    type Summary = (FoldSums, Option<AllCodes>);
    type State = Encoding<TargetEncoding>;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        let multiclass = scope.target == Some(TargetType::Multiclass);
        let continuous = scope.target == Some(TargetType::Continuous);
        require(self.order.is_none() || self.scheme == Scheme::Expanding, "`order` needs `scheme = \"expanding\"`")?;
        let by_time = scope.time.map(|(column, _)| Order::Column(column.to_owned()));
        let is_in_time = self.order.is_none() || by_time.is_none() || self.order == by_time;
        require(is_in_time, "with [time], `order` is its column; any other would let a row see later labels")?;
        let priors = match &self.prior {
            None => &[][..],
            Some(Prior::Same(prior)) => std::slice::from_ref(prior),
            Some(Prior::ByClass(priors)) => {
                require(multiclass, "a list of priors needs a multiclass target").map(|()| priors)?
            }
        };
        require(continuous || priors.iter().all(|p| (0.0..=1.0).contains(p)), "a class's `prior` must be from 0 to 1")?;
        let folds = self.scheme == Scheme::Kfold;
        let needs = Needs { labels: true, folds, out_of_fold: folds, order: self.order.clone(), ..Needs::default() };
        Ok(Wiring { needs, ..scope.encodes(if multiclass { Form::Expanding } else { Form::Fixed }) })
    }

    fn bytes(&self, context: &NodeContext<'_>) -> usize {
        let responses = context.outcome().width();
        let cell = 2 * responses + 2 + usize::from(context.outcome().is_weighted);
        let by_category = context.dictionary(0).size() * (self.folds(context) + 1) * cell;
        let by_row = if self.scheme == Scheme::Expanding { context.rows * (responses + 1) } else { 0 };
        (by_category + by_row) * size_of::<f64>()
    }

    fn start(&self, context: &NodeContext<'_>) -> Self::Summary {
        let sums = FoldSums::new(context.outcome(), context.dictionary(0).size(), self.folds(context));
        (sums, (self.scheme == Scheme::Expanding).then(AllCodes::default))
    }

    fn finish(&self, (sums, _): &Self::Summary, context: &NodeContext<'_>) -> Result<Self::State> {
        if self.scheme == Scheme::Kfold && context.outcome().is_weighted {
            require_weighted_folds(sums.used_folds())?;
        }
        let sums = sums.by_category();
        let total = sums.total();
        require_finite(total.is_finite())?;
        let pinned = self.pinned(context.outcome())?;
        let shrinkage = Shrinkage::learn(self.smoothing, pinned.clone(), &sums, &total);
        TargetEncoding::new(context.outcome(), pinned.is_some(), sums, shrinkage).map(Encoding)
    }

    fn training_kernel(
        &self,
        summary: &Self::Summary,
        Encoding(state): &Self::State,
        context: &NodeContext<'_>,
    ) -> Option<Box<dyn Kernel>> {
        match (summary, context.sequence) {
            ((_, Some(codes)), Some(sequence)) => {
                Some(Box::new(EarlierRows::new(state, codes, sequence, context.outcome())))
            }
            ((sums, _), _) if self.scheme == Scheme::Kfold => {
                Some(Box::new(OtherFolds::new(sums, self.smoothing, state.pinned())))
            }
            _ => None,
        }
    }
}
