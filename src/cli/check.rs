//! `check`, and `repair`, which ends with one.

use clap::Args;
use fitstore_core::error::{Reason, Result};
use fitstore_registry::store::salvage;

use super::calls::call;
use super::connection::{Global, Holder};
use super::ending::Conclusion;
use super::{phrase, print};
use crate::grpc::pb;

#[derive(Debug, Args)]
pub(super) struct CheckCommand {}

impl CheckCommand {
    pub fn run(self, global: &Global) -> Result<Conclusion> {
        let found = match global.connect() {
            Ok(connection) => call(connection.client.registry().check(pb::CheckRequest {}))?,
            Err(error) if error.reason() == Reason::Damaged => {
                if !global.json {
                    return print::line(format_args!("damaged: {error}")).map(|()| Conclusion::Failed);
                }
                pb::CheckResponse { problems: vec![error.to_string()], ..Default::default() }
            }
            Err(error) => return Err(error),
        };
        if global.json { print::json(&found) } else { print_findings(&found) }?;
        Ok(conclusion(&found))
    }
}

#[derive(Debug, Args)]
pub(super) struct RepairCommand {
    /// The store has gone back in time in a way that it cannot see, as a restored disk snapshot has.
    /// Skip the numbers that it may have forgotten, and take back what its followers have
    #[arg(long)]
    restored: bool,
}

impl RepairCommand {
    pub fn run(self, global: &Global) -> Result<Conclusion> {
        let mut salvaged = Vec::new();
        if global.server.is_none() {
            global.directory().require_existing()?;
            if let Holder::Us(lock) = global.find_holder()? {
                salvaged = salvage(&lock)?;
            }
        }
        let mut reply =
            call(global.connect()?.client.registry().repair(pb::RepairRequest { restored: self.restored }))?;
        reply.repairs.splice(..0, salvaged);
        let found = reply.check.clone().unwrap_or_default();
        if global.json {
            print::json(&reply)?;
        } else {
            reply.repairs.iter().try_for_each(|repair| print::line(format_args!("repaired: {repair}")))?;
            print_findings(&found)?;
        }
        Ok(conclusion(&found))
    }
}

fn print_findings(found: &pb::CheckResponse) -> Result<()> {
    found.losses.iter().try_for_each(|loss| print::line(format_args!("lost: {loss}")))?;
    found.problems.iter().try_for_each(|problem| print::line(format_args!("damaged: {problem}")))?;
    let versions = phrase::count(found.versions, "version");
    let records = phrase::count(found.records, "journal record");
    let torn = match found.torn_writes {
        0 => String::new(),
        writes => format!("; passed over {}", phrase::count(writes, "torn write")),
    };
    print::line(format_args!("sound: {versions} and {records}{torn}"))
}

fn conclusion(found: &pb::CheckResponse) -> Conclusion {
    if found.problems.is_empty() { Conclusion::Passed } else { Conclusion::Failed }
}
