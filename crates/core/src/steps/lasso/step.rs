//! What the step reads, and the summary that it keeps.

use super::options::{Alpha, Lasso};
use super::search;
use super::selection::Selection;
use crate::error::Result;
use crate::frame::ValueType;
use crate::register;
use crate::stats::{FoldComoments, Layout};
use crate::steps::context::NodeContext;
use crate::steps::refusals::{require, require_weighted_folds};
use crate::steps::step::{Columns, Meaning, Step, Takes};
use crate::steps::wiring::{Form, Needs, Scope, Signature, Wiring};

impl Lasso {
    fn folds(&self, context: &NodeContext<'_>) -> usize {
        if self.alpha == Alpha::CrossValidated || context.out_of_fold { context.folds } else { 1 }
    }

    /// Whichever layout is smaller. One alpha usually needs few of the cross products, so it
    /// keeps the rows of many features while they are small enough.
    fn layout(&self, context: &NodeContext<'_>) -> Layout {
        let rows = context.rows;
        let width = context.names.len();
        let on_demand = self.alpha != Alpha::CrossValidated && width > 256 && rows * width <= 1 << 25;
        if !context.is_distributed && (on_demand || rows < self.folds(context) * width) {
            Layout::Rows
        } else {
            Layout::Products
        }
    }
}

register!(Lasso);

impl Step for Lasso {
    const NAME: &'static str = "lasso";
    const TAKES: Takes = Takes { columns: Columns::ListedOrAll, suffix: false, unseen: false };
    const MEANING: Meaning = Meaning::Unchanged;

    type Summary = FoldComoments;
    type State = Selection;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        require(self.max_features != Some(0), "`max_features` must be at least 1")?;
        let features = scope.ports(ValueType::Number);
        let signature = Signature {
            reads: features.clone(),
            writes: features,
            form: Form::AllFeatures,
            replaces: true,
            ..Signature::default()
        };
        let needs = Needs { labels: true, folds: self.alpha == Alpha::CrossValidated, ..Needs::default() };
        Ok(Wiring { signatures: vec![signature], needs })
    }

    fn bytes(&self, context: &NodeContext<'_>) -> usize {
        let width = context.names.len() + context.outcome().width();
        let held = match self.layout(context) {
            Layout::Products => self.folds(context) * width,
            Layout::Rows => context.rows,
        };
        (held + 2 * width.min(context.rows)) * width * size_of::<f64>()
    }

    fn start(&self, context: &NodeContext<'_>) -> FoldComoments {
        FoldComoments::new(context.names, context.outcome(), self.folds(context), self.layout(context))
    }

    fn finish(&self, comoments: &FoldComoments, context: &NodeContext<'_>) -> Result<Selection> {
        let folds = comoments.folds();
        if self.alpha == Alpha::CrossValidated {
            require_weighted_folds(folds.len())?;
        }
        search::select(self, &folds, context)
    }
}
