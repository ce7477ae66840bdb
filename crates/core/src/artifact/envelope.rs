//! Opens bytes of any format as a message of today's schema.

use bytes::{Buf, Bytes};
use prost::Message;

use crate::digest::Digest;
use crate::error::Result;
use crate::format::Format;

pub(super) const FIT: Format = Format { name: "fit", magic: *b"FITSTORE.FIT", number: 2 };
pub(super) const SPLIT: Format = Format { name: "split", magic: *b"FITSTORE.DST", number: 2 };
pub(super) const EXPORT: Format = Format { name: "export", magic: *b"FITSTORE.EXP", number: 2 };
pub(super) const ROOT: Format = Format { name: "fit", magic: *b"FITSTORE.WIN", number: 2 };
pub(super) const PAGE: Format = Format { name: "page", magic: *b"FITSTORE.PAG", number: 2 };
pub(super) const BUNDLE: Format = Format { name: "fit", magic: *b"FITSTORE.ALL", number: 2 };

/// The body of some stored bytes, by the reader that it needs.
pub(super) enum Body<B> {
    Format1(B),
    Format2(B),
}

/// Bytes in one piece. Messages share the memory of [`Bytes`], and copy from a slice.
pub(super) trait Contiguous: Buf + Clone {}

impl Contiguous for &[u8] {}
impl Contiguous for Bytes {}

impl<B: Contiguous> Body<B> {
    pub fn open(format: Format, mut bytes: B) -> Result<Self> {
        let (number, _) = format.open(bytes.chunk())?;
        bytes.advance(Format::HEADER_BYTES);
        match number {
            1 => Ok(Self::Format1(bytes)),
            2 => Ok(Self::Format2(bytes)),
            _ => Err(format.damaged(format_args!("no release wrote format {number}"))),
        }
    }

    /// The message, by way of `format1` if the bytes are that old.
    pub fn decode<M: Message + Default>(self, format: Format, format1: fn(B) -> Option<M>) -> Result<M> {
        match self {
            Self::Format1(body) => format1(body).ok_or_else(|| format.damaged("its bytes are not those of format 1")),
            Self::Format2(body) => M::decode(body).map_err(|cause| format.damaged(cause)),
        }
    }
}

/// The message of a `format` that began with number 2.
pub(super) fn decode<M: Message + Default>(format: Format, bytes: Bytes) -> Result<M> {
    Body::open(format, bytes)?.decode(format, |_| None)
}

pub(super) fn write_digest(digest: Digest) -> Bytes {
    Bytes::copy_from_slice(digest.as_bytes())
}

pub(super) fn read_digest(bytes: &[u8]) -> Option<Digest> {
    bytes.try_into().ok().map(Digest::from_bytes)
}
