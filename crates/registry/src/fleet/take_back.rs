//! A restored hub takes back what its followers hand it.
//!
//! A follower may otherwise change nothing on its hub. So a hub takes things back only for a while
//! after its restore, only from the followers of its own original, and never in place of what it has.

use fitstore_core::digest::Digest;
use fitstore_core::error::{Error, Reason, Result};
use jiff::{SignedDuration, Timestamp};

use super::shipment::HandBack;
use super::update::{Update, known, require_fit_of};
use crate::versions::{
    AliasAction, AliasMove, Contents, Notice, Reference, Restored, VersionRecord, Versions, Writing, check_alias_name,
    check_name,
};

/// How long after its restore a hub takes things back.
const OPEN_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);
/// The highest number that every client's language can hold.
const HIGHEST_NUMBER: u64 = 1 << 53;

pub(super) fn take_back(versions: &Versions, handed: HandBack, caller: &str) -> Result<()> {
    let update = Update::from_bytes(&handed.update)?;
    let parts = handed.parts.into_iter().map(|part| (Digest::of(&part), part.into_vec().into())).collect();
    let contents = handed.fit.map(|fit| Contents { bytes: fit.into_vec().into(), parts });
    let writing = versions.begin_change()?;
    let restored = Restored::read(&writing.store)?.filter(|it| Timestamp::now().duration_since(it.time) < OPEN_FOR);
    let restored = restored.ok_or_else(|| refusal("it has not been restored lately"))?;
    let eras = writing.store.eras()?;
    let is_from_original = handed.eras.last().is_some_and(|era| eras.contains(era));
    // An earlier restore of the same backup looks just like a copy for staging, but for its address.
    let is_from_predecessor = handed.is_same_address && handed.eras.first() == eras.first();
    if !is_from_original && !is_from_predecessor && restored.notice != Notice::Told {
        return Err(refusal("it is not a restore of the hub that this follower had"));
    }
    let subject = update.subject();
    let ours = |record: &VersionRecord| {
        if !(1..HIGHEST_NUMBER).contains(&record.number) {
            return Err(Reason::InvalidRequest.because(format_args!("{record} has no valid number")));
        }
        record.lineage.check().and_then(|()| known(&writing, record))
    };
    let has_alias =
        |record: &VersionRecord| writing.pipeline(&record.pipeline).is_ok_and(|it| it.has_alias(record.number));
    match update {
        Update::Version(record) if ours(&record)?.is_none() => {
            contents.iter().try_for_each(|contents| require_fit_of(&record, &contents.bytes))?;
            writing.insert_copy(record, contents.as_ref())?;
        }
        Update::Tombstone(record, spec)
            if ours(&record)?.is_none_or(|it| it.deleted.is_none()) && !has_alias(&record) =>
        {
            writing.bury(&[(record, spec)])?;
        }
        Update::Moves(_, moves) if !moves.is_empty() => merge_history(&writing, &moves, restored)?,
        _ => return Ok(()),
    }
    tracing::warn!(from = caller, "took back {subject}, which the restore had lost");
    Ok(())
}

/// Fits the moves that it lacks of a follower's `history` in among its own, before any that it has made since its restore.
fn merge_history(writing: &Writing<'_>, history: &[AliasMove], restored: Restored) -> Result<()> {
    let AliasMove { pipeline, alias, .. } = &history[0];
    check_name("pipeline", pipeline).and_then(|()| check_alias_name(alias))?;
    let mut merged = writing.alias_history(pipeline, alias).unwrap_or_default();
    let present = merged.last().and_then(|last| last.version);
    let mut place = 0;
    for change in history.iter().filter(|change| change.pipeline == *pipeline && change.alias == *alias) {
        match merged[place..].iter().position(|ours| ours == change) {
            Some(found) => place += found,
            None => {
                let is_earlier =
                    |ours: &&AliasMove| ours.time < change.time.min(restored.time) && !history.contains(ours);
                place += merged[place..].iter().take_while(is_earlier).count();
                merged.insert(place, change.clone());
            }
        }
        place += 1;
    }
    if let Some(target) = merged.last().and_then(|last| last.version).filter(|&target| Some(target) != present)
        && let Err(error) = writing.resolve(Reference::pinned(pipeline, target))
    {
        tracing::error!(%error, "{pipeline}@{alias} stays where it is, and not where a follower had it");
        merged.push(AliasMove {
            time: Timestamp::now(),
            action: if present.is_some() { AliasAction::Set } else { AliasAction::Remove },
            version: present,
            previous: Some(target),
            caller: "restore".to_owned(),
            ..history[0].clone()
        });
    }
    writing.replace_history(&merged)
}

fn refusal(why: &str) -> Error {
    Reason::Diverged.because(format_args!("the hub takes nothing back, since {why}")).remedy(
        "Check that `--follow` names the right hub. If that has lost data, run `fitstore repair --restored` on it",
    )
}
