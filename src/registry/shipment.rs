//! What a follower sends its hub. Sending any of it twice is harmless.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use uuid::Uuid;

use crate::digest::Digest;
use crate::format::Format;
use crate::store::journal::{Delivery, Run};

pub(super) const FORMAT: Format = Format { name: "shipment", magic: *b"FITSTORE.SHP", number: 2 };

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Shipment {
    pub follower: Uuid,
    pub cargo: Cargo,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Cargo {
    /// Asks how far the hub has got in these runs. With none, it only says that the follower is there.
    Inquiry(Vec<Run>),
    Records(Delivery),
    Window(Window),
    /// An update that a restored hub lacks, and a version's fit.
    HandBack {
        update: ByteBuf,
        fit: Option<ByteBuf>,
    },
    /// The follower is stopping, and has sent everything.
    Farewell,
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
