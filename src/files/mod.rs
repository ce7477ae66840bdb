//! Files in and out: rows as delimited text, workbooks, Parquet and Arrow, and the small files of settings.
//!
//! Reading yields Arrow batches and interprets no cell, except to respell numbers and dates that
//! a locale wrote its own way. What a cell means is decided in `frame`, as for every other input.

mod columnar;
mod delimited;
mod format;
mod layout;
mod locale;
pub mod pem;
mod prefetch;
mod reader;
mod sheet;
mod source;
mod text;
pub mod token_file;
mod write;

pub use format::Metadata;
pub use prefetch::prefetch;
pub use reader::{FileRows, Reader};
pub use source::{Data, Decimal, FirstRow, LastRow, ReadOptions, Skipped, Wanted, batch_of};
pub use text::{FileTexts, read_spec, read_text};
pub use write::{Output, Replacement, Spool, Stdout};
