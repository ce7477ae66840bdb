//! The editions of the rules by which cells become values.

/// How a fit reads cells. Each fit records its own, so that a change to the rules cannot change
/// the features of a version that is already stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CellRules {
    /// A cell is a training category only if both have the same canonical spelling.
    Canonical,
}

impl CellRules {
    /// Those of a new fit.
    pub const LATEST: Self = Self::Canonical;
}
