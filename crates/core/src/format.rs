//! The numbered envelope around every binary thing that is stored.

use serde::{Deserialize, Serialize};

use crate::error::{Context, Reason, Result};

/// A stored layout: twelve bytes that say what it is, its number as a little-endian `u32`, then
/// the value in postcard's encoding.
///
/// Postcard writes no field names. Any change to a stored type therefore needs a new number, and
/// a way to read the old one.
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
    /// Writes `value`.
    pub fn encode(self, value: &impl Serialize) -> Vec<u8> {
        let header = [&self.magic[..], &self.number.to_le_bytes()].concat();
        postcard::to_extend(value, header).expect("stored types are plain data")
    }

    /// Reads a value.
    pub fn decode<'a, T: Deserialize<'a>>(self, bytes: &'a [u8]) -> Result<T> {
        let name = self.name;
        let Some((number, body)) = bytes.strip_prefix(&self.magic).and_then(<[u8]>::split_first_chunk) else {
            return Err(Reason::Damaged.because(format_args!("these bytes are not a fitstore {name}")));
        };
        let found = u32::from_le_bytes(*number);
        check_format(name, found, self.number)?;
        if found < self.number {
            return Err(Reason::InvalidRequest
                .because(format_args!(
                    "the {name} has format {found}, and this release reads only format {}",
                    self.number
                ))
                .remedy("Upgrade the fitstore that sent it"));
        }
        postcard::from_bytes(body).context(Reason::Damaged, format_args!("cannot read the {name}"))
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
