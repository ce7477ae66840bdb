//! Files in and out: delimited text, Parquet and Arrow.
//!
//! Reading yields Arrow batches and interprets no cell, except to respell numbers and dates that
//! a locale wrote its own way. What a cell means is decided in `frame`, as for every other input.

mod columnar;
mod data;
mod delimited;
mod header;
mod locale;
mod output;
mod prefetch;
mod reader;
mod reload;
mod spool;
mod stdout;
mod tokenizer;
mod write_csv;
mod write_parquet;

pub use data::{Data, read_text};
pub use locale::{DateOrder, Decimal};
pub use output::{Metadata, Output, Replacement};
pub use prefetch::prefetch;
pub use reader::{ReadOptions, Reader, Rows, Wanted};
pub use reload::{Reloadable, Reloader, Texts};
pub use spool::Spool;
pub use stdout::Stdout;
