//! When a certificate is valid.

use std::path::Path;

use fitstore_core::error::Result;
use jiff::Timestamp;

use crate::files::FileTexts;
use crate::files::pem::{read_certificates, unusable};

/// When a certificate and its intermediate ones are all valid.
#[derive(Debug, Clone, Copy)]
pub(super) struct Validity {
    from: Timestamp,
    pub until: Timestamp,
}

impl Validity {
    /// That of the chain in `path`.
    pub fn of(path: &Path, texts: &FileTexts) -> Result<Self> {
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
