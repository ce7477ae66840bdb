//! Follows a hub: one thread mirrors its versions and aliases, and another forwards what was served.
//!
//! Neither is ever in a request's way. While the hub is down both keep trying, and serving goes on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytes::Bytes;
use fitstore_core::digest::Digest;
use fitstore_core::error::{Context, Error, Reason, Result};
use fitstore_registry::fleet::{Mirror, Round, Shipper, Update};
use fitstore_registry::store::journal::Origin;
use fitstore_registry::supervise;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tonic::{Status, Streaming};

use super::link::Link;
use super::reload::Reloadable;
use crate::grpc::{Client, chunks, pb};

const RETRY_EVERY: Duration = Duration::from_millis(200);
/// A hub that answered will probably answer the same again.
const RETRY_REFUSAL_EVERY: Duration = Duration::from_secs(2);
const FORWARD_JOURNAL_EVERY: Duration = Duration::from_millis(500);
const FORWARD_TRAFFIC_EVERY: Duration = Duration::from_secs(10);
/// A hub speaks several times a second, so one that is silent for this long is gone.
const SILENCE: Duration = Duration::from_secs(5);
/// The longest that one shipment may take.
const SHIPMENT: Duration = Duration::from_secs(60);

/// The hub to follow.
#[derive(Clone)]
pub struct Upstream {
    /// Where it is, as `--follow` gave it.
    pub address: String,
    /// The way to it.
    pub link: Reloadable<Link>,
    /// The pipelines to mirror. All, if empty.
    pub pipelines: Vec<String>,
}

/// How a follower is doing.
#[derive(Debug)]
pub(super) struct Lag {
    /// When it last had all that the hub had.
    pub mirrored: Mutex<Instant>,
    /// When the hub last had all its records.
    pub forwarded: Mutex<Instant>,
    pub has_diverged: AtomicBool,
}

pub(super) struct Follower {
    hub: Client,
    pipelines: Vec<String>,
    mirror: Mirror,
    shipper: Mutex<Shipper>,
    runtime: Handle,
    can_serve: watch::Sender<bool>,
    /// Set until the hub has been asked which records it has, after each time that it is reached anew.
    is_new_connection: AtomicBool,
    /// Set once the hub has been told that it has everything. It must hear no more after that.
    has_drained: AtomicBool,
    pub lag: Lag,
}

impl Follower {
    /// Starts both threads, which run until the process ends.
    pub fn start(mirror: Mirror, hub: Upstream) -> Result<Arc<Self>> {
        let follower = Arc::new(Self {
            hub: Link::client(hub.link),
            pipelines: hub.pipelines,
            shipper: Shipper::new(mirror.clone()).into(),
            mirror,
            runtime: Handle::current(),
            can_serve: watch::Sender::new(false),
            is_new_connection: false.into(),
            has_drained: false.into(),
            lag: Lag { mirrored: Instant::now().into(), forwarded: Instant::now().into(), has_diverged: false.into() },
        });
        for (name, work) in [("mirror", Self::keep_mirroring as fn(&Self)), ("forwarder", Self::keep_forwarding)] {
            let follower = follower.clone();
            supervise::spawn(name, move || work(&follower))?;
        }
        Ok(follower)
    }

    /// Fails while it lacks a pipeline that it was told to mirror.
    pub fn readiness(&self) -> Result<()> {
        self.mirror.readiness()
    }

    /// Completes once it has caught up, or has failed to and has an earlier copy to serve from.
    pub async fn ready(&self) {
        self.can_serve.subscribe().wait_for(|&can_serve| can_serve).await.ok();
    }

    /// Forwards everything that is left, and keeps trying for as long as `patience`.
    pub async fn drain(self: Arc<Self>, patience: Duration) -> Result<()> {
        let (done, is_done) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || {
            while self.forward_journal().and_then(|()| self.forward_traffic()).is_err() {
                std::thread::sleep(RETRY_EVERY);
            }
            let shipper = self.shipper.lock();
            self.has_drained.store(true, Relaxed);
            // Without this the hub only goes on expecting the follower.
            shipper.say_farewell(|shipment| self.send(shipment)).ok();
            done.send(()).ok();
        });
        tokio::time::timeout(patience, is_done).await.map(drop).map_err(|_| {
            Reason::Unavailable
                .because("the hub does not have all of this follower's records")
                .remedy("Keep this store, and it forwards them when it next runs")
        })
    }

    fn keep_mirroring(&self) {
        let mut last_failure = String::new();
        loop {
            let Err(error) = self.mirror_until_failure();
            self.can_serve.send_replace(self.mirror.has_caught_up());
            if error.reason() != Reason::Diverged {
                warn_once(&mut last_failure, "cannot mirror the hub", &error);
            } else if !self.lag.has_diverged.swap(true, Relaxed) {
                tracing::error!(%error, "stopped mirroring until the hub agrees; this store goes on serving what it has");
            }
            std::thread::sleep(if error.reason() == Reason::Unavailable { RETRY_EVERY } else { RETRY_REFUSAL_EVERY });
        }
    }

    fn mirror_until_failure(&self) -> Result<std::convert::Infallible> {
        let (mut updates, offer) = self.agree_with_hub()?;
        self.lag.has_diverged.store(false, Relaxed);
        self.apply(offer)?;
        self.mirror.note_caught_up()?;
        loop {
            *self.lag.mirrored.lock() = Instant::now();
            self.can_serve.send_replace(true);
            self.apply(self.next_round(&mut updates)?)?;
        }
    }

    /// Starts to watch the hub, once that has everything that this store has. Gives all that it offers.
    fn agree_with_hub(&self) -> Result<(Streaming<pb::WatchResponse>, Round)> {
        // The first round gives back alias moves, which can leave a version free to be deleted in the second.
        for _ in 0..3 {
            let request = pb::WatchRequest { pipelines: self.pipelines.clone() };
            let mut updates = self.within(SILENCE, self.hub.fleet().watch(request))?.into_inner();
            self.is_new_connection.store(true, Relaxed);
            let offer = self.next_round(&mut updates)?;
            if !self.mirror.hand_back(&offer.updates, |shipment| self.send(shipment))? {
                return Ok((updates, offer));
            }
        }
        Err(Reason::Diverged.because("the hub still lacks what this store has handed back"))
    }

    /// The updates up to the hub's next word that it has sent everything.
    fn next_round(&self, replies: &mut Streaming<pb::WatchResponse>) -> Result<Round> {
        let mut updates = Vec::new();
        while let Some(pb::WatchResponse { update, eras }) = self.within(SILENCE, replies.message())? {
            if update.is_empty() {
                let eras = eras.iter().map(|era| era.parse()).collect::<Result<_, _>>();
                return Ok(Round { updates, eras: eras.context(Reason::NewerFormat, "cannot read the hub's eras")? });
            }
            updates.push(Update::from_bytes(&update)?);
        }
        Err(Reason::Unavailable.because("the hub is shutting down"))
    }

    fn apply(&self, round: Round) -> Result<()> {
        self.mirror.apply(round, |reference, part| self.fetch(reference, part))
    }

    fn fetch(&self, reference: String, part: Option<Digest>) -> Result<Vec<u8>> {
        let part = part.map(|part| part.to_string()).unwrap_or_default();
        let mut chunks = self.within(SILENCE, self.hub.fleet().fetch_fit(pb::FetchFitRequest { reference, part }))?;
        let mut bytes = Vec::new();
        while let Some(reply) = self.within(SHIPMENT, chunks.get_mut().message())? {
            bytes.extend_from_slice(&reply.chunk);
        }
        Ok(bytes)
    }

    fn keep_forwarding(&self) {
        let mut last_failure = String::new();
        let mut traffic_sent = Instant::now();
        loop {
            let mut forwarded = self.forward_journal();
            if forwarded.is_ok() && traffic_sent.elapsed() >= FORWARD_TRAFFIC_EVERY {
                forwarded = self.forward_traffic();
                traffic_sent = Instant::now();
            }
            match forwarded {
                Ok(()) => last_failure.clear(),
                Err(error) => warn_once(&mut last_failure, "cannot forward to the hub", &error),
            }
            std::thread::sleep(FORWARD_JOURNAL_EVERY);
        }
    }

    fn forward_journal(&self) -> Result<()> {
        let start = Instant::now();
        let mut shipper = self.shipper.lock();
        if self.has_drained.load(Relaxed) {
            return Ok(());
        }
        if self.is_new_connection.swap(false, Relaxed) {
            shipper.doubt();
        }
        shipper.ship_journal(|shipment| self.send(shipment))?;
        *self.lag.forwarded.lock() = start;
        Ok(())
    }

    fn forward_traffic(&self) -> Result<()> {
        let mut shipper = self.shipper.lock();
        if self.has_drained.load(Relaxed) { Ok(()) } else { shipper.ship_traffic(|shipment| self.send(shipment)) }
    }

    fn send(&self, shipment: Vec<u8>) -> Result<Option<Origin>> {
        let requests = chunks(Bytes::from(shipment)).map(|chunk| pb::ForwardRequest { chunk });
        let reply = self.within(SHIPMENT, self.hub.fleet().forward(tokio_stream::iter(requests)))?;
        serde_json::from_str(&reply.get_ref().position).context(Reason::NewerFormat, "cannot read the hub's reply")
    }

    fn within<T>(&self, patience: Duration, call: impl Future<Output = Result<T, Status>>) -> Result<T> {
        let answer = self.runtime.block_on(async { tokio::time::timeout(patience, call).await });
        Ok(answer.map_err(|_| Reason::Unavailable.because("the hub does not answer"))??)
    }
}

/// Logs a failure unless it is the same as the last.
fn warn_once(last: &mut String, what: &str, error: &Error) {
    if std::mem::replace(last, error.to_string()) != *last {
        tracing::warn!(%error, "{what}; trying again");
    }
}
