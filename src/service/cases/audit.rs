//! Searches the journal, and recomputes what it records.

use fitstore_core::error::{Reason, Result};
use fitstore_core::frame::canonical;
use fitstore_registry::serving::{Verdict, Verifier};
use fitstore_registry::store::journal::{FIRST_NUMBER, Filter, Record};

use crate::service::{EncodedRows, Work, to};

const DEFAULT_PAGE: usize = 1000;
const LARGEST_PAGE: usize = 10_000;

/// A record that was searched for.
pub struct Hit {
    /// The record.
    pub record: Record,
    /// If an entity was searched for, its rows within the request, from 1.
    pub entity_rows: Vec<u64>,
}

/// One page of a search.
pub struct Hits {
    /// Oldest first.
    pub hits: Vec<Hit>,
    /// Gives the next page, if there may be one.
    pub next_page_token: Option<String>,
    /// Each damaged part of the journal, in which a matching record may be lost.
    pub damage: Vec<String>,
    /// Each loss that a repair has recorded.
    pub losses: Vec<String>,
}

/// How some rows compare with one journalled call.
pub struct Verification {
    /// The call's record.
    pub hit: Hit,
    /// How many rows were compared.
    pub rows: u64,
    /// `None` if they match.
    pub difference: Option<String>,
}

impl Work<to::SearchJournal> {
    /// The page after `page_token` of the records that pass `filter`. A `page_size` of 0 takes the default.
    pub fn search(&self, mut filter: Filter, page_token: Option<&str>, page_size: usize) -> Result<Hits> {
        filter.entity = filter.entity.map(|key| canonical(&key).into_owned());
        let number = |token: &str| {
            token.parse().map_err(|_| Reason::InvalidRequest.because("is not a page token").with_value(token))
        };
        let from = page_token.map_or(Ok(FIRST_NUMBER), number)?;
        let size = if page_size == 0 { DEFAULT_PAGE } else { page_size.min(LARGEST_PAGE) };
        let page = self.registry().journal().search(&filter, from, size)?;
        Ok(Hits {
            hits: page.records.into_iter().map(|record| Hit::new(record, filter.entity.as_deref())).collect(),
            next_page_token: page.next.map(|number| number.to_string()),
            damage: page.damage,
            losses: page.losses,
        })
    }
}

impl Work<to::VerifyRecords> {
    /// Compares the features of `batches` with each call that had `request_id`, or with one entity's rows in it.
    pub fn verify(
        &self,
        request_id: &str,
        entity: Option<&str>,
        batches: impl Iterator<Item = Result<impl EncodedRows>>,
    ) -> Result<Vec<Verification>> {
        let entity = entity.map(canonical);
        let mut verifier = Verifier::start(&self.registry().versions, self.job(), request_id, entity.as_deref())?;
        for rows in batches {
            verifier.push(&rows?.decode()?);
        }
        let describe = |Verdict { record, rows, difference }| Verification {
            hit: Hit::new(record, entity.as_deref()),
            rows,
            difference,
        };
        Ok(verifier.finish()?.into_iter().map(describe).collect())
    }
}

impl Hit {
    fn new(record: Record, canonical_entity: Option<&str>) -> Self {
        let rows = canonical_entity.into_iter().flat_map(|key| record.rows_of(key));
        Self { entity_rows: rows.map(|(row, _)| record.first_row + row + 1).collect(), record }
    }
}
