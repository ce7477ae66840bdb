//! The pool, and the jobs that share it.

use std::sync::Mutex;
use std::time::Duration;

use fitstore_core::cancel::Cancel;
use fitstore_core::error::Reason;
use fitstore_core::memory::{Pool, Pressure};

use super::work::*;
use crate::support::*;

#[test]
fn a_job_waits_for_room_and_may_then_have_the_whole_pool() {
    let pool = Pool::new(1600);
    let first = job(&pool).need(1).unwrap();
    assert_eq!(reason(job(&pool).need(1601)), Some(Reason::LimitExceeded));
    std::thread::scope(|scope| {
        let second = scope.spawn(|| job(&pool).need(1600));
        eventually(|| pool.waiting() == 1);
        assert_eq!(pool.used(), 1);
        drop(first);
        let _second = second.join().unwrap().unwrap();
        assert_eq!(pool.used(), 1600);
    });
    assert_eq!(pool.used(), 0);
}

#[test]
fn a_wait_ends_when_it_is_cancelled_or_too_long() {
    let pool = Pool::new(1600);
    let _full = job(&pool).need(1600).unwrap();
    let cancel = Cancel::default();
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| pool.job(cancel.clone()).need(1));
        eventually(|| pool.waiting() == 1);
        cancel.cancel();
        assert_eq!(reason(waiter.join().unwrap()), Some(Reason::Cancelled));
    });
    assert_eq!(pool.waiting(), 0);

    let impatient = Pool::with_patience(1600, Duration::ZERO);
    let _full = job(&impatient).need(1600).unwrap();
    assert_eq!(reason(job(&impatient).need(1)), Some(Reason::Overloaded));
}

#[test]
fn of_jobs_that_wait_for_each_other_the_youngest_gives_way() {
    let pool = Pool::new(1600);
    let _idle = job(&pool).need(10).unwrap();
    let leases = [390; 3].map(|bytes| job(&pool).need(bytes).unwrap());
    let growing = leases.map(|mut lease| std::thread::spawn(move || reason(lease.resize(1100, 0))));
    assert_eq!(growing.map(|thread| thread.join().unwrap()), [None, None, Some(Reason::Overloaded)]);
}

#[test]
fn jobs_that_grow_to_half_the_pool_all_succeed() {
    let pool = Pool::new(1600);
    let grow = || {
        let mut lease = job(&pool).lease();
        for bytes in (50..=800).step_by(50) {
            lease.resize(bytes, 0).unwrap();
            assert!(pool.used() <= 1600);
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    std::thread::scope(|scope| (0..12).for_each(|_| drop(scope.spawn(grow))));
}

#[test]
fn only_small_jobs_pass_one_that_waits() {
    let pool = Pool::new(1600);
    let first = job(&pool).need(1000).unwrap();
    std::thread::scope(|scope| {
        let second = scope.spawn(|| job(&pool).need(1500));
        eventually(|| pool.waiting() == 1);
        assert!(job(&pool).lease().try_resize(100, 0));
        assert!(!job(&pool).lease().try_resize(200, 0));
        drop(first);
        assert!(second.join().unwrap().is_ok());
    });
}

#[test]
fn urgent_work_overdraws_a_full_pool_one_at_a_time() {
    let pool = Pool::new(1600);
    let _full = job(&pool).need(1600).unwrap();
    let first = pool.urgent(300).unwrap();
    std::thread::scope(|scope| {
        let second = scope.spawn(|| pool.urgent(200));
        eventually(|| pool.waiting() == 1);
        assert_eq!(pool.used(), 1900);
        drop(first);
        let _second = second.join().unwrap().unwrap();
        assert_eq!(pool.used(), 1800);
    });
}

#[test]
fn a_pool_says_when_it_fills_and_empties() {
    static TOLD: Mutex<Vec<Pressure>> = Mutex::new(Vec::new());
    let mut lease = job(&Pool::watched(1200, |pressure| TOLD.lock().unwrap().push(pressure))).lease();
    for (bytes, changes) in [(400, 0), (401, 1), (1200, 1), (301, 1), (300, 2)] {
        lease.resize(bytes, 0).unwrap();
        assert_eq!(*TOLD.lock().unwrap(), [Pressure::High, Pressure::Low][..changes]);
    }
}
