//! Files in and out: rows as delimited text, Parquet and Arrow, and the small files of settings.
//!
//! Reading yields Arrow batches and interprets no cell, except to respell numbers and dates that
//! a locale wrote its own way. What a cell means is decided in `frame`, as for every other input.

mod batches;
mod columnar;
mod conform;
mod data;
mod delimited;
mod format;
mod header;
mod locale;
mod options;
mod output;
pub mod pem;
mod prefetch;
mod reader;
mod replacement;
mod spool;
mod stdout;
mod text;
pub mod token_file;
mod tokenizer;
mod wanted;
mod write_csv;
mod write_parquet;

pub use data::Data;
pub use format::Metadata;
pub use options::{DateOrder, Decimal, ReadOptions};
pub use output::Output;
pub use prefetch::prefetch;
pub use reader::{FileRows, Reader};
pub use replacement::Replacement;
pub use spool::Spool;
pub use stdout::Stdout;
pub use text::{FileTexts, read_text};
pub use wanted::Wanted;
