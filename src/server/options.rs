//! What a server is told before it starts, and the mixtures that it refuses.

use std::net::SocketAddr;
use std::time::Duration;

use fitstore_core::error::{Reason, Result};
use fitstore_registry::store::journal::Retention;

use super::follower::Upstream;
use super::reload::{Reloadable, Reloader};
use super::tls::ServerTls;
use super::tokens::TokenFiles;
use crate::service::{Capacity, Tokens};

/// How a server is to run.
pub struct ServerOptions {
    /// The TCP address, or `None` for the store's Unix socket alone.
    pub listen: Option<SocketAddr>,
    /// Where to serve Prometheus metrics.
    pub metrics: Option<SocketAddr>,
    /// Who may call over TCP.
    pub tokens: TokenFiles,
    /// What keeps TCP private.
    pub encryption: Encryption,
    /// What keeps the tokens and certificates up to date.
    pub reloader: Reloader,
    /// How much to take on at once.
    pub capacity: Capacity,
    /// When old journal records and traffic statistics go.
    pub retention: Retention,
    /// How long calls may go on after shutdown begins, and then how long a follower may forward.
    pub drain: Duration,
    /// The hub, if this is a follower.
    pub hub: Option<Upstream>,
}

/// What keeps a server's TCP connections private.
pub enum Encryption {
    /// Nothing, which will do only on loopback.
    None,
    /// Something outside the server, such as a service mesh.
    Elsewhere,
    /// The server's own TLS.
    Tls(Reloadable<ServerTls>),
}

impl Encryption {
    pub(super) fn tls(&self) -> Option<&Reloadable<ServerTls>> {
        if let Self::Tls(tls) = self { Some(tls) } else { None }
    }
}

impl ServerOptions {
    /// Refuses to expose a store to a network where anyone could call it, or read its calls.
    pub fn check(&self) -> Result<()> {
        let Some(address) = self.listen.filter(|address| !address.ip().is_loopback()) else { return Ok(()) };
        let refuse =
            |danger| Reason::InvalidRequest.because(format_args!("{address} is beyond loopback, where {danger}"));
        if !self.tokens.are_required() && !self.encryption.tls().is_some_and(|tls| tls.current().is_mutual()) {
            return Err(refuse("anyone could call the server").remedy(
                "Give `--admin-tokens`, `--follow-tokens` or `--serve-tokens`, or `--client-ca` for mutual TLS",
            ));
        }
        if matches!(self.encryption, Encryption::None) {
            return Err(refuse("tokens and rows would cross the network in the clear").remedy(
                "Give `--server-cert` and `--server-key` for TLS, or `--plaintext` if something else encrypts them",
            ));
        }
        Ok(())
    }
}
