//! The memory that a registry may use, and how work gets its share.

use super::Registry;
use crate::cancel::Cancel;
use crate::pipeline::Settings;

/// The memory that a registry may use.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    /// For each fit or observation.
    pub fit: usize,
    /// For versions that no alias points to, counted as the bytes of their stored fits. A plan
    /// takes about twice that.
    pub cache: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self { fit: Settings::default().memory, cache: 256 << 20 }
    }
}

/// A budget in use.
#[derive(Debug)]
pub(super) struct Memory {
    pub budget: Budget,
}

impl From<Budget> for Memory {
    fn from(budget: Budget) -> Self {
        Self { budget }
    }
}

impl Registry {
    /// The resources for one fit or observation, which `cancel` can stop.
    pub fn settings(&self, cancel: Cancel) -> Settings {
        Settings { memory: self.memory.budget.fit, spill_dir: self.directory().scratch(), partition_rows: None, cancel }
    }
}
