//! Prometheus metrics, in the OpenMetrics text format. Calls are counted as they happen; the rest is
//! read at each scrape.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use fitstore_core::monitor::drift;
use fitstore_registry::Registry;
use fitstore_registry::fleet::Heard;
use fitstore_registry::versions::{Usage, Version};
use jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

use super::follower::Lag;
use super::link::Link;
use super::reload::{Reloadable, Reloader};
use super::tls::ServerTls;
use crate::service::{CallMetrics, Health, Probe, Room};

type MetricLabels = Vec<(&'static str, String)>;

/// Metrics being gathered.
struct Exposition(prometheus_client::registry::Registry);

impl Exposition {
    fn new() -> Self {
        Self(prometheus_client::registry::Registry::with_prefix("fitstore"))
    }

    /// Adds a gauge, and gives the way to set its value for some labels.
    fn gauges(&mut self, name: &str, help: &str) -> impl Fn(&MetricLabels, f64) + use<> {
        let family = Family::<MetricLabels, Gauge<f64, AtomicU64>>::default();
        self.0.register(name, help, family.clone());
        move |labels, value| _ = family.get_or_create(labels).set(value)
    }

    /// Adds a gauge without labels.
    fn gauge(&mut self, name: &str, help: &str, value: f64) {
        let gauge = Gauge::<f64, AtomicU64>::default();
        gauge.set(value);
        self.0.register(name, help, gauge);
    }

    fn into_text(self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode_registry(&mut text, &self.0).expect("a string takes any text");
        text
    }
}

/// What a server knows of itself without the disk.
pub(super) struct Vitals {
    pub registry: Arc<Registry>,
    pub room: Arc<Room>,
    pub calls: Arc<CallMetrics>,
    pub tls: Option<Reloadable<ServerTls>>,
    pub health: Health,
    pub reloader: Reloader,
    pub link: Option<Reloadable<Link>>,
}

/// The metrics that can be read while the disk is stalled.
pub(super) fn of_server(vitals: &Vitals) -> String {
    let Vitals { registry, room, calls, tls, health, reloader, link } = vitals;
    let mut page = Exposition::new();
    let durations = calls.durations.clone();
    page.0.register("call_duration_seconds", "From a call's arrival to the start of its reply", durations);
    page.0.register("call_errors", "Calls that failed, by reason", calls.errors.clone());
    page.gauge("ready", "1 if the server is ready", health.passes(Probe::Readiness).into());
    page.gauge("reload_failing", "1 if a changed token or TLS file cannot be used", reloader.is_failing().into());

    let in_use = page.gauges("in_use", "How much of each limited resource is in use");
    let of_registry = [
        ("memory", registry.pool().used()),
        ("waiting_for_memory", registry.pool().waiting()),
        ("loaded_versions", registry.versions.loaded()),
    ];
    for (resource, used) in room.in_use().into_iter().chain(of_registry) {
        in_use(&vec![("resource", resource.to_owned())], used as f64);
    }

    let silence = page.gauges("follower_silence_seconds", "On a hub, since it last heard from a follower");
    for Heard { follower, caller, time } in registry.hub.followers() {
        // The caller's port changes with each connection, and would make a new series each time.
        let caller = caller.rsplit_once(':').filter(|_| caller.contains("tcp:")).map_or(&*caller, |(host, _)| host);
        silence(&vec![("follower", follower.to_string()), ("caller", caller.to_owned())], time.elapsed().as_secs_f64());
    }

    let expiry = page.gauges("certificate_expiry_timestamp_seconds", "When a certificate in use expires");
    for (certificate, validity) in [
        ("server", tls.as_ref().map(|tls| tls.current().validity)),
        ("client", link.as_ref().and_then(|link| link.current().validity)),
    ] {
        let Some(validity) = validity else { continue };
        expiry(&vec![("certificate", certificate.to_owned())], validity.until.as_second() as f64);
    }
    page.into_text()
}

/// The metrics that may have to wait for the disk.
pub(super) fn of_store(registry: &Registry, follower: Option<&Lag>) -> String {
    let mut page = Exposition::new();
    if let Ok(disk) = rustix::fs::statvfs(registry.directory().path()) {
        let bytes = |blocks: u64| blocks as f64 * disk.f_frsize as f64;
        page.gauge("disk_free_bytes", "The room left on the store's file system", bytes(disk.f_bavail));
        page.gauge("disk_size_bytes", "The size of the store's file system", bytes(disk.f_blocks));
    }
    if let Some(lag) = follower {
        let mirror_lag = lag.mirrored.lock().elapsed().as_secs_f64();
        page.gauge("follower_lag_seconds", "Since it last had all that the hub had", mirror_lag);
        let forward_lag = lag.forwarded.lock().elapsed().as_secs_f64();
        page.gauge("follower_forward_lag_seconds", "Since the hub last had all its records", forward_lag);
        page.gauge("follower_diverged", "1 if it has stopped mirroring", lag.has_diverged.load(Relaxed).into());
    }
    add_versions(&mut page, registry);
    page.into_text()
}

fn add_versions(page: &mut Exposition, registry: &Registry) {
    let rows = Family::<MetricLabels, Counter>::default();
    page.0.register("rows", "Rows transformed", rows.clone());
    let alias_version = page.gauges("alias_version", "The version that an alias points to");
    let psi = page.gauges("drift_psi", "Recent traffic's population stability index against training");
    let missing = page.gauges("missing_ratio", "The share of recent traffic that is missing");
    let unseen = page.gauges("unseen_ratio", "The share of recent traffic that training never saw");
    let stale = page.gauges("stale_periods", "By how many periods the windows of the latest reply ended short");
    let an_hour_ago = Timestamp::now() - Duration::from_hours(1);
    // A failure is for housekeeping to report, and what was saved before is still worth showing.
    registry.traffic.save().ok();
    for (name, pipeline) in registry.versions.pipelines() {
        for (alias, number) in pipeline.aliases() {
            alias_version(&vec![("pipeline", name.clone()), ("alias", alias.clone())], number as f64);
        }
        let mut families: BTreeMap<u64, Vec<&Version>> = BTreeMap::new();
        for version in pipeline.versions().values() {
            families.entry(version.record.family()).or_default().push(version);
        }
        for (number, family) in families {
            let served = family.iter().map(|version| version.usage.rows()).sum();
            let is_in_use = served > 0 || family.iter().any(|version| pipeline.has_alias(version.record.number));
            let Some(version) = pipeline.latest_of(number).filter(|_| is_in_use) else { continue };
            let labels = vec![("pipeline", name.clone()), ("version", number.to_string())];
            rows.get_or_create(&labels).inc_by(served);
            stale(&labels, Usage::latest_staleness(family.iter().map(|version| &*version.usage)).into());
            let Ok(Some(recent)) = registry.traffic.saved(&version.record, Some(an_hour_ago)) else { continue };
            let columns = registry.versions.plan(version).map(|plan| drift(&plan, &recent)).unwrap_or_default();
            // The worst is set last, since a column that is read in two ways has one gauge.
            for column in columns.into_iter().rev() {
                let labels = [labels.clone(), vec![("column", column.column)]].concat();
                psi(&labels, column.divergence.psi);
                missing(&labels, column.missing.1);
                column.unseen.into_iter().for_each(|(_, share)| unseen(&labels, share));
            }
        }
    }
}
