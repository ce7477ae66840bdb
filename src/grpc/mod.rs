//! The gRPC door onto the use cases, and its client. This moves data, and decides nothing.

mod arrow;
mod batches;
mod client;
mod convert;
mod descriptors;
mod door;
mod framing;
mod handlers;
pub mod json;
pub mod oip;
pub mod pb;
mod wire;

pub use arrow::{decode_arrow, encode_arrow};
pub use client::{Client, CredentialFiles, Credentials, Upload};
pub use convert::{from_timestamp, to_timestamp};
pub use descriptors::DESCRIPTORS;
pub use door::Door;
pub use framing::{FRAME_BYTES, WINDOW_BYTES, chunks};
pub use handlers::{REASON_KEY, service_name};
