//! Where a fit came from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::limits;

/// Where a fit came from, as its caller tells it. None of this is in the digest.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lineage {
    /// The training data's name.
    pub source: String,
    /// Identifies the training file, so that a later transform can tell that it is the same.
    pub source_fingerprint: String,
    /// Whether that file wrote decimal commas, which puts `1.200` in a later one in doubt.
    pub decimal_comma: bool,
    /// The user's own notes.
    pub labels: BTreeMap<String, String>,
    /// Who made it.
    pub caller: String,
}

impl Lineage {
    /// Refuses more text than a record should hold.
    pub fn check(&self) -> Result<()> {
        let labels: usize = self.labels.iter().map(|(key, value)| key.len() + value.len()).sum();
        limits::LINEAGE_BYTES.check(self.source.len() + self.source_fingerprint.len() + labels)
    }
}
