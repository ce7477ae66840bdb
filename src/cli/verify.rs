//! `verify`.

use std::collections::BTreeSet;

use clap::Args;
use fitstore_core::error::Result;
use fitstore_core::frame::ValueType;

use super::calls::upload;
use super::connection::{Global, StoreConnection};
use super::ending::Conclusion;
use super::input::{self, InputFile};
use super::messages::messages;
use super::pages::for_each_page;
use super::progress::ProgressMeter;
use super::{phrase, print};
use crate::files::Wanted;
use crate::grpc::pb;

#[derive(Debug, Args)]
pub(super) struct VerifyCommand {
    #[command(flatten)]
    input: InputFile,
    /// The request whose input DATA is
    #[arg(long, value_name = "ID")]
    request: String,
    /// Verify only this entity's rows. DATA then needs no others
    #[arg(long, value_name = "KEY")]
    entity: Option<String>,
}

impl VerifyCommand {
    pub fn run(self, global: &Global) -> Result<Conclusion> {
        let data = self.input.open()?;
        let connection = global.connect()?;
        let progress = ProgressMeter::new();
        let first =
            pb::VerifyRequest { request_id: self.request, entity: self.entity.unwrap_or_default(), batch: None };
        let rows = self.input.rows(&data, &wanted(&connection, &first)?, &progress)?;
        let messages = messages(first, rows, |batch| pb::VerifyRequest { batch: Some(batch), ..Default::default() });
        let reply =
            upload(messages, async |requests| Ok(connection.client.audit().verify(requests).await?.into_inner()));
        progress.clear();
        let reply = reply?;
        if global.json {
            print::json(&reply)?;
        }
        for verdict in reply.verdicts.into_iter().filter(|_| !global.json) {
            let record = verdict.record.unwrap_or_default();
            let served = format!(
                "what {} served at {}",
                phrase::name(&record.pipeline, record.version, &record.digest),
                phrase::time(record.time)
            );
            print::line(match verdict.matches {
                true => format!("match: the features of {} are {served}", phrase::count(verdict.rows, "row")),
                false => format!("MISMATCH with {served}: {}", verdict.difference),
            })?;
        }
        Ok(if reply.matches { Conclusion::Passed } else { Conclusion::Failed })
    }
}

/// The columns of every version that answered under this request id. Those that they all read
/// are required.
fn wanted(connection: &StoreConnection, request: &pb::VerifyRequest) -> Result<Wanted> {
    let mut references = BTreeSet::new();
    let mut entity_columns = BTreeSet::new();
    let search = pb::ListRecordsRequest {
        request_id: request.request_id.clone(),
        entity: request.entity.clone(),
        ..Default::default()
    };
    for_each_page(connection, search, |records| {
        references.extend(records.iter().map(|record| format!("{}@{}", record.pipeline, record.digest)));
        entity_columns.extend(records.iter().map(|record| record.entity_column.clone()));
        Ok(())
    })?;
    // If the request or a version is gone, the verification itself says so.
    let versions: Vec<_> = references.iter().filter_map(|reference| connection.signature(reference).ok()).collect();
    let inputs = versions.iter().flat_map(|version| &version.inputs);
    let (required, optional): (Vec<_>, Vec<_>) =
        inputs.partition(|input| versions.iter().all(|version| version.inputs.contains(input)));
    let optional =
        optional.into_iter().map(Into::into).chain(entity_columns.into_iter().map(|name| (name, ValueType::Category)));
    Ok(Wanted {
        required: required.into_iter().map(Into::into).collect(),
        optional: optional.collect(),
        missing: versions.iter().flat_map(|version| version.missing.clone()).collect(),
        formatted: versions.iter().flat_map(input::formatted).collect(),
        decimal_comma: versions.iter().any(|version| version.decimal_comma),
        ..Wanted::default()
    })
}
