//! The numbered envelope around every binary thing that is stored.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Reason, Result};

/// A layout of bytes: twelve that say what it is, its number as a little-endian `u32`, then a body.
///
/// What is kept has a [message](Self::encode_message) for its body, whose fields are tagged. What
/// only passes between processes may be [positional](Self::encode), and then any change to its
/// types needs a new number.
#[derive(Debug, Clone, Copy)]
pub struct Format {
    /// What to call it in a message.
    pub name: &'static str,
    /// The first bytes.
    pub magic: [u8; 12],
    /// The layout that this release writes.
    pub number: u32,
}

impl Format {
    /// How many bytes come before the body.
    pub const HEADER_BYTES: usize = 16;

    /// Writes a tagged `message`.
    pub fn encode_message(self, message: &impl prost::Message) -> Vec<u8> {
        let mut bytes = self.header();
        bytes.reserve_exact(message.encoded_len());
        message.encode(&mut bytes).expect("a vector has room for anything");
        bytes
    }

    /// Writes `value` in postcard's positional encoding.
    pub fn encode(self, value: &impl Serialize) -> Vec<u8> {
        postcard::to_extend(value, self.header()).expect("encoded types are plain data")
    }

    /// Reads a positional value, which must have this very number.
    pub fn decode<'a, T: Deserialize<'a>>(self, bytes: &'a [u8]) -> Result<T> {
        match self.open(bytes)? {
            (found, _) if found < self.number => Err(Reason::InvalidRequest
                .because(format_args!(
                    "the {} has format {found}, and this release reads only format {}",
                    self.name, self.number
                ))
                .remedy("Upgrade the fitstore that sent it")),
            (_, body) => postcard::from_bytes(body).map_err(|cause| self.damaged(cause)),
        }
    }

    /// The number that `bytes` were written with, which is no later than this one, and their body.
    pub fn open(self, bytes: &[u8]) -> Result<(u32, &[u8])> {
        let Some((number, body)) = bytes.strip_prefix(&self.magic).and_then(<[u8]>::split_first_chunk) else {
            return Err(Reason::Damaged.because(format_args!("these bytes are not a fitstore {}", self.name)));
        };
        let found = u32::from_le_bytes(*number);
        check_format(self.name, found, self.number).map(|()| (found, body))
    }

    /// The error for a body that cannot be read.
    pub fn damaged(self, cause: impl Display) -> Error {
        Reason::Damaged.because(format_args!("cannot read the {}: {cause}", self.name))
    }

    fn header(self) -> Vec<u8> {
        [&self.magic[..], &self.number.to_le_bytes()].concat()
    }
}

/// Refuses a format that is `found` to be later than the one `known`.
pub fn check_format(name: &str, found: u32, known: u32) -> Result<()> {
    if found <= known {
        return Ok(());
    }
    Err(Reason::NewerFormat
        .because(format_args!("the {name} has format {found}, and this release reads up to format {known}"))
        .remedy("Upgrade fitstore"))
}
