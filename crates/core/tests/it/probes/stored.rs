//! The shortest stored form, for states that are never kept.

macro_rules! stored_as_json {
    ($state:ty) => {
        impl fitstore_core::stored::Stored for $state {
            type Message = String;

            fn to_message(&self) -> String {
                serde_json::to_string(self).unwrap()
            }

            fn from_message(message: String) -> Option<Self> {
                serde_json::from_str(&message).ok()
            }
        }
    };
}

pub(super) use stored_as_json;
