//! Reads the text of a spec.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::error::{Context, Reason, Result};

pub(super) fn read_toml(text: &str) -> Result<Value> {
    let value: Value = toml::from_str(text).context(Reason::InvalidSpec, "the spec is not valid TOML")?;
    // TOML has no null, so one can only be a float that JSON cannot hold.
    if has_null(&value) {
        return Err(Reason::InvalidSpec.because("a spec's numbers must be finite, not `nan` or `inf`"));
    }
    Ok(value)
}

pub(super) fn read_json(text: &str) -> Result<Value> {
    let value = serde_json::from_str(text).and_then(|UniqueKeys| serde_json::from_str(text));
    value.context(Reason::InvalidSpec, "the spec is not valid JSON")
}

fn has_null(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_null),
        Value::Object(fields) => fields.values().any(has_null),
        scalar => scalar.is_null(),
    }
}

/// Any JSON in which no object has a key twice. A [`Value`] would keep the last in silence.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident($($kind:ty)?)),+) => {
        $(fn $method<E>(self $(, _: $kind)?) -> Result<Self, E> {
            Ok(self)
        })+
    };
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some((key, Self)) = entries.next_entry::<String, Self>()? {
            if let Some(key) = keys.replace(key) {
                return Err(A::Error::custom(format_args!("{key:?} is given twice")));
            }
        }
        Ok(self)
    }
}
