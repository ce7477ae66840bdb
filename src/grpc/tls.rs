//! Certificates and keys: reading them, when they are valid, and the server's side of TLS.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::server::danger::ClientCertVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use crate::digest::Digest;
use crate::error::{Context, Error, Reason, Result};
use crate::files::{Reloadable, Reloader, Texts};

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

    fn new(files: &TlsFiles, texts: &Texts) -> Result<Self> {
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
    pub name: String,
    own: CertificateDer<'static>,
    intermediates: Vec<CertificateDer<'static>>,
    trusted_by: Mutex<Arc<ServerTls>>,
}

impl ClientCertificate {
    /// The first of a `chain` that `tls` has verified.
    pub fn new(chain: &[CertificateDer<'static>], tls: Arc<ServerTls>) -> Option<Self> {
        let (own, intermediates) = chain.split_first()?;
        let name = Digest::of(own).hex()[..16].to_owned();
        Some(Self { name, own: own.clone(), intermediates: intermediates.to_vec(), trusted_by: tls.into() })
    }

    /// Fails if the server's files have changed, and would no longer admit it.
    pub fn check(&self, tls: &Arc<ServerTls>) -> Result<()> {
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

/// When a certificate and its intermediate ones are all valid.
#[derive(Debug, Clone, Copy)]
pub(super) struct Validity {
    from: Timestamp,
    pub until: Timestamp,
}

impl Validity {
    /// That of the chain in `path`.
    pub fn of(path: &Path, texts: &Texts) -> Result<Self> {
        let mut validity = Self { from: Timestamp::MIN, until: Timestamp::MAX };
        for (position, bytes) in read_certificates(path, texts)?.iter().enumerate() {
            let (_, certificate) = x509_parser::parse_x509_certificate(bytes).map_err(|cause| unusable(path, cause))?;
            // A peer uses its own copy of a root, whatever the chain holds.
            if position > 0 && certificate.issuer() == certificate.subject() {
                continue;
            }
            // "Never expires" is written as the last second of 9999, which is beyond a `Timestamp`.
            let time = |time: x509_parser::time::ASN1Time| Timestamp::from_second(time.timestamp());
            validity.from = validity.from.max(time(certificate.validity().not_before).unwrap_or(Timestamp::MIN));
            validity.until = validity.until.min(time(certificate.validity().not_after).unwrap_or(Timestamp::MAX));
        }
        Ok(validity)
    }

    /// Why peers would refuse the certificate now, as the rest of a sentence about it.
    pub fn problem(self) -> Option<String> {
        match Timestamp::now() {
            now if now > self.until => Some(format!("expired at {}", self.until)),
            now if now < self.from => Some(format!("is not valid until {}", self.from)),
            _ => None,
        }
    }

    /// Refuses to let the certificate in `path` replace one that works, if it would not.
    pub fn check_renewal(self, in_use: Option<Self>, path: &Path) -> Result<()> {
        match self.problem() {
            Some(problem) if in_use.is_some_and(|in_use| in_use.problem().is_none()) => {
                Err(unusable(path, format_args!("it {problem}")))
            }
            _ => Ok(()),
        }
    }
}

/// The authorities in `path`, of which there must be one that can be used.
pub(super) fn read_authorities(path: &Path, texts: &Texts) -> Result<RootCertStore> {
    let mut authorities = RootCertStore::empty();
    authorities.add_parsable_certificates(read_certificates(path, texts)?);
    if authorities.is_empty() { Err(unusable(path, "it holds no authority's certificate")) } else { Ok(authorities) }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is what tonic gives the clients")]
fn provider() -> Arc<CryptoProvider> {
    tokio_rustls::rustls::crypto::ring::default_provider().into()
}

fn verifier(path: &Path, texts: &Texts) -> Result<Arc<dyn ClientCertVerifier>> {
    let authorities = read_authorities(path, texts)?;
    let builder = WebPkiClientVerifier::builder_with_provider(authorities.into(), provider());
    builder.build().map_err(|cause| unusable(path, cause))
}

fn read_certificates(path: &Path, texts: &Texts) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(texts.of(path).as_bytes()).collect();
    match certificates {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        Ok(_) => Err(unusable(path, "it holds no certificate in PEM form")),
        Err(_) => Err(unusable(path, "it is cut short, or is not in PEM form")),
    }
}

fn unusable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Reason::InvalidRequest.because(format_args!("cannot use the TLS file {}: {cause}", path.display()))
}
