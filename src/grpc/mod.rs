//! The gRPC door: services, conversions, status codes, the server and the client.

mod api;
mod arrow;
mod arrow_sizes;
mod batches;
mod client;
mod convert;
mod credentials;
mod follower;
mod gate;
mod health;
mod inference;
pub mod json;
mod listen;
mod metrics;
mod scrape;
mod serve;
mod server;
mod services;
mod threads;
mod tls;
mod upload;
mod wire;

pub use arrow::{decode_arrow, encode_arrow};
pub use client::{Client, Link};
pub use convert::{from_timestamp, to_timestamp};
pub use credentials::{CredentialFiles, Credentials};
pub use follower::Hub;
pub use gate::{Capacity, Role, Tokens};
pub use health::{Probe, REASON_KEY};
pub use server::{Encryption, Server, ServerOptions};
pub use tls::{ServerTls, TlsFiles};
pub use upload::Upload;

/// The messages and stubs of `fitstore.v1`.
#[allow(missing_docs, clippy::doc_lazy_continuation)]
pub mod pb {
    pub use super::wire::{Batch, Column, Features, Texts};

    tonic::include_proto!("fitstore.v1");
}

/// The messages and stubs of the Open Inference Protocol.
#[allow(missing_docs, clippy::enum_variant_names)]
pub mod oip {
    tonic::include_proto!("inference");
}

/// Every file in `proto/`, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// HTTP/2 settings for both ends. With the defaults, a large batch spends most of its time in
/// small frames and waiting for the window.
const FRAME_BYTES: u32 = 1 << 20;
const WINDOW_BYTES: u32 = 8 << 20;

/// `bytes` in pieces small enough for any client's messages.
pub fn chunks(bytes: bytes::Bytes) -> impl Iterator<Item = bytes::Bytes> {
    const CHUNK: usize = 1 << 20;
    (0..bytes.len()).step_by(CHUNK).map(move |start| bytes.slice(start..bytes.len().min(start + CHUNK)))
}

/// The innermost cause of an error. tonic's own says only "transport error".
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}
