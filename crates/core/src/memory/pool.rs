//! The pool, and waiting for room in it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::accounts::{Account, Accounts, Demand, JobNumber, Turn};
use crate::cancel::Cancel;
use crate::error::{Error, Reason, Result};

/// The longest wait. The jobs in the way may be waiting for the very client that waits for this one.
const PATIENCE: Duration = Duration::from_mins(5);
/// How soon a job that waits notices that it was cancelled.
const POLL: Duration = Duration::from_millis(50);

/// A number of bytes that jobs share. Its clones are the same pool.
#[derive(Debug, Clone)]
pub struct Pool(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    accounts: Mutex<Accounts>,
    changed: Condvar,
    patience: Duration,
    /// Told of each change of pressure.
    watcher: fn(Pressure),
    is_pressed: AtomicBool,
}

/// How much of a pool is in use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pressure {
    /// It has risen past a third.
    High,
    /// It has fallen to a quarter again.
    Low,
}

impl Pool {
    /// A pool of `size` bytes.
    pub fn new(size: usize) -> Self {
        Self::watched(size, |_| {})
    }

    /// A pool that tells `watcher` of each change of pressure, under its lock.
    pub fn watched(size: usize, watcher: fn(Pressure)) -> Self {
        Self::build(size, PATIENCE, watcher)
    }

    /// A pool that refuses a job once it has waited for `patience`.
    pub fn with_patience(size: usize, patience: Duration) -> Self {
        Self::build(size, patience, |_| {})
    }

    fn build(size: usize, patience: Duration, watcher: fn(Pressure)) -> Self {
        let accounts = Mutex::new(Accounts { size, accounts: Default::default(), next_job: 0 });
        Self(Arc::new(Shared { accounts, changed: Condvar::new(), patience, watcher, is_pressed: false.into() }))
    }

    /// Its bytes.
    pub fn size(&self) -> usize {
        self.0.accounts.lock().size
    }

    /// The bytes that jobs hold.
    pub fn used(&self) -> usize {
        self.0.accounts.lock().used()
    }

    /// How many jobs are waiting for room.
    pub fn waiting(&self) -> usize {
        self.0.accounts.lock().waiting().count()
    }

    pub(super) fn open(&self, account: Account) -> JobNumber {
        let mut accounts = self.0.accounts.lock();
        let job = accounts.next_job;
        accounts.next_job += 1;
        accounts.accounts.insert(job, account);
        job
    }

    pub(super) fn close(&self, job: JobNumber) {
        let mut accounts = self.0.accounts.lock();
        accounts.accounts.remove(&job);
        self.announce(&accounts);
    }

    /// Tells the jobs that wait, and the watcher, that what is held has changed.
    fn announce(&self, accounts: &Accounts) {
        self.0.changed.notify_all();
        let was_pressed = self.0.is_pressed.load(Relaxed);
        let is_pressed = accounts.used() > accounts.size / if was_pressed { 4 } else { 3 };
        if is_pressed != was_pressed {
            self.0.is_pressed.store(is_pressed, Relaxed);
            (self.0.watcher)(if is_pressed { Pressure::High } else { Pressure::Low });
        }
    }

    /// Changes what `job` holds if that needs no wait, and would leave at most `most_used` in use.
    /// Holding less always succeeds.
    pub(super) fn try_change(&self, job: JobNumber, most_used: usize, change: impl FnOnce(&mut Demand)) -> bool {
        let mut accounts = self.0.accounts.lock();
        let held = accounts.account(job).demand;
        let mut wanted = held;
        change(&mut wanted);
        let is_less = accounts.charge(wanted) <= accounts.charge(held);
        let succeeds = is_less || (accounts.allows(job, wanted) && accounts.used_with(job, wanted) <= most_used);
        if succeeds {
            accounts.account(job).demand = wanted;
            self.announce(&accounts);
        }
        succeeds
    }

    /// Changes what `job` holds, once there is room.
    pub(super) fn change(&self, job: JobNumber, cancel: &Cancel, change: impl FnOnce(&mut Demand)) -> Result<()> {
        let mut accounts = self.0.accounts.lock();
        let mut wanted = accounts.account(job).demand;
        change(&mut wanted);
        check_size(wanted.needed, accounts.size)?;
        if !accounts.allows(job, wanted) {
            accounts.account(job).wanted = Some(wanted);
            self.0.changed.notify_all();
            let waited = self.wait(&mut accounts, job, wanted, cancel);
            accounts.account(job).wanted = None;
            self.0.changed.notify_all();
            waited?;
        }
        accounts.account(job).demand = wanted;
        self.announce(&accounts);
        Ok(())
    }

    fn wait(
        &self,
        accounts: &mut MutexGuard<'_, Accounts>,
        job: JobNumber,
        wanted: Demand,
        cancel: &Cancel,
    ) -> Result<()> {
        let start = Instant::now();
        loop {
            cancel.check()?;
            match accounts.turn(job, wanted) {
                Turn::Take => return Ok(()),
                Turn::Wait if start.elapsed() < self.0.patience => self.0.changed.wait_for(accounts, POLL),
                Turn::Wait | Turn::GiveWay => return Err(overloaded(accounts.charge(wanted), accounts.size)),
            };
        }
    }
}

/// Refuses work that no wait could make room for.
pub(super) fn check_size(needed: usize, size: usize) -> Result<()> {
    if needed <= size {
        return Ok(());
    }
    Err(Reason::LimitExceeded
        .because(format_args!("the work needs at least {}, and `--memory` is {}", show(needed), show(size)))
        .remedy("Raise `--memory`, or fit with fewer folds, categories or features"))
}

fn overloaded(wanted: usize, size: usize) -> Error {
    Reason::Overloaded
        .because(format_args!(
            "the work needs {} of the {} of `--memory`, and other work is using it",
            show(wanted),
            show(size)
        ))
        .remedy("Try again shortly, or run less at once")
}

fn show(bytes: usize) -> ByteSize {
    ByteSize(bytes as u64)
}
