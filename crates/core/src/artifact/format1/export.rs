//! The layout of an export, whose label is JSON.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::cursor::Unread;
use crate::artifact::envelope::{Contiguous, write_digest};
use crate::artifact::schema::{ExportMessage, LabelMessage};
use crate::digest::Digest;

#[derive(Deserialize)]
struct OldLabel {
    pipeline: String,
    digest: Digest,
    lineage: OldLineage,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldLineage {
    source: String,
    source_fingerprint: String,
    decimal_comma: bool,
    labels: BTreeMap<String, String>,
    caller: String,
}

/// The label stays as it was written, so that its digest can be checked. [`label`] reads it.
pub(in crate::artifact) fn export(body: impl Contiguous) -> Option<ExportMessage> {
    let mut unread = Unread(body);
    Some(ExportMessage { label: unread.bytes()?, label_digest: unread.digest()?, fit: unread.bytes()? })
}

pub(in crate::artifact) fn label(json: &[u8]) -> Option<LabelMessage> {
    let OldLabel { pipeline, digest, lineage } = serde_json::from_slice(json).ok()?;
    let OldLineage { source, source_fingerprint, decimal_comma, labels, caller } = lineage;
    let digest = write_digest(digest);
    Some(LabelMessage { pipeline, digest, source, source_fingerprint, decimal_comma, caller, labels })
}
