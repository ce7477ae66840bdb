//! The editions of the rules by which cells become values.

/// How a fit reads cells. Each fit records its own, so that a change to the rules cannot change
/// the features of a version that is already stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum CellRules {
    /// A cell is a training category only if both have the same canonical spelling.
    Canonical,
    /// A cell that would be unseen or data is also matched to another spelling of a training category
    /// or of missing. A float's own width limits it as a category, and Arrow's extension types are read
    /// for what they mean.
    #[default]
    Respelling,
}

impl CellRules {
    /// Those of a new fit.
    pub const LATEST: Self = Self::Respelling;
}
