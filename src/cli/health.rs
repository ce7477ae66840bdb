//! `health`.

use std::time::Duration;

use clap::Args;
use fitstore_core::error::{Reason, Result};
use serde_json::json;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;

use super::calls::RUNTIME;
use super::connection::Global;
use super::print;
use crate::grpc::{Client, REASON_KEY, service_name};
use crate::service::Probe;

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, Args)]
pub(super) struct HealthCommand {
    /// Ask only whether the server should be left running. It fails only if a restart is needed
    #[arg(long)]
    live: bool,
}

impl HealthCommand {
    pub fn run(self, global: &Global) -> Result<()> {
        let probe = if self.live { Probe::Liveness } else { Probe::Readiness };
        let check = async {
            let client = match &global.server {
                Some(address) => Client::connect(address, &global.credential_files().read()?).await?,
                None => Client::connect_unix(global.directory().socket()?.as_ref()).await?,
            };
            Result::<_>::Ok(
                client.health().check(HealthCheckRequest { service: service_name(probe).to_owned() }).await?,
            )
        };
        let silence = |_| Reason::Unavailable.because(format_args!("the server did not answer in {PATIENCE:?}"));
        let reply = RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, check).await }).map_err(silence)??;
        if reply.get_ref().status() == ServingStatus::Serving {
            return print::line(if global.json { r#"{"status":"serving"}"# } else { "serving" });
        }

        let values = reply.metadata().get_all_bin(REASON_KEY);
        let reasons: Vec<String> = values
            .iter()
            .flat_map(|value| value.to_bytes())
            .map(|text| String::from_utf8_lossy(&text).into())
            .collect();
        if global.json {
            print::line(json!({"status": "not_serving", "reasons": reasons}))?;
        }
        let state = if self.live { "live" } else { "ready" };
        let reasons = print::harmless(&reasons.join("; "));
        Err(Reason::Unavailable.because(format_args!("the server is not {state}: {reasons}")))
    }
}
