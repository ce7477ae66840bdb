//! `FitService`.

use tonic::{Request, Streaming};

use crate::error::{Reason, Result};
use crate::grpc::api::{Api, Inbox, Outbox, Replies, Reply, caller, fit_settings};
use crate::grpc::batches::Form;
use crate::grpc::json::read_spec;
use crate::grpc::pb::{self, fit_service_server::FitService};
use crate::grpc::threads::as_fit;
use crate::pipeline::{Blueprint, Fitter, Spec, Trained};
use crate::registry::{Candidate, Lineage, check_name};

/// The values in one reply: 2 MiB, which passes the 4 MiB limit that clients have by default.
const REPLY_CELLS: usize = 1 << 18;

#[tonic::async_trait]
impl FitService for Api {
    type FitStream = Replies<pb::FitResponse>;

    async fn fit(&self, request: Request<Streaming<pb::FitRequest>>) -> Reply<Self::FitStream> {
        let caller = caller(&request);
        let mut inbox = Inbox::new(request);
        self.streaming(move |registry, cancel, outbox| {
            registry.require_writable()?;
            let start = inbox.first()?;
            let blueprint = Blueprint::new(spec_of(&start)?)?;
            let lineage = Lineage {
                source: start.source,
                source_fingerprint: start.source_fingerprint,
                decimal_comma: start.decimal_comma,
                labels: start.labels,
                caller,
            };
            check_name("pipeline", &start.pipeline)?;
            lineage.check()?;

            let fitter = Fitter::new(blueprint, fit_settings(registry, cancel.clone()));
            let batches = inbox.batches(start.batch, |message| message.batch);
            let trained = fit(fitter, batches, start.return_features.then_some(&outbox))?;
            let candidate = as_fit(|| Candidate::new(trained.plan().clone()));
            cancel.check()?;
            let stored = match start.draft {
                true => registry.store_draft(&start.pipeline, candidate, lineage)?,
                false => registry.store(&start.pipeline, candidate, lineage)?,
            };
            // The fit's lease covers its stored form too, and so lasts until now.
            drop(trained);
            let version = pb::Version::full(registry, &stored.version)?;
            outbox.send(pb::FitResponse { features: None, version: Some(version), created: stored.is_new })
        })
    }
}

/// Fits `batches`, and sends their training features to `outbox` if there is one.
fn fit(
    mut fitter: Fitter,
    batches: impl Iterator<Item = Result<pb::Batch>>,
    outbox: Option<&Outbox<pb::FitResponse>>,
) -> Result<Trained> {
    let mut form = None;
    for batch in batches {
        let batch = batch?;
        form.get_or_insert(batch.form());
        fitter.push(&as_fit(|| batch.into_rows())?)?;
    }
    let trained = fitter.finish()?;
    if let Some(outbox) = outbox {
        let mut messages =
            trained.features(REPLY_CELLS).map(|features| pb::Features::new(&features?, form.unwrap_or(Form::Plain)));
        while let Some(features) = as_fit(|| messages.next()).transpose()? {
            outbox.send(pb::FitResponse { features: Some(features), ..Default::default() })?;
        }
    }
    Ok(trained)
}

fn spec_of(start: &pb::FitRequest) -> Result<Spec> {
    match (&start.spec, start.spec_text.is_empty()) {
        (Some(spec), true) => read_spec(spec),
        (None, false) => Spec::parse(&start.spec_text),
        _ => Err(Reason::InvalidRequest.because("a fit's first message must have one of `spec` and `spec_text`")),
    }
}
