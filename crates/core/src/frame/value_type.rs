//! The four types of value.

use std::ops::{Index, IndexMut};

/// How a column is read. The step that reads it decides; the data never does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ValueType {
    /// As numbers.
    Number,
    /// As categories.
    Category,
    /// As text, exactly as it is written.
    Text,
    /// As times.
    Time,
}

impl ValueType {
    /// Every type.
    pub const ALL: [Self; 4] = [Self::Number, Self::Category, Self::Text, Self::Time];

    /// What a message calls several values of this type.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Number => "numbers",
            Self::Category => "categories",
            Self::Text => "text",
            Self::Time => "times",
        }
    }
}

/// A `T` for each type of value.
#[derive(Debug, Clone, Default)]
pub struct PerType<T>([T; 4]);

impl<T> PerType<T> {
    /// Makes each from its type.
    pub fn from_fn(make: impl FnMut(ValueType) -> T) -> Self {
        Self(ValueType::ALL.map(make))
    }
}

impl<T> Index<ValueType> for PerType<T> {
    type Output = T;

    fn index(&self, kind: ValueType) -> &T {
        &self.0[kind as usize]
    }
}

impl<T> IndexMut<ValueType> for PerType<T> {
    fn index_mut(&mut self, kind: ValueType) -> &mut T {
        &mut self.0[kind as usize]
    }
}
