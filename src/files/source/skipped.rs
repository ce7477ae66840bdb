//! What reading leaves out.

/// Everything in DATA that was not read as rows, so that a command can say so.
#[derive(Debug, Clone, Default)]
pub struct Skipped {
    /// A directory's entries that are not Parquet parts.
    pub files: Vec<String>,
    /// A workbook's other sheets, if none was asked for.
    pub sheets: Vec<String>,
    /// How each line above the table begins.
    pub titles: Vec<String>,
    /// How many rows had no values.
    pub empty_rows: usize,
    /// How many rows repeated the header.
    pub headers: usize,
    /// Whether the last row held totals.
    pub totals: bool,
}
