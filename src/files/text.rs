//! Small text files that are read whole: specs, tokens and certificates.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fitstore_core::error::{Context, Reason, Result};
use fitstore_core::spec::Spec;

/// A small text file, such as a spec. A byte order mark says how it is encoded; otherwise UTF-8.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).context(Reason::Io, format_args!("cannot read {}", path.display()))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        (_, _, true) => {
            Err(Reason::InvalidData.because(format_args!("{} is not UTF-8", path.display())).remedy("Save it as UTF-8"))
        }
    }
}

/// The spec in a file. A `.json` file is JSON, however it starts.
pub fn read_spec(path: &Path) -> Result<Spec> {
    let text = read_text(path)?;
    let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    if is_json { Spec::parse_json(&text) } else { Spec::parse(&text) }
}

/// What some files hold. It has no `Debug`, since they hold secrets.
#[derive(Clone, PartialEq, Eq)]
pub struct FileTexts(BTreeMap<PathBuf, String>);

impl FileTexts {
    /// Reads each of `paths`.
    pub fn read<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        paths.into_iter().map(|path| Ok((path.to_owned(), read_text(path)?))).collect::<Result<_>>().map(Self)
    }

    /// The text of `path`, which must be one of those that were read.
    pub fn of(&self, path: &Path) -> &str {
        &self.0[path]
    }

    /// What they hold now. A pipe, such as a shell's `<(...)`, can be read only once, and so keeps its text.
    pub fn read_again(&self) -> Result<Self> {
        let read = |(path, text): (&PathBuf, &String)| {
            let is_pipe = path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir());
            Ok((path.clone(), if is_pipe { text.clone() } else { read_text(path)? }))
        };
        self.0.iter().map(read).collect::<Result<_>>().map(Self)
    }

    /// Their paths, for a message.
    pub fn names(&self) -> String {
        self.0.keys().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
    }
}
