//! The services that a request can reach.

use fitstore_core::error::{Context, Reason, Result};
use fitstore_core::limits;
use tonic::service::Routes;
use tonic_health::pb::health_server::HealthServer;

use super::exchange::Handlers;
use crate::grpc::{DESCRIPTORS, oip, pb};

/// Every service that answers from the store.
pub(in crate::grpc) fn store_routes() -> Routes {
    let most = limits::MESSAGE_BYTES.most;
    macro_rules! service {
        ($server:ty) => {
            <$server>::new(Handlers).max_decoding_message_size(most).max_encoding_message_size(most)
        };
    }
    Routes::new(service!(pb::transform_service_server::TransformServiceServer<_>))
        .add_service(service!(pb::fit_service_server::FitServiceServer<_>))
        .add_service(service!(pb::registry_service_server::RegistryServiceServer<_>))
        .add_service(service!(pb::statistics_service_server::StatisticsServiceServer<_>))
        .add_service(service!(pb::audit_service_server::AuditServiceServer<_>))
        .add_service(service!(pb::fleet_service_server::FleetServiceServer<_>))
        .add_service(service!(oip::grpc_inference_service_server::GrpcInferenceServiceServer<_>))
}

/// Those, with health and reflection.
pub(in crate::grpc) fn server_routes() -> Result<Routes> {
    let reflection = || {
        let builder = tonic_reflection::server::Builder::configure().register_encoded_file_descriptor_set(DESCRIPTORS);
        builder.register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let routes = store_routes()
        .add_service(HealthServer::new(Handlers))
        .add_service(reflection().build_v1().context(Reason::Internal, "bad descriptors")?)
        .add_service(reflection().build_v1alpha().context(Reason::Internal, "bad descriptors")?);
    Ok(routes.prepare())
}
