//! Calls as bytes, for what no stub would send.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::Frame;
use tokio::sync::mpsc;
use tonic::Status;
use tonic::body::Body;

pub type RawSender = mpsc::UnboundedSender<Result<Frame<Bytes>, Status>>;

struct Frames(mpsc::UnboundedReceiver<Result<Frame<Bytes>, Status>>);

impl http_body::Body for Frames {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        self.0.poll_recv(context)
    }
}

/// A call to `method` that starts with `pieces`. It ends when the sender is dropped, and is reset if
/// that sends an error.
pub fn raw_request(method: &str, pieces: impl IntoIterator<Item = Vec<u8>>) -> (http::Request<Body>, RawSender) {
    let (sender, receiver) = mpsc::unbounded_channel();
    pieces.into_iter().for_each(|piece| sender.send(Ok(Frame::data(piece.into()))).unwrap());
    let request =
        http::Request::post(format!("/{method}")).header("content-type", "application/grpc").header("te", "trailers");
    (request.body(Body::new(Frames(receiver))).unwrap(), sender)
}

/// A message after its prefix, whose `flag` is 1 if it is compressed.
pub fn framed(flag: u8, message: &[u8]) -> Vec<u8> {
    [&[flag][..], &(message.len() as u32).to_be_bytes(), message].concat()
}

/// Retries while the server makes room or notices a change. The bound only keeps a failure from hanging.
pub async fn soon<T, E: std::fmt::Debug>(mut attempt: impl AsyncFnMut() -> Result<T, E>) {
    for _ in 0..1200 {
        if attempt().await.is_ok() {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    attempt().await.expect("it never happened");
}
