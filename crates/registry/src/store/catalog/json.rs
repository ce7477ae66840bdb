//! Values that are JSON.

use fitstore_core::error::{Context, Reason, Result};
use serde::de::DeserializeOwned;

use super::commits::Catalog;

impl Catalog {
    /// The value of `key`, which is JSON.
    pub fn read_json<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.get(key)?.map(|bytes| parse(key, &bytes)).transpose()
    }

    /// The JSON value of every key that starts with `prefix`, in order.
    pub fn read_all<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<T>> {
        self.read_each(prefix)?.map(|(_, value)| value).collect()
    }

    /// As [`Self::read_all`], with each key, and going on past a value that cannot be read.
    pub fn read_each<T: DeserializeOwned>(&self, prefix: &str) -> Result<impl Iterator<Item = (String, Result<T>)>> {
        Ok(self.scan(prefix)?.filter_map(|(key, bytes)| {
            let value = bytes.transpose()?.and_then(|bytes| parse(&key, &bytes));
            Some((key, value))
        }))
    }
}

fn parse<T: DeserializeOwned>(key: &str, bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).context(Reason::Damaged, format_args!("cannot read {key:?}"))
}
