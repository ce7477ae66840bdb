//! Mends what can be mended, and records the loss of what cannot.

use serde_json::Value;

use super::check::describe;
use super::versions::Candidate;
use super::{Registry, keys};
use crate::error::Result;
use crate::store::Edit;

/// What the operator knows of a store's past.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Past {
    /// No more than the store does.
    Unbroken,
    /// It has gone back in time in a way that it cannot see, as a restored disk snapshot has.
    Restored,
}

impl Registry {
    /// Repairs the store, and says what it did. A damaged version or split is left as it is, unless
    /// its bytes are at hand, since only its owner can bring them or give it up.
    pub fn repair(&self, past: Past) -> Result<Vec<String>> {
        self.lock.require_writable()?;
        let mut done = Vec::new();
        if !self.catalog.check()?.is_empty() {
            self.catalog.mend()?;
            done.push("wrote the ledger and the catalog again".to_owned());
        }
        done.extend(self.journal.record_losses()?.into_iter().map(|loss| format!("recorded that {loss}")));
        let answerers = self.journal.check()?.answerers;
        let unreadable = self.unreadable_values()?;

        let _writing = self.writer.lock();
        self.close_up_histories()?;
        let mut has_forgotten = false;
        for answerer in self.forgotten(answerers) {
            let key = keys::forgotten(&answerer);
            if self.catalog.size(&key)?.is_none() {
                self.catalog.commit(&[Edit::Put(key, &[])])?;
                done.push(format!("recorded that {}", describe(&answerer)));
                has_forgotten = true;
            }
        }
        if (has_forgotten || past == Past::Restored) && self.require_writable().is_ok() {
            let first = self.note_restore()?.first_number;
            done.push(format!("new versions are numbered from {first}, and followers may hand back what is lost"));
        }
        for (key, _) in unreadable {
            if key.starts_with(keys::TRAFFIC) {
                self.catalog.commit(&[Edit::Remove(key.clone())])?;
                done.push(format!("gave up the damaged hour of traffic {key}"));
            } else if key.starts_with(keys::TOMBSTONES) {
                self.catalog.commit(&[Edit::Put(key.clone(), &keys::to_json(&Value::Null))])?;
                done.push(format!("gave up the damaged spec in {key}"));
            }
        }
        for pipeline in self.pipelines().values() {
            for version in pipeline.live() {
                let Some(plan) = version.plan.load_full().filter(|_| self.fit_bytes(version).is_err()) else {
                    continue;
                };
                let candidate = Candidate::new(plan);
                if candidate.digest() == version.record.digest {
                    self.insert(version.record.clone(), Some(candidate))?;
                    done.push(format!("stored {} again, from memory", version.record));
                }
            }
        }
        Ok(done)
    }
}
