//! Messages as plain JSON, for specs coming in and `--json` going out.

use std::sync::LazyLock;

use fitstore_core::error::{Context, Reason, Result};
use fitstore_core::spec::Spec;
use prost::{Message, Name};
use prost_reflect::{DescriptorPool, DynamicMessage, FieldDescriptor, Kind, MapKey, ReflectMessage, SerializeOptions};
use prost_types::value::Kind as ValueKind;
use serde_json::Value;

use super::DESCRIPTORS;

static POOL: LazyLock<DescriptorPool> =
    LazyLock::new(|| DescriptorPool::decode(DESCRIPTORS).expect("build.rs wrote the descriptors"));

fn reflect<M: Message + Name>(message: &M) -> DynamicMessage {
    let descriptor = POOL.get_message_by_name(&M::full_name()).expect("every generated message has a descriptor");
    DynamicMessage::decode(descriptor, &message.encode_to_vec()[..]).expect("a message matches its own descriptor")
}

/// Reads a spec message by way of its JSON form, so that it is checked exactly as a file is.
pub fn read_spec(spec: &super::pb::Spec) -> Result<Spec> {
    let options = SerializeOptions::new().use_proto_field_name(true).stringify_64_bit_integers(false);
    let value = reflect(spec).serialize_with_options(serde_json::value::Serializer, &options);
    Spec::from_value(value.context(Reason::InvalidSpec, "cannot read the spec")?)
}

/// A message as JSON for scripts: every field present under its own name and in order, null if
/// it is not set, with 64-bit integers as numbers and enum values as short words.
pub fn to_json<M: Message + Name>(message: &M) -> Value {
    from_message(&reflect(message))
}

fn from_message(message: &DynamicMessage) -> Value {
    if message.descriptor().package_name() == "google.protobuf" {
        let mut value = serde_json::to_value(message).unwrap_or_default();
        value.sort_all_objects();
        return value;
    }
    let field = |field: FieldDescriptor| {
        let unset = field.supports_presence() && !message.has_field(&field);
        (
            field.name().to_owned(),
            if unset { Value::Null } else { from_field(&message.get_field(&field), &field.kind()) },
        )
    };
    Value::Object(message.descriptor().fields().map(field).collect())
}

fn from_field(value: &prost_reflect::Value, kind: &Kind) -> Value {
    use prost_reflect::Value as Field;
    match value {
        Field::Bool(value) => (*value).into(),
        Field::U32(value) => (*value).into(),
        Field::U64(value) => (*value).into(),
        Field::F64(value) => (*value).into(),
        Field::String(value) => value.as_str().into(),
        Field::Message(message) => from_message(message),
        Field::List(items) => items.iter().map(|item| from_field(item, kind)).collect(),
        Field::EnumNumber(number) => {
            kind.as_enum().and_then(|all| all.get_value(*number)).map(|value| word(value.name())).into()
        }
        Field::Map(entries) => {
            let entry =
                |(key, value): (&MapKey, _)| (key.as_str().unwrap_or_default().to_owned(), from_field(value, kind));
            let mut object = Value::Object(entries.iter().map(entry).collect());
            object.sort_all_objects();
            object
        }
        other => other.to_string().into(),
    }
}

/// An enum value's last word: `RESMOOTH_METHOD_MIX` is `mix`.
pub fn word(name: &str) -> String {
    name.rsplit('_').next().unwrap_or(name).to_lowercase()
}

/// A JSON value as protobuf's.
pub(super) fn to_value(value: Value) -> prost_types::Value {
    let kind = match value {
        Value::Null => ValueKind::NullValue(0),
        Value::Bool(value) => ValueKind::BoolValue(value),
        Value::Number(value) => ValueKind::NumberValue(value.as_f64().unwrap_or_default()),
        Value::String(value) => ValueKind::StringValue(value),
        Value::Array(items) => {
            ValueKind::ListValue(prost_types::ListValue { values: items.into_iter().map(to_value).collect() })
        }
        object => ValueKind::StructValue(to_struct(object)),
    };
    prost_types::Value { kind: Some(kind) }
}

/// A JSON object as protobuf's. Anything else is empty.
pub(super) fn to_struct(value: Value) -> prost_types::Struct {
    let Value::Object(fields) = value else { return prost_types::Struct::default() };
    prost_types::Struct { fields: fields.into_iter().map(|(key, value)| (key, to_value(value))).collect() }
}
