//! `RegistryService`.

use std::sync::Arc;

use tonic::{Request, Streaming};

use crate::error::Result;
use crate::grpc::api::{Api, Inbox, Replies, Reply, caller};
use crate::grpc::chunks;
use crate::grpc::convert::from_timestamp;
use crate::grpc::pb::{self, registry_service_server::RegistryService};
use crate::memory::{Job, Leased};
use crate::pipeline::{Diff, diff};
use crate::registry::{AliasMove, Candidate, FeatureCheck, Past, Pipeline, Protection, Reference, Registry, Version};
use crate::store::Entry;

#[tonic::async_trait]
impl RegistryService for Api {
    type BackupStream = Replies<pb::BackupResponse>;
    type ExportVersionStream = Replies<pb::ExportVersionResponse>;

    async fn list_pipelines(&self, _: Request<pb::ListPipelinesRequest>) -> Reply<pb::ListPipelinesResponse> {
        let describe = |(name, pipeline): (String, Arc<Pipeline>)| pb::Pipeline {
            name,
            versions: pipeline.live().count() as u64,
            latest: pipeline.latest().unwrap_or(0),
            aliases: pipeline.aliases().map(|(alias, number)| (alias.clone(), number)).collect(),
        };
        self.unary(move |registry, _| {
            Ok(pb::ListPipelinesResponse { pipelines: registry.pipelines().into_iter().map(describe).collect() })
        })
        .await
    }

    async fn list_versions(&self, request: Request<pb::ListVersionsRequest>) -> Reply<pb::ListVersionsResponse> {
        self.unary(move |registry, _| {
            let pipeline = registry.pipeline(&request.get_ref().pipeline)?;
            let versions = pipeline.versions().values().map(|version| pb::Version::brief(&version.record, &pipeline));
            Ok(pb::ListVersionsResponse { versions: versions.collect() })
        })
        .await
    }

    async fn get_version(&self, request: Request<pb::GetVersionRequest>) -> Reply<pb::GetVersionResponse> {
        self.unary(move |registry, _| {
            let version = registry.find(Reference::parse(&request.get_ref().reference)?)?;
            Ok(pb::GetVersionResponse { version: Some(pb::Version::full(registry, &version)?) })
        })
        .await
    }

    async fn diff_versions(&self, request: Request<pb::DiffVersionsRequest>) -> Reply<pb::DiffVersionsResponse> {
        self.unary(move |registry, cancel| {
            let before = registry.resolve(Reference::parse(&request.get_ref().before)?)?;
            let after = registry.resolve(Reference::parse(&request.get_ref().after)?)?;
            let diff = compare(registry, &registry.pool().job(cancel), &before, &after)?;
            Ok(pb::DiffVersionsResponse {
                before: Some(brief(registry, &before)),
                after: Some(brief(registry, &after)),
                added_features: diff.features.added,
                removed_features: diff.features.removed,
                reordered: diff.features.reordered,
                spec: diff.spec.into_iter().map(Into::into).collect(),
                statistics: diff.statistics.into_iter().map(Into::into).collect(),
                encodings: diff.encodings.into_iter().map(Into::into).collect(),
            })
        })
        .await
    }

    async fn delete_version(&self, request: Request<pb::DeleteVersionRequest>) -> Reply<pb::DeleteVersionResponse> {
        let pb::DeleteVersionRequest { reference, force } = request.into_inner();
        let protection = if force { Protection::Override } else { Protection::Enforce };
        self.unary(move |registry, _| {
            let tombstone = registry.delete(Reference::parse(&reference)?, protection)?;
            Ok(pb::DeleteVersionResponse { version: Some(pb::Version::full(registry, &tombstone)?) })
        })
        .await
    }

    async fn publish_draft(&self, request: Request<pb::PublishDraftRequest>) -> Reply<pb::PublishDraftResponse> {
        self.unary(move |registry, cancel| {
            let draft = registry.resolve(Reference::parse(&request.get_ref().reference)?)?;
            // A draft is encoded again, into a list that is copied as it grows.
            let _room = registry.pool().job(cancel).estimate(2 * draft.record.bytes)?;
            let stored = registry.publish(&draft)?;
            Ok(pb::PublishDraftResponse {
                version: Some(pb::Version::full(registry, &stored.version)?),
                created: stored.is_new,
            })
        })
        .await
    }

    async fn export_version(&self, request: Request<pb::ExportVersionRequest>) -> Reply<Self::ExportVersionStream> {
        self.streaming(move |registry, cancel, outbox| {
            let version = registry.resolve(Reference::parse(&request.get_ref().reference)?)?;
            let Leased { value: file, lease: _lease } = registry.export(&registry.pool().job(cancel), &version)?;
            chunks(file.into()).try_for_each(|chunk| outbox.send(pb::ExportVersionResponse { chunk }))
        })
    }

    async fn import_version(
        &self,
        request: Request<Streaming<pb::ImportVersionRequest>>,
    ) -> Reply<pb::ImportVersionResponse> {
        let mut inbox = Inbox::new(request);
        self.unary(move |registry, cancel| {
            let pb::ImportVersionRequest { chunk, draft } = inbox.first()?;
            let settings = registry.settings(cancel);
            let file = inbox.join(chunk.into(), |message| message.chunk, &settings)?;
            // Beside the file come a copy of its fit, and a plan of two to four times that.
            let mut lease = settings.job.lease();
            lease.resize(3 * file.len(), 2 * file.len())?;
            let (pipeline, candidate, lineage) = Candidate::import(&file)?;
            let stored = match draft {
                true => registry.store_draft(&pipeline, candidate, lineage)?,
                false => registry.store(&pipeline, candidate, lineage)?,
            };
            Ok(pb::ImportVersionResponse {
                version: Some(pb::Version::full(registry, &stored.version)?),
                created: stored.is_new,
            })
        })
        .await
    }

    async fn check(&self, _: Request<pb::CheckRequest>) -> Reply<pb::CheckResponse> {
        self.unary(|registry, cancel| {
            let _room = registry.room_to_check(&registry.pool().job(cancel))?;
            registry.check().map(Into::into)
        })
        .await
    }

    async fn repair(&self, request: Request<pb::RepairRequest>) -> Reply<pb::RepairResponse> {
        let past = if request.get_ref().restored { Past::Restored } else { Past::Unbroken };
        self.unary(move |registry, cancel| {
            let _room = registry.room_to_check(&registry.pool().job(cancel))?;
            Ok(pb::RepairResponse { repairs: registry.repair(past)?, check: Some(registry.check()?.into()) })
        })
        .await
    }

    async fn backup(&self, _: Request<pb::BackupRequest>) -> Reply<Self::BackupStream> {
        self.streaming(|registry, cancel, outbox| {
            let _room = registry.room_to_back_up(&registry.pool().job(cancel))?;
            registry.back_up(|Entry { key, value }| {
                let part = |chunk, damaged| outbox.send(pb::BackupResponse { key: key.clone(), chunk, damaged });
                match value {
                    Some(value) => chunks(value.into()).try_for_each(|chunk| part(chunk, false)),
                    None => part(Default::default(), true),
                }
            })
        })
    }

    async fn set_alias(&self, request: Request<pb::SetAliasRequest>) -> Reply<pb::SetAliasResponse> {
        let (caller, pb::SetAliasRequest { pipeline, alias, version, force }) =
            (caller(&request), request.into_inner());
        self.unary(move |registry, _| {
            let change =
                registry.set_alias(&alias, Reference::new(&pipeline, &version)?, feature_check(force), &caller)?;
            Ok(pb::SetAliasResponse { r#move: Some(describe_move(registry, change)?) })
        })
        .await
    }

    async fn rollback_alias(&self, request: Request<pb::RollbackAliasRequest>) -> Reply<pb::RollbackAliasResponse> {
        let (caller, pb::RollbackAliasRequest { pipeline, alias, force }) = (caller(&request), request.into_inner());
        self.unary(move |registry, _| {
            let change = registry.rollback_alias(&pipeline, &alias, feature_check(force), &caller)?;
            Ok(pb::RollbackAliasResponse { r#move: Some(describe_move(registry, change)?) })
        })
        .await
    }

    async fn remove_alias(&self, request: Request<pb::RemoveAliasRequest>) -> Reply<pb::RemoveAliasResponse> {
        let (caller, pb::RemoveAliasRequest { pipeline, alias }) = (caller(&request), request.into_inner());
        self.unary(move |registry, _| {
            let change = registry.remove_alias(&pipeline, &alias, &caller)?;
            Ok(pb::RemoveAliasResponse { r#move: Some(describe_move(registry, change)?) })
        })
        .await
    }

    async fn list_alias_moves(&self, request: Request<pb::ListAliasMovesRequest>) -> Reply<pb::ListAliasMovesResponse> {
        let pb::ListAliasMovesRequest { pipeline, alias, at } = request.into_inner();
        self.unary(move |registry, _| {
            let moves = match at {
                Some(time) => vec![registry.alias_at(&pipeline, &alias, from_timestamp(time)?)?],
                None => registry.alias_history(&pipeline, &alias)?,
            };
            Ok(pb::ListAliasMovesResponse {
                moves: moves.into_iter().map(|change| describe_move(registry, change)).collect::<Result<_>>()?,
            })
        })
        .await
    }
}

pub(super) fn brief(registry: &Registry, version: &Version) -> pb::Version {
    pb::Version::brief(&version.record, &registry.pipeline(&version.record.pipeline).unwrap_or_default())
}

/// The differences from one version to another, once `job` has room for both.
pub(super) fn compare(registry: &Registry, job: &Job, before: &Arc<Version>, after: &Arc<Version>) -> Result<Diff> {
    job.check(before.least_to_load() + after.least_to_load())?;
    // Each category gets a pair of codes, which is less than it takes in a stored fit.
    let pairs = before.record.bytes.max(after.record.bytes);
    // What the job had reserved for earlier work is not held while it waits.
    job.reserve(0)?;
    job.reserve(registry.plan_bytes(before) + registry.plan_bytes(after) + pairs)?;
    let before = registry.plan_for(job, before)?;
    let after = registry.plan_for(job, after)?;
    Ok(diff(&before, &after))
}

fn describe_move(registry: &Registry, change: AliasMove) -> Result<pb::AliasMove> {
    registry.pipeline(&change.pipeline).map(|pipeline| pb::AliasMove::new(change, &pipeline))
}

fn feature_check(force: bool) -> FeatureCheck {
    if force { FeatureCheck::Skip } else { FeatureCheck::Enforce }
}
