//! A fit as one file, for moving it between stores and programs.

use bytes::Bytes;
use prost::Message;

use super::envelope::{Body, EXPORT, read_digest, write_digest};
use super::format1;
use super::lineage::Lineage;
use super::schema::{ExportMessage, LabelMessage};
use super::sealed::Artifact;
use crate::digest::Digest;
use crate::error::{Reason, Result};

/// What an exported file holds. The fit has its training statistics, and no named split.
#[derive(Debug, Clone)]
pub struct Export {
    /// The name of its pipeline.
    pub pipeline: String,
    /// Where it came from.
    pub lineage: Lineage,
    /// The fit.
    pub artifact: Artifact,
}

impl Export {
    /// The file, for a version that was fitted or imported here, and so has all its parts in hand.
    pub fn to_bytes(&self) -> Vec<u8> {
        let whole = self.artifact.whole().expect("a fit or an import has all its parts");
        Self::write(self.pipeline.clone(), self.lineage.clone(), self.artifact.digest(), whole)
    }

    /// The file for the [bundled](super::bundle) bytes of a `fit` with this `digest`, which need not be loaded.
    pub fn write(pipeline: String, lineage: Lineage, digest: Digest, fit: impl Into<Bytes>) -> Vec<u8> {
        let Lineage { source, source_fingerprint, decimal_comma, labels, caller } = lineage;
        let digest = write_digest(digest);
        let label = LabelMessage { pipeline, digest, source, source_fingerprint, decimal_comma, caller, labels };
        let label = label.encode_to_vec();
        let label_digest = write_digest(Digest::of(&label));
        EXPORT.encode_message(&ExportMessage { label: label.into(), label_digest, fit: fit.into() })
    }

    /// Reads a `file` of any format, and verifies its label and its fit.
    pub fn from_bytes(file: impl Into<Bytes>) -> Result<Self> {
        let body = Body::open(EXPORT, file.into())?;
        let is_format1 = matches!(body, Body::Format1(_));
        let ExportMessage { label, label_digest, fit } = body.decode(EXPORT, format1::export)?;
        if read_digest(&label_digest) != Some(Digest::of(&label)) {
            return Err(Reason::Damaged.because("the export's label fails its checksum"));
        }
        let label = if is_format1 { format1::label(&label) } else { LabelMessage::decode(label).ok() };
        let unreadable = || Reason::Damaged.because("cannot read the export's label");
        let LabelMessage { pipeline, digest, source, source_fingerprint, decimal_comma, caller, labels } =
            label.ok_or_else(unreadable)?;
        let artifact = Artifact::from_bytes(fit, read_digest(&digest).ok_or_else(unreadable)?)?;
        Ok(Self { pipeline, lineage: Lineage { source, source_fingerprint, decimal_comma, labels, caller }, artifact })
    }
}
