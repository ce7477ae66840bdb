//! `audit`.

use clap::Args;
use fitstore_core::error::{Reason, Result};
use jiff::Timestamp;

use super::connection::Global;
use super::ending::Conclusion;
use super::pages::{Unsearched, for_each_page};
use super::{phrase, print, values};
use crate::grpc::{pb, to_timestamp};

#[derive(Debug, Args)]
pub(super) struct AuditCommand {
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

impl AuditCommand {
    pub fn run(self, global: &Global) -> Result<Conclusion> {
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
            return Ok(Conclusion::Failed);
        } else if found == 0 && is_lookup {
            return Err(Reason::NotFound.because("no journal record matches"));
        } else if found == 0 {
            print::note("no journal record matches");
        }
        Ok(Conclusion::Passed)
    }
}

fn record_row(record: &pb::Record) -> [String; 7] {
    let rows = match &record.entity_rows[..] {
        [] => record.rows.to_string(),
        rows => format!("{} (the entity's: {})", record.rows, phrase::value(&rows.into()).trim_matches(['[', ']'])),
    };
    let version =
        if record.version == 0 { "a draft".to_owned() } else { format!("{}@{}", record.pipeline, record.version) };
    [
        phrase::time(record.time),
        record.request_id.clone(),
        record.reference.clone(),
        version,
        phrase::short(&record.digest),
        rows,
        record.caller.clone(),
    ]
}
