//! `target` and `aggregate` over windows of time, and the history that they read.
//!
//! ```text
//! rows ─▶ PeriodSums ─▶ Sweep: every training row's features, key by key
//!              └──────▶ Pages ─▶ History ─▶ Windows: a served row's features
//! ```
//!
//! The state is sums by key and period. Training and serving find a key's periods in different ways, and
//! then add them up with the same [`Slider`](slider::Slider), so they give the same bits.
//!
//! A node's [`Rule`](rule::Rule) is part of its fit and never changes. The [`History`] is apart from the
//! fit, so that an update can replace a few of its pages and share the rest.

mod history;
mod measure;
mod options;
mod page;
mod rule;
mod running;
mod slider;
mod state;
mod stored;
mod sums;
mod sweep;

pub use history::History;
pub(crate) use measure::Track;
pub(crate) use options::parse;
pub(crate) use page::Page;
pub use state::Windows;
pub(crate) use stored::PageMessage;
pub(crate) use sums::{PeriodSums, Sums};
