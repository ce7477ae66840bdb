//! Serves one batch.
//!
//! A small transform runs where its request arrived, since changing threads would cost more than
//! the work. A large one leaves the async threads.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::batches::reply_size;
use super::gate::Ticket;
use super::threads::{as_transform, note_transform, off_runtime};
use crate::error::Result;
use crate::pipeline::PARALLEL_CELLS;
use crate::registry::{Served, Session};

/// A request of more bytes than this is decoded off the async threads.
const INLINE_BYTES: usize = 512 << 10;

/// The one way that a batch is served, whichever protocol brought it: `decode` a request of about
/// `weight` bytes, transform and journal it, then `encode` the reply.
pub(super) async fn serve<T: Send + 'static>(
    mut session: Session,
    ticket: Option<Arc<Ticket>>,
    weight: usize,
    decode: impl FnOnce() -> Result<RecordBatch> + Send + 'static,
    encode: impl FnOnce(&Session, Served) -> Result<T> + Send + 'static,
) -> Result<(Session, T)> {
    note_transform();
    let batch;
    (session, batch) = match weight <= INLINE_BYTES && session.is_ready() {
        true => (session, decode()?),
        false => off_runtime(move || session.plan().and_then(|_| Ok((session, decode()?)))).await?,
    };
    let plan = session.plan()?;
    let names = plan.names();
    // A few bytes of nulls or bits can stand for many numbers.
    let working = reply_size(names, batch.num_rows())? + batch.num_rows() * plan.input_count() * size_of::<f64>();
    ticket.iter().try_for_each(|ticket| ticket.hold_reply(working))?;
    let is_small = batch.num_rows() * batch.num_columns().max(names.count()) < PARALLEL_CELLS;
    let answer = move || {
        let served = session.transform(&batch)?;
        let reply = encode(&session, served)?;
        Ok((session, reply))
    };
    if is_small { answer() } else { off_runtime(|| as_transform(answer)).await }
}
