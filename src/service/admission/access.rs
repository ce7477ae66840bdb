//! Decides who may make a call.

use std::sync::Arc;

use fitstore_core::digest::Digest;
use fitstore_core::error::{Error, Reason, Result};
use http::HeaderMap;
use http::header::AUTHORIZATION;

use super::connection::{Connection, PeerKind};
use crate::service::table::Role;

/// The bearer tokens that a gate knows. They may change at any time.
pub trait Tokens: Send + Sync {
    /// Whether calls over TCP need one. They still do when all have been revoked.
    fn are_required(&self) -> bool;

    /// What the token with this hash allows. Every call asks, so this must take no lock.
    fn find(&self, token: &Digest) -> Option<Arc<Grant>>;
}

/// What one token allows.
#[derive(Debug)]
pub struct Grant {
    /// Its role.
    pub role: Role,
    /// Whose it is, as the journal records it.
    pub holder: String,
}

/// For a gate that only the store's owner can reach.
pub(in crate::service) struct NoTokens;

impl Tokens for NoTokens {
    fn are_required(&self) -> bool {
        false
    }

    fn find(&self, _: &Digest) -> Option<Arc<Grant>> {
        None
    }
}

/// A caller who may make a call.
pub(super) struct Caller {
    /// As the journal records it.
    pub name: String,
    /// The hash of its token, if it needed one.
    pub token: Option<Digest>,
}

/// Checks that a request with `headers` may make a call that `needs` a role.
pub(super) fn authorise(
    tokens: &dyn Tokens,
    connection: &Connection,
    headers: &HeaderMap,
    needs: Option<Role>,
) -> Result<Caller> {
    let peer = &connection.peer;
    let name = match connection.certificate.get() {
        Some(certificate) => format!("cert:{} {}", certificate.name(), peer.name),
        None => peer.name.clone(),
    };
    match (needs, peer.kind) {
        // Only the store's owner can reach its socket, and they could read the store anyway.
        (None, _) | (_, PeerKind::Local) => Ok(Caller { name, token: None }),
        (Some(needs), _) if tokens.are_required() => {
            let token = bearer(headers).ok_or_else(unknown_token)?;
            let grant = tokens.find(&token).ok_or_else(unknown_token)?;
            permit(grant.role, needs)?;
            Ok(Caller { name: format!("token:{} {name}", grant.holder), token: Some(token) })
        }
        (Some(Role::Serve), _) | (_, PeerKind::Owner) => Ok(Caller { name, token: None }),
        (Some(needs), PeerKind::User(user)) => Err(not_the_owner(needs, &format!("the caller is the user {user}"))),
        (Some(needs), PeerKind::Unknown) => Err(not_the_owner(needs, "the system cannot say who is calling")),
    }
}

/// Checks that the `token` of a call in progress still has the role that it `needs`.
pub(super) fn authorise_again(tokens: &dyn Tokens, token: &Digest, needs: Role) -> Result<()> {
    let revoked = || Reason::Unauthenticated.because("this call's token has been revoked");
    permit(tokens.find(token).ok_or_else(revoked)?.role, needs)
}

fn bearer(headers: &HeaderMap) -> Option<Digest> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| Digest::of(token.trim().as_bytes()))
}

fn permit(role: Role, needs: Role) -> Result<()> {
    if role.includes(needs) {
        return Ok(());
    }
    Err(Reason::PermissionDenied
        .because(format_args!("this call needs the role {needs}, and the token has the role {role}")))
}

fn unknown_token() -> Error {
    Reason::Unauthenticated
        .because("the call has no token that this server knows")
        .remedy("Send `authorization: Bearer TOKEN`, or use `--token-file`")
}

fn not_the_owner(needs: Role, who: &str) -> Error {
    Reason::PermissionDenied
        .because(format_args!(
            "this call needs the role {needs}, which a server without tokens gives only to the store's owner \
             and root, and {who}"
        ))
        .remedy(format_args!("Use the store's socket with `--store`, or start the server with `--{needs}-tokens`"))
}
