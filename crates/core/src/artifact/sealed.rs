//! A fit together with the bytes that its digest is the hash of.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use rayon::prelude::*;

use super::envelope::PAGE;
use super::root::{Root, Succession, bundle};
use crate::digest::Digest;
use crate::error::{Reason, Result};
use crate::steps::windows::{History, Page};
use crate::stored::Stored;
use crate::transform::{Fit, Plan};

/// A version's bytes, their digest, and its plan. Whatever stores, sends or exports a fit passes on these
/// very bytes, because encoding the fit again could give others. Clones share everything.
///
/// The bytes of a version with windows only name its parts, which its relatives share.
#[derive(Debug, Clone)]
pub struct Artifact {
    pub(super) bytes: Bytes,
    pub(super) digest: Digest,
    pub(super) plan: Arc<Plan>,
    pub(super) root: Option<Arc<Root>>,
    pub(super) parts: Arc<HashMap<Digest, Bytes>>,
}

impl Artifact {
    /// Encodes a fit that was made here.
    pub fn new(plan: Arc<Plan>) -> Self {
        let (bytes, root, parts) = seal(plan.fit());
        Self { digest: Digest::of(&bytes), bytes, plan, root: root.map(Arc::new), parts: Arc::new(parts) }
    }

    /// The update of this version that has this `history`. Only the pages that are new are encoded.
    pub(crate) fn updated(&self, history: History) -> Result<Self> {
        let (root, earlier) = self.root.as_ref().zip(self.plan.fit().history()).expect("only windows are updated");
        let known =
            earlier.all_pages().map(Arc::as_ptr).map(<*const Page>::addr).zip(root.pages.iter().copied()).collect();
        let origin = root.succession.map_or(self.digest, |succession| succession.origin);
        let succession = Some(Succession { parent: self.digest, origin });
        let (root, parts) = seal_history(root.fit, succession, &history, &known);
        let bytes = root.to_bytes();
        let plan = Arc::new(self.plan.with_history(history)?);
        Ok(Self { digest: Digest::of(&bytes), bytes, plan, root: Some(Arc::new(root)), parts: Arc::new(parts) })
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

    /// The version that it is an update of, if it is one.
    pub fn succession(&self) -> Option<Succession> {
        self.root.as_ref()?.succession
    }

    /// The bytes of the parts that it has in hand: all those of a fit or an import, the new ones of an update,
    /// and those that had to be fetched for one that was loaded.
    pub fn parts(&self) -> &HashMap<Digest, Bytes> {
        &self.parts
    }

    /// Its bytes together with all their parts, if it has them in hand.
    pub fn whole(&self) -> Result<Bytes> {
        whole(self.bytes.clone(), &self.parts)
    }
}

/// The bytes of a `fit`, with their root and their parts if it has windows.
pub(super) fn seal(fit: &Fit) -> (Bytes, Option<Root>, HashMap<Digest, Bytes>) {
    let bytes = Bytes::from(fit.encode());
    let Some(history) = fit.history() else { return (bytes, None, HashMap::new()) };
    let (root, mut parts) = seal_history(Digest::of(&bytes), None, history, &HashMap::new());
    parts.insert(root.fit, bytes);
    (root.to_bytes(), Some(root), parts)
}

pub(super) fn whole(bytes: Bytes, parts: &HashMap<Digest, Bytes>) -> Result<Bytes> {
    bundle(bytes, |part| in_hand(parts, part))
}

pub(super) fn in_hand(parts: &HashMap<Digest, Bytes>, part: Digest) -> Result<Bytes> {
    parts.get(&part).cloned().ok_or_else(|| Reason::Damaged.because(format_args!("the version lacks its part {part}")))
}

/// The root of a `history`, and the bytes of each page whose digest is not `known` by its address.
fn seal_history(
    fit: Digest,
    succession: Option<Succession>,
    history: &History,
    known: &HashMap<usize, Digest>,
) -> (Root, HashMap<Digest, Bytes>) {
    let seal = |page: &&Arc<Page>| match known.get(&Arc::as_ptr(page).addr()) {
        Some(&digest) => (digest, None),
        None => {
            let bytes = Bytes::from(PAGE.encode_message(&page.to_message()));
            (Digest::of(&bytes), Some(bytes))
        }
    };
    let sealed: Vec<_> = history.all_pages().collect::<Vec<_>>().par_iter().map(seal).collect();
    let pages = sealed.iter().map(|&(digest, _)| digest).collect();
    let root =
        Root { fit, succession, horizon: history.horizon, pages, periods: history.pages.keys().copied().collect() };
    (root, sealed.into_iter().filter_map(|(digest, bytes)| Some((digest, bytes?))).collect())
}
