//! Which sampled rows are held out from which, and the steps at work on them.

mod clock;
mod copies;
mod key;
mod rehearsal;

pub(super) use key::Key;
pub(super) use rehearsal::{FOLDS, Holdout, Verdict};
