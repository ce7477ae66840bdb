//! Says whether calls should be sent to the server, or to one of its versions.

use fitstore_core::error::Result;

use crate::service::{Admitted, Health, Probe, to};

impl Admitted<to::CheckHealth> {
    /// The server's health. Asking it touches no disk.
    pub fn health(&self) -> &Health {
        &self.resources().health
    }
}

impl Admitted<to::ProbeVersion> {
    /// Whether the server is ready, and has or can load the version.
    pub async fn is_ready(self, reference: String) -> Result<bool> {
        if !self.resources().health.passes(Probe::Readiness) {
            return Ok(false);
        }
        self.run(move |work| {
            Ok(work.resolve(&reference).and_then(|version| work.registry().versions.plan(&version)).is_ok())
        })
        .await
    }
}
