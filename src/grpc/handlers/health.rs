//! The standard health service.

use futures_util::stream::{self, BoxStream, StreamExt};
use tonic::metadata::MetadataValue;
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse, health_server};

use super::exchange::{Handlers, Reply, open};
use crate::service::{Admitted, Probe, to};

/// The metadata of a check's reply, with one value for each reason why it fails.
pub const REASON_KEY: &str = "fitstore-reason-bin";
/// Replies carry their reasons in headers, which clients commonly limit to 8 KiB.
const LONGEST_REASON: usize = 500;
const MOST_REASONS: usize = 8;

/// The services whose readiness a check may ask for, besides the whole server's.
const SERVICES: [&str; 7] = [
    "fitstore.v1.AuditService",
    "fitstore.v1.FitService",
    "fitstore.v1.FleetService",
    "fitstore.v1.RegistryService",
    "fitstore.v1.StatisticsService",
    "fitstore.v1.TransformService",
    "inference.GRPCInferenceService",
];

/// The name of the service that a check gives to ask for `probe`.
pub fn service_name(probe: Probe) -> &'static str {
    match probe {
        Probe::Liveness => "liveness",
        Probe::Readiness => "",
    }
}

#[tonic::async_trait]
impl health_server::Health for Handlers {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(&self, request: Request<HealthCheckRequest>) -> Reply<HealthCheckResponse> {
        let (admitted, request) = open::<to::CheckHealth, _>(request)?;
        let reasons = admitted.health().reasons(probe_of(&request)?);
        let mut response = Response::new(verdict(reasons.is_empty()));
        for reason in reasons.iter().take(MOST_REASONS) {
            let reason = &reason[..reason.floor_char_boundary(LONGEST_REASON)];
            response.metadata_mut().append_bin(REASON_KEY, MetadataValue::from_bytes(reason.as_bytes()));
        }
        Ok(response)
    }

    async fn watch(&self, request: Request<HealthCheckRequest>) -> Reply<Self::WatchStream> {
        let (admitted, request) = open::<to::CheckHealth, _>(request)?;
        let probe = probe_of(&request)?;
        let next = move |(admitted, last): (Admitted<to::CheckHealth>, Option<bool>)| async move {
            let passes = admitted.health().next_change(probe, last).await?;
            Some((Ok(verdict(passes)), (admitted, Some(passes))))
        };
        Ok(Response::new(stream::unfold((admitted, None), next).boxed()))
    }
}

fn probe_of(request: &HealthCheckRequest) -> Result<Probe, Status> {
    match request.service.as_str() {
        service if service == service_name(Probe::Liveness) => Ok(Probe::Liveness),
        service if service == service_name(Probe::Readiness) || SERVICES.contains(&service) => Ok(Probe::Readiness),
        _ => Err(Status::not_found("the server has no such service")),
    }
}

fn verdict(passes: bool) -> HealthCheckResponse {
    HealthCheckResponse { status: if passes { ServingStatus::Serving } else { ServingStatus::NotServing }.into() }
}
