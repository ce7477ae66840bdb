//! Mends what can be mended, and records the loss of what cannot.

use fitstore_core::artifact::{Artifact, parts_of};
use fitstore_core::error::Result;
use fitstore_core::memory::Job;
use serde_json::Value;

use super::check::{describe, forgotten, unreadable_values};
use crate::keys;
use crate::store::Edit;
use crate::versions::{LOADING, Notice, Pipeline, Versions, Writing};

/// What the operator knows of a store's past.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Past {
    /// No more than the store does.
    Unbroken,
    /// It has gone back in time in a way that it cannot see, as a restored disk snapshot has.
    Restored,
}

/// Repairs the store, and says what it did. A damaged version or split is left as it is, unless
/// its bytes are at hand, since only its owner can bring them or give it up.
pub fn repair(versions: &Versions, job: &Job, past: Past) -> Result<Vec<String>> {
    let _room = job.estimate(versions.largest_value() * LOADING)?;
    versions.store.lock.require_writable()?;
    let mut done = Vec::new();
    if !versions.catalog().check()?.is_empty() {
        versions.catalog().rewrite()?;
        done.push("wrote the ledger and the catalog again".to_owned());
    }
    done.extend(versions.store.journal.record_losses()?.into_iter().map(|loss| format!("recorded that {loss}")));
    let answerers = versions.store.journal.check()?.answerers;
    let unreadable = unreadable_values(versions)?;

    let writing = versions.writing();
    close_up_histories(&writing)?;
    let mut has_forgotten = false;
    for answerer in forgotten(versions, answerers) {
        let key = keys::forgotten(&answerer);
        if versions.catalog().size(&key)?.is_none() {
            versions.catalog().commit(&[Edit::Put(key, &[])])?;
            done.push(format!("recorded that {}", describe(&answerer)));
            has_forgotten = true;
        }
    }
    if (has_forgotten || past == Past::Restored) && versions.require_writable().is_ok() {
        let notice = if past == Past::Restored { Notice::Told } else { Notice::Found };
        let first = writing.note_restore(notice)?.first_number;
        done.push(format!("new versions are numbered from {first}, and followers may hand back what is lost"));
    }
    for (key, _) in unreadable {
        if key.starts_with(keys::TRAFFIC) {
            versions.catalog().commit(&[Edit::Remove(key.clone())])?;
            done.push(format!("gave up the damaged hour of traffic {key}"));
        } else if key.starts_with(keys::TOMBSTONES) {
            versions.catalog().commit(&[Edit::Put(key.clone(), &keys::to_json(&Value::Null))])?;
            done.push(format!("gave up the damaged spec in {key}"));
        }
    }
    for (name, pipeline) in &versions.pipelines() {
        done.extend(mend_parts(&writing, name, pipeline)?);
        for version in pipeline.live() {
            let Some(plan) = version.loaded_plan().filter(|_| versions.fit_bytes(version).is_err()) else {
                continue;
            };
            // A fit of an earlier format comes out with other bytes, and so cannot be mended this way.
            let artifact = Artifact::new(plan);
            if artifact.digest() == version.record.digest {
                writing.insert(version.record.clone(), &artifact, None)?;
                done.push(format!("stored {} again, from memory", version.record));
            }
        }
    }
    Ok(done)
}

/// Stores again each damaged part that a version in memory has.
fn mend_parts(writing: &Writing<'_>, name: &str, pipeline: &Pipeline) -> Result<Vec<String>> {
    let parts = writing.parts(name);
    let mut damaged = parts.unreadable(parts.all()?)?;
    let mut done = Vec::new();
    for version in pipeline.live().rev() {
        let named = || writing.fit_bytes(version).and_then(|root| parts_of(&root)).unwrap_or_default();
        let has_damage = || !damaged.is_empty() && named().iter().any(|part| damaged.contains(part));
        let Some(plan) = version.loaded_plan().filter(|_| has_damage()) else { continue };
        let artifact = Artifact::new(plan);
        for part in damaged.extract_if(.., |part| artifact.parts().contains_key(part)) {
            writing.catalog().commit(&[Edit::Put(keys::part(name, part), &artifact.parts()[&part])])?;
            done.push(format!("stored the part {part} of {} again, from memory", version.record));
        }
    }
    Ok(done)
}

/// Numbers each alias's moves again if some are lost, or a new move could take an old one's place.
fn close_up_histories(writing: &Writing<'_>) -> Result<()> {
    for (name, pipeline) in &writing.pipelines() {
        for (alias, moves) in pipeline.histories() {
            let stored = writing.catalog().keys(&keys::alias_moves(name, alias))?;
            if stored.last() != Some(&keys::alias_move(name, alias, moves.len() - 1)) {
                let records: Vec<Vec<u8>> = moves.iter().map(keys::to_json).collect();
                let put = |(place, record)| Edit::Put(keys::alias_move(name, alias, place), record);
                let puts = records.iter().map(Vec::as_slice).enumerate().map(put);
                writing.catalog().commit(&Vec::from_iter(stored.into_iter().map(Edit::Remove).chain(puts)))?;
            }
        }
    }
    Ok(())
}
