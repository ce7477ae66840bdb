//! `alias`.

use clap::{Args, Subcommand};
use fitstore_core::error::Result;
use jiff::Timestamp;

use super::calls::call;
use super::connection::Global;
use super::{phrase, print, values};
use crate::grpc::{json, pb, to_timestamp};

#[derive(Debug, Subcommand)]
pub(super) enum AliasCommand {
    /// Point an alias at a version. A running server uses it from the next request
    Set {
        #[command(flatten)]
        which: Which,
        /// A number, `latest`, another alias or a digest
        version: String,
        /// Move it even if the features, or what they mean, would change
        #[arg(long)]
        force: bool,
    },
    /// Undo an alias's latest move. Repeat it to go further back
    Rollback {
        #[command(flatten)]
        which: Which,
        /// Move it even if the features, or what they mean, would change
        #[arg(long)]
        force: bool,
    },
    /// Make an alias mean nothing. Its history stays
    Remove(Which),
    /// List an alias's moves
    History {
        #[command(flatten)]
        which: Which,
        /// Only say what it meant at this time: ISO 8601, in UTC without an offset, or an age such as 24h
        #[arg(long, value_parser = values::time, value_name = "TIME")]
        at: Option<Timestamp>,
    },
}

#[derive(Debug, Args)]
pub(super) struct Which {
    /// The pipeline
    #[arg(value_name = "NAME")]
    pipeline: String,
    /// The alias. `default` is what a bare pipeline name means
    alias: String,
}

impl AliasCommand {
    pub fn run(self, global: &Global) -> Result<()> {
        let mut registry = global.connect()?.client.registry();
        let moved = match self {
            Self::Set { which: Which { pipeline, alias }, version, force } => {
                let version = version.strip_prefix(&format!("{pipeline}@")).unwrap_or(&version).to_owned();
                call(registry.set_alias(pb::SetAliasRequest { pipeline, alias, version, force }))?.r#move
            }
            Self::Rollback { which: Which { pipeline, alias }, force } => {
                call(registry.rollback_alias(pb::RollbackAliasRequest { pipeline, alias, force }))?.r#move
            }
            Self::Remove(Which { pipeline, alias }) => {
                call(registry.remove_alias(pb::RemoveAliasRequest { pipeline, alias }))?.r#move
            }
            Self::History { which: Which { pipeline, alias }, at } => {
                let request = pb::ListAliasMovesRequest { pipeline, alias, at: at.map(to_timestamp) };
                return history(global, &call(registry.list_alias_moves(request))?.moves);
            }
        };
        match moved.unwrap_or_default() {
            moved if global.json => print::json(&moved),
            pb::AliasMove { pipeline, alias, version: Some(number), digest, .. } => {
                print::line(format_args!("{pipeline}@{alias} is now {}", phrase::name(&pipeline, number, &digest)))
            }
            pb::AliasMove { pipeline, alias, .. } => print::line(format_args!("{pipeline}@{alias} now means nothing")),
        }
    }
}

fn history(global: &Global, moves: &[pb::AliasMove]) -> Result<()> {
    if global.json {
        return moves.iter().try_for_each(print::json);
    }
    let row = |moved: &pb::AliasMove| {
        let version = moved.version.map_or("none".to_owned(), |number| number.to_string());
        [
            phrase::time(moved.time),
            json::word(moved.action().as_str_name()),
            version,
            phrase::short(&moved.digest),
            moved.caller.clone(),
        ]
    };
    print::table(["TIME", "ACTION", "VERSION", "DIGEST", "BY"], moves.iter().map(row))
}
