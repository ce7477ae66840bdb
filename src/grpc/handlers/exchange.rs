//! Carries a call's messages to and from the thread that runs its use case.

use std::sync::Arc;

use bytes::Bytes;
use fitstore_core::error::{Reason, Result};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use crate::grpc::pb;
use crate::service::{Admitted, Purpose, Ticket, Work};

/// The result of a unary call.
pub(super) type Reply<T> = Result<Response<T>, Status>;
/// The replies of a streaming call.
pub(super) type Replies<T> = ReceiverStream<Result<T, Status>>;

/// Implements every service. It holds nothing, since all that a call may use comes with its ticket.
pub(super) struct Handlers;

/// A request's admission to `P`, and its message or stream.
pub(super) fn open<P: Purpose, M>(mut request: Request<M>) -> Result<(Admitted<P>, M)> {
    let ticket = request.extensions_mut().remove::<Arc<Ticket>>();
    let ticket = ticket.ok_or_else(|| Reason::Internal.because("the call has passed no gate"))?;
    Ok((Admitted::by(ticket)?, request.into_inner()))
}

/// Answers a call with one reply, from a thread that may block.
pub(super) async fn unary<P: Purpose, M: Send + 'static, T: Send + 'static>(
    request: Request<M>,
    answer: impl FnOnce(Work<P>, M) -> Result<T> + Send + 'static,
) -> Reply<T> {
    let (admitted, message) = open(request)?;
    Ok(Response::new(admitted.run(|work| answer(work, message)).await?))
}

/// Answers a call with many replies, from a thread that may block.
pub(super) fn streaming<P: Purpose, M: Send + 'static, T: Send + 'static>(
    request: Request<M>,
    answer: impl FnOnce(Work<P>, M, Replier<T>) -> Result<()> + Send + 'static,
) -> Reply<Replies<T>> {
    let (admitted, message) = open(request)?;
    let (sender, receiver) = mpsc::channel(1);
    let replier = Replier(sender.clone());
    tokio::spawn(async move {
        tokio::select! {
            () = sender.closed() => {}
            result = admitted.run(|work| answer(work, message, replier)) => if let Err(error) = result {
                sender.send(Err(error.into())).await.ok();
            },
        }
    });
    Ok(Response::new(ReceiverStream::new(receiver)))
}

/// Where a blocking thread puts its replies.
pub(super) struct Replier<T>(mpsc::Sender<Result<T, Status>>);

impl<T> Replier<T> {
    /// Waits for room, so that a slow caller slows the work and nothing piles up.
    pub fn send(&self, reply: T) -> Result<()> {
        self.0.blocking_send(Ok(reply)).map_err(|_| Reason::Cancelled.because("the caller went away"))
    }
}

/// A call's requests, read from a blocking thread.
pub(super) struct Inbox<T>(Streaming<T>, Handle);

impl<T> Inbox<T> {
    pub fn of(request: Request<Streaming<T>>) -> Request<Self> {
        request.map(|messages| Self(messages, Handle::current()))
    }

    /// The first message, which says what the call is for.
    pub fn first(&mut self) -> Result<T> {
        self.next().unwrap_or_else(|| Err(Reason::InvalidRequest.because("the stream ended before its first message")))
    }

    /// `first`, then the `chunk` of each further message.
    pub fn chunks(self, first: Bytes, chunk: fn(T) -> Bytes) -> impl Iterator<Item = Result<Bytes>> {
        std::iter::once(Ok(first)).chain(self.map(move |message| message.map(chunk)))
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
