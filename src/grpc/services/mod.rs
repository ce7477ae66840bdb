//! The services of `fitstore.v1`, one file each. They move data; the registry decides.

mod audit;
mod fit;
mod fleet;
mod registry;
mod statistics;
mod transform;

use tonic::service::Routes;

use super::api::Api;
use super::health::Health;
use super::inference::Inference;
use super::{oip, pb};
use crate::limits;

/// Every service that answers from the registry.
pub(super) fn routes(api: &Api, health: &Health) -> Routes {
    let most = limits::MESSAGE_BYTES.most;
    macro_rules! service {
        ($server:ty) => {
            service!($server, api.clone())
        };
        ($server:ty, $service:expr) => {
            <$server>::new($service).max_decoding_message_size(most).max_encoding_message_size(most)
        };
    }
    let inference = Inference { api: api.clone(), health: health.clone() };
    Routes::new(service!(pb::transform_service_server::TransformServiceServer<_>))
        .add_service(service!(pb::fit_service_server::FitServiceServer<_>))
        .add_service(service!(pb::registry_service_server::RegistryServiceServer<_>))
        .add_service(service!(pb::statistics_service_server::StatisticsServiceServer<_>))
        .add_service(service!(pb::audit_service_server::AuditServiceServer<_>))
        .add_service(service!(pb::fleet_service_server::FleetServiceServer<_>))
        .add_service(service!(oip::grpc_inference_service_server::GrpcInferenceServiceServer<_>, inference))
}

/// Text that protobuf leaves blank when it is not set.
fn given(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}
