//! Reads delimited text.

mod batches;
mod delimiter;
mod parser;
mod pieces;
mod text;
mod tokenizer;

pub(super) use batches::Delimited;
