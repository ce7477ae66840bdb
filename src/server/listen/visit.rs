//! One connection, from its handshake to its end.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::server::graceful::GracefulConnection;
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep, sleep_until};

use super::stream::{Handover, Socket, Stream};
use crate::grpc::{Door, FRAME_BYTES, WINDOW_BYTES};
use crate::server::reload::Reloadable;
use crate::server::tls::{ClientCertificate, ServerTls};
use crate::service::{Connection, Presence, Room};

/// The time for TLS and for HTTP/2's greeting together.
const HANDSHAKE: Duration = Duration::from_secs(10);
/// A quiet peer is pinged this often, so that one that has vanished is dropped.
const KEEPALIVE: Duration = Duration::from_secs(60);
/// A connection that is closing, and has no calls, waits this long for its peer to agree.
const FAREWELL: Duration = Duration::from_secs(1);
/// Every call that timed out while the server was paused arrives already reset. h2 takes more than
/// 20 of those for an attack, and ends the connection with all its other calls.
const PENDING_RESETS: usize = 4096;

/// What all of a server's connections share.
pub(in crate::server) struct Reception {
    pub room: Arc<Room>,
    pub tls: Option<Reloadable<ServerTls>>,
    pub grpc: Door,
    pub workers: Handle,
}

pub(super) struct Visit {
    pub reception: Arc<Reception>,
    pub presence: Presence,
    /// Its place among the open connections, which shutdown waits for.
    pub _place: OwnedSemaphorePermit,
}

impl Visit {
    /// Attends to a TCP connection, with TLS if the server has that.
    pub async fn over_tcp(self, stream: TcpStream) {
        let deadline = Instant::now() + HANDSHAKE;
        stream.set_nodelay(true).ok();
        let Some(latest) = &self.reception.tls else {
            return self.attend(Box::new(stream), deadline).await;
        };
        let tls = latest.current().clone();
        let connection = &self.presence.connection;
        let stream = tokio::select! {
            stream = tls.acceptor.accept(stream) => match stream {
                Ok(stream) => stream,
                Err(error) => return tracing::debug!(%error, peer = connection.peer.name, "the TLS handshake failed"),
            },
            () = sleep_until(deadline) => return,
            () = connection.closing() => return,
        };
        let chain = stream.get_ref().1.peer_certificates().unwrap_or_default();
        if let Some(certificate) = ClientCertificate::new(chain, tls, latest.clone()) {
            connection.certificate.set(Box::new(certificate)).ok();
        }
        self.attend(Box::new(stream), deadline).await;
    }

    /// Attends to a connection to the store's socket.
    pub async fn over_socket(self, stream: tokio::net::UnixStream) {
        self.attend(Box::new(stream), Instant::now() + HANDSHAKE).await;
    }

    /// Answers in the lobby until the connection is seated, and on the workers from then on.
    async fn attend(self, socket: Box<dyn Socket>, deadline: Instant) {
        let connection = self.presence.connection.clone();
        let handover = Arc::new(Handover::default());
        let mut http =
            Box::pin(self.http(Stream { socket, handover: handover.clone(), connection: connection.clone() }));
        let silence = async {
            sleep_until(deadline).await;
            if handover.has_greeted() {
                std::future::pending().await
            }
        };
        tokio::select! {
            biased;
            _ = &mut http => return,
            () = connection.seated() => {}
            () = silence => return,
            () = connection.closing() => {
                if !handover.has_greeted() {
                    return;
                }
            }
        }
        let is_seated = connection.is_seated();
        let workers = self.reception.workers.clone();
        let rest = async move {
            let connection = &self.presence.connection;
            tokio::select! {
                biased;
                _ = &mut http => {}
                () = connection.closing() => close(http.as_mut(), connection).await,
            }
            // The socket is closed before its place is given to another.
            drop(http);
            drop(self);
        };
        if is_seated {
            handover.note_move();
            workers.spawn(rest);
        } else {
            rest.await;
        }
    }

    fn http(&self, stream: Stream) -> impl GracefulConnection<Error: Send> + Send + use<> {
        let connection = self.presence.connection.clone();
        let executor = Executor { workers: self.reception.workers.clone(), connection: connection.clone() };
        let mut builder = Builder::new(executor).http2_only();
        builder
            .http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(KEEPALIVE)
            .max_frame_size(FRAME_BYTES)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(2 * WINDOW_BYTES)
            .max_pending_accept_reset_streams(PENDING_RESETS)
            // The gate counts calls, and refuses those that a limit here would make clients queue.
            .max_concurrent_streams(None);
        let reception = self.reception.clone();
        let service = service_fn(move |request| reception.grpc.call(&connection, request));
        builder.serve_connection(TokioIo::new(stream), service).into_owned()
    }
}

/// Tells the peer to make no more calls, and answers those that it has made.
async fn close(mut http: Pin<&mut impl GracefulConnection>, connection: &Connection) {
    http.as_mut().graceful_shutdown();
    let emptied = async {
        loop {
            sleep(FAREWELL / 4).await;
            if connection.has_been_empty_for(FAREWELL) {
                break;
            }
        }
    };
    tokio::select! {
        _ = http => {}
        () = emptied => {}
    }
}

/// Starts each call's task. hyper asks for that right after the gate has admitted the call.
#[derive(Clone)]
struct Executor {
    workers: Handle,
    connection: Arc<Connection>,
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Executor {
    fn execute(&self, call: F) {
        // A connection without a seat has only health checks and refusals, which stay in the lobby.
        let task = if self.connection.is_seated() { self.workers.spawn(call) } else { tokio::spawn(call) };
        self.connection.note_task(task.abort_handle());
    }
}
