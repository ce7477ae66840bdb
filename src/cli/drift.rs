//! `drift`.

use clap::Args;
use fitstore_core::error::{Result, some_of};
use jiff::Timestamp;

use super::calls::call;
use super::connection::Global;
use super::ending::Conclusion;
use super::{phrase, print, values};
use crate::grpc::{pb, to_timestamp};

#[derive(Debug, Args)]
pub(super) struct DriftCommand {
    /// The version
    #[arg(value_name = "REF")]
    reference: String,
    /// A split that `observe` recorded, or `traffic`
    #[arg(long)]
    split: String,
    /// For `traffic`: leave out the hours before this time, or before this age, such as 24h
    #[arg(long, value_parser = values::time, value_name = "TIME")]
    since: Option<Timestamp>,
    /// Exit with status 3 if any column's PSI is over this. 0.1 is a small shift, and 0.25 a large one
    #[arg(long, value_parser = values::threshold, value_name = "PSI")]
    fail_over: Option<f64>,
}

impl DriftCommand {
    pub fn run(self, global: &Global) -> Result<Conclusion> {
        let request =
            pb::GetDriftRequest { reference: self.reference, split: self.split, since: self.since.map(to_timestamp) };
        let drift = call(global.connect()?.client.statistics().get_drift(request))?;
        if global.json {
            print::json(&drift)?;
        } else {
            let version = drift.version.clone().unwrap_or_default();
            let name = phrase::name(&version.pipeline, version.version, &version.digest);
            let rows = phrase::count(drift.rows, "row");
            print::line(format_args!(
                "{} ({rows}) against the training of {name} ({})",
                drift.split,
                phrase::count(version.rows, "row")
            ))?;
            phrase::labels_warning(&version)
                .map_or(Ok(()), |warning| print::line(format_args!("The version {warning}.")))?;
            print::line("")?;
            print::table(
                ["COLUMN", "PSI", "JS", "MEAN SHIFT", "MISSING", "UNSEEN", "OUTSIDE", "MOVED MOST"],
                drift.columns.iter().map(drift_row),
            )?;
            print_skills(&drift)?;
        }
        let Some(limit) = self.fail_over else { return Ok(Conclusion::Passed) };
        let over: Vec<&String> =
            drift.columns.iter().filter(|column| column.psi > limit).map(|column| &column.column).collect();
        if over.is_empty() {
            return Ok(Conclusion::Passed);
        }
        print::note(format_args!("PSI is over {limit} for {}", some_of(over)));
        Ok(Conclusion::Failed)
    }
}

fn print_skills(drift: &pb::GetDriftResponse) -> Result<()> {
    if drift.encodings.is_empty() {
        return Ok(());
    }
    let rows = phrase::count(drift.labelled_rows, "row");
    print::line("")?;
    print::line(format_args!("How well each target encoding predicts the {rows} with labels:"))?;
    let figure = |r2: Option<f64>| r2.map_or("-".to_owned(), |r2| format!("{r2:.3}"));
    let row = |skill: &pb::EncodingSkill| {
        let window = if skill.window.is_empty() { String::new() } else { format!(" over {}", skill.window) };
        [format!("{}{window}", skill.column), skill.step.to_string(), figure(skill.training_r2), figure(skill.r2)]
    };
    print::table(["COLUMN", "STEP", "TRAINING R²", "SPLIT R²"], drift.encodings.iter().map(row))
}

fn drift_row(column: &pb::ColumnDrift) -> [String; 8] {
    let percent = |share: f64| format!("{:.1}%", 100.0 * share);
    let change = |from: f64, to: f64| {
        if from + to == 0.0 { String::new() } else { format!("{} → {}", percent(from), percent(to)) }
    };
    let moved = |one: &pb::CategoryMove| {
        let name: String = phrase::category(&one.category).chars().take(24).collect();
        format!("{name} {:+.1}", 100.0 * (one.share - one.training_share))
    };
    [
        format!("{}{}", column.column, if column.target { " (target)" } else { "" }),
        format!("{:.3}", column.psi),
        format!("{:.3}", column.js_distance),
        column.mean_shift.map(|shift| format!("{shift:+.2} sd")).unwrap_or_default(),
        change(column.training_missing_rate, column.missing_rate),
        change(column.expected_unseen_rate(), column.unseen_rate()),
        column.outside_rate.map(percent).unwrap_or_default(),
        column.moves.iter().take(3).map(moved).collect::<Vec<_>>().join(", "),
    ]
}
