//! Reads from an encoded frame's headers whether later frames depend on it.

use gstreamer::{Buffer, StructureRef};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Coding {
    Jpeg,
    H264(Framing),
    H265(Framing),
    /// Every frame is decoded.
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    StartCodes,
    /// Each unit follows its length, in this many bytes.
    Lengths(usize),
}

/// What one frame is to the frames after it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Role {
    /// Whether frames of its own temporal layer may depend on it. Those of higher layers always may.
    pub needed: bool,
    pub layer: u8,
}

impl Framing {
    /// The stream from the start of each unit on.
    fn units(self, mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
        std::iter::from_fn(move || match self {
            Self::StartCodes => {
                rest = &rest[rest.windows(3).position(|bytes| bytes == [0, 0, 1])? + 3..];
                Some(rest)
            }
            Self::Lengths(bytes) => {
                let (length, unit) = rest.split_at_checked(bytes)?;
                rest = unit.get(length.iter().fold(0, |length, &byte| length << 8 | usize::from(byte))..)?;
                Some(unit)
            }
        })
    }
}

impl Coding {
    pub fn of(caps: &StructureRef) -> Self {
        let text = |field| caps.get::<&str>(field).ok();
        let whole_frames =
            text("alignment") == Some("au") && text("interlace-mode").is_none_or(|mode| mode == "progressive");
        let framing = |length_size_at: usize| match text("stream-format")? {
            _ if !whole_frames => None,
            "byte-stream" => Some(Framing::StartCodes),
            _ => {
                let header = caps.get::<Buffer>("codec_data").ok()?.into_mapped_buffer_readable().ok()?;
                Some(Framing::Lengths(usize::from(header.get(length_size_at)? & 3) + 1))
            }
        };
        match caps.name().as_str() {
            "image/jpeg" => Self::Jpeg,
            "video/x-h264" => framing(4).map_or(Self::Other, Self::H264),
            "video/x-h265" => framing(21).map_or(Self::Other, Self::H265),
            _ => Self::Other,
        }
    }

    /// The first slice tells, unless parameter sets come before it. Whatever cannot be read is needed.
    pub fn role(self, frame: &[u8]) -> Role {
        let told = match self {
            Self::Jpeg => Some((false, 0)),
            Self::H264(framing) => framing.units(frame).find_map(|unit| match unit.first()? & 0x1f {
                1 => Some((unit[0] & 0x60 != 0, 0)),
                // Extra information, delimiters and filler.
                6 | 9 | 12 => None,
                _ => Some((true, 0)),
            }),
            Self::H265(framing) => framing.units(frame).find_map(|unit| match unit.first()? >> 1 & 0x3f {
                kind @ ..16 => Some((kind % 2 == 1, (unit.get(1)? & 7).saturating_sub(1))),
                35 | 38 | 39 => None,
                _ => Some((true, 0)),
            }),
            Self::Other => None,
        };
        let (needed, layer) = told.unwrap_or((true, 0));
        Role { needed, layer }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use reidd_testing::seeded;

    fn framed(framing: Framing, units: &[&[u8]]) -> Vec<u8> {
        let prefix =
            |unit: &[u8]| if framing == Framing::StartCodes { [0, 0, 0, 1] } else { [0, 0, 0, unit.len() as u8] };
        units.iter().flat_map(|unit| [&prefix(unit), *unit].concat()).collect()
    }

    #[test]
    fn only_slices_that_say_so_are_not_needed() {
        for framing in [Framing::StartCodes, Framing::Lengths(4)] {
            let needed = |units: &[&[u8]]| Coding::H264(framing).role(&framed(framing, units)).needed;
            assert!(!needed(&[&[0x09, 0xf0], &[0x06, 5, 5], &[0x01, 0x9e]]));
            assert!(needed(&[&[0x09, 0xf0], &[0x41, 0x9a]]) && needed(&[&[0x68, 0xee], &[0x01, 0x9e]]) && needed(&[]));
            let role = |header: &[u8]| Coding::H265(framing).role(&framed(framing, &[&[0x46, 1, 0x50], header]));
            assert_eq!(role(&[0x04, 0x02]), Role { needed: false, layer: 1 });
            assert!(role(&[0x02, 0x01]).needed && role(&[0x28, 0x01]).needed);
        }
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn noise_is_needed_unless_it_holds_a_spare_slices_header(bytes in prop::collection::vec(0..5u8, 0..24), size in 0..5usize) {
            let framing = if size == 0 { Framing::StartCodes } else { Framing::Lengths(size) };
            prop_assert!(Coding::H264(framing).role(&bytes).needed || bytes.contains(&1));
            prop_assert!(Coding::H265(framing).role(&bytes).layer < 7);
        }
    }
}
