//! Mergeable summaries of columns. Each accumulates blocks of rows and merges with its own kind.

mod comoments;
mod counts;
mod divergence;
mod exchange;
mod fold_sums;
mod histogram;
mod label_sums;
mod moments;
mod outcome;
mod quantiles;
mod sample;
mod summary;

pub use comoments::{Comoments, FoldComoments, Layout};
pub use counts::Counts;
pub use divergence::{Bin, Comparison, Divergence};
pub use exchange::{Exchange, Summaries};
pub use fold_sums::FoldSums;
pub use histogram::Histogram;
pub use label_sums::{Cell, LabelSums};
pub use moments::{Moments, is_rounding_noise};
pub use outcome::{Outcome, TargetType};
pub use quantiles::Quantiles;
pub use sample::Sample;
pub use summary::{Rows, Scan, Sharing, Summary, summarise};
