//! The sizes that bytes travel in, which both ends use.

use bytes::Bytes;

/// HTTP/2's largest frame. With the default, a large batch spends most of its time in small ones.
pub const FRAME_BYTES: u32 = 1 << 20;
/// A stream's window. With the default, a large batch keeps waiting for it to open.
pub const WINDOW_BYTES: u32 = 8 << 20;
/// What is small enough for any client's messages.
pub const CHUNK_BYTES: usize = 1 << 20;

/// `bytes` in pieces of that size.
pub fn chunks(bytes: Bytes) -> impl Iterator<Item = Bytes> {
    (0..bytes.len()).step_by(CHUNK_BYTES).map(move |start| bytes.slice(start..bytes.len().min(start + CHUNK_BYTES)))
}
