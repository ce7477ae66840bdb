//! The numbers that stand for categories.

/// A category's number in its column's dictionary.
pub type Code = u32;
/// The code of the blank category, which every dictionary starts with.
pub const MISSING: Code = 0;
/// The code of any category that the dictionary lacks. It is past the end of every table.
pub const UNSEEN: Code = Code::MAX;
