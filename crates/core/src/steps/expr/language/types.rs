//! The types of an expression's parts.

use crate::frame::ValueType;

/// What a part of an expression gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    /// `NULL` alone, which can stand for any type.
    Null,
    Truth,
    /// A number that is written without `.0`, and whose zero has no sign.
    Integer,
    Number,
    Text,
    /// A time that is written without its clock.
    Date,
    Time,
}

impl Type {
    /// How the machine holds it. A truth is 1 or 0.
    pub fn held_as(self) -> ValueType {
        match self {
            Self::Null | Self::Truth | Self::Integer | Self::Number => ValueType::Number,
            Self::Text => ValueType::Text,
            Self::Date | Self::Time => ValueType::Time,
        }
    }

    /// The type that can hold the values of both, if there is one.
    pub fn join(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Null, either) | (either, Self::Null) => Some(either),
            _ if self == other => Some(self),
            (Self::Truth | Self::Integer, Self::Truth | Self::Integer) => Some(Self::Integer),
            _ if self.held_as() != other.held_as() => None,
            (Self::Date | Self::Time, _) => Some(Self::Time),
            _ => Some(Self::Number),
        }
    }

    /// What a message calls a value of it.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Null => "NULL",
            Self::Truth => "a truth",
            Self::Integer | Self::Number => "a number",
            Self::Text => "text",
            Self::Date | Self::Time => "a time",
        }
    }

    /// Its name in a `CAST`.
    pub fn sql(self) -> &'static str {
        match self {
            Self::Truth => "BOOLEAN",
            Self::Null | Self::Integer | Self::Number => "DOUBLE",
            Self::Text => "VARCHAR",
            Self::Date => "DATE",
            Self::Time => "TIMESTAMP",
        }
    }
}

/// What a `CAST` can ask for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CastType {
    Plain(Type),
    /// A number with only 32 bits of precision.
    Real,
    /// A signed integer of so many bits.
    Integer(i32),
}

impl CastType {
    /// Those that a message offers.
    pub const USUAL: &str = "DOUBLE, INTEGER, BIGINT, BOOLEAN, VARCHAR, DATE or TIMESTAMP";

    /// The one that DuckDB calls `name`, in capitals.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "DOUBLE" | "FLOAT8" => Self::Plain(Type::Number),
            "REAL" | "FLOAT" | "FLOAT4" => Self::Real,
            "TINYINT" | "INT1" => Self::Integer(8),
            "SMALLINT" | "INT2" => Self::Integer(16),
            "INTEGER" | "INT" | "INT4" => Self::Integer(32),
            "BIGINT" | "INT8" => Self::Integer(64),
            "BOOLEAN" | "BOOL" => Self::Plain(Type::Truth),
            "VARCHAR" | "TEXT" | "STRING" | "CHAR" => Self::Plain(Type::Text),
            "DATE" => Self::Plain(Type::Date),
            "TIMESTAMP" | "DATETIME" | "TIMESTAMPTZ" => Self::Plain(Type::Time),
            _ => return None,
        })
    }

    /// The type of the result.
    pub fn gives(self) -> Type {
        match self {
            Self::Plain(kind) => kind,
            Self::Real => Type::Number,
            Self::Integer(_) => Type::Integer,
        }
    }

    /// What a message calls a value of it.
    pub fn noun(self) -> String {
        match self {
            Self::Integer(bits) => format!("an integer of {bits} bits"),
            Self::Real => "a float of 32 bits".to_owned(),
            Self::Plain(kind) => kind.noun().to_owned(),
        }
    }
}
