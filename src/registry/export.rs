//! A version as one file, for moving it between stores.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::Registry;
use super::version::{Lineage, Version};
use super::versions::Candidate;
use crate::digest::Digest;
use crate::error::{Context, Reason, Result};
use crate::format::Format;
use crate::memory::{Job, Leased};

const FORMAT: Format = Format { name: "export", magic: *b"FITSTORE.EXP", number: 1 };

#[derive(Serialize, Deserialize)]
struct Export {
    /// A [`Label`] as JSON, and that text's hash.
    label: (String, Digest),
    fit: ByteBuf,
}

#[derive(Serialize, Deserialize)]
struct Label {
    pipeline: String,
    digest: Digest,
    lineage: Lineage,
}

impl Registry {
    /// The file for a version or draft. It has the training statistics, and no named split.
    pub fn export(&self, job: &Job, version: &Arc<Version>) -> Result<Leased<Vec<u8>>> {
        let record = version.record.clone();
        let mut lease = job.estimate(2 * record.bytes)?;
        let label = Label { pipeline: record.pipeline, digest: record.digest, lineage: record.lineage };
        let file = write(label, self.fit_bytes(version)?);
        lease.resize(0, record.bytes)?;
        Ok(lease.of(file))
    }
}

fn write(label: Label, fit: Vec<u8>) -> Vec<u8> {
    let label = serde_json::to_string(&label).expect("a label is plain data");
    let checksum = Digest::of(label.as_bytes());
    FORMAT.encode(&Export { label: (label, checksum), fit: fit.into() })
}

impl Candidate {
    /// The file for a fit that no store has yet.
    pub fn export(self, pipeline: String, lineage: Lineage) -> Vec<u8> {
        write(Label { pipeline, digest: self.digest(), lineage }, self.bytes)
    }

    /// Reads an exported file, verifies its digest, and gives its pipeline's name and its lineage.
    pub fn import(file: &[u8]) -> Result<(String, Self, Lineage)> {
        let Export { label: (label, checksum), fit } = FORMAT.decode(file)?;
        if Digest::of(label.as_bytes()) != checksum {
            return Err(Reason::Damaged.because("the export's label fails its checksum"));
        }
        let Label { pipeline, digest, lineage } =
            serde_json::from_str(&label).context(Reason::Damaged, "cannot read the export's label")?;
        Ok((pipeline, Self::from_bytes(fit.into_vec(), digest)?, lineage))
    }
}
