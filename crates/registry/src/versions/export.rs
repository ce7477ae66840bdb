//! A version as one file, for moving it between stores.

use fitstore_core::artifact::{Export, bundle};
use fitstore_core::error::Result;
use fitstore_core::memory::{Job, Leased};

use super::reading::Versions;
use super::version::Version;

impl Versions {
    /// The file for a version or draft. It has all its parts and the training statistics, and no named split.
    pub fn export(&self, job: &Job, version: &Version) -> Result<Leased<Vec<u8>>> {
        let record = version.record.clone();
        let mut lease = job.estimate(2 * record.bytes)?;
        let whole = bundle(self.fit_bytes(version)?, |part| self.part(version, part))?;
        let file = Export::write(record.pipeline, record.lineage, record.digest, whole);
        lease.resize(0, record.bytes)?;
        Ok(lease.of(file))
    }
}
