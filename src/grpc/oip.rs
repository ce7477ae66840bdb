//! The messages and stubs of the Open Inference Protocol.

#![allow(missing_docs, clippy::enum_variant_names)]

tonic::include_proto!("inference");
