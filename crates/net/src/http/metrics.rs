//! Metrics for Prometheus, read from the site's own counters at each scrape.

use super::bodies::OpenMetrics;
use super::operations::{Call, Operations};
use anyhow::Result;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge, Histogram};
use prometheus_client::registry::Registry;
use reidd_core::status::IngestStats;
use reidd_core::status::{AnalysisStats, LATENCY_BOUNDS};
use reidd_site::wire::{CameraToday, EdgeHealth, Health, LineToday, SinkHealth, Today, ZoneToday};
use reidd_site::{Counts, Lookup};
use std::fmt;

pub fn add(operations: &mut Operations) {
    operations.add("GET /metrics", "Metrics for Prometheus", metrics);
}

/// A name, a type, its help, and how to read it.
type Metric<T> = (&'static str, MetricType, &'static str, fn(&T) -> f64);

#[rustfmt::skip]
const OF_THE_SITE: &[Metric<Scrape>] = &[
    ("events", Counter, "Events since the site began", |site| site.counts.given_out.seq as f64),
    ("tracks", Counter, "Tracks since the site began", |site| site.counts.given_out.track as f64),
    ("people", Counter, "Person ids given out since the site began", |site| site.counts.given_out.person as f64),
    ("stored_tracks", Gauge, "Tracks that are kept", |site| site.counts.stored_tracks as f64),
    ("open_tracks", Gauge, "People in view", |site| site.counts.open_tracks as f64),
    ("problems", Gauge, "Things that are wrong", |site| site.health.problems.len() as f64),
    ("durable", Gauge, "1 if events reach the disk before they are sent", |site| site.health.disk.durable.into()),
    ("disk_free_bytes", Gauge, "Free space for the state", |site| site.health.disk.free_bytes.map_or(f64::NAN, |free| free as f64)),
];

#[rustfmt::skip]
const OF_A_CAMERA: &[Metric<Camera>] = &[
    ("camera_up", Gauge, "1 while frames come", |camera| camera.up.into()),
    ("camera_overloaded", Gauge, "1 while it is analysed less often than it needs", |camera| camera.ingest_stats.overloaded.into()),
    ("camera_reconnects", Counter, "Attempts to connect, after the first", |camera| camera.ingest_stats.reconnects as f64),
    ("frames_decoded", Counter, "Frames decoded", |camera| camera.ingest_stats.decoded as f64),
    ("frames_dropped", Counter, "Frames that were due for analysis but gave way", |camera| camera.ingest_stats.dropped as f64),
    ("frames_analysed", Counter, "Frames looked at, if only for motion", |camera| camera.analysis.analysed as f64),
    ("frames_searched", Counter, "Frames that the detector ran on", |camera| camera.analysis.searched as f64),
    ("detect_seconds", Counter, "Time in the detector", |camera| camera.analysis.detect_seconds),
    ("crops_embedded", Counter, "Crops that the embedder ran on", |camera| camera.analysis.crops as f64),
    ("embed_seconds", Counter, "Time in the embedder", |camera| camera.analysis.embed_seconds),
];

const OF_A_SINK: &[Metric<SinkHealth>] = &[
    ("sink_up", Gauge, "0 while it is being retried", |sink| sink.up.into()),
    ("sink_behind", Gauge, "Events that it has not yet come to", |sink| sink.behind as f64),
    ("sink_delivered", Counter, "Events delivered", |sink| sink.delivered as f64),
    ("sink_refused", Counter, "Events that were refused while a later one was taken", |sink| sink.refused as f64),
    ("sink_set_aside", Gauge, "Refused events that can be sent again", |sink| sink.set_aside as f64),
];

#[rustfmt::skip]
const OF_AN_EDGE: &[Metric<EdgeHealth>] = &[
    ("edge_up", Gauge, "1 while it is heard from", |edge| edge.up.into()),
    ("edge_overloaded", Gauge, "1 while it cannot keep up with its cameras", |edge| edge.overloaded.into()),
    ("edge_clock_offset_seconds", Gauge, "How far its clock is ahead of the broker's", |edge| edge.clock_offset_seconds),
    ("edge_bytes", Counter, "Bytes received from it", |edge| edge.bytes as f64),
    ("edge_reports", Counter, "Reports received from it", |edge| edge.reports as f64),
    ("edge_late", Counter, "Reports that came over two seconds after their frame", |edge| edge.late as f64),
    ("edge_redelivered", Counter, "Reports that came again", |edge| edge.redelivered as f64),
    ("edge_lost", Counter, "Reports that its spool or the stream dropped", |edge| edge.lost as f64),
];

// These are gauges, since they start again at midnight, and a merge or a correction can lower them.

#[rustfmt::skip]
const OF_TODAY: &[Metric<Today>] = &[
    ("visitors_today", Gauge, "Different people since midnight", |today| today.counted.visitors as f64),
    ("visits_today", Gauge, "Visits to the site since midnight", |today| today.counted.visits as f64),
    ("returns_today", Gauge, "Those of them by somebody who had visited before", |today| today.counted.returns as f64),
    ("visit_seconds_today", Gauge, "The length of those visits, all together", |today| today.counted.seconds),
];

const OF_A_CAMERA_TODAY: &[Metric<CameraToday>] =
    &[("camera_visitors_today", Gauge, "Different people since midnight", |camera| camera.counted.visitors as f64)];

#[rustfmt::skip]
const OF_A_ZONE: &[Metric<ZoneToday>] = &[
    ("zone_occupancy", Gauge, "People in it now", |zone| zone.occupancy as f64),
    ("zone_visitors_today", Gauge, "Different people since midnight", |zone| zone.counted.visitors as f64),
    ("zone_visits_today", Gauge, "Entries since midnight", |zone| zone.counted.visits as f64),
    ("zone_seconds_today", Gauge, "The length of those stays, all together", |zone| zone.counted.seconds),
];

const OF_A_LINE: &[Metric<LineToday>] = &[
    ("line_in_today", Gauge, "Crossings inwards since midnight", |line| line.counted.ins as f64),
    ("line_out_today", Gauge, "Crossings outwards since midnight", |line| line.counted.outs as f64),
];

#[derive(Debug)]
struct Camera {
    name: String,
    up: bool,
    ingest_stats: IngestStats,
    analysis: AnalysisStats,
}

#[derive(Debug)]
struct Scrape {
    counts: Counts,
    health: Health,
    today: Today,
    cameras: Vec<Camera>,
}

type Labels<'a> = Vec<(&'static str, &'a str)>;

fn encode<T>(out: &mut DescriptorEncoder, metrics: &[Metric<T>], subjects: &[(Labels, &T)]) -> fmt::Result {
    for (name, kind, help, read) in metrics {
        let mut family = out.encode_descriptor(name, help, None, *kind)?;
        for (labels, subject) in subjects {
            let mut series = family.encode_family(labels)?;
            match kind {
                Counter => series.encode_counter::<NoLabelSet, _, f64>(&read(subject), None)?,
                _ => series.encode_gauge(&read(subject))?,
            }
        }
    }
    Ok(())
}

fn encode_today(out: &mut DescriptorEncoder, today: &Today) -> fmt::Result {
    let mut cameras = Vec::new();
    let mut zones = Vec::new();
    let mut lines = Vec::new();
    for camera in &today.cameras {
        let label = ("camera", &camera.name[..]);
        cameras.push((vec![label], camera));
        zones.extend(camera.zones.iter().map(|zone| (vec![label, ("zone", &zone.name[..])], zone)));
        lines.extend(camera.lines.iter().map(|line| (vec![label, ("line", &line.name[..])], line)));
    }
    encode(out, OF_TODAY, &[(Vec::new(), today)])?;
    encode(out, OF_A_CAMERA_TODAY, &cameras)?;
    encode(out, OF_A_ZONE, &zones)?;
    encode(out, OF_A_LINE, &lines)
}

impl Collector for Scrape {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        let cameras: Vec<_> = self.cameras.iter().map(|camera| (vec![("camera", &camera.name[..])], camera)).collect();
        let sinks: Vec<_> = self.health.sinks.iter().map(|sink| (vec![("sink", &sink.name[..])], sink)).collect();
        let edges: Vec<_> = self.health.edges.iter().map(|edge| (vec![("edge", &edge.name[..])], edge)).collect();
        encode(&mut out, OF_THE_SITE, &[(Vec::new(), self)])?;
        encode(&mut out, OF_A_CAMERA, &cameras)?;
        encode(&mut out, OF_A_SINK, &sinks)?;
        encode(&mut out, OF_AN_EDGE, &edges)?;
        encode_today(&mut out, &self.today)?;
        let help = "From a frame leaving the decoder to the end of its analysis";
        let mut family = out.encode_descriptor("frame_latency_seconds", help, None, Histogram)?;
        for (labels, Camera { analysis: AnalysisStats { latency, .. }, .. }) in &cameras {
            let buckets: Vec<_> = LATENCY_BOUNDS.into_iter().chain([f64::INFINITY]).zip(latency.counts).collect();
            let count = latency.counts.iter().sum();
            family.encode_family(labels)?.encode_histogram::<NoLabelSet>(
                latency.total_seconds,
                count,
                &buckets,
                None,
            )?;
        }
        Ok(())
    }
}

fn metrics(Call { session, .. }: Call) -> Result<OpenMetrics> {
    let site = session.view()?;
    let cameras = site.cameras().into_iter().map(|camera| {
        let ingest_stats = site.camera_status().and_then(|status| status.ingest_stats(camera.id)).unwrap_or_default();
        let analysis = site.camera_status().and_then(|status| status.analysis(camera.id)).unwrap_or_default();
        Camera { name: camera.name, up: camera.up, ingest_stats, analysis }
    });
    let mut registry = Registry::with_prefix("reidd");
    let mut text = String::new();
    registry.register_collector(Box::new(Scrape {
        counts: site.counts()?,
        health: site.health(),
        today: site.today()?,
        cameras: cameras.collect(),
    }));
    prometheus_client::encoding::text::encode(&mut text, &registry)?;
    Ok(OpenMetrics(text.into_bytes()))
}
