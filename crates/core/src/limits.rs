//! The documented limits. Each refusal states its number.

use crate::error::{Reason, Result};

/// A bound on how many of something there may be.
#[derive(Debug, Clone, Copy)]
pub struct Limit {
    /// The largest count allowed.
    pub most: usize,
    unit: &'static str,
}

/// A gRPC message, in or out.
pub const MESSAGE_BYTES: Limit = Limit { most: 64 << 20, unit: "bytes (64 MiB) a message" };
/// The columns of a batch, and the features of a version.
pub const COLUMNS: Limit = Limit { most: 20_000, unit: "columns" };
/// The text of one category or entity key.
pub const CATEGORY_BYTES: Limit = Limit { most: 4096, unit: "bytes (4 KiB) a category" };
/// The text that one batch of a dictionary-encoded column stands for, if a step reads it as text.
pub const REPEATED_TEXT_BYTES: Limit = Limit { most: 256 << 20, unit: "bytes (256 MiB) of unpacked text a column" };
/// The distinct categories of one column.
pub const CATEGORIES: Limit = Limit { most: 20_000_000, unit: "categories a column" };
/// The folds of a fit.
pub const FOLDS: Limit = Limit { most: 100, unit: "folds" };
/// The classes of a target.
pub const CLASSES: Limit = Limit { most: 100, unit: "classes" };
/// The steps that one column passes through.
pub const DEPTH: Limit = Limit { most: 100, unit: "steps in a row on one column" };
/// The bins of the `bins` step.
pub const BINS: Limit = Limit { most: 10_000, unit: "bins" };
/// The text of an expression.
pub const EXPRESSION_BYTES: Limit = Limit { most: 64 << 10, unit: "bytes (64 KiB) an expression" };
/// Its operators and calls.
pub const EXPRESSION_OPERATORS: Limit = Limit { most: 2000, unit: "operators and calls an expression" };
/// How deep its parts lie inside each other.
pub const EXPRESSION_DEPTH: Limit = Limit { most: 64, unit: "levels of nesting an expression" };
/// Its regular expressions.
pub const EXPRESSION_PATTERNS: Limit = Limit { most: 50, unit: "regular expressions an expression" };
/// A pattern of `LIKE` or `regexp_extract`.
pub const PATTERN_BYTES: Limit = Limit { most: 1024, unit: "bytes (1 KiB) a pattern" };
/// A regular expression once it is compiled.
pub const COMPILED_PATTERN_BYTES: Limit = Limit { most: 1 << 20, unit: "bytes (1 MiB) a compiled pattern" };
/// The result of `||`.
pub const BUILT_TEXT_BYTES: Limit = Limit { most: 64 << 10, unit: "bytes (64 KiB) a text that `||` builds" };
/// The length of a window, of `hold` and of `label_delay`.
pub const PERIODS: Limit = Limit { most: 100_000, unit: "periods" };
/// The windows in one step's `over`.
pub const WINDOWS: Limit = Limit { most: 32, unit: "windows a step" };
/// A request id.
pub const REQUEST_ID_BYTES: Limit = Limit { most: 256, unit: "bytes a request id" };
/// A version's source and labels together.
pub const LINEAGE_BYTES: Limit = Limit { most: 16 << 10, unit: "bytes of source and labels" };

impl Limit {
    /// Refuses a `count` over the limit.
    #[inline]
    pub fn check(self, count: usize) -> Result<()> {
        if count <= self.most {
            return Ok(());
        }
        let Self { most, unit } = self;
        Err(Reason::LimitExceeded.because(format_args!("{count} is over the limit of {most} {unit}")))
    }
}
