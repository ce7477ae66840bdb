//! The settings of a client's connection.

use std::time::Duration;

use fitstore_core::error::{Context, Error, Reason, Result};
use tonic::transport::{ClientTlsConfig, Endpoint};

use super::credentials::Credentials;
use crate::grpc::framing::{FRAME_BYTES, WINDOW_BYTES};

/// The wait for a connection, and then for its TLS handshake.
const CONNECT: Duration = Duration::from_secs(10);
/// A server that has been quiet for this long is pinged, and has that long to answer. So a path that
/// has gone silent is given up within 25 s, and the next call makes a new connection.
const PING_AFTER: Duration = Duration::from_secs(10);
const PING_PATIENCE: Duration = Duration::from_secs(15);

/// The way to a TCP `address`, with TLS if it or the `credentials` ask for that.
pub(super) fn endpoint(address: &str, credentials: &Credentials) -> Result<Endpoint> {
    let is_tls = address.starts_with("https://") || credentials.authority.is_some() || credentials.identity.is_some();
    let uri = format!(
        "http{}://{}",
        if is_tls { "s" } else { "" },
        address.split_once("://").map_or(address, |(_, rest)| rest)
    );
    let endpoint = tuned(
        Endpoint::from_shared(uri).context(Reason::InvalidRequest, format_args!("{address:?} is not an address"))?,
    );
    let endpoint =
        endpoint.http2_keep_alive_interval(PING_AFTER).keep_alive_timeout(PING_PATIENCE).keep_alive_while_idle(true);
    if !is_tls {
        return Ok(endpoint);
    }
    let tls = credentials.authority.clone().map_or(ClientTlsConfig::new().with_native_roots(), |authority| {
        ClientTlsConfig::new().ca_certificate(authority)
    });
    let secured =
        endpoint.tls_config(credentials.identity.iter().cloned().fold(tls.timeout(CONNECT), ClientTlsConfig::identity));
    secured.map_err(|error| {
        Reason::InvalidRequest.because(format_args!("cannot use the TLS files: {}", root_cause(&error)))
    })
}

/// With the settings that every connection has.
pub(super) fn tuned(endpoint: Endpoint) -> Endpoint {
    let endpoint = endpoint.connect_timeout(CONNECT).max_frame_size(FRAME_BYTES);
    endpoint.initial_stream_window_size(WINDOW_BYTES).initial_connection_window_size(2 * WINDOW_BYTES)
}

pub(super) fn unreachable_server(error: &tonic::transport::Error, address: impl std::fmt::Display) -> Error {
    Reason::Unavailable.because(format_args!("no server answers at {address}: {}", root_cause(error)))
}

/// The innermost cause of an error. tonic's own says only "transport error".
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}
