//! Whether a server is live and ready, and the standard gRPC service that says so.
//!
//! A server is live unless only a restart can mend it. It is ready if it is live, and a call sent
//! to it now should succeed. Nothing is remembered, so it is ready again as soon as a cause is gone.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use tonic::metadata::MetadataValue;
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse, health_server};

use crate::cancel::Cancel;
use crate::supervise;

/// The metadata of a check's reply, with one value for each reason why it is not serving.
pub const REASON_KEY: &str = "fitstore-reason-bin";
/// Replies carry their reasons in headers, which clients commonly limit to 8 KiB.
const LONGEST_REASON: usize = 500;
const MOST_REASONS: usize = 8;
const WATCH_EVERY: Duration = Duration::from_millis(250);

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

/// What a health check asks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Probe {
    /// Whether the process should be left running.
    Liveness,
    /// Whether calls should be sent to it.
    Readiness,
}

impl Probe {
    /// The name of the service that a check gives to ask this.
    pub fn service(self) -> &'static str {
        match self {
            Self::Liveness => "liveness",
            Self::Readiness => "",
        }
    }

    fn of(request: &Request<HealthCheckRequest>) -> Result<Self, Status> {
        match request.get_ref().service.as_str() {
            service if service == Self::Liveness.service() => Ok(Self::Liveness),
            service if service == Self::Readiness.service() || SERVICES.contains(&service) => Ok(Self::Readiness),
            _ => Err(Status::not_found("the server has no such service")),
        }
    }
}

type Source = dyn Fn() -> Vec<String> + Send + Sync;

/// Everything that can keep a server from being ready.
#[derive(Clone, Default)]
pub(super) struct Health {
    closing: Cancel,
    sources: Vec<Arc<Source>>,
}

impl Health {
    /// The health of a server that raises `closing` when its shutdown begins.
    pub fn new(closing: Cancel) -> Self {
        Self { closing, sources: Vec::new() }
    }

    /// Makes it not ready for as long as `source` gives any reason. Anyone may read those.
    ///
    /// A source is asked several times a second, on the one thread that accepts connections. It must
    /// not touch the disk, nor take a lock that is held while the disk is used.
    pub fn unless<R: IntoIterator<Item: Display>>(mut self, source: impl Fn() -> R + Send + Sync + 'static) -> Self {
        self.sources.push(Arc::new(move || source().into_iter().map(|reason| reason.to_string()).collect()));
        self
    }

    /// Why `probe` fails. It passes if there is no reason.
    pub fn reasons(&self, probe: Probe) -> Vec<String> {
        let panicked = |name| format!("its {name} thread has panicked, so it needs a restart");
        let mut reasons: Vec<String> = supervise::panicked().into_iter().map(panicked).collect();
        if probe == Probe::Readiness {
            reasons.extend(self.is_closing().then(|| "it is shutting down".to_owned()));
            reasons.extend(self.sources.iter().flat_map(|source| source()));
        }
        reasons
    }

    pub fn passes(&self, probe: Probe) -> bool {
        self.reasons(probe).is_empty()
    }

    /// Logs each time that the server stops being ready, and is ready again. This never ends.
    pub async fn log_changes(&self) {
        let mut was_ready = true;
        loop {
            let reasons = self.reasons(Probe::Readiness);
            match (std::mem::replace(&mut was_ready, reasons.is_empty()), reasons.is_empty()) {
                (true, false) if !self.is_closing() => tracing::error!("not ready: {}", reasons.join("; ")),
                (false, true) => tracing::info!("ready again"),
                _ => {}
            }
            tokio::time::sleep(WATCH_EVERY).await;
        }
    }

    fn is_closing(&self) -> bool {
        self.closing.check().is_err()
    }
}

#[tonic::async_trait]
impl health_server::Health for Health {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(&self, request: Request<HealthCheckRequest>) -> Result<Response<HealthCheckResponse>, Status> {
        let reasons = self.reasons(Probe::of(&request)?);
        let mut response = Response::new(verdict(reasons.is_empty()));
        for reason in reasons.iter().take(MOST_REASONS) {
            let reason = &reason[..reason.floor_char_boundary(LONGEST_REASON)];
            response.metadata_mut().append_bin(REASON_KEY, MetadataValue::from_bytes(reason.as_bytes()));
        }
        Ok(response)
    }

    /// The stream ends at shutdown, which it would otherwise hold up.
    async fn watch(&self, request: Request<HealthCheckRequest>) -> Result<Response<Self::WatchStream>, Status> {
        let probe = Probe::of(&request)?;
        let next = move |(health, last): (Self, Option<bool>)| async move {
            loop {
                let is_closing = health.is_closing();
                let passes = health.passes(probe);
                if last != Some(passes) {
                    return Some((Ok(verdict(passes)), (health, Some(passes))));
                }
                if is_closing {
                    return None;
                }
                tokio::time::sleep(WATCH_EVERY).await;
            }
        };
        Ok(Response::new(stream::unfold((self.clone(), None), next).boxed()))
    }
}

fn verdict(passes: bool) -> HealthCheckResponse {
    HealthCheckResponse { status: if passes { ServingStatus::Serving } else { ServingStatus::NotServing }.into() }
}
