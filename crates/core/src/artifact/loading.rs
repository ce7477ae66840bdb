//! Reads a version from its bytes, and shares its parts with the relatives that are already in memory.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::envelope::{PAGE, decode};
use super::root::{Root, unbundle};
use super::sealed::{Artifact, in_hand, seal, whole};
use crate::digest::Digest;
use crate::error::{Reason, Result, first_error};
use crate::steps::windows::{History, Page, PageMessage};
use crate::stored::Stored;
use crate::transform::{Fit, Plan};

/// The parts that are in memory, by their digests. It keeps none of them there.
#[derive(Debug, Default)]
pub struct PartCache(Mutex<Shared>);

#[derive(Debug, Default)]
struct Shared {
    /// Any plan of a fit can stand for it, whatever its history.
    plans: HashMap<Digest, Vec<Weak<Plan>>>,
    pages: HashMap<Digest, Weak<Page>>,
}

impl PartCache {
    /// Reads a version's `bytes`, which must have the digest `expected`. `fetch` gives the bytes of each part
    /// that is not in memory.
    pub fn load(
        &self,
        bytes: Bytes,
        expected: Digest,
        fetch: impl Fn(Digest) -> Result<Bytes> + Sync,
    ) -> Result<Artifact> {
        let digest = verified(&bytes, expected, "fit")?;
        let Some(root) = Root::read(&bytes)? else {
            let plan = Plan::new(Fit::decode(bytes.clone())?)?;
            if !plan.fit().graph.tracked().is_empty() {
                return Err(Reason::Damaged.because("the fit lacks the history of its windows"));
            }
            return Ok(Artifact { bytes, digest, plan: Arc::new(plan), root: None, parts: Arc::default() });
        };
        let fetched = Mutex::new(HashMap::new());
        let fetch = |part: Digest| {
            let bytes = fetch(part)?;
            fetched.lock().insert(verified(&bytes, part, "part")?, bytes.clone());
            Ok(bytes)
        };
        let plan = self.assemble(&root, fetch)?;
        let parts = Arc::new(fetched.into_inner());
        let artifact = Artifact { bytes, digest, plan: Arc::new(plan), root: Some(Arc::new(root)), parts };
        self.share(&artifact);
        Ok(artifact)
    }

    /// Lets later loads use the parts of `artifact`, for as long as its plan or a relative's is in memory.
    pub fn share(&self, artifact: &Artifact) {
        let Some((root, history)) = artifact.root.as_ref().zip(artifact.plan.fit().history()) else { return };
        let Shared { plans, pages } = &mut *self.0.lock();
        plans.values_mut().for_each(|relatives| relatives.retain(|plan| plan.strong_count() > 0));
        plans.retain(|_, relatives| !relatives.is_empty());
        plans.entry(root.fit).or_default().push(Arc::downgrade(&artifact.plan));
        pages.retain(|_, page| page.strong_count() > 0);
        pages.extend(root.pages.iter().copied().zip(history.all_pages().map(Arc::downgrade)));
    }

    fn assemble(&self, root: &Root, fetch: impl Fn(Digest) -> Result<Bytes> + Sync) -> Result<Plan> {
        let relative =
            self.0.lock().plans.get(&root.fit).and_then(|relatives| relatives.iter().find_map(Weak::upgrade));
        let relative = relative.map_or_else(|| Plan::new(Fit::decode(fetch(root.fit)?)?).map(Arc::new), Ok)?;
        let page = |digest: &Digest| {
            let shared = self.0.lock().pages.get(digest).and_then(Weak::upgrade);
            shared.map_or_else(|| read_page(fetch(*digest)?), Ok)
        };
        let mut totals = first_error(root.pages.par_iter().map(page).collect())?;
        let pages = totals.split_off(root.pages.len() - root.periods.len());
        let fit = relative.fit();
        let timeline =
            fit.spec.timeline().ok_or_else(|| Reason::Damaged.because("the version has a history and no time"))?;
        let pages = root.periods.iter().copied().zip(pages).collect();
        let history = History { pages, totals, ..History::new(timeline, root.horizon, fit.graph.tracks()) };
        history.check()?;
        relative.with_history(history)
    }
}

impl Artifact {
    /// Reads a `whole` version of any format, whose own bytes must have the digest `expected`. One that needs a
    /// later release is refused with [`Reason::NewerFormat`].
    pub fn from_bytes(whole: impl Into<Bytes>, expected: Digest) -> Result<Self> {
        let (bytes, parts) = unbundle(whole.into())?;
        let parts = parts.into_par_iter().map(|part| (Digest::of(&part), part)).collect();
        PartCache::default().load(bytes, expected, |part| in_hand(&parts, part))
    }
}

impl Fit {
    /// All its bytes in today's format, which hold nothing else. For a fit that was read from bytes,
    /// those and not these have its digest: see [`Artifact`].
    pub fn to_bytes(&self) -> Vec<u8> {
        let (bytes, _, parts) = seal(self);
        whole(bytes, &parts).expect("every part was just encoded").into()
    }

    /// Reads the bytes of any format. A fit that needs a later release is refused with
    /// [`Reason::NewerFormat`], and the message names what it needs.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let whole = Bytes::copy_from_slice(bytes);
        let digest = Digest::of(&unbundle(whole.clone())?.0);
        Ok(Artifact::from_bytes(whole, digest)?.plan.fit().clone())
    }
}

fn read_page(bytes: Bytes) -> Result<Arc<Page>> {
    let page = Page::from_message(decode::<PageMessage>(PAGE, bytes)?);
    page.map(Arc::new).ok_or_else(|| PAGE.damaged("its keys or sums are cut short"))
}

fn verified(bytes: &[u8], expected: Digest, what: &str) -> Result<Digest> {
    match Digest::of(bytes) {
        digest if digest == expected => Ok(digest),
        digest => {
            Err(Reason::Damaged.because(format_args!("the {what}'s bytes have the digest {digest}, not {expected}")))
        }
    }
}
