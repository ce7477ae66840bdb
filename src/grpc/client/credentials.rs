//! What a client shows a server, and whom it trusts.

use std::path::{Path, PathBuf};

use fitstore_core::error::{Reason, Result};
use tonic::transport::{Certificate, Identity};

use crate::files::FileTexts;
use crate::files::pem::read_authorities;
use crate::files::token_file::token_lines;

/// A client's token and certificates. Giving either certificate turns TLS on.
#[derive(Clone, Default)]
pub struct Credentials {
    /// A bearer token.
    pub token: Option<String>,
    /// The authority that signed the server's certificate. By default, the system's.
    pub authority: Option<Certificate>,
    /// The client's own certificate and key, for mutual TLS.
    pub identity: Option<Identity>,
}

/// The files that hold each part of some [`Credentials`].
#[derive(Debug, Clone)]
pub struct CredentialFiles {
    /// A token file, of which the first token is used.
    pub token: Option<PathBuf>,
    /// The authority's PEM certificate.
    pub authority: Option<PathBuf>,
    /// The client's PEM certificate.
    pub certificate: Option<PathBuf>,
    /// That certificate's key.
    pub key: Option<PathBuf>,
}

impl CredentialFiles {
    /// What they hold now.
    pub fn read(&self) -> Result<Credentials> {
        self.parse(&FileTexts::read(self.paths())?)
    }

    /// Those that were given.
    pub fn paths(&self) -> Vec<&Path> {
        [&self.token, &self.authority, &self.certificate, &self.key].into_iter().filter_map(Option::as_deref).collect()
    }

    /// The credentials in `texts`, which were read from those.
    pub fn parse(&self, texts: &FileTexts) -> Result<Credentials> {
        let token = |path: &Path| {
            let token = token_lines(texts.of(path)).next().map(|(_, token)| token.to_owned());
            token.ok_or_else(|| Reason::InvalidRequest.because(format_args!("{} holds no token", path.display())))
        };
        // tonic takes a file with no certificate in it to mean that nobody is trusted.
        let authority = |path: &Path| read_authorities(path, texts).map(|_| Certificate::from_pem(texts.of(path)));
        let identity = |(certificate, key)| Identity::from_pem(texts.of(certificate), texts.of(key));
        Ok(Credentials {
            token: self.token.as_deref().map(token).transpose()?,
            authority: self.authority.as_deref().map(authority).transpose()?,
            identity: self.certificate.as_deref().zip(self.key.as_deref()).map(identity),
        })
    }
}
