//! A connection's bytes, which can move from one runtime to another.

use std::io::{self, IoSlice};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::server::TlsStream;

use crate::grpc::gate::Connection;

/// What an HTTP/2 client must send first: the preface, and the header of its settings.
const GREETING_BYTES: usize = 24 + 9;
/// A write of more than this is part of a reply, and not a ping.
const REPLY_BYTES: usize = 1024;

/// Some kind of socket.
pub(super) trait Transport: AsyncRead + AsyncWrite + Send + Unpin {
    /// Has the runtime of this thread watch it, in place of the one that did.
    fn watch_from_here(&mut self) -> io::Result<()>;
}

impl Transport for TcpStream {
    fn watch_from_here(&mut self) -> io::Result<()> {
        *self = Self::from_std(self.as_fd().try_clone_to_owned()?.into())?;
        Ok(())
    }
}

impl Transport for UnixStream {
    fn watch_from_here(&mut self) -> io::Result<()> {
        *self = Self::from_std(self.as_fd().try_clone_to_owned()?.into())?;
        Ok(())
    }
}

impl Transport for TlsStream<TcpStream> {
    fn watch_from_here(&mut self) -> io::Result<()> {
        self.get_mut().0.watch_from_here()
    }
}

/// What a stream and its connection's task tell each other, once hyper owns the stream.
#[derive(Default)]
pub(super) struct Progress {
    bytes_read: AtomicUsize,
    is_moving: AtomicBool,
}

impl Progress {
    pub fn has_greeted(&self) -> bool {
        self.bytes_read.load(Relaxed) >= GREETING_BYTES
    }

    /// Says that the stream is now used from another runtime, which should watch it.
    pub fn note_move(&self) {
        self.is_moving.store(true, Relaxed);
    }
}

pub(super) struct Stream {
    pub transport: Box<dyn Transport>,
    pub progress: Arc<Progress>,
    pub connection: Arc<Connection>,
}

impl Stream {
    fn transport(&mut self) -> io::Result<Pin<&mut dyn Transport>> {
        if self.progress.is_moving.load(Relaxed) {
            self.progress.is_moving.store(false, Relaxed);
            self.transport.watch_from_here()?;
        }
        Ok(Pin::new(&mut *self.transport))
    }

    fn note_written(&self, bytes: usize) -> Poll<io::Result<usize>> {
        if bytes > REPLY_BYTES {
            self.connection.note_use();
        }
        Poll::Ready(Ok(bytes))
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(self.transport()?.poll_read(context, buffer))?;
        if !self.progress.has_greeted() {
            self.progress.bytes_read.fetch_add(buffer.filled().len() - before, Relaxed);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = ready!(self.transport()?.poll_write(context, bytes))?;
        self.note_written(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(self.transport()?.poll_write_vectored(context, slices))?;
        self.note_written(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.transport.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.transport()?.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.transport()?.poll_shutdown(context)
    }
}
