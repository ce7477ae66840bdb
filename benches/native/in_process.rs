//! Times the library, with a real store under it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use arrow_array::RecordBatch;
use fitstore::files::{Metadata, Output};
use fitstore_core::artifact::{Artifact, Lineage};
use fitstore_core::cancel::Cancel;
use fitstore_core::digest::Digest;
use fitstore_core::fit::Fitter;
use fitstore_core::frame::Dictionary;
use fitstore_core::spec::{Blueprint, Spec};
use fitstore_core::transform::Inputs;
use fitstore_registry::Registry;
use fitstore_registry::serving::Call;
use fitstore_registry::store::journal::{Entities, Record, Retention};
use fitstore_registry::store::{Directory, Lock};
use fitstore_registry::versions::Reference;

use crate::{Result, quantile, read, slices};

fn open(store: &Path) -> Result<Arc<Registry>> {
    Ok(Registry::open(Lock::try_take(&Directory::new(store))?.ok_or("the store is held")?, Default::default())?)
}

pub fn transform(data: &RecordBatch, rows: usize, store: &Path) -> Result<f64> {
    let registry = open(store)?;
    let batches = slices(data, rows, 4096);
    let mut times = Vec::new();
    let housekeeper = registry.keep_house(Retention::default())?;
    for batch in batches.iter().cycle().take(50 + 2_000_000 / rows.max(100)) {
        let start = Instant::now();
        registry.begin(Call { reference: "clicks".into(), ..Call::default() })?.transform(batch)?;
        times.push(start.elapsed().as_secs_f64() * 1e6);
    }
    housekeeper.stop();
    Ok(quantile(times, 0.5))
}

/// Joins short batches and counts them, as a server does.
pub fn traffic(data: &RecordBatch, rows: usize, store: &Path) -> Result<f64> {
    let registry = open(store)?;
    let plan = registry.versions.plan(&registry.versions.resolve(Reference::parse("clicks")?)?)?;
    let batches = slices(data, rows, 16_384);
    let mut counts = plan.fit().training().blank();
    let mut times = Vec::new();
    for joined in batches.chunks(128usize.div_ceil(rows)) {
        let read = joined.iter().map(|batch| Ok(plan.transform(batch)?.inputs)).collect::<Result<Vec<_>>>()?;
        let start = Instant::now();
        let mut inputs = Inputs::default();
        read.into_iter().for_each(|more| inputs.append(more));
        counts.add(&inputs);
        times.push(start.elapsed().as_secs_f64() * 1e6 / joined.len() as f64);
    }
    Ok(quantile(times, 0.5))
}

#[derive(Debug, clap::Args)]
pub struct Fit {
    data: PathBuf,
    spec: PathBuf,
    store: PathBuf,
    /// Afterwards write the features here
    #[arg(long)]
    output: Option<PathBuf>,
    /// Only fit and store
    #[arg(long)]
    no_features: bool,
}

impl Fit {
    pub fn run(self) -> Result<f64> {
        let registry = open(&self.store)?;
        let data = read(&self.data)?;
        let spec = std::fs::read_to_string(&self.spec)?;
        let mut times = Vec::new();
        let mut features = Vec::new();
        for _ in 0..7 {
            // Each fit goes to a new pipeline, so that it is really written.
            let name = format!("fit-{}", registry.versions.pipelines().len());
            features.clear();
            let start = Instant::now();
            let mut fitter = Fitter::new(Blueprint::new(Spec::parse(&spec)?)?, registry.settings(Cancel::default()));
            fitter.push(&data)?;
            let trained = fitter.finish()?;
            // The version is stored while the features are computed.
            let (stored, computed) = std::thread::scope(|scope| {
                let stored = scope.spawn(|| {
                    registry.versions.store(&name, Artifact::new(trained.plan().clone()), Lineage::default())
                });
                let computed: fitstore_core::error::Result<_> =
                    trained.features(1 << 21).take(if self.no_features { 0 } else { usize::MAX }).collect();
                (stored.join().expect("storing does not panic"), computed)
            });
            features = stored.and(computed)?;
            times.push(start.elapsed().as_secs_f64());
        }
        if let Some(path) = &self.output {
            let mut output = Output::create(Some(path))?;
            features.iter().try_for_each(|features| output.write(None, &features.to_batch(), &Metadata::new()))?;
            output.finish(&Metadata::new())?;
        }
        Ok(quantile(times, 0.5))
    }
}

/// Appends one-row records, `request-N` for the entity `customer-N`, and indexes them.
pub fn fill_journal(store: &Path, records: u64) -> Result<()> {
    let registry = open(store)?;
    let digest = Digest::of(b"");
    for number in 0..records {
        let keys = Dictionary::of([format!("customer-{number}").as_str()])?;
        registry.journal().append(Record {
            number: 0,
            time: jiff::Timestamp::now(),
            request_id: format!("request-{number}"),
            caller: "tcp:127.0.0.1:50000".into(),
            reference: "clicks@prod".into(),
            pipeline: "clicks".into(),
            version: 1,
            digest,
            call: number,
            first_row: 0,
            origin: None,
            rows: 1,
            fingerprint: u128::from(number).to_be_bytes(),
            entities: Some(Entities { column: "customer".into(), keys, rows: vec![(1, number.to_be_bytes())] }),
        })?;
    }
    Ok(registry.close()?)
}
