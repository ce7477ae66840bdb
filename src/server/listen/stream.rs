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

use crate::service::Connection;

/// What an HTTP/2 client must send first: the preface, and the header of its settings.
const GREETING_BYTES: usize = 24 + 9;
/// A write of more than this is part of a reply, and not a ping.
const REPLY_BYTES: usize = 1024;

/// Some kind of socket.
pub(super) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {
    /// Has the runtime of this thread watch it, in place of the one that did.
    fn watch_from_here(&mut self) -> io::Result<()>;
}

impl Socket for TcpStream {
    fn watch_from_here(&mut self) -> io::Result<()> {
        *self = Self::from_std(self.as_fd().try_clone_to_owned()?.into())?;
        Ok(())
    }
}

impl Socket for UnixStream {
    fn watch_from_here(&mut self) -> io::Result<()> {
        *self = Self::from_std(self.as_fd().try_clone_to_owned()?.into())?;
        Ok(())
    }
}

impl Socket for TlsStream<TcpStream> {
    fn watch_from_here(&mut self) -> io::Result<()> {
        self.get_mut().0.watch_from_here()
    }
}

/// What a stream and its connection's task tell each other, once hyper owns the stream.
#[derive(Default)]
pub(super) struct Handover {
    bytes_read: AtomicUsize,
    is_moving: AtomicBool,
}

impl Handover {
    pub fn has_greeted(&self) -> bool {
        self.bytes_read.load(Relaxed) >= GREETING_BYTES
    }

    /// Says that the stream is now used from another runtime, which should watch it.
    pub fn note_move(&self) {
        self.is_moving.store(true, Relaxed);
    }
}

pub(super) struct Stream {
    pub socket: Box<dyn Socket>,
    pub handover: Arc<Handover>,
    pub connection: Arc<Connection>,
}

impl Stream {
    fn socket(&mut self) -> io::Result<Pin<&mut dyn Socket>> {
        if self.handover.is_moving.load(Relaxed) {
            self.handover.is_moving.store(false, Relaxed);
            self.socket.watch_from_here()?;
        }
        Ok(Pin::new(&mut *self.socket))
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
        ready!(self.socket()?.poll_read(context, buffer))?;
        if !self.handover.has_greeted() {
            self.handover.bytes_read.fetch_add(buffer.filled().len() - before, Relaxed);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = ready!(self.socket()?.poll_write(context, bytes))?;
        self.note_written(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(self.socket()?.poll_write_vectored(context, slices))?;
        self.note_written(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket()?.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket()?.poll_shutdown(context)
    }
}
