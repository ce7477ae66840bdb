//! One self-contained HTML page about a version.
//!
//! Reports get passed around, so no category or class with few rows is named in one: see
//! [`privacy`]. All text goes through maud or plotters, which escape it, and the page has no script.

mod charts;
mod distributions;
mod encodings;
mod history;
mod lasso;
mod notes;
mod privacy;
mod profiles;
mod skills;

use std::sync::Arc;

use fitstore_core::error::{Reason, Result};
use fitstore_core::memory::{Job, Leased};
use fitstore_core::monitor;
use fitstore_core::transform::Plan;
use maud::{DOCTYPE, PreEscaped, html};

use self::distributions::Split;
use self::privacy::{FEWEST_ROWS, Mask};
use crate::splits::{Splits, TRAFFIC};
use crate::versions::Version;

/// The most named splits drawn, latest first. More lines than this cannot be told apart.
const MOST_SPLITS: usize = 4;

/// The page for a live version or draft.
pub fn render(recorded: &Splits, job: &Job, version: &Arc<Version>) -> Result<String> {
    let record = &version.record;
    let names = drawn_splits(recorded, version)?;
    // Charts sort copies of an encoding's table, and each column has its drift from each split.
    let drawing = 2 * record.bytes;
    let splits: usize = names.iter().map(|name| recorded.bytes(record, name)).sum();
    job.reserve(recorded.versions.plan_bytes(version) + splits + drawing)?;
    let plan = recorded.versions.plan_for(job, version)?;
    let splits = read_splits(recorded, job, version, &plan, names)?;
    let _drawing = job.estimate(drawing)?;
    let mask = Mask::new(plan.fit());
    let figures =
        [("training rows", record.rows), ("inputs", plan.columns().len() as u64), ("features", record.features as u64)];
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (record) " · fitstore" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header {
                    h1 { (record) }
                    p.digest { (record.digest) }
                    dl.figures {
                        @for (name, count) in figures { div { dd { (charts::grouped(count)) } dt { (name) } } }
                        @for split in &splits { div { dd { (charts::grouped(split.distribution.rows)) } dt { (split.name) " rows" } } }
                    }
                    @if !record.labels_used().is_empty() {
                        p.warning { "This version used the labels of " (record.labels_used().join(", ")) ", which is no longer a fair test of it." }
                    }
                }
                (distributions::section(&plan, &splits)?)
                (skills::section(&splits, &mask))
                (encodings::section(plan.fit(), &mask)?)
                (lasso::section(plan.fit(), &mask)?)
                (history::steps(plan.fit(), &mask))
                (history::section(record, &recorded.versions.pipeline(&record.pipeline).unwrap_or_default()))
                footer { "Made by fitstore " (env!("CARGO_PKG_VERSION")) ". Categories with under " (FEWEST_ROWS) " rows are not named." }
            }
        }
    };
    Ok(page.into_string())
}

fn drawn_splits(recorded: &Splits, version: &Version) -> Result<Vec<String>> {
    let mut named = recorded.named(&version.record)?;
    named.sort_by_key(|split| std::cmp::Reverse(split.updated));
    Ok(named.into_iter().take(MOST_SPLITS).rev().map(|split| split.name).chain([TRAFFIC.to_owned()]).collect())
}

fn read_splits(
    recorded: &Splits,
    job: &Job,
    version: &Arc<Version>,
    plan: &Plan,
    names: Vec<String>,
) -> Result<Vec<Split>> {
    let mut splits = Vec::new();
    for name in names {
        match recorded.distribution(job, version, &name, None) {
            Ok(Leased { value: mut distribution, mut lease }) => {
                let skills = monitor::skills(plan, &distribution);
                distribution.forget_label_sums();
                lease.resize(distribution.bytes(), 0)?;
                splits.push(Split { name, distribution, skills, _lease: lease });
            }
            Err(error) if error.reason() == Reason::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    Ok(splits)
}
