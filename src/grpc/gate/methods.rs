//! Who may call each method, and which limits it counts against.

use super::tokens::Role::{self, Admin, Follow, Serve};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cost {
    /// A health check, which must answer even when the server is full.
    Probe,
    Call,
    /// A call that also counts against `--max-fits`.
    Fit,
}

#[derive(Debug)]
pub(super) struct Method {
    path: &'static str,
    /// The least role that may call it; `None` if anyone may.
    pub role: Option<Role>,
    pub cost: Cost,
}

const fn call(path: &'static str, role: Role) -> Method {
    Method { path, role: Some(role), cost: Cost::Call }
}

const fn fit(path: &'static str) -> Method {
    Method { path, role: Some(Admin), cost: Cost::Fit }
}

const fn probe(path: &'static str) -> Method {
    Method { path, role: None, cost: Cost::Probe }
}

/// The busiest first. A method that is not here is [`OTHER`].
static METHODS: [Method; 20] = [
    call("/fitstore.v1.TransformService/Transform", Serve),
    call("/inference.GRPCInferenceService/ModelInfer", Serve),
    call("/fitstore.v1.TransformService/TransformStream", Serve),
    call("/fitstore.v1.TransformService/GetSignature", Serve),
    call("/inference.GRPCInferenceService/ModelMetadata", Serve),
    call("/inference.GRPCInferenceService/ModelReady", Serve),
    call("/inference.GRPCInferenceService/ServerMetadata", Serve),
    call("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", Serve),
    call("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", Serve),
    probe("/grpc.health.v1.Health/Check"),
    probe("/inference.GRPCInferenceService/ServerLive"),
    probe("/inference.GRPCInferenceService/ServerReady"),
    probe("/grpc.health.v1.Health/Watch"),
    call("/fitstore.v1.FleetService/Watch", Follow),
    call("/fitstore.v1.FleetService/FetchFit", Follow),
    call("/fitstore.v1.FleetService/Forward", Follow),
    fit("/fitstore.v1.FitService/Fit"),
    fit("/fitstore.v1.StatisticsService/Observe"),
    fit("/fitstore.v1.StatisticsService/Resmooth"),
    fit("/fitstore.v1.RegistryService/ImportVersion"),
];

/// Whatever is not listed needs the highest role, so a new method cannot be left open by mistake.
static OTHER: Method = call("/other", Admin);

impl Method {
    pub fn of(path: &str) -> &'static Self {
        METHODS.iter().find(|method| method.path == path).unwrap_or(&OTHER)
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        METHODS.iter().chain([&OTHER])
    }

    /// Its label in metrics and logs. Callers cannot invent one.
    pub fn name(&self) -> &'static str {
        &self.path[1..]
    }
}
