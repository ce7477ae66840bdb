//! The one mapping between errors and gRPC statuses.

use std::collections::HashMap;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::error::{Error, Reason};

/// The `domain` of every `google.rpc.ErrorInfo` that fitstore sends.
const DOMAIN: &str = "fitstore";
/// A status travels in headers, which clients commonly limit to 8 KiB, and its message goes twice.
const LONGEST_MESSAGE: usize = 1200;

fn code(reason: Reason) -> Code {
    use Reason::*;
    match reason {
        InvalidSpec | InvalidRequest | InvalidData | ColumnMismatch | InvalidValue | UnseenCategory | CannotFit => {
            Code::InvalidArgument
        }
        LimitExceeded | Overloaded => Code::ResourceExhausted,
        Unauthenticated => Code::Unauthenticated,
        PermissionDenied => Code::PermissionDenied,
        NotFound | VersionDeleted | NoDefaultAlias => Code::NotFound,
        DigestMismatch | FeaturesDiffer | VersionInUse | NewerFormat | ReadOnly | Diverged => Code::FailedPrecondition,
        SplitExists => Code::AlreadyExists,
        Cancelled => Code::Cancelled,
        Damaged => Code::DataLoss,
        Io | Unavailable => Code::Unavailable,
        Internal => Code::Internal,
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let place = error.place();
        let metadata = [
            ("step", place.step.as_ref().map(|(number, _)| number.to_string())),
            ("column", place.column.clone()),
            ("row", place.row.map(|row| row.to_string())),
            ("value", place.value.clone()),
        ];
        let shorten = |mut text: String| {
            text.truncate(text.floor_char_boundary(LONGEST_MESSAGE));
            text
        };
        let metadata: HashMap<_, _> =
            metadata.into_iter().filter_map(|(key, value)| Some((key.to_owned(), shorten(value?)))).collect();
        let reason = serde_json::json!(error.reason());
        let details = ErrorDetails::with_error_info(reason.as_str().unwrap_or_default(), DOMAIN, metadata);
        Self::with_error_details(code(error.reason()), shorten(error.to_string()), details)
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        let sent =
            status.get_details_error_info().and_then(|info| serde_json::from_value::<Reason>(info.reason.into()).ok());
        // A status has a source if it was made here from a failure of the connection.
        match (sent, status.code(), std::error::Error::source(&status)) {
            (Some(reason), ..) => reason.because(status.message()),
            (_, Code::Aborted, _) => Reason::Cancelled.because(status.message()),
            (.., Some(cause)) => Reason::Unavailable
                .because(format_args!(
                    "the call failed: {}",
                    std::iter::successors(Some(cause), |cause| cause.source()).last().unwrap_or(cause)
                ))
                .remedy("Check that the server is running, and try again"),
            (_, Code::OutOfRange | Code::ResourceExhausted, _) => Reason::LimitExceeded.because(status.message()),
            _ => Reason::Unavailable.because(format_args!("the call failed: {}", status.message())),
        }
    }
}
