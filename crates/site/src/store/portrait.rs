//! A track's vectors and thumbnail, as one blob that SQLite can erase without trace.
//!
//! `secure_delete` zeroes the pages that it frees, but rebalancing a tree can leave stale copies of rows in pages that
//! stay. Overflow pages never move. So the blob is sized to keep as little as SQLite allows in the tree, and that
//! part is padding.

use half::f16;
use reidd_core::domain::{Descriptor, Thumbnail};

/// From SQLite's file format, for pages of 4,096 bytes: the least of a large row that stays in the tree, what an
/// overflow page holds, and the longest header of a portrait's row.
const KEPT_IN_TREE: usize = 489;
const OVERFLOW_PAGE: usize = 4092;
const ROW_HEADER: usize = 5;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Portrait {
    /// From the camera's own crops. It is kept for as long as the track, in case its embedder is used again.
    pub descriptor: Option<Descriptor>,
    pub thumbnail: Option<Thumbnail>,
    /// From the thumbnail, by a later embedder.
    pub renewed: Option<Descriptor>,
}

/// Little-endian halves.
pub fn vector_bytes(descriptor: &Descriptor) -> Vec<u8> {
    descriptor.values().iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect()
}

fn descriptor_from(bytes: &[u8]) -> Option<Descriptor> {
    let values: Vec<_> = bytes.as_chunks().0.iter().map(|&half| f16::from_le_bytes(half).to_f32()).collect();
    (!values.is_empty()).then(|| Descriptor::new(&values))
}

/// Splits off a part that follows its length.
fn split_part(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}

/// The embedders that made a portrait's `descriptor` and its `renewed`.
#[derive(Clone, Copy)]
pub struct Generations {
    pub first: i64,
    pub renewed: Option<i64>,
}

impl Portrait {
    /// The vector of the `present` embedder, and the crops that it is from. `crops` are those of `descriptor`.
    pub fn vector(&self, made_by: Generations, present: i64, crops: u32) -> Option<(Descriptor, u32)> {
        if made_by.first == present {
            Some((self.descriptor.clone()?, crops))
        } else {
            Some((self.renewed.clone().filter(|_| made_by.renewed == Some(present))?, 1))
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let vector = self.descriptor.as_ref().map(vector_bytes).unwrap_or_default();
        let jpeg = self.thumbnail.as_ref().map_or(&[][..], |thumbnail| &thumbnail.0);
        let renewed = self.renewed.as_ref().map(vector_bytes).unwrap_or_default();
        let mut bytes = vec![0; KEPT_IN_TREE];
        for part in [&vector[..], jpeg, &renewed[..]] {
            bytes.extend((part.len() as u32).to_le_bytes());
            bytes.extend(part);
        }
        let overflow = (bytes.len() + ROW_HEADER - KEPT_IN_TREE).next_multiple_of(OVERFLOW_PAGE);
        bytes.resize(KEPT_IN_TREE + overflow - ROW_HEADER, 0);
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (vector, rest) = split_part(bytes.get(KEPT_IN_TREE..)?)?;
        let (jpeg, rest) = split_part(rest)?;
        // Format 2 has only padding here, and perhaps none.
        let (renewed, _) = split_part(rest).unwrap_or_default();
        Some(Self {
            descriptor: descriptor_from(vector),
            thumbnail: (!jpeg.is_empty()).then(|| Thumbnail(jpeg.into())),
            renewed: descriptor_from(renewed),
        })
    }
}
