//! `audit` and `verify`.

use std::collections::BTreeSet;

use clap::Args;
use jiff::Timestamp;

use super::connection::{Connection, Global, call, upload};
use super::input::{Input, Progress, messages};
use super::{Outcome, print, values};
use crate::error::{Reason, Result};
use crate::files::Wanted;
use crate::frame::ValueType;
use crate::grpc::{pb, to_timestamp};

#[derive(Debug, Args)]
pub(super) struct Audit {
    /// Only this request id
    #[arg(long, value_name = "ID")]
    request: Option<String>,
    /// Only requests that had a row with this entity key
    #[arg(long, value_name = "KEY")]
    entity: Option<String>,
    /// Only this pipeline
    #[arg(long, value_name = "NAME")]
    pipeline: Option<String>,
    /// Only from this time on: ISO 8601, in UTC without an offset, or an age such as 24h
    #[arg(long, value_parser = values::time, value_name = "TIME")]
    since: Option<Timestamp>,
    /// Only before this time
    #[arg(long, value_parser = values::time, value_name = "TIME")]
    until: Option<Timestamp>,
}

impl Audit {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let is_lookup = self.request.is_some() || self.entity.is_some();
        let request = pb::ListRecordsRequest {
            request_id: self.request.unwrap_or_default(),
            entity: self.entity.unwrap_or_default(),
            pipeline: self.pipeline.unwrap_or_default(),
            since: self.since.map(to_timestamp),
            until: self.until.map(to_timestamp),
            ..Default::default()
        };
        let mut found = 0;
        let Unsearched { damage, losses } = for_each_page(&global.connect()?, request, |records| {
            found += records.len();
            match records {
                [] => Ok(()),
                _ if global.json => records.iter().try_for_each(print::json),
                _ => print::table(
                    ["TIME", "REQUEST", "ASKED FOR", "VERSION", "DIGEST", "ROWS", "CALLER"],
                    records.iter().map(record_row),
                ),
            }
        })?;
        losses.iter().for_each(|loss| print::note(format_args!("note: {loss}")));
        if !damage.is_empty() {
            damage.iter().for_each(|damage| print::note(format_args!("a matching record may be lost: {damage}")));
            return Ok(Outcome::Failed);
        } else if found == 0 && is_lookup {
            return Err(Reason::NotFound.because("no journal record matches"));
        } else if found == 0 {
            print::note("no journal record matches");
        }
        Ok(Outcome::Passed)
    }
}

/// What a search could not look at.
#[derive(Default)]
struct Unsearched {
    damage: BTreeSet<String>,
    losses: BTreeSet<String>,
}

fn for_each_page(
    connection: &Connection,
    mut request: pb::ListRecordsRequest,
    mut each: impl FnMut(&[pb::Record]) -> Result<()>,
) -> Result<Unsearched> {
    let mut unsearched = Unsearched::default();
    request.page_size = 10_000;
    loop {
        let page = call(connection.client.audit().list_records(request.clone()))?;
        each(&page.records)?;
        unsearched.damage.extend(page.damage);
        unsearched.losses.extend(page.losses);
        if page.next_page_token.is_empty() {
            return Ok(unsearched);
        }
        request.page_token = page.next_page_token;
    }
}

fn record_row(record: &pb::Record) -> [String; 7] {
    let rows = match &record.entity_rows[..] {
        [] => record.rows.to_string(),
        rows => format!("{} (the entity's: {})", record.rows, print::value(&rows.into()).trim_matches(['[', ']'])),
    };
    let version =
        if record.version == 0 { "a draft".to_owned() } else { format!("{}@{}", record.pipeline, record.version) };
    [
        print::time(record.time),
        record.request_id.clone(),
        record.reference.clone(),
        version,
        print::short(&record.digest),
        rows,
        record.caller.clone(),
    ]
}

#[derive(Debug, Args)]
pub(super) struct Verify {
    #[command(flatten)]
    input: Input,
    /// The request whose input DATA is
    #[arg(long, value_name = "ID")]
    request: String,
    /// Verify only this entity's rows. DATA then needs no others
    #[arg(long, value_name = "KEY")]
    entity: Option<String>,
}

impl Verify {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let (data, connection, progress) = (self.input.open()?, global.connect()?, Progress::new());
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
                print::name(&record.pipeline, record.version, &record.digest),
                print::time(record.time)
            );
            print::line(match verdict.matches {
                true => format!("match: the features of {} are {served}", print::count(verdict.rows, "row")),
                false => format!("MISMATCH with {served}: {}", verdict.difference),
            })?;
        }
        Ok(if reply.matches { Outcome::Passed } else { Outcome::Failed })
    }
}

/// The columns of every version that answered under this request id. Those that they all read
/// are required.
fn wanted(connection: &Connection, request: &pb::VerifyRequest) -> Result<Wanted> {
    let (mut references, mut entity_columns) = (BTreeSet::new(), BTreeSet::new());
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
        decimal_comma: versions.iter().any(|version| version.decimal_comma),
        ..Wanted::default()
    })
}
