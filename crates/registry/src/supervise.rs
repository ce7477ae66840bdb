//! Background threads that are watched, so that a panic in one cannot go unnoticed.
//!
//! A thread that has panicked is not started again, since what it guarded may be half changed. The
//! server's health checks name it instead, and whoever runs the process restarts that.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::JoinHandle;

use fitstore_core::error::{Context, Reason, Result};
use parking_lot::Mutex;

static PANICKED: Mutex<Vec<&'static str>> = Mutex::new(Vec::new());

/// Runs `work` on a new thread called `name`. Joining it succeeds even if `work` panicked.
pub fn spawn(name: &'static str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let watched = move || {
        // The panic's own message is already on standard error.
        if catch_unwind(AssertUnwindSafe(work)).is_err() {
            PANICKED.lock().push(name);
            tracing::error!(thread = name, "a background thread has panicked, and the process needs a restart");
        }
    };
    let builder = std::thread::Builder::new().name(name.to_owned());
    builder.spawn(watched).context(Reason::Io, format_args!("cannot start the {name} thread"))
}

/// The names of this process's threads that have panicked.
pub fn panicked() -> Vec<&'static str> {
    PANICKED.lock().clone()
}
