//! Makes a child fit from stored statistics alone.

use std::sync::Arc;

use crate::digest::Digest;
use crate::error::{Reason, Result};
use crate::frame::{Dictionary, Keys};
use crate::stats::Distribution;
use crate::steps::Encoding;
use crate::steps::target_encoding::{Evidence, Method, Smoothing, Target, TargetEncoding};
use crate::transform::{Descent, Fit, Plan};

/// What to change.
#[derive(Debug, Clone, Default)]
pub struct Resmoothing {
    /// The splits to add to the training statistics, by name.
    pub splits: Vec<(String, Distribution)>,
    /// What the splits change.
    pub method: Method,
    /// A new m, or a new rule for it.
    pub smoothing: Option<Smoothing>,
}

impl Plan {
    /// Roughly the memory that it takes to [re-smooth](Self::resmooth) and to encode the child,
    /// beside that of this plan and of the splits.
    pub fn resmoothing_bytes(&self, Resmoothing { splits, method, .. }: &Resmoothing) -> usize {
        let fit = self.fit();
        let mut child = 0;
        let mut encoded = fit.training.stored_bytes();
        encoded += splits.iter().map(|(_, split)| split.stored_bytes()).sum::<usize>();
        for node in &fit.graph.nodes {
            let (Some(category), Some(encoding)) = (node.category(), TargetEncoding::of(&*node.state)) else {
                continue;
            };
            let extras = splits.iter().map(|(_, split)| &split.categories[category].extra);
            let extras = extras.filter(|_| method.adds_categories());
            let training_codes = fit.training.categories[category].training_codes();
            let keys = training_codes + extras.clone().map(Keys::size).sum::<usize>();
            let text = fit.dictionaries[category].stored_bytes() + extras.map(Keys::stored_bytes).sum::<usize>();
            let state = encoding.resmoothed_bytes(*method, keys);
            child += Dictionary::bytes_for(keys) + text + state;
            encoded += text + state;
        }
        // The splits' total is freed before the child is encoded, first as messages and then as bytes.
        let together: usize = splits.iter().map(|(_, split)| split.bytes()).sum();
        child + together.max(2 * encoded)
    }

    /// A child of this fit, whose digest is `parent`. Only its target encodings differ.
    pub fn resmooth(&self, parent: Digest, Resmoothing { mut splits, method, smoothing }: Resmoothing) -> Result<Fit> {
        let fit = self.fit();
        splits.sort_by(|a, b| a.0.cmp(&b.0));
        splits.dedup_by(|a, b| a.0 == b.0);
        check(&splits, method, smoothing)?;
        let mut together = fit.training.blank();
        splits.iter().try_for_each(|(_, split)| together.absorb(split))?;

        let encodings: Vec<_> = (fit.graph.nodes.iter().enumerate())
            .filter(|&(index, _)| self.is_live(index))
            .filter_map(|(index, node)| Some((index, node, node.category()?, TargetEncoding::of(&*node.state)?)))
            .collect();
        let (Some(outcome), [_, ..]) = (&fit.outcome, &encodings[..]) else {
            return Err(Reason::InvalidRequest
                .because("no feature of this version is a target encoding, so there is nothing to re-smooth"));
        };
        let origin = fit.descent.as_ref().map_or(parent, |descent| descent.origin);
        let mut child = Fit { descent: Some(Descent { parent, origin, method, splits }), ..fit.clone() };
        for (index, node, category, encoding) in encodings {
            let split = &together.categories[category];
            let evidence = match &split.labels {
                Some(labels) if method.uses_labels() => Evidence::Labels(method, labels),
                _ => Evidence::Counts(&split.counts),
            };
            let state = encoding.resmooth(evidence, smoothing, outcome);
            child.graph.nodes[index].state = Arc::new(Encoding(state.map_err(|error| node.blame(&fit.spec, error))?));

            // Start from the training categories: a parent may have pooled others.
            let added = split.extra.iter().skip(1).filter(|_| method.adds_categories());
            let keys = fit.dictionaries[category].keys().take(split.training_codes()).chain(added);
            child.dictionaries[category] = Arc::new(Dictionary::of(keys)?);
            if let (Some(target), Some(smoothing)) = (fit.spec.step(node.step).downcast::<Target>(), smoothing) {
                let mut target = target.clone();
                target.smoothing = smoothing;
                child.spec.steps[node.step].step = Arc::new(target);
            }
        }
        Ok(child)
    }
}

fn check(splits: &[(String, Distribution)], method: Method, smoothing: Option<Smoothing>) -> Result<()> {
    let refuse = |problem: &str, remedy: &str| Err(Reason::InvalidRequest.because(problem).remedy(remedy));
    match splits.iter().find(|(_, split)| split.labelled_rows() == 0) {
        Some((name, _)) if method.uses_labels() => refuse(
            &format!("this method needs labels, and the split {name:?} has none"),
            "Use the method `mix`, or observe rows that have the target column",
        ),
        _ if splits.is_empty() && (smoothing.is_none() || method.uses_labels()) => refuse(
            "there is nothing to re-smooth with",
            "Name a split with `--with`, or give a new `--smoothing` alone",
        ),
        _ => Ok(()),
    }
}
