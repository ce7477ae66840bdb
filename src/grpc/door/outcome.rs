//! Reads how a call went from its status.

use http::HeaderMap;
use tonic::Status;
use tonic_types::StatusExt;

use super::rpcs::Rpc;
use crate::service::{CallMetrics, Failure};

/// Tells `metrics` of a failure, if `headers` report one.
pub(super) fn note_status(metrics: &CallMetrics, rpc: &Rpc, headers: &HeaderMap) {
    if headers.get(Status::GRPC_STATUS).is_none_or(|code| code == "0") {
        return;
    }
    let Some(status) = Status::from_header_map(headers) else { return };
    let info = status.get_details_error_info();
    let code = format!("{:?}", status.code());
    let place = |part| info.as_ref()?.metadata.get(part).map(String::as_str);
    let failure = Failure {
        reason: info.as_ref().map_or(&code, |info| &info.reason),
        message: status.message(),
        column: place("column"),
        row: place("row"),
    };
    metrics.note_failure(rpc.label(), &failure);
}
