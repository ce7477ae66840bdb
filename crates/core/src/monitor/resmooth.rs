//! Makes a child fit from stored statistics alone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::live::LiveEncoding;
use crate::digest::Digest;
use crate::error::{Reason, Result};
use crate::frame::{Dictionary, Keys, ValueType};
use crate::stats::Distribution;
use crate::steps::Encoding;
use crate::steps::target_encoding::{Evidence, Method, Smoothing, SplitColumn, Target};
use crate::transform::{Descent, Fit, Plan, UsedSplit, ValueId};

/// The split that holds what a version has been asked to transform.
pub const TRAFFIC: &str = "traffic";

/// What to change.
#[derive(Debug, Clone, Default)]
pub struct Resmoothing {
    /// The splits to add, by name.
    pub splits: Vec<(String, Distribution)>,
    /// What they change.
    pub method: Method,
    /// A new m, or a new rule for it.
    pub smoothing: Option<Smoothing>,
    /// Whether to leave out the splits that the parent used.
    pub from_training: bool,
}

impl Plan {
    /// Roughly the memory that it takes to [re-smooth](Self::resmooth) and to encode the child,
    /// beside that of this plan and of the splits.
    pub fn resmoothing_bytes(&self, how: &Resmoothing) -> usize {
        let fit = self.fit();
        let kept = self.kept_splits(how).iter().map(|split| (split.method, &*split.distribution));
        let splits: Vec<_> = kept.chain(how.splits.iter().map(|(_, split)| (how.method, split))).collect();
        let pooled = || splits.iter().filter(|(method, _)| method.adds_categories()).map(|&(_, split)| split);
        let extras = |category: usize| pooled().map(move |split| &split.categories[category].extra);
        let keys = |category: usize| {
            fit.training.categories[category].training_codes() + extras(category).map(Keys::size).sum::<usize>()
        };
        let mut child = 0;
        let mut encoded = fit.training.stored_bytes();
        encoded += splits.iter().map(|(_, split)| split.stored_bytes()).sum::<usize>();
        for category in self.encoded_categories() {
            let text =
                fit.dictionaries[category].stored_bytes() + extras(category).map(Keys::stored_bytes).sum::<usize>();
            child += Dictionary::bytes_for(keys(category)) + text;
            encoded += text;
        }
        for LiveEncoding { category, encoding, .. } in self.live_encodings() {
            let state = encoding.resmoothed_bytes(splits.iter().map(|&(method, _)| method), keys(category));
            child += state;
            encoded += state;
        }
        // The splits' total is freed before the child is encoded, first as messages and then as bytes.
        let together: usize = pooled().map(Distribution::bytes).sum();
        child + together.max(2 * encoded)
    }

    /// A child of this fit, whose digest is `parent`. Only its target encodings differ.
    pub fn resmooth(&self, parent: Digest, how: Resmoothing) -> Result<Fit> {
        let fit = self.fit();
        how.check(fit)?;
        let (Some(outcome), Some(_)) = (&fit.outcome, self.live_encodings().next()) else {
            return Err(Reason::InvalidRequest
                .because("no feature of this version is a target encoding, so there is nothing to re-smooth"));
        };
        let kept = self.kept_splits(&how);
        let Resmoothing { splits, method, smoothing, .. } = how;
        let descent = Descent {
            parent,
            origin: fit.descent.as_ref().map_or(parent, |descent| descent.origin),
            method: fit.descent.as_ref().filter(|_| splits.is_empty()).map_or(method, |descent| descent.method),
            splits: join(kept, splits, method)?,
        };
        let mut together = fit.training.blank();
        for split in descent.splits.iter().filter(|split| split.method.adds_categories()) {
            together.absorb(&split.distribution)?;
        }

        let mut child = fit.clone();
        for LiveEncoding { index, node, category, encoding } in self.live_encodings() {
            let evidence = Evidence {
                splits: descent.splits.iter().map(|split| column_of(split, category)).collect(),
                pooled: together.categories[category].labels.as_ref(),
                training_rows: fit.training.rows,
            };
            let state = encoding.resmooth(&evidence, smoothing, outcome);
            child.graph.nodes[index].state = Arc::new(Encoding(state.map_err(|error| node.blame(&fit.spec, error))?));
            if let (Some(target), Some(smoothing)) = (fit.spec.step(node.step).downcast::<Target>(), smoothing) {
                let mut target = target.clone();
                target.smoothing = smoothing;
                child.spec.steps[node.step].step = Arc::new(target);
            }
        }
        for category in self.encoded_categories() {
            // Start from the training categories: a parent may have pooled others.
            let pooled = &together.categories[category];
            let keys = fit.dictionaries[category].keys().take(pooled.training_codes());
            child.dictionaries[category] = Arc::new(Dictionary::of(keys.chain(pooled.extra.iter().skip(1)))?);
        }
        Ok(Fit { descent: Some(descent), ..child })
    }

    fn kept_splits(&self, how: &Resmoothing) -> &[UsedSplit] {
        self.fit().descent().filter(|_| !how.from_training).map_or(&[], |descent| &descent.splits)
    }

    /// The category inputs that the target encodings read, and the ones that these are made from: a pooled
    /// combination can be served only if its parts are known too.
    fn encoded_categories(&self) -> BTreeSet<usize> {
        let read: Vec<_> =
            self.live_encodings().map(|live| ValueId::Input(ValueType::Category, live.category)).collect();
        let category = |value| if let ValueId::Input(ValueType::Category, at) = value { Some(at) } else { None };
        self.fit().graph.uses(&read, |_| false).into_keys().filter_map(category).collect()
    }
}

impl Resmoothing {
    fn check(&self, parent: &Fit) -> Result<()> {
        let Self { splits, method, smoothing, from_training } = self;
        let drops_splits = *from_training && parent.descent().is_some_and(|descent| !descent.splits.is_empty());
        let changes_parent = smoothing.is_some() || drops_splits;
        let refuse = |problem: &str, remedy: &str| Err(Reason::InvalidRequest.because(problem).remedy(remedy));
        match splits.iter().find(|(_, split)| split.labelled_rows() == 0) {
            Some((name, _)) if method.uses_labels() => refuse(
                &format!("this method needs labels, and the split {name:?} has none"),
                "Use the method `mix`, or observe rows that have the target column",
            ),
            _ if splits.is_empty() && (!changes_parent || method.uses_labels()) => refuse(
                "there is nothing to re-smooth with",
                "Name a split with `--with`, or give a new `--smoothing` alone",
            ),
            _ => Ok(()),
        }
    }
}

/// The `kept` splits and the `named` ones, in order of name. One that is named again replaces its
/// copy, so that its rows count once. Traffic adds to its copy, which is that of earlier versions.
fn join(kept: &[UsedSplit], named: Vec<(String, Distribution)>, method: Method) -> Result<Vec<UsedSplit>> {
    let mut splits: BTreeMap<_, _> = kept.iter().map(|split| (split.name.clone(), split.clone())).collect();
    for (name, mut distribution) in BTreeMap::from_iter(named) {
        if let Some(earlier) = splits.get(&name).filter(|_| name == TRAFFIC) {
            distribution.absorb(&earlier.distribution)?;
        }
        splits.insert(name.clone(), UsedSplit { name, method, distribution: Arc::new(distribution) });
    }
    Ok(splits.into_values().collect())
}

fn column_of(UsedSplit { method, distribution, .. }: &UsedSplit, category: usize) -> SplitColumn<'_> {
    let column = &distribution.categories[category];
    SplitColumn {
        method: *method,
        counts: &column.counts,
        labels: column.labels.as_ref(),
        is_all_labelled: distribution.labelled_rows() == distribution.rows,
    }
}
