//! The server's side of TLS.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fitstore_core::digest::Digest;
use fitstore_core::error::{Context, Reason, Result};
use parking_lot::Mutex;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::server::danger::ClientCertVerifier;

use super::reload::{Reloadable, Reloader};
use super::validity::Validity;
use crate::files::FileTexts;
use crate::files::pem::{read_authorities, read_certificates, unusable};
use crate::service::ShownCertificate;

/// The PEM files that a server's TLS is made from.
#[derive(Debug, Clone)]
pub struct TlsFiles {
    /// Its certificate, then any intermediate ones.
    pub certificate: PathBuf,
    /// That certificate's key.
    pub key: PathBuf,
    /// The authorities, one of which must have signed each client's certificate.
    pub client_ca: Option<PathBuf>,
}

/// A server's certificate, and whom it trusts.
pub struct ServerTls {
    pub(super) acceptor: TlsAcceptor,
    pub(super) validity: Validity,
    verifier: Option<Arc<dyn ClientCertVerifier>>,
}

impl ServerTls {
    /// Reads `files`, and has `reloader` keep up with them.
    pub fn load(files: TlsFiles, reloader: &Reloader) -> Result<Reloadable<Self>> {
        let TlsFiles { certificate, key, client_ca } = files.clone();
        let paths: Vec<&Path> = [&*certificate, &*key].into_iter().chain(client_ca.as_deref()).collect();
        reloader.load(&paths, move |texts, in_use: Option<&Self>| {
            let tls = Self::new(&files, texts)?;
            tls.validity.check_renewal(in_use.map(|tls| tls.validity), &files.certificate).map(|()| tls)
        })
    }

    fn new(files: &TlsFiles, texts: &FileTexts) -> Result<Self> {
        let chain = read_certificates(&files.certificate, texts)?;
        let validity = Validity::of(&files.certificate, texts)?;
        // The parser's error may quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(texts.of(&files.key).as_bytes())
            .map_err(|_| unusable(&files.key, "it holds no private key in PEM form"))?;
        let verifier = files.client_ca.as_deref().map(|path| verifier(path, texts)).transpose()?;
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .context(Reason::Internal, "cannot set up TLS")?
            .with_client_cert_verifier(verifier.clone().unwrap_or_else(WebPkiClientVerifier::no_client_auth))
            .with_single_cert(chain, key)
            .map_err(|cause| unusable(&files.certificate, format_args!("with {}: {cause}", files.key.display())))?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Self { acceptor: Arc::new(config).into(), validity, verifier })
    }

    /// Whether only clients with a certificate are admitted.
    pub(super) fn is_mutual(&self) -> bool {
        self.verifier.is_some()
    }
}

/// The certificate that a connected client showed.
pub(super) struct ClientCertificate {
    /// The start of its hash.
    name: String,
    own: CertificateDer<'static>,
    intermediates: Vec<CertificateDer<'static>>,
    trusted_by: Mutex<Arc<ServerTls>>,
    latest: Reloadable<ServerTls>,
}

impl ClientCertificate {
    /// The first of a `chain` that `tls` has verified. It stays trusted for as long as `latest` agrees.
    pub fn new(chain: &[CertificateDer<'static>], tls: Arc<ServerTls>, latest: Reloadable<ServerTls>) -> Option<Self> {
        let (own, intermediates) = chain.split_first()?;
        let name = Digest::of(own).hex()[..16].to_owned();
        Some(Self { name, own: own.clone(), intermediates: intermediates.to_vec(), trusted_by: tls.into(), latest })
    }
}

impl ShownCertificate for ClientCertificate {
    fn name(&self) -> &str {
        &self.name
    }

    /// It is verified again only when the server's files have changed.
    fn check(&self) -> Result<()> {
        let tls = &*self.latest.current();
        let mut trusted_by = self.trusted_by.lock();
        if let Some(verifier) = tls.verifier.as_ref().filter(|_| !Arc::ptr_eq(&trusted_by, tls)) {
            verifier
                .verify_client_cert(&self.own, &self.intermediates, UnixTime::now())
                .context(Reason::Unauthenticated, "the server no longer trusts this client's certificate")?;
            *trusted_by = tls.clone();
        }
        Ok(())
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is what tonic gives the clients")]
fn provider() -> Arc<CryptoProvider> {
    tokio_rustls::rustls::crypto::ring::default_provider().into()
}

fn verifier(path: &Path, texts: &FileTexts) -> Result<Arc<dyn ClientCertVerifier>> {
    let authorities = read_authorities(path, texts)?;
    let builder = WebPkiClientVerifier::builder_with_provider(authorities.into(), provider());
    builder.build().map_err(|cause| unusable(path, cause))
}
