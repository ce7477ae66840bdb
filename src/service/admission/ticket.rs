//! What a door holds of an admitted call, and what it reports of the call's progress.

use std::sync::Arc;
use std::task::{Context, Poll};

use fitstore_core::error::{Error, Reason, Result};
use fitstore_core::limits;

use super::access::Caller;
use super::call::OpenCall;
use super::connection::Connection;
use super::room::Room;
use crate::service::resources::Resources;
use crate::service::table::{Cost, UseCase};

/// A health check names one service at most.
const PROBE_BYTES: usize = 1024;

/// An admitted call. Its share of the server is given back when this is dropped, which is when its
/// work has stopped and its reply has been sent.
pub struct Ticket {
    /// Who is calling, as the journal records it.
    pub(in crate::service) caller: String,
    pub(in crate::service) resources: Arc<Resources>,
    call: Arc<OpenCall>,
    room: Arc<Room>,
    connection: Arc<Connection>,
    key: usize,
}

impl Ticket {
    /// Finds room for a call, and for its connection if this is the first.
    pub(super) fn issue(
        use_case: UseCase,
        caller: Caller,
        connection: &Arc<Connection>,
        room: &Arc<Room>,
        resources: &Arc<Resources>,
    ) -> Result<Self> {
        if use_case.cost() != Cost::Probe && !connection.is_seated() {
            room.seat(connection)?;
        }
        let call = Arc::new(OpenCall::new(use_case, caller.token, &room.quotas, connection.is_local()));
        // A fit that gives way frees a call's slot too, so one eviction can do for both.
        call.fit.iter().chain([&call.slot]).try_for_each(|share| room.resize(share, 1))?;
        Ok(Self {
            caller: caller.name,
            resources: resources.clone(),
            key: connection.add(&call),
            call,
            room: room.clone(),
            connection: connection.clone(),
        })
    }

    /// What it was admitted to.
    pub fn use_case(&self) -> UseCase {
        self.call.use_case
    }

    /// Finds room for a request message of this many `bytes`, in place of the last.
    pub fn hold_request(&self, bytes: usize) -> Result<()> {
        limits::MESSAGE_BYTES.check(bytes).map_err(|error| error.remedy("Stream smaller batches"))?;
        match self.use_case().cost() {
            Cost::Probe if bytes <= PROBE_BYTES => Ok(()),
            Cost::Probe => Err(Reason::LimitExceeded
                .because(format_args!("{bytes} is over the limit of {PROBE_BYTES} bytes a health check"))),
            Cost::Call | Cost::Fit => self.room.resize(&self.call.request_bytes, bytes),
        }
    }

    /// Finds room for the numbers and the reply that are made from a request, in place of the last.
    pub(in crate::service) fn hold_reply(&self, bytes: usize) -> Result<()> {
        self.room.resize(&self.call.reply_bytes, bytes)
    }

    /// For a stream that is between messages: gives back the bytes of the last, if it has been answered.
    pub fn release_answered(&self) {
        if self.call.reply_bytes.release() > 0 {
            self.call.request_bytes.release();
        }
    }

    /// Why the server has ended the call, if it has.
    pub fn ended(&self) -> Option<Error> {
        self.call.ended()
    }

    /// For a door that waits for more of the request: the call is idle, and the task is woken if it is ended.
    pub fn await_request(&self, context: &Context<'_>) -> Poll<Error> {
        self.call.request.waiting.start();
        self.call.poll_ended(&self.call.request, context)
    }

    /// Says that more of the request has come.
    pub fn note_received(&self) {
        self.call.request.waiting.stop();
    }

    /// For a door that waits for the use case: the task is woken if the call is ended.
    pub fn await_reply(&self, context: &Context<'_>) -> Poll<Error> {
        self.call.poll_ended(&self.call.reply, context)
    }

    /// Says that part of the reply is on its way. The call is idle until the caller has room for more.
    pub fn note_sending(&self) {
        self.call.reply.waiting.start();
    }

    /// Says that the caller has room for more of the reply.
    pub fn note_sent(&self) {
        self.call.reply.waiting.stop();
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.call.release();
        self.connection.remove(self.key);
    }
}
