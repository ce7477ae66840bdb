//! A follower's side of forwarding: its journal and traffic go to the hub.

use std::collections::HashMap;

use fitstore_core::digest::Digest;
use fitstore_core::error::{Result, unless_damaged};
use jiff::Timestamp;

use super::mirror::Mirror;
use super::shipment::{Cargo, Courier, Window};
use crate::keys;
use crate::splits::hour;
use crate::store::journal::Outbox;

/// Sends a follower's journal and traffic, and remembers how far it has got.
pub struct Shipper {
    mirror: Mirror,
    /// `None` until the hub has been asked what it has.
    outbox: Option<Outbox>,
    /// The hash of each recent window as it was last sent.
    windows_sent: HashMap<String, Digest>,
}

impl Shipper {
    /// Starts by asking the hub what it has.
    pub fn new(mirror: Mirror) -> Self {
        Self { mirror, outbox: None, windows_sent: HashMap::new() }
    }

    /// Notes that the hub may have lost what it was sent, as it has if it was restored from a backup.
    pub fn doubt(&mut self) {
        self.outbox = None;
    }

    /// Sends every record that the hub lacks.
    pub fn ship_journal(&mut self, courier: impl Courier) -> Result<()> {
        let mut outbox = match self.outbox.take() {
            Some(outbox) => outbox,
            None => self.inquire(&courier)?,
        };
        outbox.deliver(&self.mirror.versions.store.journal, |records| {
            self.mirror.ship(Cargo::Records(records), &courier)
        })?;
        self.outbox = Some(outbox);
        Ok(())
    }

    /// Sends every traffic window that has changed, and stores how far both kinds have got.
    pub fn ship_traffic(&mut self, courier: impl Courier) -> Result<()> {
        let Mirror { versions, traffic, following, .. } = &self.mirror;
        // The hour before this one may still gain a request that was in progress as it ended.
        let settled = hour(Timestamp::now()) - 1;
        let sent_before = following.standing().map_or(0, |standing| standing.traffic_sent_before.min(settled));
        self.mirror.ship(Cargo::Inquiry(Vec::new()), &courier)?;
        // This comes before any need for room, since on a full disk it is what lets retention make some.
        if let Some(outbox) = &self.outbox {
            following.change(|standing| standing.journal_sent = outbox.delivered)?;
        }
        traffic.save()?;
        for key in versions.catalog().keys(keys::TRAFFIC)?.into_iter().filter(|key| keys::hour_of(key) >= sent_before) {
            let version = keys::version_of(&key)
                .and_then(|(name, number)| versions.pipeline(name).ok()?.versions().get(&number).cloned());
            // A backup keeps a damaged value's key, with no bytes.
            let bytes = unless_damaged(versions.catalog().get(&key))?.flatten().filter(|bytes| !bytes.is_empty());
            let (Some(version), Some(bytes)) = (version, bytes) else { continue };
            let hash = Digest::of(&bytes);
            if self.windows_sent.get(&key) != Some(&hash) {
                let window = Window {
                    pipeline: version.record.pipeline.clone(),
                    digest: version.record.digest,
                    run: keys::run_of(&key),
                    hour: keys::hour_of(&key),
                    distribution: bytes.into(),
                };
                self.mirror.ship(Cargo::Window(window), &courier)?;
                self.windows_sent.insert(key, hash);
            }
        }
        self.windows_sent.retain(|key, _| keys::hour_of(key) >= settled);
        following.change(|standing| standing.traffic_sent_before = settled)
    }

    /// Tells the hub that it has everything, and should not expect to hear more.
    pub fn say_farewell(&self, courier: impl Courier) -> Result<()> {
        self.mirror.ship(Cargo::Farewell, &courier).map(drop)
    }

    fn inquire(&mut self, courier: &impl Courier) -> Result<Outbox> {
        let mut outbox = self.mirror.versions.store.journal.outbox()?;
        outbox.resume(self.mirror.ship(Cargo::Inquiry(outbox.runs()), courier)?);
        self.windows_sent.clear();
        // A hub that has lost records has lost their traffic too. Retention must now keep both.
        self.mirror.following.change(|standing| {
            if outbox.delivered < standing.journal_sent {
                standing.journal_sent = outbox.delivered;
                standing.traffic_sent_before = 0;
            }
        })?;
        Ok(outbox)
    }
}
