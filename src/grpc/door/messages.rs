//! Finds the messages in a request's bytes, and room for each from its length alone, before it is read.
//!
//! Compressed messages are inflated here and not by tonic, which would take up to a whole message's
//! limit for each before anything could count it.

use std::io::Read;

use bytes::{Buf, Bytes, BytesMut};
use fitstore_core::error::{Context, Reason, Result};
use fitstore_core::limits;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use http::HeaderMap;
use tonic::Status;
use tonic::metadata::MetadataValue;

use crate::service::Ticket;

/// A message's prefix is a flag and a big-endian length.
const PREFIX: usize = 5;
const COMPRESSED: u8 = 1;
/// How much is inflated before it is counted.
const STEP: usize = 256 << 10;

pub(super) enum Messages {
    Plain(Plain),
    Compressed(Compressed),
}

/// Watches bytes as they pass.
#[derive(Default)]
pub(super) struct Plain {
    prefix: [u8; PREFIX],
    /// How much of the prefix has come.
    filled: usize,
    /// The bytes left of the present message.
    left: usize,
}

/// Keeps bytes until a message is whole.
pub(super) struct Compressed {
    coding: Coding,
    unread: BytesMut,
}

#[derive(Clone, Copy)]
enum Coding {
    Gzip,
    Deflate,
}

impl Messages {
    /// Takes the coding out of a request's `headers`, since the handlers get plain messages.
    pub fn of(headers: &mut HeaderMap) -> Result<Self, Status> {
        let compressed = |coding| Ok(Self::Compressed(Compressed { coding, unread: BytesMut::new() }));
        match headers.remove("grpc-encoding").as_ref().map(|coding| coding.as_bytes()) {
            None | Some(b"identity") => Ok(Self::Plain(Plain::default())),
            Some(b"gzip") => compressed(Coding::Gzip),
            Some(b"deflate") => compressed(Coding::Deflate),
            Some(_) => {
                let mut status =
                    Status::unimplemented("a request may be compressed with gzip or deflate, or not at all");
                let accepted = MetadataValue::from_static("identity,gzip,deflate");
                status.metadata_mut().insert("grpc-accept-encoding", accepted);
                Err(status)
            }
        }
    }

    /// Takes the next `bytes` to arrive, and gives them back if they can go on as they are.
    pub fn push(&mut self, bytes: Bytes, ticket: &Ticket) -> Result<Option<Bytes>> {
        match self {
            Self::Plain(plain) => plain.watch(&bytes, ticket).map(|()| Some(bytes)),
            Self::Compressed(compressed) => {
                compressed.unread.extend_from_slice(&bytes);
                Ok(None)
            }
        }
    }

    /// The next whole message of those that were kept.
    pub fn pop(&mut self, ticket: &Ticket) -> Result<Option<Bytes>> {
        match self {
            Self::Plain(_) => Ok(None),
            Self::Compressed(compressed) => compressed.pop(ticket),
        }
    }

    /// Whether every byte so far has gone on, and was part of a whole message.
    pub fn is_between(&self) -> bool {
        match self {
            Self::Plain(plain) => plain.left == 0 && plain.filled == 0,
            Self::Compressed(compressed) => compressed.unread.is_empty(),
        }
    }
}

impl Plain {
    fn watch(&mut self, mut bytes: &[u8], ticket: &Ticket) -> Result<()> {
        loop {
            let skipped = self.left.min(bytes.len());
            self.left -= skipped;
            let Some((&byte, rest)) = bytes[skipped..].split_first() else { return Ok(()) };
            bytes = rest;
            self.prefix[self.filled] = byte;
            self.filled += 1;
            if self.filled == PREFIX {
                self.filled = 0;
                self.left = length(self.prefix);
                ticket.hold_request(self.left)?;
            }
        }
    }
}

impl Compressed {
    fn pop(&mut self, ticket: &Ticket) -> Result<Option<Bytes>> {
        let Some(&prefix) = self.unread.first_chunk() else { return Ok(None) };
        ticket.hold_request(length(prefix))?;
        if self.unread.len() < PREFIX + length(prefix) {
            return Ok(None);
        }
        let mut message = self.unread.split_to(PREFIX + length(prefix));
        // Otherwise an idle stream would keep the buffer of its largest message.
        if self.unread.is_empty() {
            self.unread = BytesMut::new();
        }
        if prefix[0] != COMPRESSED {
            return Ok(Some(message.freeze()));
        }
        message.advance(PREFIX);
        match self.coding {
            Coding::Gzip => inflate(MultiGzDecoder::new(&message[..]), ticket).map(Some),
            Coding::Deflate => inflate(ZlibDecoder::new(&message[..]), ticket).map(Some),
        }
    }
}

/// The plain message, with its prefix, that `decoder` gives.
fn inflate(mut decoder: impl Read, ticket: &Ticket) -> Result<Bytes> {
    let mut message = vec![0; PREFIX];
    loop {
        let read = decoder.by_ref().take(STEP as u64).read_to_end(&mut message);
        let read = read.context(Reason::InvalidRequest, "cannot decompress the message")?;
        let length = message.len() - PREFIX;
        let counted_so_far = "That is as far as it was decompressed. Stream smaller batches";
        limits::MESSAGE_BYTES.check(length).map_err(|error| error.remedy(counted_so_far))?;
        ticket.hold_request(length)?;
        if read < STEP {
            message[1..PREFIX].copy_from_slice(&(length as u32).to_be_bytes());
            return Ok(message.into());
        }
    }
}

fn length([_, length @ ..]: [u8; PREFIX]) -> usize {
    u32::from_be_bytes(length) as usize
}
