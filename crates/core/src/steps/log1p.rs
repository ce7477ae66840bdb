//! `log1p`: ln(1 + x).

use serde::{Deserialize, Serialize};

use super::fitted::{Map, Maps};
use super::step::{Context, Step};
use crate::error::{Reason, Result};
use crate::stats::{Rows, Summary};

/// The step, which has no options and learns nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Log1p {}

/// Reads the training rows only to refuse those that serving would.
#[derive(Serialize, Deserialize)]
pub struct Domain;

impl Summary for Domain {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        check_domain(&rows.numbers[0])
    }

    fn merge(&mut self, _: Self) {}
}

impl Step for Log1p {
    type Role = Maps;
    type Stats = Domain;
    type State = Self;

    fn start(&self, _: &Context<'_>) -> Domain {
        Domain
    }

    fn finish(&self, _: &Domain, _: &Context<'_>) -> Result<Self> {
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
