//! Reads from the headers of a frame's NAL units whether later frames depend on it.

use gstreamer::{Buffer, StructureRef};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Codec {
    Jpeg,
    H264(NalFraming),
    H265(NalFraming),
    /// Every frame is decoded.
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NalFraming {
    StartCodes,
    /// Each unit follows its length, in this many bytes.
    Lengths(usize),
}

/// What one frame is to the frames after it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dependency {
    /// Whether frames of its own temporal layer may depend on it. Those of higher layers always may.
    pub referenced: bool,
    pub layer: u8,
}

impl NalFraming {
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

impl Codec {
    pub fn of(caps: &StructureRef) -> Self {
        let text = |field| caps.get::<&str>(field).ok();
        let whole_frames =
            text("alignment") == Some("au") && text("interlace-mode").is_none_or(|mode| mode == "progressive");
        let framing = |length_size_at: usize| match text("stream-format")? {
            _ if !whole_frames => None,
            "byte-stream" => Some(NalFraming::StartCodes),
            _ => {
                let header = caps.get::<Buffer>("codec_data").ok()?.into_mapped_buffer_readable().ok()?;
                Some(NalFraming::Lengths(usize::from(header.get(length_size_at)? & 3) + 1))
            }
        };
        match caps.name().as_str() {
            "image/jpeg" => Self::Jpeg,
            "video/x-h264" => framing(4).map_or(Self::Other, Self::H264),
            "video/x-h265" => framing(21).map_or(Self::Other, Self::H265),
            _ => Self::Other,
        }
    }

    /// The first slice tells, unless parameter sets come before it. Whatever cannot be read counts as referenced.
    pub fn dependency(self, frame: &[u8]) -> Dependency {
        let parsed = match self {
            Self::Jpeg => Some((false, 0)),
            Self::H264(framing) => framing.units(frame).find_map(|unit| match unit.first()? & 0x1f {
                1 => Some((unit[0] & 0x60 != 0, 0)),
                // SEI, delimiters and filler.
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
        let (referenced, layer) = parsed.unwrap_or((true, 0));
        Dependency { referenced, layer }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use rand::RngExt;
    use reidd_testing::{damage, fuzz, seeded};

    fn framed(framing: NalFraming, units: &[&[u8]]) -> Vec<u8> {
        let prefix =
            |unit: &[u8]| if framing == NalFraming::StartCodes { [0, 0, 0, 1] } else { [0, 0, 0, unit.len() as u8] };
        units.iter().flat_map(|unit| [&prefix(unit), *unit].concat()).collect()
    }

    #[test]
    fn only_slices_that_say_so_are_disposable() {
        for framing in [NalFraming::StartCodes, NalFraming::Lengths(4)] {
            let referenced = |units: &[&[u8]]| Codec::H264(framing).dependency(&framed(framing, units)).referenced;
            assert!(!referenced(&[&[0x09, 0xf0], &[0x06, 5, 5], &[0x01, 0x9e]]));
            assert!(
                referenced(&[&[0x09, 0xf0], &[0x41, 0x9a]])
                    && referenced(&[&[0x68, 0xee], &[0x01, 0x9e]])
                    && referenced(&[])
            );
            let dependency =
                |header: &[u8]| Codec::H265(framing).dependency(&framed(framing, &[&[0x46, 1, 0x50], header]));
            assert_eq!(dependency(&[0x04, 0x02]), Dependency { referenced: false, layer: 1 });
            assert!(dependency(&[0x02, 0x01]).referenced && dependency(&[0x28, 0x01]).referenced);
        }
    }

    #[test]
    fn fuzz_nal_units() {
        fuzz(5000, |random| {
            let units: Vec<Vec<u8>> = (0..random.random_range(1..6))
                .map(|_| (0..random.random_range(0..12)).map(|_| random.random()).collect())
                .collect();
            let written_as = if random.random() { NalFraming::StartCodes } else { NalFraming::Lengths(4) };
            let mut frame = framed(written_as, &Vec::from_iter(units.iter().map(Vec::as_slice)));
            for _ in 0..random.random_range(0..4) {
                damage(&mut frame, random);
            }
            for framing in (1..=4).map(NalFraming::Lengths).chain([NalFraming::StartCodes]) {
                assert!(framing.units(&frame).count() <= frame.len());
                let has_disposable_slice = frame.iter().any(|header| header & 0x7f == 1);
                assert!(Codec::H264(framing).dependency(&frame).referenced || has_disposable_slice);
                assert!(Codec::H265(framing).dependency(&frame).layer < 7);
            }
        });
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn noise_is_decoded_unless_it_holds_a_disposable_slices_header(bytes in prop::collection::vec(0..5u8, 0..24), size in 0..5usize) {
            let framing = if size == 0 { NalFraming::StartCodes } else { NalFraming::Lengths(size) };
            prop_assert!(Codec::H264(framing).dependency(&bytes).referenced || bytes.contains(&1));
            prop_assert!(Codec::H265(framing).dependency(&bytes).layer < 7);
        }
    }
}
