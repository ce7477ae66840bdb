//! Transforms batches, and journals each before it is answered.
//!
//! A small transform runs where its request arrived, since changing threads would cost more than
//! the work. A large one leaves the async threads.

use std::sync::Arc;

use arrow_array::RecordBatch;
use fitstore_core::error::Result;
use fitstore_core::frame::FeatureNames;
use fitstore_core::limits;
use fitstore_core::transform::PARALLEL_CELLS;
use fitstore_registry::serving::{Call, Served, Session};
use fitstore_registry::versions::VersionRecord;

use crate::service::threads::{as_transform, note_transform, off_runtime};
use crate::service::{Admitted, EncodedRows, Ticket, Work, to};

/// A request of more bytes than this is decoded off the async threads.
const INLINE_BYTES: usize = 512 << 10;

/// What a caller asks for, once for a whole call or stream. Blank text means not given.
#[derive(Debug, Clone, Default)]
pub struct TransformOrder {
    /// The version to use.
    pub reference: String,
    /// The id to journal. One is made if it is blank.
    pub request_id: String,
    /// The digest that the version must have, or its first digits.
    pub expected_digest: String,
    /// The input column whose keys are journalled with each row's fingerprint.
    pub entity_column: String,
    /// Whether to leave the rows out of the split `traffic`. They are journalled all the same.
    pub no_traffic: bool,
}

/// One call or stream, which uses one version however aliases move.
pub struct Transforming {
    session: Session,
    ticket: Arc<Ticket>,
}

impl Admitted<to::TransformRows> {
    /// Resolves the order's reference. This takes no lock and reads no disk.
    pub fn begin(self, order: TransformOrder) -> Result<Transforming> {
        let TransformOrder { reference, request_id, expected_digest, entity_column, no_traffic } = order;
        let caller = self.ticket.caller.clone();
        let call = Call { reference, request_id, expected_digest, entity_column, no_traffic, caller };
        Ok(Transforming { session: self.resources().registry.begin(call)?, ticket: self.ticket })
    }
}

impl Work<to::TransformRows> {
    /// As [`Admitted::begin`], for a caller that goes on to use [`Transforming::answer_here`].
    pub fn begin(&self, order: TransformOrder) -> Result<Transforming> {
        self.admitted().clone().begin(order)
    }
}

impl Transforming {
    /// The version in use.
    pub fn version(&self) -> &VersionRecord {
        &self.session.version().record
    }

    /// The request id, the caller's or the one made for it.
    pub fn request_id(&self) -> &str {
        self.session.request_id()
    }

    /// The names of the version's features, for a door that checks its request against them.
    pub async fn feature_names(self) -> Result<(Self, FeatureNames)> {
        let is_loaded = self.session.is_ready();
        self.step(is_loaded, |this| Ok(this.session.plan()?.names().clone())).await
    }

    /// Decodes, transforms and journals the next `rows`, and has `encode` make the reply, each on a
    /// thread that suits its size.
    pub async fn answer<T: Send + 'static>(
        self,
        rows: impl EncodedRows,
        encode: impl FnOnce(&Self, Served) -> Result<T> + Send + 'static,
    ) -> Result<(Self, T)> {
        note_transform();
        let is_light = rows.weight() <= INLINE_BYTES && self.session.is_ready();
        let load_and_decode = |this: &mut Self| {
            let plan = this.session.plan()?;
            rows.decode_for(&plan).map(|batch| (plan, batch))
        };
        let (this, (plan, batch)) = self.step(is_light, load_and_decode).await?;

        // A few bytes of nulls or bits can stand for many numbers.
        let numbers = batch.num_rows() * plan.input_count() * size_of::<f64>();
        this.ticket.hold_reply(reply_size(plan.names(), batch.num_rows())? + numbers)?;
        let is_small = batch.num_rows() * batch.num_columns().max(plan.names().count()) < PARALLEL_CELLS;
        let answer = move |this: &mut Self| this.answer_here(&batch).and_then(|served| encode(this, served));
        this.step(is_small, move |this| if is_small { answer(this) } else { as_transform(|| answer(this)) }).await
    }

    /// Transforms and journals the next `batch` on this thread, however long that takes.
    pub fn answer_here(&mut self, batch: &RecordBatch) -> Result<Served> {
        self.session.transform(batch)
    }

    /// Does `work` on this thread if it `is_quick`, and otherwise on one that may block.
    async fn step<T: Send + 'static>(
        mut self,
        is_quick: bool,
        work: impl FnOnce(&mut Self) -> Result<T> + Send + 'static,
    ) -> Result<(Self, T)> {
        let work = move || work(&mut self).map(|result| (self, result));
        if is_quick { work() } else { off_runtime(work).await }
    }
}

/// The most bytes that the features of `rows` can take, unless they would not fit in a reply.
fn reply_size(names: &FeatureNames, rows: usize) -> Result<usize> {
    // Arrow adds a validity bit to each value, and some framing to each column.
    let each = rows.saturating_mul(size_of::<f64>()).saturating_add(rows / 8 + 256);
    let bytes = names.iter().fold(1024usize, |bytes, name| bytes.saturating_add(each).saturating_add(2 * name.len()));
    limits::MESSAGE_BYTES.check(bytes).map(|()| bytes).map_err(|error| {
        error.remedy(format_args!(
            "The reply would hold {rows} rows of {} features. Send fewer rows at a time, or stream them",
            names.count()
        ))
    })
}
