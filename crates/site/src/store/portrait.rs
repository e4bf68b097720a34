//! A track's vector and thumbnail, as one blob that SQLite can erase without trace.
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
    pub descriptor: Option<Descriptor>,
    pub thumbnail: Option<Thumbnail>,
}

/// Little-endian halves.
pub fn vector_bytes(descriptor: &Descriptor) -> Vec<u8> {
    descriptor.values().iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect()
}

fn descriptor_from(bytes: &[u8]) -> Option<Descriptor> {
    let values: Vec<_> = bytes.as_chunks().0.iter().map(|&half| f16::from_le_bytes(half).to_f32()).collect();
    (!values.is_empty()).then(|| Descriptor::new(&values))
}

impl Portrait {
    pub fn to_bytes(&self) -> Vec<u8> {
        let vector = self.descriptor.as_ref().map(vector_bytes).unwrap_or_default();
        let mut bytes = vec![0; KEPT_IN_TREE];
        for part in [&vector[..], self.thumbnail.as_ref().map_or(&[], |thumbnail| &thumbnail.0)] {
            bytes.extend((part.len() as u32).to_le_bytes());
            bytes.extend(part);
        }
        let overflow = (bytes.len() + ROW_HEADER - KEPT_IN_TREE).next_multiple_of(OVERFLOW_PAGE);
        bytes.resize(KEPT_IN_TREE + overflow - ROW_HEADER, 0);
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        fn part(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
            let (length, rest) = bytes.split_first_chunk()?;
            rest.split_at_checked(u32::from_le_bytes(*length) as usize)
        }
        let (vector, rest) = part(bytes.get(KEPT_IN_TREE..)?)?;
        let thumbnail = Some(part(rest)?.0).filter(|jpeg| !jpeg.is_empty());
        Some(Self { descriptor: descriptor_from(vector), thumbnail: thumbnail.map(|jpeg| Thumbnail(jpeg.into())) })
    }
}
