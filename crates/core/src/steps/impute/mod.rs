//! `impute`: fills missing numbers, categories or text.

mod filling;
mod options;

pub use filling::FillingMessage;
pub use options::Impute;
