//! What a service is given of an admitted call.

use std::sync::Arc;

use super::call::Call;
use super::connection::Connection;
use super::methods::Cost;
use super::room::Room;
use crate::error::{Reason, Result};
use crate::limits;

/// A health check names one service at most.
const PROBE_BYTES: usize = 1024;

/// An admitted call. Its share of the server is given back when this is dropped, which is when its
/// reply has been sent.
pub(in crate::grpc) struct Ticket {
    /// Who is calling, as the journal records it.
    pub caller: String,
    pub(super) call: Arc<Call>,
    room: Arc<Room>,
    connection: Arc<Connection>,
    key: usize,
}

impl Ticket {
    /// Finds room for `call`, and for its connection if this is the first.
    pub(super) fn issue(call: Call, caller: String, connection: &Arc<Connection>, room: &Arc<Room>) -> Result<Self> {
        if call.method.cost != Cost::Probe && !connection.is_seated() {
            room.seat(connection)?;
        }
        // A fit that gives way frees a call's slot too, so one eviction can do for both.
        call.fit.iter().chain([&call.slot]).try_for_each(|share| room.resize(share, 1))?;
        let call = Arc::new(call);
        let key = connection.add(&call);
        Ok(Self { caller, call, room: room.clone(), connection: connection.clone(), key })
    }

    /// Finds room for a request message of this many `bytes`, in place of the last.
    pub(super) fn hold_request(&self, bytes: usize) -> Result<()> {
        limits::MESSAGE_BYTES.check(bytes).map_err(|error| error.remedy("Stream smaller batches"))?;
        match self.call.method.cost {
            Cost::Probe if bytes <= PROBE_BYTES => Ok(()),
            Cost::Probe => Err(Reason::LimitExceeded
                .because(format_args!("{bytes} is over the limit of {PROBE_BYTES} bytes a health check"))),
            _ => self.room.resize(&self.call.request_bytes, bytes),
        }
    }

    /// Finds room for the numbers and the reply that are made from a request, in place of the last.
    pub fn hold_reply(&self, bytes: usize) -> Result<()> {
        self.room.resize(&self.call.reply_bytes, bytes)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.call.release();
        self.connection.remove(self.key);
    }
}
