//! Keeps rare categories out of the report. One with a few rows can identify a person.

use std::collections::HashSet;

use fitstore_core::stats::TargetProfile;
use fitstore_core::transform::Fit;

/// A category is named only if training or one named split has this many rows of it. Traffic does
/// not count, since asking about one person ten times does not make them a crowd.
pub(super) const FEWEST_ROWS: u64 = 10;

/// Hides the rare categories and classes that features are named after.
pub(super) struct Mask<'a>(HashSet<&'a str>);

impl<'a> Mask<'a> {
    pub fn new(fit: &'a Fit) -> Self {
        let mut rare = HashSet::new();
        for learned in fit.learned() {
            let outputs = learned.state.expansion();
            if let (Some(outputs), Some((dictionary, counts))) = (outputs, learned.categories) {
                let is_rare = |name: &&str| dictionary.find(name).is_some_and(|code| counts.of(code) < FEWEST_ROWS);
                rare.extend(outputs.iter().map(String::as_str).filter(is_rare));
            }
        }
        if let (Some(classes), Some(TargetProfile::Classes(counts))) =
            (fit.outcome().and_then(|target| target.response_names()), &fit.training().target)
        {
            rare.extend(
                classes
                    .iter()
                    .zip(&counts.by_code)
                    .filter(|&(_, &rows)| rows < FEWEST_ROWS)
                    .map(|(class, _)| class.as_str()),
            );
        }
        Self(rare)
    }

    /// A feature's name, with `(rare)` in place of a rare category after its `=`.
    pub fn feature(&self, name: &str) -> String {
        let rare_at = name.match_indices('=').map(|(at, _)| at + 1).find(|&at| self.0.contains(&name[at..]));
        rare_at.map_or_else(|| name.to_owned(), |at| format!("{}(rare)", &name[..at]))
    }
}
