//! Asks the system who is at the other end of a connection.

use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use fitstore_core::error::{Context, Reason, Result};
use tokio::net::{TcpStream, UnixStream};

use crate::service::{Peer, PeerKind};

/// The users who could read the store anyway: its owner, the server's own user, and root.
#[derive(Debug, Clone)]
pub(in crate::server) struct Owners(Vec<u32>);

impl Owners {
    pub fn of(store: &Path) -> Result<Self> {
        let directory = store.metadata().context(Reason::Io, format_args!("cannot read {}", store.display()))?;
        let mut users = vec![directory.uid(), rustix::process::geteuid().as_raw(), 0];
        users.retain(|&user| Some(user) != unmapped_user());
        Ok(Self(users))
    }

    /// The peer at `remote` of a TCP connection.
    pub(super) fn identify(&self, stream: &TcpStream, remote: SocketAddr) -> Peer {
        let kind = match stream.local_addr().ok().and_then(|local| user_of(remote, local)) {
            Some(user) if self.0.contains(&user) => PeerKind::Owner,
            Some(user) => PeerKind::User(user),
            None => PeerKind::Unknown,
        };
        Peer { name: format!("tcp:{remote}"), kind }
    }
}

/// The peer of a connection to the store's socket.
pub(super) fn over_socket(stream: &UnixStream) -> Peer {
    let name = stream.peer_cred().map_or_else(|_| "unix".to_owned(), |peer| format!("unix:uid={}", peer.uid()));
    Peer { name, kind: PeerKind::Local }
}

/// In a user namespace, the one id under which every user outside it appears.
fn unmapped_user() -> Option<u32> {
    let map = std::fs::read_to_string("/proc/self/uid_map").ok()?;
    if map.split_whitespace().eq(["0", "0", "4294967295"]) {
        return None;
    }
    std::fs::read_to_string("/proc/sys/kernel/overflowuid").ok()?.trim().parse().ok()
}

/// The user whose socket at `remote` is connected to `local`, if it is on this machine. This is one
/// look-up in the kernel's table, as sock_diag(7) describes.
#[cfg(target_os = "linux")]
fn user_of(remote: SocketAddr, local: SocketAddr) -> Option<u32> {
    use netlink_packet_core::{NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
    use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, SocketId, StateFlags};
    use netlink_packet_sock_diag::{AF_INET, AF_INET6, IPPROTO_TCP, SockDiagMessage, TCP_ESTABLISHED};

    const ANY_COOKIE: [u8; 8] = [0xff; 8];
    let socket_id = SocketId {
        source_address: remote.ip().to_canonical(),
        source_port: remote.port(),
        destination_address: local.ip().to_canonical(),
        destination_port: local.port(),
        interface_id: 0,
        cookie: ANY_COOKIE,
    };
    let mut request = NetlinkMessage::from(SockDiagMessage::InetRequest(InetRequest {
        family: if socket_id.source_address.is_ipv4() { AF_INET } else { AF_INET6 },
        protocol: IPPROTO_TCP,
        extensions: ExtensionFlags::empty(),
        states: StateFlags::ESTABLISHED,
        socket_id,
    }));
    request.header.flags = NLM_F_REQUEST;
    request.finalize();
    let mut bytes = vec![0; request.buffer_len()];
    request.serialize(&mut bytes);

    let kernel = netlink_sys::Socket::new(netlink_sys::protocols::NETLINK_SOCK_DIAG).ok()?;
    // The kernel answers before `send` returns.
    kernel.set_non_blocking(true).ok()?;
    kernel.send(&bytes, 0).ok()?;
    let (reply, sender) = kernel.recv_from_full().ok()?;
    let NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(found)) =
        NetlinkMessage::deserialize(&reply).ok()?.payload
    else {
        return None;
    };
    // A socket that its process has closed is reported as root's, and where none matches, a
    // listener on the same port may be reported instead.
    let is_open = found.header.state == TCP_ESTABLISHED && found.header.inode != 0;
    (is_open && sender.port_number() == 0).then_some(found.header.uid)
}

#[cfg(not(target_os = "linux"))]
fn user_of(_remote: SocketAddr, _local: SocketAddr) -> Option<u32> {
    None
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::user_of;

    #[test]
    fn only_an_open_socket_has_a_user() {
        for address in ["127.0.0.1:0", "[::1]:0"] {
            // Not every machine has IPv6.
            let Ok(listener) = TcpListener::bind(address) else { continue };
            let local = listener.local_addr().unwrap();
            let client = TcpStream::connect(local).unwrap();
            let (_accepted, remote) = listener.accept().unwrap();
            assert_eq!(user_of(remote, local), Some(rustix::process::geteuid().as_raw()));
            assert_eq!(user_of(local, local), None, "a listener is not a peer");
            client.shutdown(std::net::Shutdown::Both).unwrap();
            drop(client);
            assert_eq!(user_of(remote, local), None);
        }
    }
}
