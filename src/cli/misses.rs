//! Totals the cells that were unseen or respelled, over the batches of one transform.

use std::collections::{BTreeMap, BTreeSet};

use fitstore_core::transform::Misses;
use serde::Serialize;

use super::phrase;

/// The rows that missed, by column.
#[derive(Debug, Default, Serialize)]
pub(super) struct MissTotals {
    unseen: BTreeMap<String, u64>,
    /// The columns in which some batch had far more unseen than training leads one to expect.
    unexpected: BTreeSet<String>,
    respelled: BTreeMap<String, u64>,
}

impl MissTotals {
    pub fn add(&mut self, Misses { unseen, respelled }: Misses) {
        for count in unseen {
            self.unexpected.extend(count.is_unexpected.then(|| count.column.clone()));
            *self.unseen.entry(count.column).or_default() += count.rows;
        }
        respelled.into_iter().for_each(|(column, rows)| *self.respelled.entry(column).or_default() += rows);
    }

    /// A sentence for each.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let unseen = self.unseen.iter().map(|(column, &rows)| {
            let remark =
                if self.unexpected.contains(column) { ", far more than training leads one to expect" } else { "" };
            format!("{column:?} had an unseen category in {}{remark}", phrase::count(rows, "row"))
        });
        let respelled = self.respelled.iter().map(|(column, &rows)| {
            format!("{column:?} had another spelling of a training category in {}", phrase::count(rows, "row"))
        });
        unseen.chain(respelled)
    }
}
