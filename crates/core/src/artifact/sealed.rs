//! A fit together with the bytes that its digest is the hash of.

use std::sync::Arc;

use bytes::Bytes;

use crate::digest::Digest;
use crate::error::{Reason, Result};
use crate::transform::{Fit, Plan};

/// A fit's bytes, their digest, and its plan. Whatever stores, sends or exports a fit passes on these
/// very bytes, because encoding the fit again could give others. Clones share everything.
#[derive(Debug, Clone)]
pub struct Artifact {
    bytes: Bytes,
    digest: Digest,
    plan: Arc<Plan>,
}

impl Artifact {
    /// Encodes a fit that was made here.
    pub fn new(plan: Arc<Plan>) -> Self {
        let bytes = plan.fit().to_bytes();
        Self { digest: Digest::of(&bytes), bytes: bytes.into(), plan }
    }

    /// Reads the `bytes` of any format, which must have the digest `expected`. A fit that needs a
    /// later release is refused with [`Reason::NewerFormat`].
    pub fn from_bytes(bytes: impl Into<Bytes>, expected: Digest) -> Result<Self> {
        let bytes = bytes.into();
        let digest = Digest::of(&bytes);
        if digest != expected {
            return Err(
                Reason::Damaged.because(format_args!("the fit's bytes have the digest {digest}, not {expected}"))
            );
        }
        Ok(Self { plan: Arc::new(Plan::new(Fit::decode(bytes.clone())?)?), bytes, digest })
    }

    /// Its bytes.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// Their hash.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The fit, ready to serve.
    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }
}
