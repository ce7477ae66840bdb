//! Which threads do heavy work, so that a transform never waits for a fit.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use fitstore_core::error::{Context, Reason, Result};
use jiff::Timestamp;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Large transforms have threads of their own, and so never queue behind a fit.
static TRANSFORMS: LazyLock<ThreadPool> = LazyLock::new(|| pool("transform", || {}));
/// For fits while the server is busy. They run only when nothing else wants to, which is why they
/// are not used always: any other program could then starve a fit.
static GIVING_WAY: LazyLock<ThreadPool> = LazyLock::new(|| pool("fit", give_way));

/// A server is busy if it has answered this many transforms within about two seconds.
const BUSY_CALLS: u64 = 32;
static CALLS: AtomicU64 = AtomicU64::new(0);
/// The second in which each of the last two runs of that many began, the earlier first.
static MARKS: [AtomicI64; 2] = [AtomicI64::new(0), AtomicI64::new(0)];

/// Runs `work` on a thread that may block.
pub(super) async fn off_runtime<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.context(Reason::Internal, "the work stopped unexpectedly")?
}

/// Notes that a transform is being answered.
pub(super) fn note_transform() {
    if CALLS.fetch_add(1, Relaxed).is_multiple_of(BUSY_CALLS) {
        MARKS[0].store(MARKS[1].swap(Timestamp::now().as_second(), Relaxed), Relaxed);
    }
}

/// Runs a large transform. This blocks.
pub(super) fn as_transform<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    TRANSFORMS.install(work)
}

/// Runs part of a fit, giving way to transforms if there are many. This blocks.
pub(super) fn as_fit<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let is_busy = Timestamp::now().as_second() - MARKS[0].load(Relaxed) <= 2;
    if is_busy { GIVING_WAY.install(work) } else { work() }
}

fn pool(name: &'static str, start: fn()) -> ThreadPool {
    let builder = ThreadPoolBuilder::new().thread_name(move |index| format!("{name}-{index}"));
    builder.start_handler(move |_| start()).build().expect("threads can be started")
}

/// Only on Linux does a thread have a scheduling policy of its own.
fn give_way() {
    #[cfg(target_os = "linux")]
    {
        use thread_priority::{NormalThreadSchedulePolicy::Idle, ThreadPriority, ThreadSchedulePolicy::Normal};
        let thread = thread_priority::thread_native_id();
        if let Err(error) = thread_priority::set_thread_priority_and_policy(thread, ThreadPriority::Min, Normal(Idle)) {
            tracing::debug!(?error, "fits cannot give way to transforms");
        }
    }
}
