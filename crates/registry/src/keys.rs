//! The catalog's keys, and the JSON of its records.
//!
//! Numbers are padded so that keys sort as they do. Names cannot hold a slash.

use fitstore_core::digest::Digest;
use serde::Serialize;
use uuid::Uuid;

use crate::store::journal::Answerer;

pub(crate) const VERSIONS: &str = "version/";
pub(crate) const FITS: &str = "fit/";
pub(crate) const PARTS: &str = "part/";
pub(crate) const ALIAS_MOVES: &str = "alias/";
pub(crate) const TRAFFIC: &str = "traffic/";
pub(crate) const DISTRIBUTIONS: &str = "distribution/";
/// The `LastHub` of what a follower has mirrored.
pub(crate) const SOURCE: &str = "source";
/// A `Standing`, in a store that mirrors a hub.
pub(crate) const FOLLOWING: &str = "following";
/// A `Restored`, in a store that was.
pub(crate) const RESTORED: &str = "restored";
pub(crate) const FOLLOWERS: &str = "follower/";
pub(crate) const TOMBSTONES: &str = "tombstone/";

/// On a hub, a follower's id and who it called as.
pub(crate) fn follower(follower: Uuid) -> String {
    format!("{FOLLOWERS}{follower}")
}

/// Says that a repair has recorded the loss of a version that the journal names.
pub(crate) fn forgotten(Answerer { pipeline, version, digest }: &Answerer) -> String {
    format!("forgotten/{pipeline}/{version:020}/{digest}")
}

/// A `VersionRecord`.
pub(crate) fn version(pipeline: &str, number: u64) -> String {
    format!("{VERSIONS}{pipeline}/{number:020}")
}

/// A version's fit, in its stored form.
pub(crate) fn fit(pipeline: &str, number: u64) -> String {
    format!("{FITS}{pipeline}/{number:020}")
}

/// The prefix of the parts that a pipeline's versions share.
pub(crate) fn parts(pipeline: &str) -> String {
    format!("{PARTS}{pipeline}/")
}

/// A part of versions with windows: their fit, or a page of their history.
pub(crate) fn part(pipeline: &str, digest: Digest) -> String {
    format!("{}{digest}", parts(pipeline))
}

/// The digest in the key of a part.
pub(crate) fn digest_of(key: &str) -> Option<Digest> {
    key.rsplit('/').next()?.parse().ok()
}

/// A deleted version's spec, as JSON.
pub(crate) fn tombstone(pipeline: &str, number: u64) -> String {
    format!("{TOMBSTONES}{pipeline}/{number:020}")
}

/// The prefix of an alias's moves.
pub(crate) fn alias_moves(pipeline: &str, alias: &str) -> String {
    format!("{ALIAS_MOVES}{pipeline}/{alias}/")
}

/// An `AliasMove`, by its place in the alias's history.
pub(crate) fn alias_move(pipeline: &str, alias: &str, place: usize) -> String {
    format!("{}{place:020}", alias_moves(pipeline, alias))
}

/// A `SplitRecord`. With a blank `name`, the prefix of all that belong to `origin`.
pub(crate) fn split(pipeline: &str, origin: Digest, name: &str) -> String {
    format!("split/{pipeline}/{origin}/{name}")
}

/// A split's distribution. With a blank `name`, the prefix of all that belong to `origin`.
pub(crate) fn distribution(pipeline: &str, origin: Digest, name: &str) -> String {
    format!("{DISTRIBUTIONS}{pipeline}/{origin}/{name}")
}

/// The prefix of the traffic windows of the family with this `number`.
pub(crate) fn traffic(pipeline: &str, number: u64) -> String {
    format!("{TRAFFIC}{pipeline}/{number:020}/")
}

/// The distribution of a version's traffic in one hour, counted from 1970. On a follower each
/// `run` has its own, so that copies of its store never count the same rows or replace each other's.
pub(crate) fn traffic_window(pipeline: &str, number: u64, run: Option<u64>, hour: i64) -> String {
    format!("{}{}", traffic(pipeline, number), window(run, hour))
}

/// On a hub, a follower's window.
pub(crate) fn relayed_window(pipeline: &str, number: u64, follower: Uuid, run: Option<u64>, hour: i64) -> String {
    format!("{}{follower}/{}", traffic(pipeline, number), window(run, hour))
}

fn window(run: Option<u64>, hour: i64) -> String {
    run.map_or_else(|| format!("{hour:010}"), |run| format!("run-{run}/{hour:010}"))
}

/// The run in the key of a traffic window.
pub(crate) fn run_of(key: &str) -> Option<u64> {
    key.rsplit('/').nth(1)?.strip_prefix("run-")?.parse().ok()
}

/// The pipeline and number in the key of a version or a traffic window.
pub(crate) fn version_of(key: &str) -> Option<(&str, u64)> {
    let mut parts = key.split('/').skip(1);
    Some((parts.next()?, parts.next()?.parse().ok()?))
}

/// The hour in the key of a traffic window.
pub(crate) fn hour_of(key: &str) -> i64 {
    key.rsplit('/').next().and_then(|hour| hour.parse().ok()).unwrap_or_default()
}

pub(crate) fn to_json(record: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(record).expect("records are plain data")
}
