//! The use case that each RPC asks for.

use crate::service::UseCase::{self, *};
use crate::service::{Cost, Role};

/// A method of some gRPC service.
#[derive(Debug)]
pub(super) struct Rpc {
    path: &'static str,
    pub use_case: UseCase,
}

const fn rpc(path: &'static str, use_case: UseCase) -> Rpc {
    Rpc { path, use_case }
}

/// The busiest first.
static RPCS: &[Rpc] = &[
    rpc("/fitstore.v1.TransformService/Transform", TransformRows),
    rpc("/inference.GRPCInferenceService/ModelInfer", TransformRows),
    rpc("/fitstore.v1.TransformService/TransformStream", TransformRows),
    rpc("/fitstore.v1.TransformService/GetSignature", GetSignature),
    rpc("/fitstore.v1.TransformService/Explain", ExplainRow),
    rpc("/grpc.health.v1.Health/Check", CheckHealth),
    rpc("/grpc.health.v1.Health/Watch", CheckHealth),
    rpc("/inference.GRPCInferenceService/ServerLive", CheckHealth),
    rpc("/inference.GRPCInferenceService/ServerReady", CheckHealth),
    rpc("/inference.GRPCInferenceService/ServerMetadata", DescribeApi),
    rpc("/inference.GRPCInferenceService/ModelReady", ProbeVersion),
    rpc("/inference.GRPCInferenceService/ModelMetadata", GetSignature),
    rpc("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", DescribeApi),
    rpc("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", DescribeApi),
    rpc("/fitstore.v1.FleetService/Watch", WatchHub),
    rpc("/fitstore.v1.FleetService/FetchFit", FetchFit),
    rpc("/fitstore.v1.FleetService/Forward", ReceiveShipment),
    rpc("/fitstore.v1.FitService/Fit", FitPipeline),
    rpc("/fitstore.v1.FitService/Update", UpdateVersion),
    rpc("/fitstore.v1.FitService/CheckSpec", CheckSpec),
    rpc("/fitstore.v1.StatisticsService/Observe", ObserveSplit),
    rpc("/fitstore.v1.StatisticsService/GetDrift", GetDrift),
    rpc("/fitstore.v1.StatisticsService/Resmooth", ResmoothVersion),
    rpc("/fitstore.v1.StatisticsService/GetReport", GetReport),
    rpc("/fitstore.v1.RegistryService/ListPipelines", ListPipelines),
    rpc("/fitstore.v1.RegistryService/ListVersions", ListVersions),
    rpc("/fitstore.v1.RegistryService/GetVersion", GetVersion),
    rpc("/fitstore.v1.RegistryService/GetTable", GetTable),
    rpc("/fitstore.v1.RegistryService/DiffVersions", DiffVersions),
    rpc("/fitstore.v1.RegistryService/DeleteVersion", DeleteVersion),
    rpc("/fitstore.v1.RegistryService/PublishDraft", PublishDraft),
    rpc("/fitstore.v1.RegistryService/ExportVersion", ExportVersion),
    rpc("/fitstore.v1.RegistryService/ImportVersion", ImportVersion),
    rpc("/fitstore.v1.RegistryService/SetAlias", MoveAlias),
    rpc("/fitstore.v1.RegistryService/RollbackAlias", MoveAlias),
    rpc("/fitstore.v1.RegistryService/RemoveAlias", MoveAlias),
    rpc("/fitstore.v1.RegistryService/ListAliasMoves", ListAliasMoves),
    rpc("/fitstore.v1.RegistryService/Check", CheckStore),
    rpc("/fitstore.v1.RegistryService/Repair", RepairStore),
    rpc("/fitstore.v1.RegistryService/Backup", BackUpStore),
    rpc("/fitstore.v1.AuditService/ListRecords", SearchJournal),
    rpc("/fitstore.v1.AuditService/Verify", VerifyRecords),
];

static UNLISTED: Rpc = rpc("/other", Unlisted);

impl Rpc {
    pub fn of(path: &str) -> &'static Self {
        RPCS.iter().find(|rpc| rpc.path == path).unwrap_or(&UNLISTED)
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        RPCS.iter().chain([&UNLISTED])
    }

    /// Its name in metrics and logs. An admin's ordinary calls are rare, and share one series.
    pub fn label(&self) -> &'static str {
        let is_rare = self.use_case.role() == Some(Role::Admin) && self.use_case.cost() == Cost::Call;
        &(if is_rare { UNLISTED.path } else { self.path })[1..]
    }
}

#[cfg(test)]
mod tests {
    use prost_reflect::DescriptorPool;

    use super::*;
    use crate::grpc::DESCRIPTORS;

    #[test]
    fn the_table_has_each_rpc_once_and_nothing_else() {
        let mut declared = Vec::new();
        for descriptors in [
            DESCRIPTORS,
            tonic_health::pb::FILE_DESCRIPTOR_SET,
            tonic_reflection::pb::v1::FILE_DESCRIPTOR_SET,
            tonic_reflection::pb::v1alpha::FILE_DESCRIPTOR_SET,
        ] {
            for service in DescriptorPool::decode(descriptors).unwrap().services() {
                declared.extend(service.methods().map(|method| format!("/{}/{}", service.full_name(), method.name())));
            }
        }
        let mut listed: Vec<_> = RPCS.iter().map(|rpc| rpc.path).collect();
        declared.sort();
        listed.sort();
        assert_eq!(listed, declared);
    }
}
