//! The kinds of file that hold rows.

use std::collections::BTreeMap;
use std::path::Path;

/// Keys and values for a Parquet or Arrow file's metadata.
pub type Metadata = BTreeMap<String, String>;

/// What a file holds, going by its extension.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum FileFormat {
    Parquet,
    Arrow,
    Workbook,
    Text { gzip: bool },
}

impl FileFormat {
    pub fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "parquet" | "pq" | "parq" => Self::Parquet,
            "arrow" | "arrows" | "feather" | "ipc" => Self::Arrow,
            "xlsx" | "xlsm" => Self::Workbook,
            extension => Self::Text { gzip: extension == "gz" },
        }
    }
}
