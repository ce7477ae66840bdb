//! How calls have gone, for the metrics and the log.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;

/// The reasons that are the server's fault and not the caller's.
const FAULTS: [&str; 3] = ["IO", "DAMAGED", "INTERNAL"];

/// In seconds. Prometheus guesses a quantile within its bucket, so an alert is exact only if its
/// threshold is a bucket's edge. These are the round numbers that thresholds are.
const BUCKETS: [f64; 18] =
    [25e-6, 50e-6, 1e-4, 25e-5, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

/// Timing a call must not allocate, and a caller must not be able to invent a label.
type MethodLabel = [(&'static str, &'static str); 1];

/// Every call's duration, and each failure's reason. Each door has its own names for its methods.
#[derive(Debug)]
pub struct CallMetrics {
    /// From a call's arrival to the start of its reply.
    pub durations: Family<MethodLabel, Histogram, fn() -> Histogram>,
    /// By method and reason.
    pub errors: Family<[(&'static str, String); 2], Counter>,
}

/// What a caller was told of a call that failed.
#[derive(Debug)]
pub struct Failure<'a> {
    /// The stable name of its reason.
    pub reason: &'a str,
    /// It may quote an input value, so it is logged only for a fault of the server's.
    pub message: &'a str,
    /// The column at fault.
    pub column: Option<&'a str>,
    /// The row at fault.
    pub row: Option<&'a str>,
}

impl Default for CallMetrics {
    fn default() -> Self {
        Self { durations: Family::new_with_constructor(|| Histogram::new(BUCKETS)), errors: Family::default() }
    }
}

impl CallMetrics {
    /// Starts a method's faults at zero. Prometheus sees no increase in a series that first appears as 1.
    pub fn declare(&self, method: &'static str) {
        FAULTS.iter().for_each(|reason| self.count_errors(method, reason, 0));
    }

    /// Notes how long a call took to start its reply.
    pub fn time_call(&self, method: &'static str, duration: Duration) {
        self.durations.get_or_create(&[("method", method)]).observe(duration.as_secs_f64());
    }

    /// Counts and logs a failure.
    pub fn note_failure(&self, method: &'static str, failure: &Failure<'_>) {
        let &Failure { reason, message, column, row } = failure;
        self.count_errors(method, reason, 1);
        if FAULTS.contains(&reason) {
            tracing::error!(method, reason, cause = message, "call failed");
        } else {
            tracing::debug!(method, reason, column = column.map(tracing::field::debug), row, "call refused");
        }
    }

    fn count_errors(&self, method: &str, reason: &str, count: u64) {
        self.errors.get_or_create(&[("method", method.to_owned()), ("reason", reason.to_owned())]).inc_by(count);
    }
}
