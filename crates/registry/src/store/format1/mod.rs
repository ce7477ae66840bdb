//! Reads a store of format 1, and upgrades it. Nothing else knows that format's layout.
//!
//! The upgrade writes the ledger and a new journal beside the old files, which the release that
//! wrote them ignores. Writing the format's number then makes it count, so wherever a crash falls
//! the store is either upgraded or as it was. Objects and the values in them do not change.

mod journal;

use std::collections::BTreeSet;

use fitstore_core::error::{Context, Reason, Result};
use serde_json::json;
use tempfile::TempDir;
use twox_hash::XxHash3_64;
use uuid::Uuid;

use self::journal::Cursor;
use super::catalog::{self, Entries, Value};
use super::directory::Directory;
use super::disk::{self, explain};
use super::identity::{self, BIRTH};
use super::journal::{Cause, Gap, Run, write_mark};

/// Reads the store `old`, and writes its ledger and upgraded journal into `new`.
pub(super) fn upgrade(old: &Directory, new: &Directory) -> Result<()> {
    new.ledgers().iter().try_for_each(|path| disk::remove(path))?;
    disk::sync(new.path())?;
    let mut entries = catalog::read_unproven(&old.catalog(), &new.scratch()).map_err(|error| match error.reason() {
        Reason::Damaged => error.remedy("Format 1 has nothing to build its catalog from, so restore a backup"),
        _ => error,
    })?;
    entries.values_mut().for_each(upgrade_value);
    let mut following = read_json(&entries, "following")?;
    let follower: Option<(Uuid, Cursor)> = following
        .as_ref()
        .map(|state| serde_json::from_value(json!([state["id"], state["journal_sent"]])))
        .transpose()
        .context(Reason::Damaged, "cannot read what this store follows")?;

    let journal = journal::upgrade(old, new, follower)?;
    let mut added: Vec<_> = journal.runs.iter().map(|start| start.entry()).collect();
    if let Some(state) = &mut following {
        state["journal_sent"] = journal.sent.into();
        added.push(("following".to_owned(), state.to_string().into_bytes()));
    }
    for (_, value) in entries.extract_if(.., |key, _| key.starts_with("relayed/")) {
        let (follower, Cursor { segment, offset }) =
            serde_json::from_slice(value.bytes()).context(Reason::Damaged, "cannot read a follower's place")?;
        added.push(Gap::new(Some(Run { follower, id: segment }), 0..offset + 1, Cause::Retention).entry());
    }
    entries.extend(identity::first_entries(new));
    // sled forgets its latest commits without a word. If it has, their numbers must not be given out again.
    if !has_every(&entries, &journal.versions) {
        entries.remove(BIRTH);
    }
    entries.extend(added.into_iter().map(|(key, bytes)| (key, Value::inline(&bytes))));
    write_mark(new, journal.end)?;
    catalog::create(new, &entries)
}

/// Replaces the old journal with the upgraded one, if an upgrade has got that far.
pub(super) fn put_in_place(directory: &Directory) -> Result<()> {
    if !directory.upgraded_journal().exists() {
        return Ok(());
    }
    disk::remove(&directory.journal())?;
    explain(std::fs::rename(directory.upgraded_journal(), directory.journal()), "write", &directory.journal())?;
    disk::sync(directory.path())
}

/// A temporary store that reads as `old` would once upgraded, for one that cannot be written.
/// If that `has_begun`, it lacks only [`put_in_place`].
pub(super) fn upgrade_aside(old: &Directory, has_begun: bool) -> Result<TempDir> {
    let stand_in = explain(tempfile::tempdir(), "write to", &std::env::temp_dir())?;
    let new = Directory::new(stand_in.path());
    let mut links = vec![(old.objects(), new.objects())];
    if has_begun {
        links.extend([(old.upgraded_journal(), new.journal()), (old.journal_mark(), new.journal_mark())]);
        links.extend(old.ledgers().into_iter().zip(new.ledgers()));
    } else {
        disk::create_private(&new.scratch())?;
        upgrade(old, &new)?;
        put_in_place(&new)?;
    }
    for (target, link) in links {
        let linked = std::path::absolute(&target).and_then(|target| std::os::unix::fs::symlink(target, link));
        explain(linked, "link to", &target)?;
    }
    Ok(stand_in)
}

/// An inline value had its own checksum. One that fails it becomes empty, and so stays damaged.
fn upgrade_value(value: &mut Value) {
    if value.object().is_none() {
        let parts = value.bytes().split_first_chunk();
        let whole = parts.filter(|(checksum, bytes)| **checksum == XxHash3_64::oneshot(bytes).to_le_bytes());
        *value = Value::inline(whole.map_or(&[], |(_, bytes)| bytes));
    }
}

fn read_json(entries: &Entries, key: &str) -> Result<Option<serde_json::Value>> {
    let parse = |value: &Value| serde_json::from_slice(value.bytes());
    entries.get(key).map(parse).transpose().context(Reason::Damaged, format_args!("cannot read {key:?}"))
}

fn has_every(entries: &Entries, versions: &BTreeSet<(String, u64)>) -> bool {
    let is_known =
        |(pipeline, number): &(String, u64)| entries.contains_key(&format!("version/{pipeline}/{number:020}"));
    versions.iter().filter(|(_, number)| *number > 0).all(is_known)
}
