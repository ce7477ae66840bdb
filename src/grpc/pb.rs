//! The messages and stubs of `fitstore.v1`.

#![allow(missing_docs, clippy::doc_lazy_continuation)]

pub use super::wire::{Batch, Column, Features, PackedTexts};

tonic::include_proto!("fitstore.v1");
