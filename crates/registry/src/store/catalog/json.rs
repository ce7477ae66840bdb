//! Values that are JSON.

use fitstore_core::error::{Context, Reason, Result};
use serde::de::DeserializeOwned;

use super::commits::Catalog;

impl Catalog {
    /// The value of `key`, which is JSON.
    pub fn read_json<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let parse = |bytes: Vec<u8>| {
            serde_json::from_slice(&bytes).context(Reason::Damaged, format_args!("cannot read {key:?}"))
        };
        self.get(key)?.map(parse).transpose()
    }

    /// The JSON value of every key that starts with `prefix`, in order.
    pub fn read_all<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<T>> {
        self.keys(prefix)?.iter().filter_map(|key| self.read_json(key).transpose()).collect()
    }
}
