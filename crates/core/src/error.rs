//! The one error type: a stable reason, where the trouble is, and what to do about it.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed. Clients match on these names, so they never change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Reason {
    /// The spec is malformed or contradicts itself.
    InvalidSpec,
    /// An argument is malformed.
    InvalidRequest,
    /// A file or Arrow message cannot be read as a table.
    InvalidData,
    /// A column is absent, or its name matches several.
    ColumnMismatch,
    /// A cell holds something that its column cannot.
    InvalidValue,
    /// A step with `unseen = "error"` met a new category.
    UnseenCategory,
    /// The rows are valid, but the step cannot learn from them.
    CannotFit,
    /// A documented limit or the memory budget would be passed.
    LimitExceeded,
    /// No such store, pipeline, version, alias, split or record.
    NotFound,
    /// Only the version's tombstone is left.
    VersionDeleted,
    /// A bare pipeline name was used, and it has no `default` alias.
    NoDefaultAlias,
    /// The reference names another fit than the caller expects.
    DigestMismatch,
    /// An alias would move to a version with other features.
    FeaturesDiffer,
    /// An alias, a child or the journal still refers to the version.
    VersionInUse,
    /// The split already holds other data.
    SplitExists,
    /// The server is at one of its limits. Try again shortly.
    Overloaded,
    /// The call has no token, or an unknown one.
    Unauthenticated,
    /// The token's role does not allow the call.
    PermissionDenied,
    /// The store mirrors a hub, and only the hub changes it.
    ReadOnly,
    /// A hub's history contradicts what its follower has mirrored.
    Diverged,
    /// The caller went away.
    Cancelled,
    /// Stored bytes fail their checksum.
    Damaged,
    /// A later release wrote this.
    NewerFormat,
    /// The operating system refused a read or write.
    Io,
    /// No server answers, or it is shutting down.
    Unavailable,
    /// A bug in fitstore.
    Internal,
}

impl Reason {
    /// An error with this reason.
    pub fn because(self, problem: impl Display) -> Error {
        Error(Box::new(Details { reason: self, problem: problem.to_string(), remedy: None, place: Place::default() }))
    }
}

/// Where in the spec and the data an error arose.
#[derive(Debug, Clone, Default)]
pub struct Place {
    /// The step's number, from 1, and its kind.
    pub step: Option<(usize, String)>,
    /// The column, as the spec names it.
    pub column: Option<String>,
    /// The row, from 1 and without the header.
    pub row: Option<usize>,
    /// The offending value, shortened.
    pub value: Option<String>,
}

/// An error. Each layer adds the part of the [`Place`] that it knows; the innermost wins.
#[derive(Debug, Clone)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone)]
struct Details {
    reason: Reason,
    problem: String,
    remedy: Option<String>,
    place: Place,
}

impl Error {
    /// Why it failed.
    pub fn reason(&self) -> Reason {
        self.0.reason
    }

    /// Where it failed.
    pub fn place(&self) -> &Place {
        &self.0.place
    }

    /// Says what to do about it.
    pub fn remedy(mut self, remedy: impl Display) -> Self {
        self.0.remedy = Some(remedy.to_string());
        self
    }

    /// Names the step at `index`, from 0.
    pub fn in_step(mut self, index: usize, kind: &str) -> Self {
        self.0.place.step.get_or_insert_with(|| (index + 1, kind.to_owned()));
        self
    }

    /// Names the column.
    pub fn in_column(mut self, column: &str) -> Self {
        self.0.place.column.get_or_insert_with(|| column.to_owned());
        self
    }

    /// Names the row at `index`, from 0.
    pub fn at_row(mut self, index: usize) -> Self {
        self.0.place.row.get_or_insert(index + 1);
        self
    }

    /// Renumbers the row for a batch that follows `rows` others.
    pub fn after_rows(mut self, rows: usize) -> Self {
        self.0.place.row = self.0.place.row.map(|row| row.saturating_add(rows));
        self
    }

    /// Forgets the row, where it means nothing to the user.
    pub fn without_row(mut self) -> Self {
        self.0.place.row = None;
        self
    }

    /// Names the value, which becomes the subject of the problem's sentence.
    pub fn with_value(mut self, value: impl Display) -> Self {
        self.0.place.value = Some(shorten(&value.to_string()));
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { problem, remedy, place, .. } = &*self.0;
        let parts = [
            place.step.as_ref().map(|(number, kind)| format!("step {number} ({kind})")),
            place.column.as_ref().map(|column| format!("column {:?}", shorten(column))),
            place.row.map(|row| format!("row {row}")),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        if !parts.is_empty() {
            write!(f, "{}: ", parts.join(", "))?;
        }
        if let Some(value) = &place.value {
            write!(f, "{value:?} ")?;
        }
        f.write_str(problem)?;
        remedy.iter().try_for_each(|remedy| write!(f, ". {remedy}"))
    }
}

impl std::error::Error for Error {}

/// Turns a library's error into ours.
pub trait Context<T> {
    /// Reports a failure as `doing: cause`.
    fn context(self, reason: Reason, doing: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, reason: Reason, doing: impl Display) -> Result<T> {
        self.map_err(|cause| reason.because(format_args!("{doing}: {cause}")))
    }
}

/// What was read, or `None` if it is damaged. That is logged, for work that must go on without it.
pub fn unless_damaged<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.reason() == Reason::Damaged => {
            tracing::error!(%error, "going on without a damaged value");
            Ok(None)
        }
        read => read.map(Some),
    }
}

/// The values of `results`, or the earliest error, so that threads never decide which is reported.
pub fn first_error<T>(results: Vec<Result<T>>) -> Result<Vec<T>> {
    results.into_iter().collect()
}

/// Quotes the first few of `items`, for a message.
pub fn some_of<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 12;
    let mut items = items.into_iter();
    let quote = |item: T| format!("{:?}", shorten(item.as_ref()));
    let shown: Vec<String> = items.by_ref().take(SHOWN).map(quote).collect();
    match (shown.len(), items.count()) {
        (0, _) => "none".to_owned(),
        (_, 0) => shown.join(", "),
        (_, more) => format!("{} and {more} more", shown.join(", ")),
    }
}

fn shorten(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
