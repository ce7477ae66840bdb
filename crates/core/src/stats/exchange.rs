//! Summaries of rows that are spread over many processes.
//!
//! Each process runs the ordinary fit. Where that asks for a summary, it gets the merged one if an
//! earlier round made it. Otherwise it contributes its own part, and the fit waits for the next round.
//! Rounds repeat until a fit runs to its end, so no step needs to know that it is distributed.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;

use crate::error::{Context, Reason, Result};

/// Encoded summaries, by a key that says where the fit asks for each.
pub type Summaries = BTreeMap<String, ByteBuf>;

/// One process's view of a round. It has either rows, or other processes' parts to merge.
#[derive(Debug)]
pub struct Exchange {
    known: Summaries,
    parts: Vec<Summaries>,
    made: Mutex<Summaries>,
}

impl Exchange {
    /// Starts a round in which the summaries `known` cover all the rows.
    pub fn new(known: Summaries, parts: Vec<Summaries>) -> Self {
        Self { known, parts, made: Mutex::default() }
    }

    /// The summary of all the rows under `key`, if an earlier round made it.
    pub fn known<S: DeserializeOwned>(&self, key: &str) -> Result<Option<S>> {
        self.known.get(key).map(|bytes| decode(bytes)).transpose()
    }

    /// Contributes the summary of this process's rows, after `merge` has taken each part into it.
    pub fn contribute<S: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        mut summary: S,
        mut merge: impl FnMut(&mut S, S) -> Result<()>,
    ) -> Result<S> {
        let absent = || Reason::Damaged.because(format_args!("a partition's statistics lack {key:?}"));
        self.parts.iter().try_for_each(|part| merge(&mut summary, decode(part.get(key).ok_or_else(absent)?)?))?;
        let bytes = postcard::to_stdvec(&summary).expect("summaries are plain data");
        self.made.lock().insert(key.to_owned(), bytes.into());
        Ok(summary)
    }

    /// As [`Self::known`]. Failing that, [contributes](Self::contribute) to the next round.
    pub fn resolve<S: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        from_rows: impl FnOnce() -> Result<S>,
        merge: impl FnMut(&mut S, S) -> Result<()>,
    ) -> Result<Option<S>> {
        let known = self.known(key)?;
        if known.is_none() {
            self.contribute(key, from_rows()?, merge)?;
        }
        Ok(known)
    }

    /// What this process has contributed.
    pub fn take_made(&self) -> Summaries {
        std::mem::take(&mut self.made.lock())
    }
}

fn decode<S: DeserializeOwned>(bytes: &[u8]) -> Result<S> {
    postcard::from_bytes(bytes).context(Reason::Damaged, "cannot read a partition's statistics")
}
