//! Protobuf's defaults, as what they stand for.

use fitstore_core::error::{Context, Reason, Result};

use crate::service::Keeping;

/// Text that protobuf leaves blank when it is not set.
pub(super) fn given(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

/// An enum's value. One that this release lacks is refused, not taken for the default.
pub(super) fn known<T: TryFrom<i32, Error = prost::UnknownEnumValue>>(value: i32) -> Result<T> {
    T::try_from(value).context(Reason::InvalidRequest, "bad request")
}

/// What a request's `draft` asks for.
pub(super) fn keeping(draft: bool) -> Keeping {
    if draft { Keeping::Draft } else { Keeping::Version }
}
