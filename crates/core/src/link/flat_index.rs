//! The hashes of ended tracks, in the order that they were added, laid out to be scanned.
//!
//! A scan reads the head of every hash, which is its first quarter, and the rest of only the few that are near enough on that.

use super::hash::{BinaryHash, WORDS};
use crate::domain::{Timestamp, TrackId};
use reidd_kernels::Isa;
use std::collections::VecDeque;
use std::ops::Range;
use wide::i16x16;

const HEAD_WORDS: usize = WORDS / 4;
/// The heads that are kept: this many for each hash that is asked for, or one in this many if that is more.
const OVERSAMPLING: usize = 12;
const THINNING: usize = 400;
const BLOCK: usize = 512;
/// The distances that are compared with the cut at once.
const RUN: usize = 16;
const PLACE_BITS: u32 = 48;
const PLACE_MASK: u64 = (1 << PLACE_BITS) - 1;

pub struct Entry {
    /// `None` once it has been removed.
    pub track: Option<TrackId>,
    pub ended: Timestamp,
    pub hash: BinaryHash,
}

#[derive(Default)]
pub struct FlatIndex {
    entries: VecDeque<Entry>,
    /// The place of the first entry.
    first: usize,
    /// A column for each word of the heads, from the place `heads_first`.
    heads: [Vec<u64>; HEAD_WORDS],
    heads_first: usize,
}

impl FlatIndex {
    pub fn places(&self) -> Range<usize> {
        self.first..self.first + self.entries.len()
    }

    pub fn push(&mut self, entry: Entry) {
        for (column, word) in self.heads.iter_mut().zip(entry.hash.0) {
            column.push(word);
        }
        self.entries.push_back(entry);
    }

    pub fn get(&self, place: usize) -> Option<&Entry> {
        self.entries.get(place.checked_sub(self.first)?)
    }

    /// Blanks an entry, and returns its track.
    pub fn remove(&mut self, place: usize) -> Option<TrackId> {
        let entry = self.entries.get_mut(place.checked_sub(self.first)?)?;
        for column in &mut self.heads {
            column[place - self.heads_first] = 0;
        }
        entry.hash = BinaryHash::default();
        entry.track.take()
    }

    /// Returns the track of the oldest entry, unless that had been removed.
    pub fn pop(&mut self) -> Option<TrackId> {
        let track = self.remove(self.first);
        if self.entries.pop_front().is_some() {
            self.first += 1;
        }
        if self.first - self.heads_first > self.entries.len() / 4 {
            for column in &mut self.heads {
                column.drain(..self.first - self.heads_first);
            }
            self.heads_first = self.first;
        }
        track
    }

    /// The entries that may be among the nearest `count`.
    pub fn shortlist(
        &self,
        places: Vec<Range<usize>>,
        hash: &BinaryHash,
        count: usize,
    ) -> impl Iterator<Item = &Entry> {
        let kept = (OVERSAMPLING * count).max(places.iter().map(Range::len).sum::<usize>() / THINNING);
        let isa = Isa::best();
        // Each has its distance above its place, so that they sort by distance.
        let mut near = Vec::new();
        let mut cut = i16::MAX;
        let blocks = |range: Range<usize>| range.clone().step_by(BLOCK).map(move |at| at..(at + BLOCK).min(range.end));
        for block in places.into_iter().flat_map(blocks) {
            let mut distances = [i16::MAX; BLOCK];
            let heads = self.heads.each_ref().map(|column| &column[block.start - self.heads_first..]);
            isa.vectorise(
                #[inline(always)]
                || head_distances(heads, hash, &mut distances[..block.len()]),
            );
            for (run, &distances) in distances.as_chunks::<RUN>().0.iter().enumerate() {
                let mut nearer = (i16x16::from(distances) - i16x16::splat(cut)).to_bitmask();
                while nearer != 0 {
                    let lane = nearer.trailing_zeros() as usize;
                    let place = block.start + run * RUN + lane;
                    near.push((distances[lane] as u64) << PLACE_BITS | place as u64);
                    nearer &= nearer - 1;
                }
            }
            if near.len() > 2 * kept {
                cut = (*near.select_nth_unstable(kept).1 >> PLACE_BITS) as i16;
                near.truncate(kept);
            }
        }
        near.into_iter().filter_map(|packed| self.get((packed & PLACE_MASK) as usize))
    }
}

#[inline(always)]
fn head_distances([a, b, c, d]: [&[u64]; HEAD_WORDS], BinaryHash(words): &BinaryHash, distances: &mut [i16]) {
    let count = distances.len();
    let (a, b, c, d) = (&a[..count], &b[..count], &c[..count], &d[..count]);
    for at in 0..count {
        let bits = |column: &[u64], word: usize| u64::from((column[at] ^ words[word]).count_ones());
        distances[at] = (bits(a, 0) + bits(b, 1) + bits(c, 2) + bits(d, 3)) as i16;
    }
}
