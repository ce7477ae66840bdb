//! What the use cases give, as messages.

use fitstore_core::error::{Context, Reason, Result};
use fitstore_core::frame::ValueType;
use fitstore_core::monitor::{Change, ColumnDrift, EncodingMove, EncodingSkill};
use fitstore_core::spec::TimeFormats;
use fitstore_core::steps::target_encoding::Method;
use fitstore_core::transform::{FeatureTrace, StepTrace, UnseenCount};
use fitstore_core::update::Updater;
use fitstore_registry::splits::SplitRecord;
use fitstore_registry::upkeep::Findings;
use fitstore_registry::versions::AliasAction;
use jiff::Timestamp;

use super::json::{to_struct, to_value};
use super::pb;
use crate::service::{Description, Hit, Listing, ResolvedMove, Substance, Transforming, Verification};

/// A time as a message.
pub fn to_timestamp(time: Timestamp) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() }.normalized()
}

/// A message as a time.
pub fn from_timestamp(time: prost_types::Timestamp) -> Result<Timestamp> {
    Timestamp::new(time.seconds, time.nanos).context(Reason::InvalidRequest, "bad timestamp")
}

impl From<&Listing> for pb::Version {
    fn from(Listing { version, pipeline }: &Listing) -> Self {
        let record = &version.record;
        let resmoothing = record.parent.as_ref().map(|parent| pb::Resmoothing {
            parent_digest: parent.digest.to_string(),
            method: pb::ResmoothMethod::from(parent.method).into(),
            splits: parent.splits.clone(),
            used_labels: !record.labels_used().is_empty(),
            labels_used: record.labels_used(),
            split_methods: parent.uses().map(|(_, method)| pb::ResmoothMethod::from(method).into()).collect(),
        });
        let windows = record.windows.as_ref().map(|windows| pb::Windows {
            rows_until: Some(to_timestamp(windows.rows_until)),
            labels_until: windows.labels_until.map(to_timestamp),
            parent_digest: windows.predecessor.map(|parent| parent.digest.to_string()).unwrap_or_default(),
            fit_digest: record.origin().to_string(),
            ..Default::default()
        });
        let updated_from = record.predecessor().and_then(|parent| parent.number);
        Self {
            pipeline: record.pipeline.clone(),
            version: record.number,
            digest: record.digest.to_string(),
            parent: record.parent.as_ref().and_then(|parent| parent.number).or(updated_from),
            rows: record.rows,
            feature_count: record.features as u32,
            aliases: pipeline.aliases_of(record.number).cloned().collect(),
            create_time: Some(to_timestamp(record.created)),
            delete_time: record.deleted.map(to_timestamp),
            creator: record.lineage.caller.clone(),
            source: record.lineage.source.clone(),
            source_fingerprint: record.lineage.source_fingerprint.clone(),
            labels: record.lineage.labels.clone(),
            resmoothing,
            windows,
            ..Self::default()
        }
    }
}

impl From<Description> for pb::Version {
    fn from(Description { listing, substance }: Description) -> Self {
        let children = listing.pipeline.children_of(listing.version.record.digest).collect();
        let brief = Self { children, ..Self::from(&listing) };
        let (plan, splits) = match substance {
            Substance::Live { plan, splits } => (plan, splits),
            Substance::Tombstone { spec } => return Self { spec_json: spec.to_string(), ..brief },
        };
        let steps = plan.fit().learned().into_iter().map(|learned| pb::FittedStep {
            step: learned.step as u32,
            kind: learned.kind.to_owned(),
            columns: learned.columns.to_vec(),
            statistics: Some(to_struct(learned.summary())),
        });
        let time = |period| plan.fit().spec().timeline().map(|timeline| to_timestamp(timeline.start(period)));
        let windows = brief.windows.clone().zip(plan.fit().history()).map(|(brief, history)| pb::Windows {
            serves_from: time(history.serves_from()),
            inputs: inputs(Updater::columns(&plan).unwrap_or_default(), plan.time_formats()),
            ..brief
        });
        Self {
            windows,
            train_from: plan.fit().mature().and_then(|periods| time(periods.start)),
            train_until: plan.fit().mature().and_then(|periods| time(periods.end)),
            features: plan.names().iter().cloned().collect(),
            inputs: inputs(plan.columns(), plan.time_formats()),
            target: plan.fit().spec().target().map(pb::Input::from),
            weight: plan.fit().spec().weight_column().map(|name| (name.to_owned(), ValueType::Number).into()),
            spec_json: plan.fit().spec().to_json().to_string(),
            steps: steps.collect(),
            warnings: plan.fit().warnings(),
            splits: splits.into_iter().map(pb::Split::from).collect(),
            ..brief
        }
    }
}

/// The `columns` that a version reads, with the `formats` of its times.
pub(super) fn inputs(columns: Vec<(String, ValueType)>, formats: &TimeFormats) -> Vec<pb::Input> {
    let input = |(name, kind): (String, ValueType)| {
        let format = formats.of(&name).filter(|_| kind == ValueType::Time).map_or("", |format| format.as_str());
        pb::Input { format: format.to_owned(), ..(name, kind).into() }
    };
    columns.into_iter().map(input).collect()
}

impl From<(String, ValueType)> for pb::Input {
    fn from((name, kind): (String, ValueType)) -> Self {
        Self { name, r#type: pb::ValueType::from(kind).into(), format: String::new() }
    }
}

impl From<&pb::Input> for (String, ValueType) {
    fn from(input: &pb::Input) -> Self {
        let kind = match input.r#type() {
            pb::ValueType::Number => ValueType::Number,
            pb::ValueType::Text => ValueType::Text,
            pb::ValueType::Time => ValueType::Time,
            pb::ValueType::Category | pb::ValueType::Unspecified => ValueType::Category,
        };
        (input.name.clone(), kind)
    }
}

impl From<ValueType> for pb::ValueType {
    fn from(kind: ValueType) -> Self {
        match kind {
            ValueType::Number => Self::Number,
            ValueType::Category => Self::Category,
            ValueType::Text => Self::Text,
            ValueType::Time => Self::Time,
        }
    }
}

impl From<Method> for pb::ResmoothMethod {
    fn from(method: Method) -> Self {
        match method {
            Method::Mix => Self::Mix,
            Method::Mean => Self::Mean,
            Method::Pool => Self::Pool,
            Method::Shift => Self::Shift,
        }
    }
}

impl From<pb::ResmoothMethod> for Method {
    fn from(method: pb::ResmoothMethod) -> Self {
        match method {
            pb::ResmoothMethod::Unspecified | pb::ResmoothMethod::Mix => Self::Mix,
            pb::ResmoothMethod::Mean => Self::Mean,
            pb::ResmoothMethod::Pool => Self::Pool,
            pb::ResmoothMethod::Shift => Self::Shift,
        }
    }
}

impl From<SplitRecord> for pb::Split {
    fn from(SplitRecord { name, updated, rows, labelled_rows, .. }: SplitRecord) -> Self {
        Self { name, rows, labelled_rows, update_time: Some(to_timestamp(updated)) }
    }
}

impl From<&Transforming> for pb::Receipt {
    fn from(transforming: &Transforming) -> Self {
        let record = transforming.version();
        Self {
            request_id: transforming.request_id().to_owned(),
            pipeline: record.pipeline.clone(),
            version: record.number,
            digest: record.digest.to_string(),
        }
    }
}

impl From<UnseenCount> for pb::UnseenCount {
    fn from(UnseenCount { column, rows, is_unexpected }: UnseenCount) -> Self {
        Self { column, rows, unexpected: is_unexpected }
    }
}

impl From<pb::UnseenCount> for UnseenCount {
    fn from(pb::UnseenCount { column, rows, unexpected }: pb::UnseenCount) -> Self {
        Self { column, rows, is_unexpected: unexpected }
    }
}

impl From<(String, u64)> for pb::RespelledCount {
    fn from((column, rows): (String, u64)) -> Self {
        Self { column, rows }
    }
}

impl From<ResolvedMove> for pb::AliasMove {
    fn from(ResolvedMove { change, digest }: ResolvedMove) -> Self {
        let action = match change.action {
            AliasAction::Set => pb::AliasAction::Set,
            AliasAction::Rollback => pb::AliasAction::Rollback,
            AliasAction::Remove => pb::AliasAction::Remove,
        };
        Self {
            pipeline: change.pipeline,
            alias: change.alias,
            time: Some(to_timestamp(change.time)),
            action: action.into(),
            version: change.version,
            digest: digest.map(|digest| digest.to_string()).unwrap_or_default(),
            previous: change.previous,
            caller: change.caller,
        }
    }
}

impl From<Hit> for pb::Record {
    fn from(Hit { record, entity_rows }: Hit) -> Self {
        Self {
            entity_rows,
            number: record.number,
            request_id: record.request_id,
            time: Some(to_timestamp(record.time)),
            pipeline: record.pipeline,
            version: record.version,
            digest: record.digest.to_string(),
            rows: record.rows,
            reference: record.reference,
            caller: record.caller,
            first_row: record.first_row,
            fingerprint: format!("{:032x}", u128::from_be_bytes(record.fingerprint)),
            entity_column: record.entities.map(|entities| entities.column).unwrap_or_default(),
        }
    }
}

impl From<Verification> for pb::Verdict {
    fn from(Verification { hit, rows, difference }: Verification) -> Self {
        Self {
            record: Some(hit.into()),
            matches: difference.is_none(),
            rows,
            difference: difference.unwrap_or_default(),
        }
    }
}

impl From<Findings> for pb::CheckResponse {
    fn from(Findings { versions, records, torn, problems, losses }: Findings) -> Self {
        Self { versions, records, problems, torn_writes: torn, losses }
    }
}

impl From<Change> for pb::Change {
    fn from(Change { path, before, after }: Change) -> Self {
        Self { path, before: Some(to_value(before)), after: Some(to_value(after)) }
    }
}

impl From<EncodingMove> for pb::EncodingMove {
    fn from(moved: EncodingMove) -> Self {
        let EncodingMove { kind, column, added, removed, mean_change, max_change, most_changed, unseen_change } = moved;
        Self { kind: kind.to_owned(), column, added, removed, mean_change, max_change, most_changed, unseen_change }
    }
}

impl From<FeatureTrace> for pb::FeatureTrace {
    fn from(FeatureTrace { name, value, steps }: FeatureTrace) -> Self {
        let step = |StepTrace { step, kind, column, input, statistics, output }| pb::StepTrace {
            step: step as u32,
            kind: kind.to_owned(),
            column,
            input: Some(to_value(input)),
            statistics: Some(to_struct(statistics)),
            output: Some(to_value(output)),
        };
        Self { name, value, steps: steps.into_iter().map(step).collect() }
    }
}

impl From<EncodingSkill> for pb::EncodingSkill {
    fn from(EncodingSkill { column, step, window, training_r2, r2 }: EncodingSkill) -> Self {
        Self { column, step: step as u32, window: window.unwrap_or_default(), training_r2, r2 }
    }
}

impl From<ColumnDrift> for pb::ColumnDrift {
    fn from(drift: ColumnDrift) -> Self {
        let (training_mean, mean) = drift.means.unzip();
        let (expected_unseen_rate, unseen_rate) = drift.unseen.unzip();
        let moves = drift.moves.into_iter();
        Self {
            column: drift.column,
            r#type: pb::ValueType::from(drift.kind).into(),
            target: drift.is_target,
            psi: drift.divergence.psi,
            raw_psi: drift.divergence.raw_psi,
            js_distance: drift.divergence.js_distance,
            training_mean,
            mean,
            mean_shift: drift.mean_shift,
            training_missing_rate: drift.missing.0,
            missing_rate: drift.missing.1,
            expected_unseen_rate,
            unseen_rate,
            outside_rate: drift.outside,
            moves: moves
                .map(|one| pb::CategoryMove {
                    category: one.category,
                    training_share: one.shares.0,
                    share: one.shares.1,
                })
                .collect(),
        }
    }
}
