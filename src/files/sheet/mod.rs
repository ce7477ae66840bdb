//! Reads a sheet of an `.xlsx` workbook.

mod batches;
mod cell;
mod column;
mod table;
mod workbook;

pub(super) use batches::Sheet;
