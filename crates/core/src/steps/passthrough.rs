//! `passthrough`: the number, unchanged.

use serde::{Deserialize, Serialize};

use super::context::NodeContext;
use super::map::Map;
use super::step::Step;
use super::wiring::{Scope, Wiring};
use crate::error::Result;
use crate::register;
use crate::stored::Stored;

/// The step, which has no options and learns nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Passthrough {}

register!(Passthrough);

impl Step for Passthrough {
    const NAME: &'static str = "passthrough";

    type Summary = ();
    type State = Self;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        Ok(scope.maps())
    }

    fn start(&self, _: &NodeContext<'_>) {}

    fn finish(&self, (): &(), _: &NodeContext<'_>) -> Result<Self> {
        Ok(Self {})
    }
}

impl Map for Passthrough {
    fn apply(&self, _: &mut [f64]) -> Result<()> {
        Ok(())
    }
}

impl Stored for Passthrough {
    type Message = ();

    fn to_message(&self) {}

    fn from_message((): ()) -> Option<Self> {
        Some(Self {})
    }
}
