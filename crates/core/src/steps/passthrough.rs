//! `passthrough`: the number, unchanged.

use serde::{Deserialize, Serialize};

use super::fitted::{Map, Maps};
use super::step::{Context, Step};
use crate::error::Result;

/// The step, which has no options and learns nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Passthrough {}

impl Step for Passthrough {
    type Role = Maps;
    type Stats = ();
    type State = Self;

    fn start(&self, _: &Context<'_>) {}

    fn finish(&self, (): &(), _: &Context<'_>) -> Result<Self> {
        Ok(Self {})
    }
}

impl Map for Passthrough {
    fn apply(&self, _: &mut [f64]) -> Result<()> {
        Ok(())
    }
}
