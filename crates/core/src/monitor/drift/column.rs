//! What is said of one column.

use crate::frame::ValueType;
use crate::stats::{Bin, Divergence};

/// How far one column is from training. Rates are shares of the rows.
#[derive(Debug, Clone)]
pub struct ColumnDrift {
    /// The column's name.
    pub column: String,
    /// How it is read.
    pub kind: ValueType,
    /// Whether it is the target.
    pub is_target: bool,
    /// The distance between its distributions.
    pub divergence: Divergence,
    /// Missing in training, and in the split.
    pub missing: (f64, f64),
    /// The mean in training, and in the split.
    pub means: Option<(f64, f64)>,
    /// The difference of the means, in training standard deviations.
    pub mean_shift: Option<f64>,
    /// Outside the training range, or for a time far outside it.
    pub outside: Option<f64>,
    /// Unseen in fresh rows like those of training, as estimated from the categories seen just
    /// once, and unseen in the split.
    pub unseen: Option<(f64, f64)>,
    /// The categories whose share changed most.
    pub moves: Vec<CategoryMove>,
}

/// One category's share of the rows.
#[derive(Debug, Clone)]
pub struct CategoryMove {
    /// The category; blank for missing.
    pub category: String,
    /// Its rows in training, and in the split.
    pub rows: Bin,
    /// Its share in training, and in the split.
    pub shares: (f64, f64),
}

impl ColumnDrift {
    /// With only the figures that every type has.
    pub(super) fn new(name: &str, kind: ValueType, divergence: Divergence, missing: (f64, f64)) -> Self {
        Self {
            column: name.to_owned(),
            kind,
            is_target: false,
            divergence,
            missing,
            means: None,
            mean_shift: None,
            outside: None,
            unseen: None,
            moves: Vec::new(),
        }
    }
}
