//! Finds the Parquet parts in a directory, and the columns that their paths stand for.

use std::io;
use std::path::{Path, PathBuf};

use fitstore_core::error::{Context, Reason, Result};

use super::part::Part;
use crate::files::format::FileFormat;

/// What is under a directory. Paths are relative to it.
#[derive(Debug, Clone, Default)]
pub(super) struct PartList {
    root: PathBuf,
    /// Opened one at a time, since there may be thousands.
    pub parts: Vec<PathBuf>,
    /// What might have held rows, and is not read.
    pub others: Vec<PathBuf>,
}

impl PartList {
    pub fn list(root: &Path) -> Result<Self> {
        // One partition of a table, or its data directory, holds rows as stale as the whole does.
        let is_inner = |path: &&Path| name(path).contains('=') || name(path) == "data";
        let absolute = root.canonicalize().context(Reason::Io, format_args!("cannot read {}", root.display()))?;
        absolute.ancestors().take_while(is_inner).filter_map(Path::parent).try_for_each(refuse_table)?;
        let mut directory = Self { root: root.to_owned(), ..Self::default() };
        directory.add(root).map(|()| directory)
    }

    /// Opens the part at `index`.
    pub fn part(&self, index: usize) -> Result<Part> {
        let path = self.root.join(&self.parts[index]);
        let part = Part::open(&path).context(Reason::Io, format_args!("cannot read {}", path.display()))?;
        Ok(part.under(partitions(&self.parts[index])))
    }

    fn add(&mut self, directory: &Path) -> Result<()> {
        refuse_table(directory)?;
        let failure = |path: &Path| format!("cannot read {}", path.display());
        for path in entries(directory).context(Reason::Io, failure(directory))? {
            let name = name(&path);
            let relative = path.strip_prefix(&self.root).unwrap_or(&path).to_owned();
            let is_named_parquet = FileFormat::of(&path) == FileFormat::Parquet;
            // Writers keep their bookkeeping under such names, but `_id=7` is a column.
            let is_hidden = name.starts_with('.') || name.starts_with('_') && !name.contains('=');
            if is_hidden {
                self.others.extend((path.is_dir() || is_named_parquet).then_some(relative));
            } else if path.is_dir() {
                self.add(&path)?;
            } else if is_named_parquet
                || path.extension().is_none()
                || path.is_file() && Part::open(&path).context(Reason::Io, failure(&path))?.starts_with(b"PAR1")
            {
                self.parts.push(relative);
            } else {
                self.others.push(relative);
            }
        }
        Ok(())
    }
}

fn name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// Sorted by length first, so that part-2 comes before part-10.
fn entries(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = std::fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
    Ok(paths)
}

/// Refuses a `directory` whose files also hold deleted, replaced or uncommitted rows, which only its log tells apart.
fn refuse_table(directory: &Path) -> Result<()> {
    let has = |child: &str| directory.join(child).is_dir();
    let holds = |child: &str, is_it: fn(&str) -> bool| {
        entries(&directory.join(child)).is_ok_and(|paths| paths.iter().any(|path| is_it(&name(path))))
    };
    let (kind, reader) = if has("_delta_log") {
        ("a Delta Lake table", "polars.read_delta(path)")
    } else if holds("metadata", |name| name.contains(".metadata.json")) {
        ("an Iceberg table", "polars.scan_iceberg(metadata_file).collect()")
    } else if has(".hoodie") {
        ("a Hudi table", "spark.read.format(\"hudi\").load(path)")
    } else if has("snapshot") && has("manifest") {
        ("a Paimon table", "spark.read.format(\"paimon\").load(path)")
    } else if has("_spark_metadata") {
        ("the output of a Spark stream", "spark.read.parquet(path)")
    } else if holds("", |name| name.starts_with("ducklake-") && name.ends_with(".parquet")) {
        ("a DuckLake table", "duckdb.sql(query)")
    } else {
        return Ok(());
    };
    Err(Reason::InvalidData
        .because(format_args!("{} is {kind}, whose files also hold rows that are not in it", directory.display()))
        .remedy(format_args!("Read it with `{reader}`, and give that frame to Python or write it as plain Parquet")))
}

/// The columns that Hive-style directories stand for. A value is text, or null.
fn partitions(path: &Path) -> Vec<(String, Option<String>)> {
    let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let directories = path.parent().into_iter().flatten().filter_map(|name| name.to_str()?.split_once('='));
    directories
        .map(|(column, value)| (decode(column), (value != "__HIVE_DEFAULT_PARTITION__").then(|| decode(value))))
        .collect()
}
