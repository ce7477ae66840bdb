//! How calls have gone, for the metrics and the log.

use std::time::Duration;

use http::HeaderMap;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use tonic::Status;
use tonic_types::StatusExt;

use super::methods::Method;

/// The reasons that are the server's fault and not the caller's.
const FAULTS: [&str; 3] = ["IO", "DAMAGED", "INTERNAL"];

/// In seconds. Prometheus guesses a quantile within its bucket, so an alert is exact only if its
/// threshold is a bucket's edge. These are the round numbers that thresholds are.
const BUCKETS: [f64; 18] =
    [25e-6, 50e-6, 1e-4, 25e-5, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

/// Timing a call must not allocate.
type MethodLabel = [(&'static str, &'static str); 1];

/// Every call's duration, and each failure's reason.
#[derive(Debug)]
pub(in crate::grpc) struct CallMetrics {
    pub durations: Family<MethodLabel, Histogram, fn() -> Histogram>,
    pub errors: Family<[(&'static str, String); 2], Counter>,
}

impl Default for CallMetrics {
    fn default() -> Self {
        let metrics =
            Self { durations: Family::new_with_constructor(|| Histogram::new(BUCKETS)), errors: Family::default() };
        // Prometheus sees no increase in a series that first appears as 1, so the first fault would go unseen.
        Method::all().for_each(|method| FAULTS.iter().for_each(|reason| metrics.count_errors(method, reason, 0)));
        metrics
    }
}

impl CallMetrics {
    pub(super) fn time_call(&self, method: &Method, duration: Duration) {
        self.durations.get_or_create(&[("method", method.name())]).observe(duration.as_secs_f64());
    }

    /// Counts and logs a failure, if `headers` report one. Its message may quote an input value,
    /// so only its reason and place are logged.
    pub(super) fn note_status(&self, method: &Method, headers: &HeaderMap) {
        if headers.get(Status::GRPC_STATUS).is_none_or(|code| code == "0") {
            return;
        }
        let Some(status) = Status::from_header_map(headers) else { return };
        let (reason, place) = status
            .get_details_error_info()
            .map_or((format!("{:?}", status.code()), Default::default()), |info| (info.reason, info.metadata));
        self.count_errors(method, &reason, 1);
        let method = method.name();
        if FAULTS.contains(&reason.as_str()) {
            tracing::error!(method, reason, cause = status.message(), "call failed");
        } else {
            let column = place.get("column").map(tracing::field::debug);
            tracing::debug!(method, reason, column, row = place.get("row"), "call refused");
        }
    }

    fn count_errors(&self, method: &Method, reason: &str, count: u64) {
        self.errors.get_or_create(&[("method", method.name().to_owned()), ("reason", reason.to_owned())]).inc_by(count);
    }
}
