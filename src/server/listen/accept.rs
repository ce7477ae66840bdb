//! Accepts connections, as many as there are places for.

use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, UnixListener};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::lobby::next;
use super::peer::{self, Owners};
use super::visit::{Reception, Visit};
use crate::service::{Peer, Room};

/// While connections are waiting for a place, another is closed this often.
const MAKE_ROOM_EVERY: Duration = Duration::from_millis(2);
/// As good as no limit, and few enough to ask a semaphore for all of them.
const MOST_PLACES: u32 = 1 << 28;

/// A server's listeners, which belong to the lobby.
pub(in crate::server) struct Listeners {
    pub tcp: Option<TcpListener>,
    pub socket: UnixListener,
    pub owners: Owners,
    /// The most TCP connections that may be open.
    pub most_open: usize,
}

/// A bound on open connections.
struct Places {
    free: Arc<Semaphore>,
    count: u32,
}

impl Listeners {
    /// Accepts until `shutdown` completes, then closes each connection once its calls are over.
    /// This must run in the lobby.
    pub async fn accept(self, reception: Arc<Reception>, shutdown: impl Future<Output = ()>) {
        let Self { tcp, socket, owners, most_open } = self;
        let room = &reception.room;
        let tcp_places = Places::new(most_open);
        let socket_places = Places::new(usize::MAX);
        let visit =
            |peer: Peer, place| Visit { reception: reception.clone(), presence: room.enter(peer), _place: place };
        let over_tcp = async {
            let Some(listener) = &tcp else { return std::future::pending().await };
            loop {
                let (stream, remote) = next(|| listener.accept()).await;
                let place = tcp_places.take(room).await;
                tokio::spawn(visit(owners.identify(&stream, remote), place).over_tcp(stream));
            }
        };
        let over_socket = async {
            loop {
                let (stream, _) = next(|| socket.accept()).await;
                let place = socket_places.take(room).await;
                tokio::spawn(visit(peer::over_socket(&stream), place).over_socket(stream));
            }
        };
        tokio::select! {
            () = over_tcp => {}
            () = over_socket => {}
            () = shutdown => {}
        }
        drop(tcp);
        drop(socket);
        room.connections().iter().for_each(|connection| connection.close());
        tcp_places.all_free().await;
        socket_places.all_free().await;
    }
}

impl Places {
    fn new(count: usize) -> Self {
        let count = count.min(MOST_PLACES as usize);
        Self { free: Arc::new(Semaphore::new(count)), count: count as u32 }
    }

    /// Waits for a place, closing connections that have no seat until there is one.
    async fn take(&self, room: &Room) -> OwnedSemaphorePermit {
        loop {
            if self.free.available_permits() == 0 {
                room.close_one_unseated();
            }
            if let Ok(Ok(place)) = tokio::time::timeout(MAKE_ROOM_EVERY, self.free.clone().acquire_owned()).await {
                return place;
            }
        }
    }

    async fn all_free(&self) {
        drop(self.free.acquire_many(self.count).await);
    }
}
