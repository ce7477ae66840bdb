//! Takes in a file's rows, and writes the spec for them.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt64Array};
use hashbrown::HashMap;
use rayon::prelude::*;
use serde_json::json;

use super::columns::{Field, Labels, Role, Sample, Survey};
use super::draft::wrapped;
use super::holdout::Holdout;
use super::log::{Log, Recorder, Timing};
use super::quoting::quote;
use super::screening::{Spelling, leave_out_twins, screen, settle_spellings};
use super::search::{Replay, search};
use crate::error::{Context, Reason, Result};
use crate::frame::{ColumnSet, DateOrder, header, loose_name};

/// The folds of the spec. With more than the default, training features are nearer to served ones.
const FOLDS: usize = 10;

/// A proposal in progress: [`push`](Self::push) every batch, then [`finish`](Self::finish).
///
/// The same rows give the same spec, however they are cut into batches and on any number of threads.
#[derive(Debug)]
pub struct Starter {
    target: String,
    date_order: Option<DateOrder>,
    rows: usize,
    surveys: Vec<Survey>,
    sample: Sample,
    /// Set if the rows have a time. The sample is then drawn from its rows, at the end.
    recorder: Option<Recorder>,
}

impl Starter {
    /// Starts on a file whose target is the column `target`. Without a `date_order`, its dates tell theirs.
    pub fn new(target: &str, date_order: Option<DateOrder>) -> Self {
        Self {
            target: target.to_owned(),
            date_order,
            rows: 0,
            surveys: Vec::new(),
            sample: Sample::new(1),
            recorder: None,
        }
    }

    /// Proposes windows over the rows' time, in place of the steps that would see later rows.
    pub fn with_time(self, timing: Timing) -> Result<Self> {
        Ok(Self { recorder: Some(Recorder::new(timing)?), ..self })
    }

    /// Looks at the next rows.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let names = header(batch)?;
        ColumnSet::locate_one(&self.target, &names)?;
        if self.surveys.is_empty() {
            self.surveys = names.iter().map(|name| Survey::new(name)).collect();
            self.sample = Sample::new(names.len());
        }
        if !self.surveys.iter().map(|survey| &survey.name).eq(&names) {
            return Err(Reason::InvalidData.because("the parts have different columns"));
        }
        self.rows += batch.num_rows();
        let surveys = self.surveys.par_iter_mut().zip(batch.columns()).with_max_len(1);
        let keep = || self.recorder.as_mut().map_or_else(|| self.sample.push(batch), |recorder| recorder.push(batch));
        rayon::join(|| surveys.for_each(|(survey, cells)| survey.add(cells)), keep).1
    }

    /// The spec, as commented TOML. `progress` is told how much of the search is done, from 0 to 1.
    pub fn finish(self, progress: &dyn Fn(f64)) -> Result<String> {
        let Self { target, date_order, rows, mut surveys, sample, recorder } = self;
        let names: Vec<&str> = surveys.iter().map(|survey| survey.name.as_str()).collect();
        let place = ColumnSet::locate_one(&target, &names)?;
        let log = recorder.map(|recorder| recorder.finish(&target)).transpose()?;
        let mut cells = log.as_ref().map_or(Ok(sample), |log| sample_of(log, names.len()))?.finish();
        let positions = cells.split_off(names.len());
        let target = surveys.remove(place);
        let labels =
            Labels::new(&target, &cells.remove(place), log.is_some()).map_err(|error| error.in_column(&target.name))?;
        let field = |(survey, cells)| Field::new(survey, cells, date_order);
        let mut fields: Vec<Field> = surveys.par_iter().zip(cells).map(field).collect();
        refuse_unclear_names(&mut fields, &labels.name);

        let holdout = Holdout::new(
            &mut fields,
            &labels,
            labels.values.len() as f64 / rows as f64,
            log.as_ref().map(|log| &log.timing.column[..]),
        );
        let strengths = screen(&mut fields, &holdout);
        leave_out_twins(&mut fields);
        let mut spellings = settle_spellings(&mut fields, &labels);
        if !fields.iter().any(Field::is_used) {
            // A doubtful feature is better than a spec that does not fit.
            for field in fields.iter_mut().filter(|field| field.role != Role::Unusable) {
                field.note = format!("beware: {}", field.objection.take().unwrap_or_default());
            }
            spellings = settle_spellings(&mut fields, &labels);
        }
        if !fields.iter().any(Field::is_used) {
            let error = Reason::CannotFit.because("no other column has values to make features from");
            return Err(error.in_column(&labels.name));
        }
        let position =
            |&row: &usize| positions[0].get(row).and_then(|text| text.parse().ok()).expect("it was a number");
        let replay = log.as_ref().map(|log| {
            let missing: Vec<&str> = spellings.iter().map(|spelling| &spelling.text[..]).collect();
            let target = json!({"column": labels.name, "type": labels.kind, "positive": labels.positive});
            Replay {
                log,
                spec: json!({"missing": missing, "target": target}),
                positions: holdout.order.iter().map(position).collect(),
            }
        });
        let found = search(&mut fields, &strengths, &labels, &holdout, replay.as_ref(), progress);
        let steps = found.draft.write();
        let has_folds =
            ["\"target\"", "\"text\"", "\"aggregate\""].iter().any(|kind| steps.contains(&format!("\nkind = {kind}")));
        let folds = if log.is_none() && (has_folds || holdout.copies.is_some()) {
            write_folds(&holdout)
        } else {
            String::new()
        };
        Ok([
            write_preamble(rows, &holdout, found.additions, &fields),
            write_missing(&spellings),
            write_target(&labels),
            log.as_ref().map(write_time).unwrap_or_default(),
            folds,
            steps,
            "\n# To keep only the features that help a linear model:\n# [[steps]]\n# kind = \"lasso\"\n".to_owned(),
        ]
        .concat())
    }
}

/// A sample of the rows to judge by, which have so many `columns`. One more has their positions in the log.
fn sample_of(log: &Log, columns: usize) -> Result<Sample> {
    let mut sample = Sample::new(columns + 1);
    for judged in log.judged() {
        let (batch, positions) = judged?;
        let cells = batch.columns().iter().cloned().chain([Arc::new(UInt64Array::from(positions)) as ArrayRef]);
        sample.push(
            &RecordBatch::try_from_iter(cells.map(|cells| ("", cells))).context(Reason::InvalidData, "bad batch")?,
        )?;
    }
    Ok(sample)
}

/// A spec could not tell these columns from others, or from the features of others.
fn refuse_unclear_names(fields: &mut [Field], target: &str) {
    let mut counts: HashMap<String, usize> = HashMap::new();
    let names = fields.iter().map(|field| &field.name[..]).chain([target]);
    names.for_each(|name| *counts.entry(loose_name(name)).or_default() += 1);
    for field in fields {
        let name = loose_name(&field.name);
        if name.is_empty() || counts[&name] > 1 {
            field.refuse("its name is blank, or the same as another's");
        } else if name.match_indices('=').any(|(at, _)| at > 0 && counts.contains_key(&name[..at])) {
            field.refuse("its name is that of a feature of another column");
        }
    }
}

fn write_preamble(rows: usize, holdout: &Holdout, additions: usize, fields: &[Field]) -> String {
    let sampled = if holdout.rows() < rows { format!("a sample of {} of ", holdout.rows()) } else { String::new() };
    let mut text =
        format!("# A starter spec, proposed from {sampled}{rows} rows. Check each guess before you rely on it.\n");
    if additions > 0 {
        let judged = holdout
            .clock
            .as_ref()
            .map_or("held-out rows".to_owned(), |clock| format!("the latest rows by {}", quote(&clock.column)));
        text += &format!(
            "# \"+1.2 linear\" means that a step explained 1.2% more of the target's variance for a linear model,\n\
             # and \"trees\" for boosted trees, on {judged}.\n"
        );
    }
    let left_out =
        fields.iter().filter_map(|field| Some(format!("#   {}: {}\n", quote(&field.name), field.objection.as_ref()?)));
    let left_out: String = left_out.collect();
    if left_out.is_empty() { text } else { format!("{text}#\n# Left out:\n{left_out}") }
}

fn write_missing(spellings: &[Spelling]) -> String {
    let lines: String =
        spellings.iter().map(|Spelling { text, note }| format!("  {},  # {note}\n", quote(text))).collect();
    if lines.is_empty() {
        lines
    } else {
        format!("\n# Cells that stand where a number or a time should.\nmissing = [\n{lines}]\n")
    }
}

fn write_target(labels: &Labels) -> String {
    let positive = labels.positive.as_ref().map(|class| format!("positive = {}\n", quote(class))).unwrap_or_default();
    let kind = serde_json::json!(labels.kind);
    format!("\n[target]\ncolumn = {}\ntype = {kind}  # {}\n{positive}", quote(&labels.name), labels.reason)
}

fn write_time(log: &Log) -> String {
    let time = log.time_table();
    let remark =
        if log.timing.label_delay.is_some() { "" } else { "  # check: how long after a row is its label known?" };
    format!(
        "\n[time]\ncolumn = {}\nevery = {}\nlabel_delay = {}{remark}\n",
        quote(&log.timing.column),
        time["every"],
        time["label_delay"]
    )
}

fn write_folds(holdout: &Holdout) -> String {
    let group = holdout.copies.as_ref().map(|copies| {
        let columns = wrapped(copies.columns.iter().map(String::as_str));
        let share = (100.0 * copies.share).max(1.0);
        format!("# {share:.0}% of rows are copies of others, and a copy in another fold would give its label away.\ngroup = {columns}\n")
    });
    format!("\n[folds]\ncount = {FOLDS}\n{}", group.unwrap_or_default())
}
