//! What a follower sends its hub. Sending any of it twice is harmless.

use fitstore_core::digest::Digest;
use fitstore_core::error::Result;
use fitstore_core::format::Format;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use uuid::Uuid;

use crate::store::journal::{Delivery, Origin, Run};

const FORMAT: Format = Format { name: "shipment", magic: *b"FITSTORE.SHP", number: 2 };

/// Takes a shipment to the hub. It returns only once the hub has it, with what `Hub::receive` gave.
pub trait Courier: Fn(Vec<u8>) -> Result<Option<Origin>> {}

impl<F: Fn(Vec<u8>) -> Result<Option<Origin>>> Courier for F {}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Shipment {
    pub follower: Uuid,
    pub cargo: Cargo,
}

impl Shipment {
    pub fn to_bytes(&self) -> Vec<u8> {
        FORMAT.encode(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        FORMAT.decode(bytes)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Cargo {
    /// Asks how far the hub has got in these runs. With none, it only says that the follower is there.
    Inquiry(Vec<Run>),
    Records(Delivery),
    Window(Window),
    HandBack(HandBack),
    /// The follower is stopping, and has sent everything.
    Farewell,
}

/// Something that a restored hub lacks.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct HandBack {
    /// The eras of the hub that the follower had it from.
    pub eras: Vec<Uuid>,
    /// Whether that was at the address where this hub is.
    pub is_same_address: bool,
    pub update: ByteBuf,
    /// For a version.
    pub fit: Option<ByteBuf>,
    /// Those of its parts that have not been handed back already.
    pub parts: Vec<ByteBuf>,
}

/// One hour of one version's traffic, which replaces the last that was sent of it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Window {
    pub pipeline: String,
    pub digest: Digest,
    /// The run that counted it. Format 1 had none.
    pub run: Option<u64>,
    pub hour: i64,
    pub distribution: ByteBuf,
}
