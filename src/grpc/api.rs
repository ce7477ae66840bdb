//! What every service shares: the registry, and ways to answer a call from a thread that may block.

use std::sync::Arc;

use bytes::Bytes;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::gate::Ticket;
use super::pb;
use super::threads::{as_fit, off_runtime};
use crate::cancel::Cancel;
use crate::error::{Reason, Result};
use crate::pipeline::Settings;
use crate::registry::{Registry, local_caller};

/// The result of a unary call.
pub(super) type Reply<T> = Result<Response<T>, Status>;
/// The replies of a streaming call.
pub(super) type Replies<T> = ReceiverStream<Result<T, Status>>;

/// Implements every service.
#[derive(Clone)]
pub(super) struct Api {
    pub registry: Arc<Registry>,
    /// Raised when shutdown begins, for streams that would otherwise never end.
    pub closing: Cancel,
}

impl Api {
    /// Answers a unary call from a thread that may block. If the caller goes away, or its
    /// deadline passes, the work is told to stop.
    pub async fn unary<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<Registry>, Cancel) -> Result<T> + Send + 'static,
    ) -> Reply<T> {
        struct CancelOnDrop(Cancel);
        impl Drop for CancelOnDrop {
            fn drop(&mut self) {
                self.0.cancel();
            }
        }
        let (registry, cancel) = (self.registry.clone(), Cancel::default());
        let _guard = CancelOnDrop(cancel.clone());
        Ok(Response::new(off_runtime(move || work(&registry, cancel)).await?))
    }

    /// Answers a call with many replies from a thread that may block.
    pub fn streaming<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<Registry>, Cancel, Outbox<T>) -> Result<()> + Send + 'static,
    ) -> Reply<Replies<T>> {
        let ((sender, receiver), api) = (mpsc::channel(1), self.clone());
        let outbox = Outbox(sender.clone());
        tokio::spawn(async move {
            tokio::select! {
                () = sender.closed() => {}
                result = api.unary(|registry, cancel| work(registry, cancel, outbox)) => if let Err(status) = result {
                    sender.send(Err(status)).await.ok();
                },
            }
        });
        Ok(Response::new(ReceiverStream::new(receiver)))
    }
}

/// Where a blocking thread puts its replies.
pub(super) struct Outbox<T>(mpsc::Sender<Result<T, Status>>);

impl<T> Outbox<T> {
    /// Waits for room, so that a slow caller slows the work and nothing piles up.
    pub fn send(&self, reply: T) -> Result<()> {
        self.0.blocking_send(Ok(reply)).map_err(|_| Reason::Cancelled.because("the caller went away"))
    }
}

/// A call's requests, read from a blocking thread.
pub(super) struct Inbox<T>(Streaming<T>, Handle);

impl<T> Inbox<T> {
    pub fn new(request: Request<Streaming<T>>) -> Self {
        Self(request.into_inner(), Handle::current())
    }

    /// The first message, which says what the call is for.
    pub fn first(&mut self) -> Result<T> {
        self.next().unwrap_or_else(|| Err(Reason::InvalidRequest.because("the stream ended before its first message")))
    }

    /// `start`, then the `chunk` of each further message, which the job of `settings` holds from then on.
    pub fn join(self, mut start: Vec<u8>, chunk: fn(T) -> Bytes, settings: &Settings) -> Result<Vec<u8>> {
        let mut lease = settings.job.need(start.len())?;
        for message in self {
            let chunk = chunk(message?);
            let length = start.len() + chunk.len();
            // It is copied whenever it outgrows its room.
            lease.resize(length, if length > start.capacity() { start.len() } else { 0 })?;
            start.extend_from_slice(&chunk);
            lease.resize(length, 0)?;
        }
        lease.keep();
        Ok(start)
    }

    /// The batch `first`, if any, then the one that `batch` takes from each further message.
    pub fn batches(
        self,
        first: Option<pb::Batch>,
        batch: fn(T) -> Option<pb::Batch>,
    ) -> impl Iterator<Item = Result<pb::Batch>> {
        first.map(Ok).into_iter().chain(self.filter_map(move |message| message.map(batch).transpose()))
    }
}

impl<T> Iterator for Inbox<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.1.block_on(self.0.message()).map_err(Into::into).transpose()
    }
}

/// The resources for a call's fit or observation, whose computing gives way to transforms.
pub(super) fn fit_settings(registry: &Registry, cancel: Cancel) -> Settings {
    Settings { runner: |work| as_fit(work), ..registry.settings(cancel) }
}

/// A call's ticket. One that is made within this process passes no gate, and has none.
pub(super) fn ticket<T>(request: &Request<T>) -> Option<Arc<Ticket>> {
    request.extensions().get().cloned()
}

/// Who sent a request, as the journal records it.
pub(super) fn caller<T>(request: &Request<T>) -> String {
    request.extensions().get::<Arc<Ticket>>().map_or_else(local_caller, |ticket| ticket.caller.clone())
}
