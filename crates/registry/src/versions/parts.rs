//! The parts that versions with windows share. A pipeline has each once, for as long as a live version names it.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use fitstore_core::artifact::{Artifact, parts_of};
use fitstore_core::digest::Digest;
use fitstore_core::error::{Error, Reason, Result, unless_damaged};

use crate::keys;
use crate::store::{Catalog, Edit};

/// What there is to store of a version.
#[derive(Debug, Clone, Default)]
pub(crate) struct Contents {
    /// The bytes that its digest is the hash of.
    pub bytes: Bytes,
    /// Some of the parts that they name. The pipeline must have the others already.
    pub parts: HashMap<Digest, Bytes>,
}

impl From<&Artifact> for Contents {
    fn from(artifact: &Artifact) -> Self {
        Self { bytes: artifact.bytes().clone(), parts: artifact.parts().clone() }
    }
}

/// One pipeline's parts.
#[derive(Clone, Copy)]
pub(crate) struct Parts<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) pipeline: &'a str,
}

impl Parts<'_> {
    /// A part's bytes, which are checked against its digest.
    pub fn get(self, part: Digest) -> Result<Bytes> {
        let bytes = self.catalog.get(&keys::part(self.pipeline, part))?;
        bytes.filter(|bytes| Digest::of(bytes) == part).map(Bytes::from).ok_or_else(|| absent(part))
    }

    /// A part's size, or zero if it is absent. Other damage shows when it is read.
    pub fn size(self, part: Digest) -> usize {
        self.catalog.size(&keys::part(self.pipeline, part)).ok().flatten().unwrap_or(0) as usize
    }

    /// Those of `parts` that cannot be read.
    pub fn unreadable(self, parts: impl IntoIterator<Item = Digest>) -> Result<Vec<Digest>> {
        // One that is only new is no damage to log.
        let check = |part| match self.size(part) {
            0 => Some(Ok(part)),
            _ => unless_damaged(self.get(part)).map(|bytes| bytes.is_none().then_some(part)).transpose(),
        };
        parts.into_iter().filter_map(check).collect()
    }

    /// Every part that is stored.
    pub fn all(self) -> Result<HashSet<Digest>> {
        Ok(self.catalog.keys(&keys::parts(self.pipeline))?.iter().filter_map(|key| keys::digest_of(key)).collect())
    }

    /// The edits after which the pipeline has every part of `contents`. Fails if one is neither stored nor in hand.
    pub(super) fn additions<'a>(self, contents: &'a Contents) -> Result<Vec<Edit<'a>>> {
        // A later release's bytes name no parts that this one knows of.
        let named = parts_of(&contents.bytes).unwrap_or_default();
        let (in_hand, others): (Vec<_>, Vec<_>) = named.into_iter().partition(|part| contents.parts.contains_key(part));
        if let Some(part) = others.into_iter().find(|&part| self.size(part) == 0) {
            return Err(absent(part));
        }
        let put = |part| Edit::Put(keys::part(self.pipeline, part), &contents.parts[&part]);
        Ok(self.unreadable(in_hand)?.into_iter().map(put).collect())
    }

    /// The edits after which the pipeline has only the parts of the versions with these `numbers`.
    pub(super) fn removals(self, numbers: impl Iterator<Item = u64>) -> Result<Vec<Edit<'static>>> {
        let mut unused = self.all()?;
        for number in numbers {
            if unused.is_empty() {
                break;
            }
            // Whatever mends a version whose own bytes are damaged brings its parts too.
            let Some(bytes) = unless_damaged(self.catalog.get(&keys::fit(self.pipeline, number)))?.flatten() else {
                continue;
            };
            unless_damaged(parts_of(&bytes.into()))?.iter().flatten().for_each(|part| _ = unused.remove(part));
        }
        Ok(unused.into_iter().map(|part| Edit::Remove(keys::part(self.pipeline, part))).collect())
    }
}

fn absent(part: Digest) -> Error {
    Reason::Damaged
        .because(format_args!("the store has no part with the digest {part}"))
        .remedy("Fitting or importing a version that has it mends it")
}
