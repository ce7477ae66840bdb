//! The proof that a call may run one use case, and the step onto a thread where it may block.

use std::marker::PhantomData;
use std::sync::Arc;

use fitstore_core::cancel::Cancel;
use fitstore_core::error::{Reason, Result};
use fitstore_core::fit::Settings;
use fitstore_core::memory::Job;
use fitstore_registry::Registry;
use fitstore_registry::versions::{Reference, Version};

use super::admission::Ticket;
use super::resources::Resources;
use super::table::Purpose;
use super::threads::{as_fit, off_runtime};

/// A call that has been admitted to `P`. None of its methods waits for a long computation or a read
/// of the disk on the thread that calls it.
///
/// It has the methods of that use case:
///
/// ```
/// # use fitstore::service::{Admitted, to};
/// async fn delete(admitted: Admitted<to::DeleteVersion>) {
///     admitted.run(|work| work.delete("churn@1", fitstore_registry::versions::Protection::Enforce)).await.ok();
/// }
/// ```
///
/// It has those of no other:
///
/// ```compile_fail
/// # use fitstore::service::{Admitted, to};
/// async fn delete(admitted: Admitted<to::TransformRows>) {
///     admitted.run(|work| work.delete("churn@1", fitstore_registry::versions::Protection::Enforce)).await.ok();
/// }
/// ```
pub struct Admitted<P> {
    pub(super) ticket: Arc<Ticket>,
    purpose: PhantomData<P>,
}

/// A call that has been admitted to `P`, on a thread that may block.
pub struct Work<P> {
    admitted: Admitted<P>,
    pub(super) cancel: Cancel,
}

impl<P: Purpose> Admitted<P> {
    /// Fails unless `ticket` was issued for `P`.
    pub fn by(ticket: Arc<Ticket>) -> Result<Self> {
        if ticket.use_case() == P::USE_CASE {
            return Ok(Self { ticket, purpose: PhantomData });
        }
        let problem = format_args!("the call was admitted to {:?}, and not to {:?}", ticket.use_case(), P::USE_CASE);
        Err(Reason::Internal.because(problem))
    }

    /// Does `work` on a thread that may block. If this future is dropped, as it is when the caller goes
    /// away or its deadline passes, the work is told to stop.
    pub async fn run<T: Send + 'static>(self, work: impl FnOnce(Work<P>) -> Result<T> + Send + 'static) -> Result<T> {
        let elsewhere = self.here();
        let _guard = CancelOnDrop(elsewhere.cancel.clone());
        off_runtime(move || work(elsewhere)).await
    }

    /// For a caller whose own thread may block.
    pub(super) fn here(self) -> Work<P> {
        Work { admitted: self, cancel: Cancel::default() }
    }

    pub(super) fn resources(&self) -> &Resources {
        &self.ticket.resources
    }
}

impl<P> Clone for Admitted<P> {
    fn clone(&self) -> Self {
        Self { ticket: self.ticket.clone(), purpose: PhantomData }
    }
}

impl<P: Purpose> Work<P> {
    pub(super) fn admitted(&self) -> &Admitted<P> {
        &self.admitted
    }

    pub(super) fn registry(&self) -> &Registry {
        &self.admitted.resources().registry
    }

    /// Who is calling, as the store records it.
    pub(super) fn caller(&self) -> &str {
        &self.admitted.ticket.caller
    }

    /// The version or draft that a caller's `reference` means.
    pub(super) fn resolve(&self, reference: &str) -> Result<Arc<Version>> {
        self.registry().versions.resolve(Reference::parse(reference)?)
    }

    /// A claim on the memory that heavy work shares.
    pub(super) fn job(&self) -> Job {
        self.registry().pool().job(self.cancel.clone())
    }

    /// The resources of a fit or an observation, whose computing gives way to transforms.
    pub(super) fn settings(&self) -> Settings {
        Settings { runner: |work| as_fit(work), ..self.registry().settings(self.cancel.clone()) }
    }
}

struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
