//! A call's request and reply, as they pass the door.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use fitstore_core::error::Error;
use http::HeaderMap;
use http_body::{Body as HttpBody, Frame};
use tonic::Status;
use tonic::body::Body;

use super::messages::Messages;
use super::outcome::note_status;
use super::rpcs::Rpc;
use crate::service::{CallMetrics, Ticket};

type Polled = Poll<Option<Result<Frame<Bytes>, Status>>>;

/// A request's body. It fails unless its sender finished it.
///
/// tonic shows a handler a cancelled stream as a clean end. A fit that trusted that would store
/// the first half of its rows as if they were all.
pub(super) struct Incoming {
    pub body: hyper::body::Incoming,
    pub messages: Messages,
    pub ticket: Arc<Ticket>,
}

impl Incoming {
    fn poll_bytes(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Status>> {
        let Self { body, messages, ticket } = self;
        loop {
            if let Some(error) = ticket.ended() {
                return Poll::Ready(Err(error.into()));
            }
            if let Some(message) = messages.pop(ticket)? {
                return Poll::Ready(Ok(Some(message)));
            }
            let Poll::Ready(frame) = Pin::new(&mut *body).poll_frame(context) else {
                // A stream that has replied and waits for its next message has finished with the last.
                if messages.is_between() {
                    ticket.release_answered();
                }
                return ticket.await_request(context).map(|error| Err(error.into()));
            };
            ticket.note_received();
            match frame.map(|frame| frame.map(Frame::into_data)) {
                Some(Ok(Ok(bytes))) => {
                    if let Some(bytes) = messages.push(bytes, ticket)? {
                        return Poll::Ready(Ok(Some(bytes)));
                    }
                }
                // A request's trailers mean nothing in gRPC.
                Some(Ok(Err(_))) => {}
                None if body.is_end_stream() && messages.is_between() => return Poll::Ready(Ok(None)),
                Some(Err(_)) | None => {
                    return Poll::Ready(Err(Status::aborted("the caller went away before it had sent everything")));
                }
            }
        }
    }
}

impl HttpBody for Incoming {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Polled {
        self.poll_bytes(context).map(|bytes| bytes.map(|bytes| bytes.map(Frame::data)).transpose())
    }

    fn is_end_stream(&self) -> bool {
        self.messages.is_between() && self.body.is_end_stream()
    }
}

/// A reply's body. It keeps its call's ticket until it has been sent.
pub struct Outgoing {
    pub(super) body: Body,
    /// A call that was refused has none, and nothing to send but headers.
    pub(super) ticket: Option<Arc<Ticket>>,
    pub(super) rpc: &'static Rpc,
    pub(super) metrics: Arc<CallMetrics>,
}

impl HttpBody for Outgoing {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Polled {
        let Self { body, ticket: Some(ticket), rpc, metrics } = &mut *self else { return Poll::Ready(None) };
        ticket.note_sent();
        let frame = match ticket.ended() {
            Some(error) => Some(trailers(error)),
            None => match Pin::new(body).poll_frame(context) {
                Poll::Ready(frame) => frame,
                Poll::Pending => Some(trailers(ready!(ticket.await_reply(context)))),
            },
        };
        match frame.as_ref().and_then(|frame| frame.as_ref().ok()?.trailers_ref()) {
            Some(trailers) => note_status(metrics, rpc, trailers),
            // The next frame is asked for as soon as the caller has room for this one.
            None => ticket.note_sending(),
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}

fn trailers(error: Error) -> Result<Frame<Bytes>, Status> {
    let mut trailers = HeaderMap::new();
    Status::from(error).add_header(&mut trailers).map(|()| Frame::trailers(trailers))
}
