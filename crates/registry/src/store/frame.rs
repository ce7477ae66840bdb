//! Frames: a marker, a format number, a length, a checksum and a payload.
//!
//! The ledger and the journal are both made of them. A reader skips whatever is not a whole frame
//! and finds the next marker, so damage costs only the frames that it touches.

use std::fs::File;
use std::os::unix::fs::FileExt;

use prost::Message;
use twox_hash::XxHash3_64;

/// No UTF-8 text holds these bytes, so a caller's request id or key cannot pose as a frame.
const MARKER: [u8; 3] = [0xFF, 0xF5, b'J'];
/// The format of the frames that this release writes, and of the store as a whole.
pub(super) const FORMAT: u8 = 2;
/// The marker, the format, a `u32` length and a `u64` checksum.
pub(super) const HEADER: usize = 16;

/// A frame whose checksum holds.
#[derive(Debug, Clone, Copy)]
pub(super) struct Frame<'a> {
    /// All of it, header included.
    pub bytes: &'a [u8],
}

/// A run of a file's bytes.
#[derive(Debug, Clone, Copy)]
pub(super) enum Piece<'a> {
    Whole(Frame<'a>),
    /// A write that was cut short, damage, or room that is not yet used.
    Junk(&'a [u8]),
}

/// Fills in the first [`HEADER`] bytes of `frame`, whose other bytes are its payload.
pub(super) fn close(frame: &mut [u8]) {
    let (header, payload) = frame.split_at_mut(HEADER);
    let length = u32::try_from(payload.len()).expect("limits keep payloads far under 4 GiB");
    header[..3].copy_from_slice(&MARKER);
    header[3] = FORMAT;
    header[4..8].copy_from_slice(&length.to_le_bytes());
    header[8..].copy_from_slice(&checksum(FORMAT, payload));
}

/// The frame of `payload`.
pub(super) fn wrap(payload: &[u8]) -> Vec<u8> {
    let mut frame = [&[0; HEADER], payload].concat();
    close(&mut frame);
    frame
}

/// The frame of a message.
pub(super) fn encode(message: &impl Message) -> Vec<u8> {
    wrap(&message.encode_to_vec())
}

/// The message in the frame at the start of `bytes`, if there is a whole one.
pub(super) fn decode<T: Message + Default>(bytes: &[u8]) -> Option<T> {
    T::decode(Frame::parse(bytes)?.payload()).ok()
}

/// The bytes of the frame that starts at `offset` in `file`, if its header is sound.
pub(super) fn read_at(file: &File, offset: u64) -> Option<Vec<u8>> {
    let mut header = [0; HEADER];
    file.read_exact_at(&mut header, offset).ok()?;
    let length = length(&header).filter(|&length| file.metadata().is_ok_and(|file| length as u64 <= file.len()))?;
    let mut bytes = vec![0; length];
    file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
}

/// The whole length of the frame that starts with `bytes`, as its header says.
pub(super) fn length(bytes: &[u8]) -> Option<usize> {
    let length = bytes.strip_prefix(&MARKER)?.get(1..)?.first_chunk()?;
    Some(HEADER + u32::from_le_bytes(*length) as usize)
}

/// Whether `bytes` are a frame's checksum and its whole payload, whatever its length says.
pub(super) fn checks_out(bytes: &[u8]) -> bool {
    bytes.split_at_checked(HEADER).is_some_and(|(header, payload)| header[8..] == checksum(header[3], payload))
}

fn checksum(format: u8, payload: &[u8]) -> [u8; 8] {
    XxHash3_64::oneshot_with_seed(format.into(), payload).to_le_bytes()
}

/// Accounts for all of `bytes`: each piece, with its offset.
pub(super) fn pieces(bytes: &[u8]) -> impl Iterator<Item = (u64, Piece<'_>)> {
    let mut rest = bytes;
    std::iter::from_fn(move || {
        let (length, piece) = match Frame::parse(rest) {
            Some(frame) => (frame.bytes.len(), Piece::Whole(frame)),
            None if rest.is_empty() => return None,
            None => {
                let next = memchr::memmem::find_iter(rest, &MARKER).find(|&at| Frame::parse(&rest[at..]).is_some());
                let junk = &rest[..next.unwrap_or(rest.len())];
                (junk.len(), Piece::Junk(junk))
            }
        };
        let offset = (bytes.len() - rest.len()) as u64;
        rest = &rest[length..];
        Some((offset, piece))
    })
}

/// The whole frames in `bytes`, each with its offset.
pub(super) fn frames(bytes: &[u8]) -> impl Iterator<Item = (u64, Frame<'_>)> {
    pieces(bytes).filter_map(|(offset, piece)| match piece {
        Piece::Whole(frame) => Some((offset, frame)),
        Piece::Junk(_) => None,
    })
}

impl<'a> Frame<'a> {
    /// The frame at the start of `bytes`, if there is a whole one.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let bytes = bytes.get(..length(bytes)?)?;
        checks_out(bytes).then_some(Self { bytes })
    }

    pub fn format(self) -> u32 {
        self.bytes[3].into()
    }

    pub fn payload(self) -> &'a [u8] {
        &self.bytes[HEADER..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(bytes: &[u8]) -> Vec<&str> {
        let text = |(_, piece)| match piece {
            Piece::Whole(frame) => str::from_utf8(frame.payload()).unwrap(),
            Piece::Junk(_) => "junk",
        };
        pieces(bytes).map(text).collect()
    }

    #[test]
    fn a_frame_torn_anywhere_costs_only_itself() {
        let torn = wrap(b"a record that is cut short");
        for kept in 1..torn.len() {
            let bytes = [&wrap(b"before")[..], &torn[..kept], &wrap(b"after"), &torn[..kept]].concat();
            assert_eq!(texts(&bytes), ["before", "junk", "after", "junk"]);
        }
    }

    #[test]
    fn a_flipped_bit_anywhere_costs_only_its_frame() {
        for bit in 0..wrap(b"a record").len() * 8 {
            let mut bytes = [wrap(b"a record"), wrap(b"whole")].concat();
            bytes[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(texts(&bytes), ["junk", "whole"], "bit {bit}");
        }
    }
}
