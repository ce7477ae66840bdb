//! `StatisticsService`.

use tonic::{Request, Streaming};

use super::given;
use super::registry::{brief, compare};
use crate::error::{Context, Reason, Result};
use crate::grpc::api::{Api, Inbox, Reply, caller, fit_settings};
use crate::grpc::convert::from_timestamp;
use crate::grpc::pb::{self, statistics_service_server::StatisticsService};
use crate::grpc::threads::as_fit;
use crate::pipeline::{Observer, Partial, drift};
use crate::registry::{Existing, Lineage, Reference, Registry};
use crate::report;

#[tonic::async_trait]
impl StatisticsService for Api {
    async fn observe(&self, request: Request<Streaming<pb::ObserveRequest>>) -> Reply<pb::ObserveResponse> {
        let mut inbox = Inbox::new(request);
        self.unary(move |registry, cancel| {
            registry.require_writable()?;
            let start = inbox.first()?;
            let existing = match known(start.mode)? {
                pb::ObserveMode::Unspecified => Existing::Refuse,
                pb::ObserveMode::Append => Existing::Append,
                pb::ObserveMode::Replace => Existing::Replace,
            };
            let version = registry.resolve(Reference::parse(&start.reference)?)?;
            Registry::check_observable(&version, &start.split)?;
            let settings = fit_settings(registry, cancel);
            let job = settings.job.clone();
            // Observing starts from a copy of the training categories, which is smaller than the plan.
            job.reserve(registry.plan_bytes(&version) + 2 * version.record.bytes)?;
            let plan = registry.plan_for(&job, &version)?;
            let observation = if start.summary.is_empty() {
                let mut observer = Observer::new(&plan, settings)?;
                job.reserve(0)?;
                for batch in inbox.batches(start.batch, |message| message.batch) {
                    observer.push(&as_fit(|| batch?.into_rows())?)?;
                }
                observer.finish()?
            } else {
                let summary = inbox.join(start.summary.into(), |message| message.summary, &settings)?;
                // It is decoded, then added to a blank distribution, which is encoded again.
                let mut lease = job.lease();
                lease.resize(3 * summary.len(), 3 * summary.len() + 2 * plan.fit().training().bytes())?;
                let partial = Partial::from_bytes(&summary)?;
                drop(summary);
                let (_, whole) = Partial::merge_observed(version.record.digest, plan.fit().training(), vec![partial])?;
                lease.resize(whole.distribution.bytes(), 0)?;
                lease.keep();
                whole
            };
            drop(plan);
            let observed = registry.observe(&job, &version, &start.split, &observation, existing)?;
            Ok(pb::ObserveResponse { split: Some(observed.split.into()), changed: observed.is_new })
        })
        .await
    }

    async fn get_drift(&self, request: Request<pb::GetDriftRequest>) -> Reply<pb::GetDriftResponse> {
        let pb::GetDriftRequest { reference, split, since } = request.into_inner();
        self.unary(move |registry, cancel| {
            let version = registry.resolve(Reference::parse(&reference)?)?;
            let since = since.map(from_timestamp).transpose()?;
            let job = registry.pool().job(cancel);
            job.reserve(registry.plan_bytes(&version) + registry.split_bytes(&version.record, &split))?;
            let distribution = registry.distribution(&job, &version, &split, since)?;
            let plan = registry.plan_for(&job, &version)?;
            let columns = drift(&plan, &distribution).into_iter().map(Into::into).collect();
            Ok(pb::GetDriftResponse {
                version: Some(brief(registry, &version)),
                split,
                rows: distribution.rows,
                columns,
            })
        })
        .await
    }

    async fn resmooth(&self, request: Request<pb::ResmoothRequest>) -> Reply<pb::ResmoothResponse> {
        let caller = caller(&request);
        let pb::ResmoothRequest { reference, splits, method, smoothing, labels } = request.into_inner();
        self.unary(move |registry, cancel| {
            let method = known::<pb::ResmoothMethod>(method)?.into();
            let smoothing = given(smoothing).map(|text| text.parse()).transpose()?;
            let lineage = Lineage { labels, caller, ..Lineage::default() };
            let parent = registry.resolve(Reference::parse(&reference)?)?;
            let job = registry.pool().job(cancel);
            let child = registry.resmooth(&job, &parent, &splits, method, smoothing, lineage)?;
            let moved = compare(registry, &job, &parent, &child.version)?.encodings;
            Ok(pb::ResmoothResponse {
                version: Some(pb::Version::full(registry, &child.version)?),
                created: child.is_new,
                encodings: moved.into_iter().map(Into::into).collect(),
            })
        })
        .await
    }

    async fn get_report(&self, request: Request<pb::GetReportRequest>) -> Reply<pb::GetReportResponse> {
        self.unary(move |registry, cancel| {
            let version = registry.resolve(Reference::parse(&request.get_ref().reference)?)?;
            Ok(pb::GetReportResponse { html: report::render(registry, &registry.pool().job(cancel), &version)? })
        })
        .await
    }
}

/// An enum's value. One that this release lacks is refused, not taken for the default.
fn known<T: TryFrom<i32, Error = prost::UnknownEnumValue>>(value: i32) -> Result<T> {
    T::try_from(value).context(Reason::InvalidRequest, "bad request")
}
