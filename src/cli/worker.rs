//! `worker`: one piece of a distributed job. `fitstore.spark` runs it; users do not.
//!
//! Rows come as an Arrow IPC stream on standard input, and results go to standard output. No store
//! is touched.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use clap::Subcommand;
use fitstore_core::artifact::{Artifact, Export, Lineage};
use fitstore_core::error::{Context, Reason, Result};
use fitstore_core::fit::rounds::{Advanced, Partial, Progress};
use fitstore_core::fit::{ROW_HASH, Settings};
use fitstore_core::frame::{FeatureNames, Features};
use fitstore_core::monitor::Observer;
use fitstore_core::spec::{Blueprint, Spec};
use fitstore_core::stats::Cutoff;
use fitstore_registry::versions::check_name;
use jiff::Timestamp;
use serde_json::json;

use super::connection::Global;
use super::misses::MissTotals;
use super::output::{BATCH_CELLS, write_file};
use super::print;
use crate::files::read_text;

#[derive(Debug, Subcommand)]
pub(super) enum Worker {
    /// Write a fit's first progress to JOB, and print the columns that it reads, as JSON
    Begin {
        spec: PathBuf,
        job: PathBuf,
        #[arg(long)]
        until: Option<Timestamp>,
    },
    /// Write one partition's partial statistics for JOB's round
    Summarise { job: PathBuf, partition: u64 },
    /// Write the merge of some partial statistics for JOB's round
    Merge { job: PathBuf, partials: Vec<PathBuf> },
    /// End JOB's round and replace it. If the fit is done, also write its export, and print its features and rows as JSON
    Advance {
        job: PathBuf,
        partials: Vec<PathBuf>,
        #[arg(long)]
        export: PathBuf,
        #[arg(long)]
        pipeline: String,
        /// The version's lineage, as JSON
        #[arg(long)]
        lineage: String,
    },
    /// Once all rows are in, write the training features of a finished JOB for one partition
    Train { job: PathBuf },
    /// Answer each batch with one batch of features from an exported version. Then write to MISSES, as JSON,
    /// how many cells were unseen or respelled, and how stale any windows were
    Transform { export: PathBuf, misses: PathBuf },
    /// Write one partition's observation for an exported version
    Observe { export: PathBuf, partition: u64 },
    /// Write the merge of some observations, which `Observe` takes as its `summary`
    MergeObserved { export: PathBuf, partials: Vec<PathBuf> },
}

impl Worker {
    pub fn run(self, global: &Global) -> Result<()> {
        let settings = Settings::alone(global.budget().work);
        let job = |path: &Path| Progress::from_bytes(&read(path)?);
        let version = |path: &Path| Export::from_bytes(read(path)?).map(|export| export.artifact);
        let partials =
            |paths: &[PathBuf]| paths.iter().map(|path| Partial::from_bytes(&read(path)?)).collect::<Result<Vec<_>>>();
        match self {
            Self::Begin { spec, job, until } => {
                let blueprint = Blueprint::new(Spec::parse(&read_text(&spec)?)?)?.cut_off(Cutoff::at(until))?;
                write_file(&job, &Progress::new(&blueprint)?.to_bytes())?;
                let columns: Vec<String> = blueprint.columns().into_iter().map(|(name, _)| name).collect();
                print::line(json!({ "columns": columns, "row_hash": blueprint.deals_folds().then_some(ROW_HASH) }))
            }
            Self::Summarise { job: path, partition } => {
                send(&job(&path)?.summarise(partition, batches()?, settings)?)
            }
            Self::Merge { job: path, partials: paths } => send(&job(&path)?.merge(partials(&paths)?, settings)?),
            Self::Advance { job: path, partials: paths, export, pipeline, lineage } => {
                check_name("pipeline", &pipeline)?;
                let lineage: Lineage = serde_json::from_str(&lineage).context(Reason::InvalidRequest, "bad lineage")?;
                match job(&path)?.advance(partials(&paths)?, settings)? {
                    Advanced::Again(progress) => write_file(&path, &progress.to_bytes()),
                    Advanced::Done(progress, training) => {
                        write_file(&path, &progress.to_bytes())?;
                        let artifact = Artifact::new(training.plan().clone());
                        write_file(&export, &Export { pipeline, lineage, artifact }.to_bytes())?;
                        let features: Vec<&String> = training.plan().names().iter().collect();
                        print::line(json!({ "features": features, "tally": progress.tally() }))
                    }
                }
            }
            Self::Train { job: path } => {
                let training = job(&path)?.train(batches()?, settings)?;
                send_features(training.plan().names(), training.features(BATCH_CELLS))
            }
            Self::Transform { export, misses: path } => {
                let version = version(&export)?;
                let mut rows = 0;
                let mut misses = MissTotals::default();
                let mut stale_by = 0;
                let transform = |batch: Result<RecordBatch>| {
                    let transformed = version.plan().transform(&batch?).map_err(|error| error.after_rows(rows))?;
                    rows += transformed.features.rows();
                    misses.add(transformed.misses);
                    stale_by = stale_by.max(transformed.stale_by);
                    Ok(transformed.features)
                };
                send_features(version.plan().names(), batches()?.map(transform))?;
                let mut totals = json!(misses);
                totals["stale_by"] = stale_by.into();
                std::fs::write(&path, totals.to_string())
                    .context(Reason::Io, format_args!("cannot write {}", path.display()))
            }
            Self::Observe { export, partition } => {
                let version = version(&export)?;
                let mut observer = Observer::new(version.plan(), settings)?;
                batches()?.try_for_each(|batch| observer.push(&batch?))?;
                send(&Partial::observed(version.digest(), partition, &observer.finish()?))
            }
            Self::MergeObserved { export, partials: paths } => {
                let version = version(&export)?;
                send(&Partial::merge_observed(version.digest(), version.plan().fit().training(), partials(&paths)?)?.0)
            }
        }
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).context(Reason::Io, format_args!("cannot read {}", path.display()))
}

fn batches() -> Result<impl Iterator<Item = Result<RecordBatch>>> {
    const FAILURE: &str = "standard input is not an Arrow IPC stream";
    let reader = StreamReader::try_new(io::stdin(), None).context(Reason::InvalidData, FAILURE)?;
    Ok(reader.map(|batch| batch.context(Reason::InvalidData, FAILURE)))
}

fn send(partial: &Partial) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout
        .write_all(&partial.to_bytes())
        .and_then(|()| stdout.flush())
        .context(Reason::Io, "cannot write to standard output")
}

/// Each batch is flushed, so that the caller can wait for it before sending the next.
fn send_features(names: &FeatureNames, mut features: impl Iterator<Item = Result<Features>>) -> Result<()> {
    const FAILURE: &str = "cannot write to standard output";
    let schema = Features::new(names.clone(), Vec::new()).to_batch().schema();
    let mut writer = StreamWriter::try_new_buffered(io::stdout(), &schema).context(Reason::Io, FAILURE)?;
    features.try_for_each(|features| {
        writer.write(&features?.to_batch()).and_then(|()| writer.flush()).context(Reason::Io, FAILURE)
    })?;
    writer.finish().context(Reason::Io, FAILURE)
}
