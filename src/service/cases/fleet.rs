//! A hub's side of mirroring.

use std::time::Duration;

use bytes::Bytes;
use fitstore_core::digest::Digest;
use fitstore_core::error::Result;
use fitstore_core::memory::Leased;
use fitstore_registry::fleet::{Round, Watch};
use fitstore_registry::store::journal::Origin;
use futures_util::stream::{self, Stream};

use crate::service::payload::join;
use crate::service::{Admitted, Work, to};

/// How often a hub looks for changes and tells each follower that it is still there.
const TICK: Duration = Duration::from_millis(100);

impl Admitted<to::WatchHub> {
    /// Rounds of updates to `pipelines`, or to all if that is empty. The first round has everything,
    /// and each later one what has changed. They end when the server begins to shut down.
    pub fn watch(self, pipelines: Vec<String>) -> impl Stream<Item = Result<Round>> {
        let next = |(admitted, mut watch, pause): (Self, Watch, Duration)| async move {
            tokio::time::sleep(pause).await;
            if admitted.resources().health.is_closing() {
                return Ok(None);
            }
            let look = move |work: Work<_>| Ok((watch.round(&work.registry().versions)?, watch));
            let (round, watch) = admitted.clone().run(look).await?;
            Ok(Some((round, (admitted, watch, TICK))))
        };
        stream::try_unfold((self, Watch::new(pipelines), Duration::ZERO), next)
    }
}

impl Work<to::FetchFit> {
    /// A version's fit, as it is stored, or one `part` that it names.
    pub fn fetch(&self, reference: &str, part: Option<Digest>) -> Result<Leased<Bytes>> {
        let version = self.resolve(reference)?;
        if let Some(part) = part {
            return self.registry().versions.part_for(&self.job(), &version, part);
        }
        let lease = self.job().estimate(version.record.own_bytes())?;
        Ok(lease.of(self.registry().versions.fit_bytes(&version)?))
    }
}

impl Work<to::ReceiveShipment> {
    /// Takes the shipment that comes in `chunks`, and says how far the hub has that follower's journal.
    pub fn receive(&self, chunks: impl Iterator<Item = Result<Bytes>>) -> Result<Option<Origin>> {
        let job = self.job();
        self.registry().hub.receive(&join(chunks, &job)?, self.caller())
    }
}
