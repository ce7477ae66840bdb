//! One call's work, and the leases that say what it holds.

use std::ops::Deref;
use std::sync::Arc;

use super::accounts::{Account, Demand, JobNumber};
use super::pool::{Pool, check_size};
use crate::cancel::Cancel;
use crate::error::Result;

/// One call's share of a [`Pool`]. It ends when its last clone and its last lease are dropped.
///
/// One thread at a time may wait for it.
#[derive(Debug, Clone)]
pub struct Job(Arc<Running>);

#[derive(Debug)]
struct Running {
    pool: Pool,
    number: JobNumber,
    cancel: Cancel,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.pool.close(self.number);
    }
}

impl Pool {
    /// Begins a job, which holds nothing yet. `cancel` ends its waits.
    pub fn job(&self, cancel: Cancel) -> Job {
        Job::new(self.clone(), Account::default(), cancel)
    }

    /// About `bytes` for brief work that serving or a rollback may be waiting for, such as loading
    /// a version. It waits for no job. In a full pool such leases take turns, so the pool is
    /// overdrawn by one of them at most; their holders must therefore wait for nothing else.
    pub fn urgent(&self, bytes: usize) -> Result<Lease> {
        let account = Account { is_urgent: true, ..Account::default() };
        Job::new(self.clone(), account, Cancel::default()).estimate(bytes)
    }
}

impl Job {
    fn new(pool: Pool, account: Account, cancel: Cancel) -> Self {
        Self(Arc::new(Running { number: pool.open(account), pool, cancel }))
    }

    /// The most that it could ever hold: the whole pool.
    pub fn most(&self) -> usize {
        self.0.pool.size()
    }

    /// What stops it.
    pub fn cancel(&self) -> &Cancel {
        &self.0.cancel
    }

    /// Refuses `bytes` if no wait could make room for them.
    pub fn check(&self, bytes: usize) -> Result<()> {
        check_size(bytes, self.most())
    }

    /// Waits until about `bytes` are its own, for its leases to draw on. Work whose size is known
    /// asks once in this way, and so never holds some memory while it waits for more.
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        self.change(|demand| demand.reserved = bytes)
    }

    /// A lease of nothing yet.
    pub fn lease(&self) -> Lease {
        Lease { job: self.clone(), needed: 0, estimated: 0 }
    }

    /// A lease of `bytes`. See [`Lease::resize`].
    pub fn need(&self, bytes: usize) -> Result<Lease> {
        let mut lease = self.lease();
        lease.resize(bytes, 0).map(|()| lease)
    }

    /// A lease of about `bytes`. See [`Lease::resize`].
    pub fn estimate(&self, bytes: usize) -> Result<Lease> {
        let mut lease = self.lease();
        lease.resize(0, bytes).map(|()| lease)
    }

    fn change(&self, change: impl FnOnce(&mut Demand)) -> Result<()> {
        self.0.pool.change(self.0.number, &self.0.cancel, change)
    }
}

/// Part of what a job holds, which is given back when this is dropped.
#[derive(Debug)]
#[must_use = "the memory is given back when the lease is dropped"]
pub struct Lease {
    job: Job,
    needed: usize,
    estimated: usize,
}

impl Lease {
    /// The bytes that it holds as needed.
    pub fn needed(&self) -> usize {
        self.needed
    }

    /// Waits to hold `needed` bytes and about `estimated` more, in place of what it held.
    ///
    /// A job that needs more than the pool is refused with `LimitExceeded`. An estimate never
    /// causes that: if it is too large, the job has the pool nearly to itself. `Overloaded` means
    /// that other jobs are in the way, and are not about to end.
    pub fn resize(&mut self, needed: usize, estimated: usize) -> Result<()> {
        self.job.change(|demand| self.replace_in(demand, needed, estimated))?;
        self.needed = needed;
        self.estimated = estimated;
        Ok(())
    }

    /// As [`resize`](Self::resize) if that needs no wait. Says whether it did.
    pub fn try_resize(&mut self, needed: usize, estimated: usize) -> bool {
        self.try_within(usize::MAX, needed, estimated)
    }

    /// Adds `bytes` that the job could do without, if half the pool stays free. Says whether it did.
    pub fn try_spare(&mut self, bytes: usize) -> bool {
        self.try_within(self.job.most() / 2, self.needed + bytes, self.estimated)
    }

    /// Holds its bytes until the job ends.
    pub fn keep(mut self) {
        self.needed = 0;
        self.estimated = 0;
    }

    /// Ties it to the `value` that takes up its bytes.
    pub fn of<T>(self, value: T) -> Leased<T> {
        Leased { value, lease: self }
    }

    fn try_within(&mut self, most_used: usize, needed: usize, estimated: usize) -> bool {
        let Running { pool, number, .. } = &*self.job.0;
        let succeeded = pool.try_change(*number, most_used, |demand| self.replace_in(demand, needed, estimated));
        if succeeded {
            self.needed = needed;
            self.estimated = estimated;
        }
        succeeded
    }

    fn replace_in(&self, demand: &mut Demand, needed: usize, estimated: usize) {
        demand.needed = demand.needed - self.needed + needed;
        demand.estimated = demand.estimated - self.estimated + estimated;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.try_resize(0, 0);
    }
}

/// A value, and the lease of its memory.
#[derive(Debug)]
pub struct Leased<T> {
    /// The value.
    pub value: T,
    /// Its lease.
    pub lease: Lease,
}

impl<T> Deref for Leased<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
