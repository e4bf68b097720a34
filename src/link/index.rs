//! Nearest neighbours among ended tracks.
//!
//! hnsw_rs cannot delete, but tracks expire in the order that they end. So the index is a row of graphs, and the
//! oldest is dropped whole. Until then it may name tracks that are gone.

use crate::domain::{Descriptor, Timestamp, TrackId, dot};
use hnsw_rs::prelude::{Distance, Hnsw};
use std::collections::VecDeque;

const SEGMENT_POINTS: usize = 32_768;
const SEGMENT_SECONDS: f32 = 3.0 * 3600.0;
const CONNECTIONS: usize = 16;
const LAYERS: usize = 16;
const BUILD_BREADTH: usize = 64;
const SEARCH_BREADTH: usize = 64;

/// The library's own cosines panic on rounding, or call a zero vector a perfect match.
struct Cosine;

impl Distance<f32> for Cosine {
    fn eval(&self, a: &[f32], b: &[f32]) -> f32 {
        (1.0 - dot(a, b)).max(0.0)
    }
}

struct Segment {
    graph: Hnsw<'static, f32, Cosine>,
    oldest: Timestamp,
    newest: Timestamp,
}

#[derive(Default)]
pub struct Index(VecDeque<Segment>);

impl Index {
    pub fn insert(&mut self, now: Timestamp, track: TrackId, descriptor: &Descriptor) {
        let full = |segment: &Segment| {
            segment.graph.get_nb_point() >= SEGMENT_POINTS || now.seconds_since(segment.oldest) > SEGMENT_SECONDS
        };
        if self.0.back().is_none_or(full) {
            self.0.push_back(Segment {
                graph: Hnsw::new(CONNECTIONS, 1024, LAYERS, BUILD_BREADTH, Cosine),
                oldest: now,
                newest: now,
            });
        }
        if let Some(segment) = self.0.back_mut() {
            segment.graph.insert((descriptor.values(), track.0 as usize));
            segment.newest = segment.newest.max(now);
        }
    }

    /// About the nearest `count`, nearest first.
    pub fn nearest(&self, descriptor: &Descriptor, count: usize) -> Vec<TrackId> {
        let mut found: Vec<_> = self
            .0
            .iter()
            .flat_map(|segment| segment.graph.search(descriptor.values(), count, SEARCH_BREADTH))
            .collect();
        found.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        found.iter().take(count).map(|neighbour| TrackId(neighbour.d_id as u64)).collect()
    }

    pub fn drop_before(&mut self, time: Timestamp) {
        self.0.retain(|segment| segment.newest >= time);
    }
}
