//! Values that are made from small files, and made again when those change.
//!
//! Contents are compared, and never times, since Kubernetes renews a secret by swapping a link.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::{ArcSwap, Guard};
use crossbeam_channel::{RecvTimeoutError, Sender};
use parking_lot::Mutex;

use super::data::read_text;
use crate::error::Result;
use crate::supervise;

const CHECK_EVERY: Duration = Duration::from_secs(1);
/// A change must last this long, so that a file is not taken while it is half written.
const SETTLE: Duration = Duration::from_millis(100);

/// What some files hold. It has no `Debug`, since they hold secrets.
#[derive(Clone, PartialEq, Eq)]
pub struct Texts(BTreeMap<PathBuf, String>);

impl Texts {
    /// Reads each of `paths`.
    pub fn read<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        paths.into_iter().map(|path| Ok((path.to_owned(), read_text(path)?))).collect::<Result<_>>().map(Self)
    }

    /// The text of `path`, which must be one of those that were read.
    pub fn of(&self, path: &Path) -> &str {
        &self.0[path]
    }

    /// A pipe, such as a shell's `<(...)`, can be read only once, and so keeps its text.
    fn read_again(&self) -> Result<Self> {
        let read = |(path, text): (&PathBuf, &String)| {
            let is_pipe = path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir());
            Ok((path.clone(), if is_pipe { text.clone() } else { read_text(path)? }))
        };
        self.0.iter().map(read).collect::<Result<_>>().map(Self)
    }

    fn names(&self) -> String {
        self.0.keys().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
    }
}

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
pub struct Reloader(Arc<Mutex<Vec<Arc<Source>>>>);

type Apply = dyn Fn(&Texts) -> Result<()> + Send + Sync;

/// The files behind one value.
struct Source {
    /// What the value in use was made from.
    texts: ArcSwap<Texts>,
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
        make: impl Fn(&Texts, Option<&T>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Reloadable<T>> {
        let texts = Texts::read(paths.iter().copied())?;
        let value = Arc::new(ArcSwap::from_pointee(make(&texts, None)?));
        let reloadable = Reloadable(value.clone());
        let apply = move |texts: &Texts| make(texts, Some(&value.load())).map(|new| value.store(Arc::new(new)));
        let source = Source { texts: ArcSwap::from_pointee(texts), apply: Box::new(apply), failure: Mutex::default() };
        self.0.lock().push(Arc::new(source));
        Ok(reloadable)
    }

    /// Starts a thread that looks at the files every second, and at once when it is sent a
    /// message. It ends when the sender is dropped.
    pub fn start(&self) -> Result<Sender<()>> {
        let (sender, requests) = crossbeam_channel::bounded(1);
        let reloader = self.clone();
        supervise::spawn("reload", move || {
            while requests.recv_timeout(CHECK_EVERY) != Err(RecvTimeoutError::Disconnected) {
                let sources = reloader.0.lock().clone();
                sources.iter().for_each(|source| source.check());
            }
        })?;
        Ok(sender)
    }

    /// Whether any value is older than its files, because they cannot be used.
    pub fn is_failing(&self) -> bool {
        self.0.lock().iter().any(|source| source.failure.lock().is_some())
    }
}

impl Source {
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
