//! `RegistryService`.

use std::sync::Arc;

use fitstore_core::error::{Context, Reason};
use fitstore_core::memory::Leased;
use fitstore_registry::store::Entry;
use fitstore_registry::upkeep::Past;
use fitstore_registry::versions::{FeatureCheck, Pipeline, Protection};
use tonic::{Request, Streaming};

use super::exchange::{Handlers, Inbox, Replies, Reply, streaming, unary};
use super::fields::{given, keeping};
use crate::grpc::chunks;
use crate::grpc::convert::from_timestamp;
use crate::grpc::framing::CHUNK_BYTES;
use crate::grpc::pb::{self, registry_service_server::RegistryService};
use crate::service::{Differences, Work, to};

#[tonic::async_trait]
impl RegistryService for Handlers {
    type BackupStream = Replies<pb::BackupResponse>;
    type ExportVersionStream = Replies<pb::ExportVersionResponse>;
    type GetTableStream = Replies<pb::GetTableResponse>;

    async fn list_pipelines(&self, request: Request<pb::ListPipelinesRequest>) -> Reply<pb::ListPipelinesResponse> {
        unary(request, |work: Work<to::ListPipelines>, _| {
            let describe = |(name, pipeline): (String, Arc<Pipeline>)| pb::Pipeline {
                name,
                versions: pipeline.live().count() as u64,
                latest: pipeline.latest().unwrap_or(0),
                aliases: pipeline.aliases().map(|(alias, number)| (alias.clone(), number)).collect(),
            };
            Ok(pb::ListPipelinesResponse { pipelines: work.pipelines().into_iter().map(describe).collect() })
        })
        .await
    }

    async fn list_versions(&self, request: Request<pb::ListVersionsRequest>) -> Reply<pb::ListVersionsResponse> {
        unary(request, |work: Work<to::ListVersions>, request| {
            let from = given(request.page_token).map_or(Ok(0), |token| token.parse());
            let from = from.context(Reason::InvalidRequest, "bad page token")?;
            let most = if request.page_size == 0 { usize::MAX } else { request.page_size as usize };
            let (page, next) = work.versions(&request.pipeline, from, most)?;
            Ok(pb::ListVersionsResponse {
                versions: page.iter().map(Into::into).collect(),
                next_page_token: next.map(|number| number.to_string()).unwrap_or_default(),
            })
        })
        .await
    }

    async fn get_version(&self, request: Request<pb::GetVersionRequest>) -> Reply<pb::GetVersionResponse> {
        unary(request, |work: Work<to::GetVersion>, request| {
            Ok(pb::GetVersionResponse { version: Some(work.describe(&request.reference)?.into()) })
        })
        .await
    }

    async fn get_table(&self, request: Request<pb::GetTableRequest>) -> Reply<Self::GetTableStream> {
        streaming(request, |work: Work<to::GetTable>, request, replier| {
            let step = (request.step > 0).then_some(request.step as usize);
            work.table(&request.reference, &request.column, step, |version, table| {
                table.batches(CHUNK_BYTES).try_for_each(|rows| {
                    replier.send(pb::GetTableResponse {
                        pipeline: version.pipeline.clone(),
                        version: version.number,
                        digest: version.digest.to_string(),
                        step: table.step as u32,
                        kind: table.kind.to_owned(),
                        rows: Some(if request.arrow { pb::Batch::arrow(&rows)? } else { pb::Batch::plain(&rows) }),
                    })
                })
            })
        })
    }

    async fn diff_versions(&self, request: Request<pb::DiffVersionsRequest>) -> Reply<pb::DiffVersionsResponse> {
        unary(request, |work: Work<to::DiffVersions>, request| {
            let Differences { before, after, diff } = work.diff(&request.before, &request.after)?;
            Ok(pb::DiffVersionsResponse {
                before: Some(pb::Version::from(&before)),
                after: Some(pb::Version::from(&after)),
                added_features: diff.features.added,
                removed_features: diff.features.removed,
                reordered: diff.features.reordered,
                redefinition: diff.redefinition.map(|redefinition| redefinition.to_string()).unwrap_or_default(),
                spec: diff.spec.into_iter().map(Into::into).collect(),
                statistics: diff.statistics.into_iter().map(Into::into).collect(),
                encodings: diff.encodings.into_iter().map(Into::into).collect(),
            })
        })
        .await
    }

    async fn delete_version(&self, request: Request<pb::DeleteVersionRequest>) -> Reply<pb::DeleteVersionResponse> {
        unary(request, |work: Work<to::DeleteVersion>, request| {
            let protection = if request.force { Protection::Override } else { Protection::Enforce };
            Ok(pb::DeleteVersionResponse { version: Some(work.delete(&request.reference, protection)?.into()) })
        })
        .await
    }

    async fn publish_draft(&self, request: Request<pb::PublishDraftRequest>) -> Reply<pb::PublishDraftResponse> {
        unary(request, |work: Work<to::PublishDraft>, request| {
            let kept = work.publish(&request.reference)?;
            Ok(pb::PublishDraftResponse { version: Some(kept.description.into()), created: kept.is_new })
        })
        .await
    }

    async fn export_version(&self, request: Request<pb::ExportVersionRequest>) -> Reply<Self::ExportVersionStream> {
        streaming(request, |work: Work<to::ExportVersion>, request, replier| {
            let Leased { value: file, lease: _lease } = work.export(&request.reference)?;
            chunks(file.into()).try_for_each(|chunk| replier.send(pb::ExportVersionResponse { chunk }))
        })
    }

    async fn import_version(
        &self,
        request: Request<Streaming<pb::ImportVersionRequest>>,
    ) -> Reply<pb::ImportVersionResponse> {
        unary(Inbox::of(request), |work: Work<to::ImportVersion>, mut inbox| {
            let start = inbox.first()?;
            let kept = work.import(inbox.chunks(start.chunk, |message| message.chunk), keeping(start.draft))?;
            Ok(pb::ImportVersionResponse { version: Some(kept.description.into()), created: kept.is_new })
        })
        .await
    }

    async fn check(&self, request: Request<pb::CheckRequest>) -> Reply<pb::CheckResponse> {
        unary(request, |work: Work<to::CheckStore>, _| work.check().map(Into::into)).await
    }

    async fn repair(&self, request: Request<pb::RepairRequest>) -> Reply<pb::RepairResponse> {
        unary(request, |work: Work<to::RepairStore>, request| {
            let repaired = work.repair(if request.restored { Past::Restored } else { Past::Unbroken })?;
            Ok(pb::RepairResponse { repairs: repaired.repairs, check: Some(repaired.findings.into()) })
        })
        .await
    }

    async fn backup(&self, request: Request<pb::BackupRequest>) -> Reply<Self::BackupStream> {
        streaming(request, |work: Work<to::BackUpStore>, _, replier| {
            work.back_up(|Entry { key, value }| {
                let part = |chunk, damaged| replier.send(pb::BackupResponse { key: key.clone(), chunk, damaged });
                match value {
                    Some(value) => chunks(value.into()).try_for_each(|chunk| part(chunk, false)),
                    None => part(Default::default(), true),
                }
            })
        })
    }

    async fn set_alias(&self, request: Request<pb::SetAliasRequest>) -> Reply<pb::SetAliasResponse> {
        unary(request, |work: Work<to::MoveAlias>, request| {
            let moved = work.set(&request.pipeline, &request.alias, &request.version, feature_check(request.force))?;
            Ok(pb::SetAliasResponse { r#move: Some(moved.into()) })
        })
        .await
    }

    async fn rollback_alias(&self, request: Request<pb::RollbackAliasRequest>) -> Reply<pb::RollbackAliasResponse> {
        unary(request, |work: Work<to::MoveAlias>, request| {
            let moved = work.roll_back(&request.pipeline, &request.alias, feature_check(request.force))?;
            Ok(pb::RollbackAliasResponse { r#move: Some(moved.into()) })
        })
        .await
    }

    async fn remove_alias(&self, request: Request<pb::RemoveAliasRequest>) -> Reply<pb::RemoveAliasResponse> {
        unary(request, |work: Work<to::MoveAlias>, request| {
            Ok(pb::RemoveAliasResponse { r#move: Some(work.remove(&request.pipeline, &request.alias)?.into()) })
        })
        .await
    }

    async fn list_alias_moves(&self, request: Request<pb::ListAliasMovesRequest>) -> Reply<pb::ListAliasMovesResponse> {
        unary(request, |work: Work<to::ListAliasMoves>, request| {
            let moves = work.moves(&request.pipeline, &request.alias, request.at.map(from_timestamp).transpose()?)?;
            Ok(pb::ListAliasMovesResponse { moves: moves.into_iter().map(Into::into).collect() })
        })
        .await
    }
}

fn feature_check(force: bool) -> FeatureCheck {
    if force { FeatureCheck::Skip } else { FeatureCheck::Enforce }
}
