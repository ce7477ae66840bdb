//! An open connection: who is at its other end, its calls, and how it is closed from outside.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use fitstore_core::error::{Error, Result};
use parking_lot::Mutex;
use slab::Slab;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use super::call::OpenCall;
use super::capacity::Share;
use super::stopwatch::Stopwatch;

/// The other end of a connection.
#[derive(Debug, Clone)]
pub struct Peer {
    /// As the journal records it.
    pub name: String,
    /// What decides its role, if the server has no tokens.
    pub kind: PeerKind,
}

/// What the system says of a peer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PeerKind {
    /// It came through the store's socket, which only the owner can reach, or is this process.
    Local,
    /// It came over TCP, from the store's owner or root.
    Owner,
    /// It came over TCP, from this other user of the machine.
    User(u32),
    /// It came over TCP, and the system cannot say from whom.
    Unknown,
}

/// The certificate that a peer showed in its handshake.
pub trait ShownCertificate: Send + Sync {
    /// As the journal records it.
    fn name(&self) -> &str;

    /// Fails if the server would no longer admit it.
    fn check(&self) -> Result<()>;
}

/// An open connection, whichever door its calls are for.
pub struct Connection {
    /// Its other end.
    pub peer: Peer,
    /// Set after a handshake of mutual TLS.
    pub certificate: OnceLock<Box<dyn ShownCertificate>>,
    /// Its place among `--max-connections`, from its first call that is not a health check.
    pub(super) seat: Share,
    is_seated: AtomicBool,
    seated: Notify,
    is_closing: AtomicBool,
    closing: Notify,
    /// Since a call last ended, or part of a long reply was sent.
    used: Stopwatch,
    calls: Mutex<Calls>,
}

#[derive(Default)]
struct Calls {
    open: Slab<Arc<OpenCall>>,
    /// The one that was just admitted, and has no task yet.
    newest: Option<Arc<OpenCall>>,
}

impl Connection {
    pub(super) fn new(peer: Peer, seat: Share) -> Self {
        Self {
            peer,
            certificate: OnceLock::new(),
            seat,
            is_seated: false.into(),
            seated: Notify::new(),
            is_closing: false.into(),
            closing: Notify::new(),
            used: Stopwatch::started(),
            calls: Mutex::default(),
        }
    }

    pub(super) fn is_local(&self) -> bool {
        self.peer.kind == PeerKind::Local
    }

    /// Whether it has ever been allowed a call other than a health check.
    pub fn is_seated(&self) -> bool {
        self.is_seated.load(Relaxed)
    }

    /// Completes once it is seated. Only one task may wait.
    pub async fn seated(&self) {
        self.seated.notified().await;
    }

    pub(super) fn note_seated(&self) {
        self.is_seated.store(true, Relaxed);
        self.seated.notify_one();
    }

    /// Asks its task to close it once its calls are over.
    pub fn close(&self) {
        self.is_closing.store(true, Relaxed);
        self.closing.notify_one();
    }

    /// Ends its calls with `error`, and closes it.
    pub(super) fn end(&self, error: &Error) {
        self.calls().iter().for_each(|call| call.end(error.clone()));
        self.close();
    }

    pub(super) fn is_closing(&self) -> bool {
        self.is_closing.load(Relaxed)
    }

    /// Completes once it is to be closed. Only one task may wait.
    pub async fn closing(&self) {
        if !self.is_closing() {
            self.closing.notified().await;
        }
    }

    /// Says that it is not idle.
    pub fn note_use(&self) {
        self.used.restart();
    }

    /// How long nothing has happened on it, or `None` if the server is at work on any of its calls.
    pub(super) fn idle_for(&self) -> Option<Duration> {
        let unused = self.used.elapsed()?;
        self.calls.lock().open.iter().try_fold(unused, |least, (_, call)| Some(least.min(call.idle_for()?)))
    }

    /// Whether it has no call, and has had none for `time`.
    pub fn has_been_empty_for(&self, time: Duration) -> bool {
        self.calls.lock().open.is_empty() && self.used.elapsed() >= Some(time)
    }

    pub(super) fn calls(&self) -> Vec<Arc<OpenCall>> {
        self.calls.lock().open.iter().map(|(_, call)| call.clone()).collect()
    }

    /// Lists a call, and gives the key to remove it by.
    pub(super) fn add(&self, call: &Arc<OpenCall>) -> usize {
        let mut calls = self.calls.lock();
        calls.newest = Some(call.clone());
        calls.open.insert(call.clone())
    }

    pub(super) fn remove(&self, key: usize) {
        // Anyone may check health, which must not let them keep a place.
        if self.is_seated() {
            self.note_use();
        }
        self.calls.lock().open.remove(key);
    }

    /// Says which task serves the call that was just admitted, if one was.
    pub fn note_task(&self, task: AbortHandle) {
        if let Some(call) = self.calls.lock().newest.take() {
            call.task.set(task).ok();
        }
    }
}
