//! The journal of format 1: logs named by the time that they began, of unnumbered postcard records.

use std::collections::BTreeSet;

use fitstore_core::digest::Digest;
use fitstore_core::error::{Context, Reason, Result};
use fitstore_core::format::check_format;
use fitstore_core::frame::Dictionary;
use jiff::Timestamp;
use serde::Deserialize;
use uuid::Uuid;

use crate::store::directory::Directory;
use crate::store::disk;
use crate::store::frame::{self, FORMAT, HEADER, Piece};
use crate::store::journal::{self, Builder, Origin, Run, RunStart};

/// A record's place: its log's name, and its offset there.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Deserialize)]
pub(super) struct Cursor {
    pub segment: u64,
    pub offset: u64,
}

#[derive(Deserialize)]
struct Record {
    #[serde(with = "jiff::fmt::serde::timestamp::microsecond::required")]
    time: Timestamp,
    request_id: String,
    caller: String,
    reference: String,
    pipeline: String,
    version: u64,
    digest: [u8; 32],
    call: [u8; 8],
    first_row: u64,
    rows: u64,
    fingerprint: [u8; 16],
    entities: Option<Entities>,
    /// On a hub: the follower that wrote it, and its place there.
    relay: Option<(Uuid, Cursor)>,
}

#[derive(Deserialize)]
struct Entities {
    column: String,
    keys: Dictionary,
    rows: Vec<(u32, [u8; 8])>,
}

/// What upgrading a journal found.
#[derive(Debug, Default)]
pub(super) struct Upgraded {
    /// The number after that of the last record.
    pub end: u64,
    /// Each pipeline and version that answered.
    pub versions: BTreeSet<(String, u64)>,
    /// On a follower: a run for each log, and the number before which the hub has everything.
    pub runs: Vec<RunStart>,
    pub sent: u64,
}

/// Numbers the records of `old`, and writes them as the upgraded journal of `new`. A `follower`
/// has an id, and a place before which its hub has everything.
pub(super) fn upgrade(old: &Directory, new: &Directory, follower: Option<(Uuid, Cursor)>) -> Result<Upgraded> {
    disk::remove(&new.upgraded_journal())?;
    disk::create_private(&new.upgraded_journal())?;
    let mut builder = Builder::new(new.upgraded_journal(), new.scratch());
    let mut upgraded = Upgraded { sent: builder.end, ..Upgraded::default() };
    let names = disk::list(&old.journal())?;
    let segments: BTreeSet<u64> = names.iter().filter_map(|name| name.strip_suffix(".log")?.parse().ok()).collect();
    for segment in segments {
        let first = builder.end;
        let mut origins_end = 0;
        let bytes = disk::read(&old.journal().join(format!("{segment:020}.log")))?.unwrap_or_default();
        for (offset, piece) in frame::pieces(&bytes) {
            let place = Cursor { segment, offset };
            match piece {
                Piece::Junk(junk) if is_torn(junk) => {}
                Piece::Junk(_) => builder.add_damage(),
                Piece::Whole(frame) => {
                    check_format("journal", frame.format(), FORMAT.into())?;
                    let record: Record = postcard::from_bytes(frame.payload())
                        .context(Reason::Damaged, "cannot read a journal record")?;
                    upgraded.versions.insert((record.pipeline.clone(), record.version));
                    // The hub knows a follower's record by its place, so the follower keeps that too.
                    let relay = record.relay.or(follower.map(|(id, _)| (id, place)));
                    origins_end = offset + 1;
                    builder.add(Record { relay, ..record }.into())?;
                }
            }
            if follower.is_some_and(|(_, sent)| place < sent) {
                upgraded.sent = builder.end;
            }
        }
        let run = follower.filter(|_| first < builder.end).map(|(follower, _)| Run { follower, id: segment });
        upgraded.runs.extend(run.map(|run| RunStart { run, first, origins_end: Some(origins_end) }));
    }
    builder.flush()?;
    Ok(Upgraded { end: builder.end, ..upgraded })
}

/// Whether `junk` is the start of a frame and no more, or the zeros that a power cut can leave.
fn is_torn(junk: &[u8]) -> bool {
    let is_short = frame::length(junk).is_some_and(|whole| junk.len() < whole) && !frame::checks_out(junk);
    junk.len() < HEADER || is_short || junk.iter().all(|&byte| byte == 0)
}

impl From<Record> for journal::Record {
    fn from(record: Record) -> Self {
        let origin =
            |(follower, Cursor { segment, offset })| Origin { run: Run { follower, id: segment }, number: offset };
        Self {
            number: 0,
            time: record.time,
            request_id: record.request_id,
            caller: record.caller,
            reference: record.reference,
            pipeline: record.pipeline,
            version: record.version,
            digest: Digest::from_bytes(record.digest),
            call: u64::from_be_bytes(record.call),
            first_row: record.first_row,
            rows: record.rows,
            fingerprint: record.fingerprint,
            entities: record.entities.map(|Entities { column, keys, rows }| journal::Entities { column, keys, rows }),
            origin: record.relay.map(origin),
        }
    }
}
