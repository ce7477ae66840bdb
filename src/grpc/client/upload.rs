//! The sending half of a streaming call.

use futures_util::stream::{self, Stream};
use tokio::sync::mpsc;

/// Feeds a call's request stream from a thread that may block.
///
/// The stream ends only on [`finish`](Self::finish). If this is dropped instead, say because a
/// file turned out to be bad, the call stays open until it is cancelled, and stores nothing.
#[derive(Debug)]
pub struct Upload<T>(mpsc::Sender<Option<T>>);

impl<T: Send + 'static> Upload<T> {
    /// The two ends.
    pub fn new() -> (Self, impl Stream<Item = T> + Send + 'static) {
        let (sender, receiver) = mpsc::channel(1);
        let requests = stream::unfold(receiver, |mut receiver| async {
            match receiver.recv().await {
                Some(message) => Some((message?, receiver)),
                None => std::future::pending().await,
            }
        });
        (Self(sender), requests)
    }

    /// Sends a message. False if the call has already ended, in which case its reply says why.
    pub fn send(&self, message: T) -> bool {
        self.0.blocking_send(Some(message)).is_ok()
    }

    /// Says that everything has been sent.
    pub fn finish(self) {
        self.0.blocking_send(None).ok();
    }
}
