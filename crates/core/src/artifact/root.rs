//! The bytes of a version with windows. They are a short *root*, which names its *parts* by their digests:
//! the fit, and each page of its history. An update has a new root, and shares most of the parts.

use bytes::Bytes;

use super::envelope::{BUNDLE, ROOT, decode, read_digest, write_digest};
use crate::digest::Digest;
use crate::error::Result;
use crate::stats::{Horizon, Period};

/// How an update came from a fit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Succession {
    /// The version that it was made from.
    pub parent: Digest,
    /// The version that read the training rows.
    pub origin: Digest,
}

/// What a version with windows is made of.
#[derive(Debug, Clone)]
pub(super) struct Root {
    pub fit: Digest,
    pub succession: Option<Succession>,
    pub horizon: Horizon,
    /// The pages of running totals, and then one for each of `periods`.
    pub pages: Vec<Digest>,
    pub periods: Vec<Period>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct RootMessage {
    #[prost(bytes = "bytes", tag = 1)]
    fit: Bytes,
    /// This and the next are blank unless it is an update.
    #[prost(bytes = "bytes", tag = 2)]
    parent: Bytes,
    #[prost(bytes = "bytes", tag = 3)]
    origin: Bytes,
    #[prost(sint32, tag = 4)]
    rows_until: i32,
    #[prost(sint32, tag = 5)]
    labels_until: i32,
    #[prost(bytes = "bytes", repeated, tag = 6)]
    pages: Vec<Bytes>,
    #[prost(sint32, repeated, tag = 7)]
    periods: Vec<i32>,
}

/// A root with all its parts, as an export holds it.
#[derive(Clone, PartialEq, prost::Message)]
struct BundleMessage {
    #[prost(bytes = "bytes", tag = 1)]
    root: Bytes,
    /// In the order of [`Root::parts`].
    #[prost(bytes = "bytes", repeated, tag = 2)]
    parts: Vec<Bytes>,
}

impl Root {
    /// The root that `bytes` hold, unless they are a fit without windows.
    pub fn read(bytes: &Bytes) -> Result<Option<Self>> {
        if !bytes.starts_with(&ROOT.magic) {
            return Ok(None);
        }
        let RootMessage { fit, parent, origin, rows_until, labels_until, pages, periods } =
            decode(ROOT, bytes.clone())?;
        let root = || {
            Some(Self {
                fit: read_digest(&fit)?,
                succession: read_digest(&parent)
                    .zip(read_digest(&origin))
                    .map(|(parent, origin)| Succession { parent, origin }),
                horizon: Horizon { rows_until, labels_until },
                pages: pages.iter().map(|page| read_digest(page)).collect::<Option<_>>()?,
                periods: (periods.len() <= pages.len() && periods.is_sorted_by(|a, b| a < b)).then_some(periods)?,
            })
        };
        root().map(Some).ok_or_else(|| ROOT.damaged("it does not list its parts"))
    }

    pub fn to_bytes(&self) -> Bytes {
        let message = RootMessage {
            fit: write_digest(self.fit),
            parent: self.succession.map(|succession| write_digest(succession.parent)).unwrap_or_default(),
            origin: self.succession.map(|succession| write_digest(succession.origin)).unwrap_or_default(),
            rows_until: self.horizon.rows_until,
            labels_until: self.horizon.labels_until,
            pages: self.pages.iter().copied().map(write_digest).collect(),
            periods: self.periods.clone(),
        };
        ROOT.encode_message(&message).into()
    }

    /// The fit, and then the pages.
    pub fn parts(&self) -> impl Iterator<Item = Digest> {
        [self.fit].into_iter().chain(self.pages.iter().copied())
    }
}

/// The digests of the parts that a version's `bytes` name. A version without windows has none.
pub fn parts_of(bytes: &Bytes) -> Result<Vec<Digest>> {
    Ok(Root::read(bytes)?.iter().flat_map(Root::parts).collect())
}

/// A version's `bytes` together with all their parts, which `fetch` gives. That is what an export holds.
pub fn bundle(bytes: Bytes, fetch: impl FnMut(Digest) -> Result<Bytes>) -> Result<Bytes> {
    let Some(root) = Root::read(&bytes)? else { return Ok(bytes) };
    let parts = root.parts().map(fetch).collect::<Result<_>>()?;
    Ok(BUNDLE.encode_message(&BundleMessage { root: bytes, parts }).into())
}

/// The version's own bytes in a `whole` that [`bundle`] made, and its parts.
pub(super) fn unbundle(whole: Bytes) -> Result<(Bytes, Vec<Bytes>)> {
    if !whole.starts_with(&BUNDLE.magic) {
        return Ok((whole, Vec::new()));
    }
    let BundleMessage { root, parts } = decode(BUNDLE, whole)?;
    Ok((root, parts))
}
