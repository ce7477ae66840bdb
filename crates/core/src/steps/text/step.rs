//! The step, and how it is fitted.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::corpus::Corpus;
use super::grams::BUCKETS;
use super::predictor::{Predictor, WithoutFolds};
use super::ridge::{BUCKET_BYTES, Design};
use crate::error::Result;
use crate::frame::ValueType;
use crate::register;
use crate::stats::{Rows, Summary, TargetType};
use crate::steps::context::NodeContext;
use crate::steps::refusals::require_weighted_folds;
use crate::steps::state::Kernel;
use crate::steps::step::{Meaning, Step};
use crate::steps::wiring::{Form, Needs, Scope, Wiring};

/// The step, which has no options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Text {}

/// The summary.
#[derive(Debug, Serialize, Deserialize)]
pub struct Lessons {
    corpus: Corpus,
    /// Solving for the state gives these too, at no further cost.
    #[serde(skip)]
    without_folds: OnceLock<WithoutFolds>,
}

impl Summary for Lessons {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        self.corpus.accumulate(rows)
    }

    fn merge(&mut self, later: Self) {
        self.corpus.merge(later.corpus);
    }
}

register!(Text);

impl Step for Text {
    const NAME: &'static str = "text";
    const MEANING: Meaning = Meaning::Target;

    type Summary = Lessons;
    type State = Predictor;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        let form = if scope.target == Some(TargetType::Multiclass) { Form::Expanding } else { Form::Fixed };
        let needs = Needs { labels: true, folds: true, out_of_fold: true, ..Needs::default() };
        Ok(Wiring { needs, ..scope.each_to_numbers(ValueType::Text, form) })
    }

    fn bytes(&self, context: &NodeContext<'_>) -> usize {
        // A string has at most two n-grams for each byte, and a missing one has one.
        let grams = context.text_bytes.map_or(usize::MAX, |bytes| 2 * bytes + context.rows);
        let corpus = self.start(context).corpus.bytes_for(context.rows, grams);
        corpus + grams.min(BUCKETS) * BUCKET_BYTES + self.kept_bytes(context)
    }

    fn kept_bytes(&self, context: &NodeContext<'_>) -> usize {
        // The state is also copied into its message, and that into the fit's bytes.
        (context.folds + 4) * context.outcome().width() * BUCKETS * size_of::<f32>()
    }

    fn start(&self, context: &NodeContext<'_>) -> Lessons {
        Lessons { corpus: Corpus::new(context.outcome(), context.folds), without_folds: OnceLock::new() }
    }

    fn finish(&self, lessons: &Lessons, context: &NodeContext<'_>) -> Result<Predictor> {
        require_weighted_folds(lessons.corpus.sums().used_folds())?;
        let (codes, cutoff) = lessons.corpus.within_budget();
        let mut regressions = Design::new(&lessons.corpus, &codes).solve(context.cancel)?;
        let without_folds = regressions.split_off(context.outcome().width());
        lessons.without_folds.get_or_init(|| WithoutFolds(without_folds.into()));
        let classes = context.outcome().response_names().map(<[_]>::to_vec);
        Ok(Predictor { classes, regressions, strings: codes.len() as u64, is_sampled: cutoff < u64::MAX })
    }

    fn training_kernel(&self, lessons: &Lessons, _: &Predictor, _: &NodeContext<'_>) -> Option<Box<dyn Kernel>> {
        Some(Box::new(lessons.without_folds.get().expect("the state is finished first").clone()))
    }
}
