//! One entry in an alias's history.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// One entry in an alias's history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AliasMove {
    /// The pipeline's name.
    pub pipeline: String,
    /// The alias's name.
    pub alias: String,
    /// When it took effect.
    pub time: Timestamp,
    /// What was asked for.
    pub action: AliasAction,
    /// What the alias meant from then on; nothing, if it was removed.
    pub version: Option<u64>,
    /// What it meant before.
    pub previous: Option<u64>,
    /// Who moved it.
    pub caller: String,
}

/// How an alias came to move.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AliasAction {
    /// It was pointed at a version.
    Set,
    /// The latest move that still stood was undone.
    Rollback,
    /// It was made to mean nothing.
    Remove,
}
