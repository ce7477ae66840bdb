//! What a fit requires of a program, so that one which lacks any of it refuses the fit by name.

use std::collections::BTreeSet;
use std::fmt::Display;

use super::schema::RequirementMessage;
use crate::error::{Error, Reason, Result, some_of};
use crate::frame::CellRules;
use crate::steps::Kind;
use crate::transform::Fit;

const STEP: &str = "step";
const RULE: &str = "rule";
const CELLS: &str = "cells";
/// Periods, windows and their history.
const TIME: &str = "time";

/// Each version of the rules for reading cells, from 1.
const CELL_RULES: [CellRules; 2] = [CellRules::Canonical, CellRules::Respelling];

pub(super) fn version_of(rules: CellRules) -> u32 {
    CELL_RULES.iter().take_while(|&&earlier| earlier != rules).count() as u32 + 1
}

pub(super) fn cell_rules(version: u32) -> Option<CellRules> {
    CELL_RULES.get(version.checked_sub(1)? as usize).copied()
}

/// All that `fit` requires, sorted.
pub(super) fn of(fit: &Fit) -> Vec<RequirementMessage> {
    let steps = fit.spec.steps.iter().map(|written| written.step.kind());
    let steps = steps.map(|kind| (STEP, kind.name, kind.state_version));
    let all: BTreeSet<_> = steps
        .chain([(RULE, CELLS, version_of(fit.cell_rules))])
        .chain(fit.spec.time.as_ref().map(|_| (RULE, TIME, 1)))
        .collect();
    let message = |(family, name, version): (&str, &str, u32)| RequirementMessage {
        family: family.into(),
        name: name.into(),
        version,
    };
    all.into_iter().map(message).collect()
}

/// Refuses the first of `requirements` that this program lacks.
pub(super) fn check(requirements: &[RequirementMessage]) -> Result<()> {
    for RequirementMessage { family, name, version } in requirements {
        let latest = match (family.as_str(), name.as_str()) {
            (STEP, name) => Kind::named(name).map(|kind| kind.state_version),
            (RULE, CELLS) => Some(CELL_RULES.len() as u32),
            (RULE, TIME) => Some(1),
            _ => None,
        };
        let what = || format!("the {} {}", family.escape_debug(), some_of([name]));
        match latest {
            None => return Err(newer(format_args!("{}, which this release lacks", what()))),
            Some(latest) if latest < *version => {
                return Err(newer(format_args!(
                    "version {version} of {}, and this release has up to {latest}",
                    what()
                )));
            }
            Some(_) => {}
        }
    }
    Ok(())
}

/// The error for a fit that `needs` a later release.
pub(super) fn newer(needs: impl Display) -> Error {
    Reason::NewerFormat.because(format_args!("the fit needs {needs}")).remedy("Upgrade fitstore")
}
