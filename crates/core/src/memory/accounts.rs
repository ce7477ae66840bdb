//! Who holds how much of a pool, and the rules for who may have more.

use std::collections::BTreeMap;

/// Jobs are numbered in the order that they began.
pub(super) type JobNumber = u64;

/// What a job's leases add up to.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Demand {
    /// Bytes that it is refused for, if they are more than the pool.
    pub needed: usize,
    /// Further bytes that are only an estimate, and so never a reason to refuse.
    pub estimated: usize,
    /// The least that it holds, so that its later leases need not wait.
    pub reserved: usize,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Account {
    pub demand: Demand,
    /// What it is waiting to hold instead.
    pub wanted: Option<Demand>,
    /// See [`Pool::urgent`](super::Pool::urgent).
    pub is_urgent: bool,
}

/// The answer to a job that waits.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Turn {
    Take,
    Wait,
    /// The jobs that wait are in each other's way, and this one must end so that the others can.
    GiveWay,
}

#[derive(Debug)]
pub(super) struct Accounts {
    pub size: usize,
    pub accounts: BTreeMap<JobNumber, Account>,
    pub next_job: JobNumber,
}

impl Accounts {
    pub fn account(&mut self, job: JobNumber) -> &mut Account {
        self.accounts.get_mut(&job).expect("a job has an account until it ends")
    }

    /// What `demand` takes of the pool. Estimates leave an eighth, or one that is too high would
    /// wait for every small job to end, idle ones included.
    pub fn charge(&self, demand: Demand) -> usize {
        let in_all = demand.needed.saturating_add(demand.estimated).max(demand.reserved);
        in_all.min(self.size - self.size / 8).max(demand.needed)
    }

    pub fn used(&self) -> usize {
        self.accounts.values().map(|account| self.charge(account.demand)).sum()
    }

    /// The jobs that wait, oldest first, and what each wants.
    pub fn waiting(&self) -> impl DoubleEndedIterator<Item = (JobNumber, Demand)> {
        self.accounts.iter().filter_map(|(&job, account)| Some((job, account.wanted?)))
    }

    /// What would be in use if `job` had what it `wanted`.
    pub fn used_with(&self, job: JobNumber, wanted: Demand) -> usize {
        (self.used() - self.held_by(job)).saturating_add(self.charge(wanted))
    }

    /// Whether `job` may have what it `wanted` at once.
    ///
    /// All jobs but the largest share half of the pool. The largest can thus always grow to the
    /// other half, so jobs that need no more than that never come to wait for each other.
    ///
    /// A job that becomes large queues behind older ones, or a stream of newcomers could starve
    /// them. Small jobs and those that are already large go on, since they free memory by ending.
    pub fn allows(&self, job: JobNumber, wanted: Demand) -> bool {
        let held = self.held_by(job);
        let charge = self.charge(wanted);
        if charge <= held {
            return true;
        }
        if self.accounts[&job].is_urgent {
            let is_at_work = |(&other, account): (&JobNumber, &Account)| account.is_urgent && self.held_by(other) > 0;
            return self.has_room(job, wanted) || !self.accounts.iter().any(is_at_work);
        }
        let used = self.used_with(job, wanted);
        let others = self.accounts.keys().filter(|&&other| other != job).map(|&other| self.held_by(other));
        let largest_other = others.max().unwrap_or(0);
        let is_largest = held > 0 && held >= largest_other;
        let leaves_half = used - largest_other.max(charge) <= self.size / 2;
        let becomes_large = (held..charge).contains(&(self.size / 16));
        let is_queued = becomes_large && self.waiting().any(|(other, _)| other < job);
        used <= self.size && (is_largest || (leaves_half && !is_queued))
    }

    /// What `job`, which waits for what it `wanted`, is to do now.
    pub fn turn(&self, job: JobNumber, wanted: Demand) -> Turn {
        if self.allows(job, wanted) {
            return Turn::Take;
        }
        let later = self.once_the_others_end();
        if later.waiting().any(|(other, wanted)| later.allows(other, wanted)) {
            return Turn::Wait;
        }
        // No end of other work would help, so only room matters now.
        let oldest_with_room = later.waiting().find(|&(other, wanted)| later.has_room(other, wanted));
        let youngest_holder = later.waiting().rfind(|&(other, _)| later.held_by(other) > 0);
        match (oldest_with_room, youngest_holder) {
            (Some((oldest, _)), _) if oldest == job && self.has_room(job, wanted) => Turn::Take,
            (None, Some((youngest, _))) if youngest == job => Turn::GiveWay,
            _ => Turn::Wait,
        }
    }

    /// The accounts as they would be with only the jobs that wait.
    fn once_the_others_end(&self) -> Self {
        let waiting = self.accounts.iter().filter(|(_, account)| account.wanted.is_some());
        Self { accounts: waiting.map(|(&job, &account)| (job, account)).collect(), ..*self }
    }

    fn held_by(&self, job: JobNumber) -> usize {
        self.charge(self.accounts[&job].demand)
    }

    fn has_room(&self, job: JobNumber, wanted: Demand) -> bool {
        self.used_with(job, wanted) <= self.size
    }
}
