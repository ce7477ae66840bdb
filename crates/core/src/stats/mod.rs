//! Mergeable summaries of columns. Each accumulates blocks of rows and merges with its own kind.

mod clumping;
mod comoments;
mod counts;
mod cuts;
mod distribution;
mod divergence;
mod exchange;
mod fold_sums;
mod histogram;
mod label_sums;
mod moments;
mod outcome;
mod quantiles;
mod rows;
mod sample;
mod scan;
mod stored_sums;
mod summary;

pub use clumping::clumping;
pub use comoments::{Comoments, FoldComoments, Layout};
pub use counts::Counts;
pub use cuts::{Edges, Tallies};
pub use distribution::{CategoryProfile, Distribution, NumberProfile, TargetProfile};
pub use divergence::{Bin, Comparison, DOMINANT_SHARE, Divergence, Look};
pub use exchange::{Exchange, Summaries};
pub use fold_sums::FoldSums;
pub use histogram::Histogram;
pub use label_sums::{Cell, LabelSums};
pub use moments::{Moments, is_rounding_noise};
pub use outcome::{Outcome, TargetType};
pub use quantiles::Quantiles;
pub use rows::Rows;
pub use sample::Sample;
pub use scan::{Scan, Sharing, summarise, summarise_here};
pub use stored_sums::SumsMessage;
pub use summary::{OfColumn, Summary};
