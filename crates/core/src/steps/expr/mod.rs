//! `expr`: one SQL scalar expression, with DuckDB's meaning.
//!
//! ```text
//! sql ─▶ tokens ─▶ terms ─▶ columns' types ─▶ program ─▶ a column
//!        └────────────── language ───────────────┘└─ machine ─┘
//! ```
//!
//! A fit stores the program, so serving never parses SQL.

mod language;
mod machine;
mod step;

pub use step::Expression;
