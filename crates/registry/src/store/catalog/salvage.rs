//! Writes the ledger again when neither copy is whole, which takes damage in two places.

use fitstore_core::error::{Error, Reason, Result};

use super::entries::Totals;
use super::ledger::{Ledger, Reading};
use super::map::{self, Seal};
use crate::store::directory::Directory;
use crate::store::disk;

/// Why a catalog whose ledger is not whole is not opened.
pub(super) fn refusal(directory: &Directory) -> Error {
    let [first, second] = directory.ledgers();
    Reason::Damaged
        .because(format_args!("{} and {} are both damaged", first.display(), second.display()))
        .remedy("Run `fitstore repair`, or restore a backup")
}

/// Leaves a whole ledger, and says what that took, if anything. If a commit may be lost, so is the key `birth`.
pub(in crate::store) fn salvage(directory: &Directory, birth: &str) -> Result<Option<String>> {
    let reading = Reading::of(directory)?;
    let seal = Seal::read(directory);
    if reading.head().is_some_and(|head| seal.is_none_or(|seal| seal.commit <= head.number)) {
        return Ok(None);
    }
    let logged = reading.last().map(|last| (last.number, last.sum));
    let (number, sum) = seal.map(|seal| (seal.commit, seal.sum)).max(logged).unzip();
    let mut entries = map::read_unproven(&directory.catalog(), &directory.scratch()).unwrap_or_default();
    let is_whole = sum == Some(Totals::of(&entries).sum);
    if !is_whole {
        // What sled has is at least as recent as the ledger's remains, unless it is damaged too.
        let mut remains = reading.replay();
        remains.append(&mut entries);
        entries = remains;
        // The store is now as good as a restored one, and must give out no number that it has forgotten.
        entries.remove(birth);
    }
    disk::remove(&directory.catalog_seal())?;
    Ledger::create(directory, &entries, number.unwrap_or(0))?;
    Ok(Some(match is_whole {
        true => "wrote the ledger again from the catalog, which was proved whole".to_owned(),
        false => "wrote the ledger again from what was left of it and of the catalog. The latest changes may be \
                  lost, so compare `fitstore list` with a follower or a backup"
            .to_owned(),
    }))
}
