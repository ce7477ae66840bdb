//! Makes calls from a command's own thread.

use std::sync::LazyLock;

use fitstore_core::error::Result;
use futures_util::stream::{BoxStream, StreamExt};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tonic::{Response, Status};

use crate::grpc::Upload;

/// It is never shut down, so that no unfinished call can hold up the end of the process.
pub(super) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("threads can be started"));

/// Waits for a call's reply.
pub(super) fn call<T>(call: impl Future<Output = Result<Response<T>, Status>>) -> Result<T> {
    Ok(RUNTIME.block_on(call)?.into_inner())
}

/// Makes a streaming `call`, whose requests another thread takes from `messages`. If those end in
/// an error, the call is dropped without ever being told that it has everything.
pub(super) fn upload<T: Send + 'static, R>(
    messages: impl Iterator<Item = Result<T>> + Send + 'static,
    call: impl AsyncFnOnce(BoxStream<'static, T>) -> Result<R>,
) -> Result<R> {
    let (upload, requests) = Upload::new();
    let (fail, failure) = oneshot::channel();
    std::thread::spawn(move || {
        for message in messages {
            match message.map(|message| upload.send(message)) {
                Ok(true) => {}
                Ok(false) => return,
                Err(error) => return drop(fail.send(error)),
            }
        }
        upload.finish();
    });
    RUNTIME.block_on(async {
        tokio::select! {
            result = call(requests.boxed()) => result,
            Ok(error) = failure => Err(error),
        }
    })
}
