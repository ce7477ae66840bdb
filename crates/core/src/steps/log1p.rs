//! `log1p`: ln(1 + x).

use serde::{Deserialize, Serialize};

use super::context::NodeContext;
use super::map::Map;
use super::step::Step;
use super::wiring::{Scope, Wiring};
use crate::error::{Reason, Result};
use crate::register;
use crate::stats::{Rows, Summary};
use crate::stored::Stored;

/// The step, which has no options and learns nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Log1p {}

/// Reads the training rows only to refuse those that serving would.
#[derive(Serialize, Deserialize)]
pub struct Domain;

impl Summary for Domain {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        check_domain(rows.columns[0].numbers())
    }

    fn merge(&mut self, _: Self) {}
}

register!(Log1p);

impl Step for Log1p {
    const NAME: &'static str = "log1p";

    type Summary = Domain;
    type State = Self;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        Ok(scope.maps())
    }

    fn start(&self, _: &NodeContext<'_>) -> Domain {
        Domain
    }

    fn finish(&self, _: &Domain, _: &NodeContext<'_>) -> Result<Self> {
        Ok(Self {})
    }
}

impl Map for Log1p {
    fn apply(&self, values: &mut [f64]) -> Result<()> {
        check_domain(values)?;
        // The `libm` crate gives the same bits on every platform; `f64::ln_1p` does not.
        values.iter_mut().for_each(|x| *x = libm::log1p(*x));
        Ok(())
    }
}

fn check_domain(values: &[f64]) -> Result<()> {
    let Some(row) = values.iter().position(|&x| x <= -1.0) else { return Ok(()) };
    Err(Reason::InvalidValue
        .because("is not above -1, so ln(1 + x) does not exist")
        .with_value(values[row])
        .at_row(row)
        .remedy("Put a `clip` step before this one, or add the value to the spec's `missing`"))
}

impl Stored for Log1p {
    type Message = ();

    fn to_message(&self) {}

    fn from_message((): ()) -> Option<Self> {
        Some(Self {})
    }
}
