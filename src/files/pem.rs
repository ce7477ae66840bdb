//! The certificates in PEM files, which servers and clients both read.

use std::path::Path;

use fitstore_core::error::{Error, Reason, Result};
use tokio_rustls::rustls::RootCertStore;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

use super::text::FileTexts;

/// The authorities in `path`, of which there must be one that can be used.
pub fn read_authorities(path: &Path, texts: &FileTexts) -> Result<RootCertStore> {
    let mut authorities = RootCertStore::empty();
    authorities.add_parsable_certificates(read_certificates(path, texts)?);
    if authorities.is_empty() { Err(unusable(path, "it holds no authority's certificate")) } else { Ok(authorities) }
}

/// The certificates in `path`, of which there must be one.
pub fn read_certificates(path: &Path, texts: &FileTexts) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(texts.of(path).as_bytes()).collect();
    match certificates {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        Ok(_) => Err(unusable(path, "it holds no certificate in PEM form")),
        Err(_) => Err(unusable(path, "it is cut short, or is not in PEM form")),
    }
}

/// The error for a TLS file that cannot be used.
pub fn unusable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Reason::InvalidRequest.because(format_args!("cannot use the TLS file {}: {cause}", path.display()))
}
