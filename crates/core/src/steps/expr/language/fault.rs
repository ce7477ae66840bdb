//! Errors that point at their place in an expression.

use std::fmt::Display;

use sqlparser::tokenizer::Location;

use crate::error::{Error, Reason};

/// How many characters of the expression an error quotes.
const QUOTED: usize = 24;

/// The result of checking a part of an expression.
pub type Checked<T> = Result<T, Fault>;

/// An error, and where in the text it is.
#[derive(Debug)]
pub struct Fault {
    at: Location,
    error: Error,
}

impl Fault {
    /// A mistake `at` some place.
    pub fn new(at: Location, problem: impl Display) -> Self {
        Self { at, error: Reason::InvalidSpec.because(problem) }
    }

    /// Says what to do about it.
    pub fn remedy(self, remedy: impl Display) -> Self {
        Self { error: self.error.remedy(remedy), ..self }
    }

    /// The error, with its place and the text of `sql` from there on.
    pub fn within(self, sql: &str) -> Error {
        let Self { at: Location { line, column }, error } = self;
        let text = sql.split('\n').nth(line.saturating_sub(1) as usize).unwrap_or_default().trim_end();
        let mut rest = text.chars().skip(column.saturating_sub(1) as usize);
        let quoted: String =
            rest.by_ref().take(QUOTED).map(|char| if char.is_control() { ' ' } else { char }).collect();
        let near = match (quoted.is_empty(), rest.next()) {
            (true, _) => "its end".to_owned(),
            (false, None) => format!("`{quoted}`"),
            (false, Some(_)) => format!("`{quoted}…`"),
        };
        error.reason().because(format_args!("`sql`, line {line}, column {column}, at {near}: {error}"))
    }
}

/// Gives a place to the errors of other code.
pub trait Locate<T> {
    /// Reports a failure as being `at` this place.
    fn at(self, at: Location) -> Checked<T>;
}

impl<T> Locate<T> for Result<T, Error> {
    fn at(self, at: Location) -> Checked<T> {
        self.map_err(|error| Fault { at, error })
    }
}
