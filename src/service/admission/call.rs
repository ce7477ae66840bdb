//! A call in progress: what it holds, how long it has been idle, and how it is ended from outside.

use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use fitstore_core::digest::Digest;
use fitstore_core::error::Error;
use futures_util::task::AtomicWaker;
use tokio::task::AbortHandle;

use super::capacity::{Quota, Quotas, Share};
use super::stopwatch::Stopwatch;
use crate::service::table::{Cost, UseCase};

/// How long an ended call has to send its status. One whose caller is not reading never can.
const LAST_WORD: Duration = Duration::from_secs(1);

pub(super) struct OpenCall {
    pub use_case: UseCase,
    /// The hash of the token that admitted it.
    pub token: Option<Digest>,
    /// Its place among the calls, or among the health checks.
    pub slot: Share,
    pub fit: Option<Share>,
    /// The bytes of the request message being handled, and of the numbers and reply made from it.
    pub request_bytes: Share,
    pub reply_bytes: Share,
    pub request: Half,
    pub reply: Half,
    /// The task that sends its reply.
    pub task: OnceLock<AbortHandle>,
    start: Instant,
    ended: OnceLock<(Error, Instant)>,
}

/// One direction of a call. Another thread may be at work on the other.
#[derive(Default)]
pub(super) struct Half {
    /// Runs while nothing can happen until the caller sends more, or reads more.
    pub waiting: Stopwatch,
    waker: AtomicWaker,
}

impl OpenCall {
    /// A call that holds nothing yet.
    pub fn new(use_case: UseCase, token: Option<Digest>, quotas: &Quotas, is_local: bool) -> Self {
        let share = |quota| Share::of(quota, is_local);
        Self {
            use_case,
            token,
            slot: share(if use_case.cost() == Cost::Probe { &quotas.probes } else { &quotas.calls }),
            fit: (use_case.cost() == Cost::Fit).then(|| share(&quotas.fits)),
            request_bytes: share(&quotas.bytes),
            reply_bytes: share(&quotas.bytes),
            request: Half::default(),
            reply: Half::default(),
            task: OnceLock::new(),
            start: Instant::now(),
            ended: OnceLock::new(),
        }
    }

    /// How long it has waited for its caller, or `None` if the server is at work on it, as on a
    /// follower's watch. A watch of health is never work.
    pub fn idle_for(&self) -> Option<Duration> {
        match self.use_case.cost() {
            Cost::Probe => Some(self.start.elapsed()),
            _ => self.request.waiting.elapsed().max(self.reply.waiting.elapsed()),
        }
    }

    pub fn holds_any_of(&self, quota: &Arc<Quota>) -> bool {
        self.shares().any(|share| share.holds_any_of(quota))
    }

    /// Gives back all that it holds.
    pub fn release(&self) {
        self.shares().for_each(|share| _ = share.release());
    }

    /// Makes it fail with `error`.
    pub fn end(&self, error: Error) {
        self.ended.get_or_init(|| (error, Instant::now()));
        self.request.waker.wake();
        self.reply.waker.wake();
    }

    /// Why it was ended, if it was.
    pub fn ended(&self) -> Option<Error> {
        self.ended.get().map(|(error, _)| error.clone())
    }

    /// For a `half` that has nothing to do: wakes it if the call is ended.
    pub fn poll_ended(&self, half: &Half, context: &Context<'_>) -> Poll<Error> {
        half.waker.register(context.waker());
        self.ended().map_or(Poll::Pending, Poll::Ready)
    }

    /// Resets its stream if it was ended a while ago, and is still here.
    pub fn reset_if_overdue(&self) {
        if self.ended.get().is_some_and(|(_, at)| at.elapsed() >= LAST_WORD) {
            self.task.get().into_iter().for_each(AbortHandle::abort);
        }
    }

    fn shares(&self) -> impl Iterator<Item = &Share> {
        [&self.slot, &self.request_bytes, &self.reply_bytes].into_iter().chain(&self.fit)
    }
}
