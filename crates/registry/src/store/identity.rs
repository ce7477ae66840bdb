//! Tells a store from its copies, and says which stores it descends from.

use fitstore_core::error::Result;
use uuid::Uuid;

use super::catalog::{Catalog, Edit, Value};
use super::directory::Directory;

/// The key of the [`Directory::birth`] of the directory that the catalog was written in. A catalog
/// with another, or with none, is a copy whose original may have gone on without it.
pub(super) const BIRTH: &str = "birth";
/// The key of the store's [`eras`].
const ERAS: &str = "eras";

/// The entries that a store starts with.
pub(super) fn first_entries(directory: &Directory) -> [(String, Value); 2] {
    [(BIRTH, directory.birth().into_bytes()), (ERAS, with_new_era(Vec::new()))]
        .map(|(key, bytes)| (key.to_owned(), Value::inline(&bytes)))
}

pub(super) fn is_copy(catalog: &Catalog, directory: &Directory) -> Result<bool> {
    Ok(catalog.get(BIRTH)?.is_none_or(|birth| birth != directory.birth().as_bytes()))
}

pub(super) fn eras(catalog: &Catalog) -> Result<Vec<Uuid>> {
    catalog.read_json(ERAS).map(Option::unwrap_or_default)
}

pub(super) fn claim(catalog: &Catalog, directory: &Directory, edit: Edit<'_>) -> Result<()> {
    catalog.commit_urgently(&[
        edit,
        Edit::Put(BIRTH.to_owned(), directory.birth().as_bytes()),
        Edit::Put(ERAS.to_owned(), &with_new_era(eras(catalog)?)),
    ])
}

fn with_new_era(mut eras: Vec<Uuid>) -> Vec<u8> {
    eras.push(Uuid::now_v7());
    serde_json::to_vec(&eras).expect("ids are plain data")
}
