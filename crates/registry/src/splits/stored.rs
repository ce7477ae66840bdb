//! Distributions in the catalog.

use fitstore_core::error::Result;
use fitstore_core::stats::Distribution;

use crate::store::Catalog;

/// The distribution under `key`.
pub(crate) fn read_distribution(catalog: &Catalog, key: &str) -> Result<Option<Distribution>> {
    catalog.get(key)?.map(|bytes| Distribution::from_bytes(&bytes)).transpose()
}
