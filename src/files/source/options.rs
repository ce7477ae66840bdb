//! How a table is written, where the file itself cannot say.

use encoding_rs::Encoding;
use fitstore_core::frame::DateOrder;

/// What a user says of a text file or a workbook.
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    /// By default UTF-8, or what a byte order mark says.
    pub encoding: Option<&'static Encoding>,
    /// By default, whichever of `,`, `;`, tab and `|` finds the wanted columns.
    pub delimiter: Option<u8>,
    /// By default, what the numbers show.
    pub decimal: Option<Decimal>,
    /// By default, what the dates show.
    pub date_order: Option<DateOrder>,
    /// The columns' names, for a file without a header.
    pub names: Vec<String>,
    /// By default, what the row shows.
    pub first_row: Option<FirstRow>,
    /// By default, what the row shows.
    pub last_row: Option<LastRow>,
    /// By default a workbook's first.
    pub sheet: Option<String>,
}

/// What a table's first row holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FirstRow {
    /// The same as the others.
    Data,
    /// Units or descriptions, which are skipped.
    Units,
}

/// What a table's last row holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LastRow {
    /// The same as the others.
    Data,
    /// Totals, which are skipped.
    Totals,
}

/// The mark before a number's fraction. The other one may separate thousands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}
