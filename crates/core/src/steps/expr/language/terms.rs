//! An expression as a tree. Its depth is within a limit, so it can be walked by recursion.

use sqlparser::tokenizer::Location;

use super::functions::Function;
use super::types::{CastType, Type};

/// A parsed expression.
#[derive(Debug)]
pub struct Tree {
    pub root: Term,
    /// The columns that it names, in the order first named.
    pub columns: Vec<Mention>,
}

/// A column, and where it is first named.
#[derive(Debug)]
pub struct Mention {
    pub name: String,
    /// Whether it is in double quotes. Otherwise its case does not matter.
    pub is_exact: bool,
    pub at: Location,
}

/// A part of an expression, and where it starts.
#[derive(Debug)]
pub struct Term {
    pub at: Location,
    pub shape: Shape,
}

#[derive(Debug)]
pub enum Shape {
    /// The column at this place in [`Tree::columns`].
    Column(usize),
    Null,
    /// A literal of any type that is held as a number.
    Number(f64, Type),
    /// A literal in quotes, which can also stand for the number, truth or time that it spells.
    Text(String),
    Call(&'static Function, Vec<Term>),
    /// Operators that apply from left to right. However many there are, they add one to the depth.
    Chain(Box<Term>, Vec<(Operator, Term)>),
    IsNull(Box<Term>),
    In(Box<Term>, Vec<Term>),
    /// The subject, the low end and the high end.
    Between(Box<[Term; 3]>),
    Case(Box<Case>),
    Cast(Box<Cast>),
}

#[derive(Debug)]
pub struct Case {
    /// What each `WHEN` is compared with. Without it, each is a condition.
    pub subject: Option<Term>,
    /// Each `WHEN`, and its `THEN`.
    pub branches: Vec<(Term, Term)>,
    pub otherwise: Term,
}

#[derive(Debug)]
pub struct Cast {
    pub operand: Term,
    pub to: CastType,
    /// Whether a value that cannot be cast becomes missing, as in `TRY_CAST`.
    pub is_lenient: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    /// The operation with this name.
    Arithmetic(&'static str),
    Comparison(Comparison),
    Concatenate,
    And,
    Or,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// `IS NOT DISTINCT FROM`.
    Same,
}
