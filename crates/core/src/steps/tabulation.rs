//! What a state learned, as the columns of a table.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, StringArray};

use crate::frame::Code;

/// The columns of a state's table. Their cells are computed only when they are listed.
pub struct Tabulation<'a> {
    /// The rows, in order. By default there is one for each category that the state knows, by its code.
    pub rows: Option<Vec<Code>>,
    /// One that is called `count` takes the place of each category's training rows.
    pub columns: Vec<TableColumn<'a>>,
}

/// A name, and a cell for each row.
pub struct TableColumn<'a> {
    pub(crate) name: String,
    cells: TableCells<'a>,
}

type ByRow<'a, T> = Box<dyn Fn(Code) -> T + Send + Sync + 'a>;

enum TableCells<'a> {
    Integers(ByRow<'a, i64>),
    Numbers(ByRow<'a, f64>),
    Texts(ByRow<'a, Option<&'a str>>),
}

impl<'a> TableColumn<'a> {
    /// A column of whole numbers.
    pub fn integers(name: impl Into<String>, cell: impl Fn(Code) -> i64 + Send + Sync + 'a) -> Self {
        Self { name: name.into(), cells: TableCells::Integers(Box::new(cell)) }
    }

    /// A column of floats, where missing is NaN.
    pub fn numbers(name: impl Into<String>, cell: impl Fn(Code) -> f64 + Send + Sync + 'a) -> Self {
        Self { name: name.into(), cells: TableCells::Numbers(Box::new(cell)) }
    }

    /// A column of text.
    pub fn texts(name: impl Into<String>, cell: impl Fn(Code) -> Option<&'a str> + Send + Sync + 'a) -> Self {
        Self { name: name.into(), cells: TableCells::Texts(Box::new(cell)) }
    }

    /// Floats for each output of a state: one column called `name`, or `name=class` for each of its `classes`.
    pub fn by_class(
        name: &str,
        classes: Option<&[String]>,
        cell: impl Fn(Code, usize) -> f64 + Copy + Send + Sync + 'a,
    ) -> Vec<Self> {
        let names = classes.map_or(vec![name.to_owned()], |all| all.iter().map(|it| format!("{name}={it}")).collect());
        names
            .into_iter()
            .enumerate()
            .map(|(output, name)| Self::numbers(name, move |code| cell(code, output)))
            .collect()
    }

    /// The cells of these `rows`.
    pub(crate) fn array(&self, rows: &[Code]) -> ArrayRef {
        let rows = rows.iter().copied();
        match &self.cells {
            TableCells::Integers(cell) => Arc::new(Int64Array::from_iter_values(rows.map(cell))),
            TableCells::Numbers(cell) => Arc::new(Float64Array::from_iter_values(rows.map(cell))),
            TableCells::Texts(cell) => Arc::new(rows.map(cell).collect::<StringArray>()),
        }
    }

    /// The bytes that one `row` takes in such an array.
    pub(crate) fn bytes(&self, row: Code) -> usize {
        size_of::<f64>() + if let TableCells::Texts(cell) = &self.cells { cell(row).map_or(0, str::len) } else { 0 }
    }

    /// The number in a `row`, or 0 for text.
    pub(crate) fn number(&self, row: Code) -> f64 {
        match &self.cells {
            TableCells::Integers(cell) => cell(row) as f64,
            TableCells::Numbers(cell) => cell(row),
            TableCells::Texts(_) => 0.0,
        }
    }
}
