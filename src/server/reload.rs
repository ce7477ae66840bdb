//! Values that are made from small files, and made again when those change.
//!
//! Contents are compared, and never times, since Kubernetes renews a secret by swapping a link.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::{ArcSwap, Guard};
use crossbeam_channel::{RecvTimeoutError, Sender};
use fitstore_core::error::Result;
use fitstore_registry::supervise;
use parking_lot::Mutex;

use crate::files::FileTexts;

const CHECK_EVERY: Duration = Duration::from_secs(1);
/// A change must last this long, so that a file is not taken while it is half written.
const SETTLE: Duration = Duration::from_millis(100);

/// The latest good value of some files. Clones share it.
pub struct Reloadable<T>(Arc<ArcSwap<T>>);

impl<T> Reloadable<T> {
    /// The value now. This takes no lock.
    pub fn current(&self) -> Guard<Arc<T>> {
        self.0.load()
    }
}

impl<T> Clone for Reloadable<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Keeps values up to date with their files. Clones share them.
#[derive(Clone, Default)]
pub struct Reloader(Arc<Mutex<Vec<Arc<Watched>>>>);

type Apply = dyn Fn(&FileTexts) -> Result<()> + Send + Sync;

/// The files behind one value.
struct Watched {
    /// What the value in use was made from.
    texts: ArcSwap<FileTexts>,
    apply: Box<Apply>,
    /// Why the files as they are now cannot be used.
    failure: Mutex<Option<String>>,
}

impl Reloader {
    /// Makes a value from `paths` now, and again whenever they change. `make` is also given the
    /// value that it would replace, which stays in use if it fails.
    pub fn load<T: Send + Sync + 'static>(
        &self,
        paths: &[&Path],
        make: impl Fn(&FileTexts, Option<&T>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Reloadable<T>> {
        let texts = FileTexts::read(paths.iter().copied())?;
        let value = Arc::new(ArcSwap::from_pointee(make(&texts, None)?));
        let reloadable = Reloadable(value.clone());
        let apply = move |texts: &FileTexts| make(texts, Some(&value.load())).map(|new| value.store(Arc::new(new)));
        let watched =
            Watched { texts: ArcSwap::from_pointee(texts), apply: Box::new(apply), failure: Mutex::default() };
        self.0.lock().push(Arc::new(watched));
        Ok(reloadable)
    }

    /// Starts a thread that looks at the files every second, and at once when it is sent a
    /// message. It ends when the sender is dropped.
    pub fn start(&self) -> Result<Sender<()>> {
        let (sender, requests) = crossbeam_channel::bounded(1);
        let reloader = self.clone();
        supervise::spawn("reload", move || {
            while requests.recv_timeout(CHECK_EVERY) != Err(RecvTimeoutError::Disconnected) {
                let all = reloader.0.lock().clone();
                all.iter().for_each(|watched| watched.check());
            }
        })?;
        Ok(sender)
    }

    /// Whether any value is older than its files, because they cannot be used.
    pub fn is_failing(&self) -> bool {
        self.0.lock().iter().any(|watched| watched.failure.lock().is_some())
    }
}

impl Watched {
    fn check(&self) {
        let failure = self.reload().err().map(|error| error.to_string());
        let last = std::mem::replace(&mut *self.failure.lock(), failure.clone());
        if let Some(error) = failure.filter(|failure| Some(failure) != last.as_ref()) {
            tracing::error!(error, "cannot reload {}; what was read before stays in use", self.texts.load().names());
        }
    }

    fn reload(&self) -> Result<()> {
        let in_use = self.texts.load_full();
        let mut texts = in_use.read_again()?;
        while texts != *in_use {
            std::thread::sleep(SETTLE);
            let earlier = std::mem::replace(&mut texts, in_use.read_again()?);
            if earlier == texts {
                (self.apply)(&texts)?;
                tracing::info!("reloaded {}", texts.names());
                self.texts.store(Arc::new(texts));
                break;
            }
        }
        Ok(())
    }
}
