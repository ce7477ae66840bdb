//! The `Spec` message against the specs that the core reads.

use fitstore_core::spec::Spec;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn every_spec_fits_in_the_spec_message() {
    let pool = prost_reflect::DescriptorPool::decode(fitstore::grpc::DESCRIPTORS).unwrap();
    for steps in product_subjects() {
        let mut spec = with(supervised("binary", steps), json!({"folds": {"group": ["g", "h"]}}));
        spec["target"]["weight"] = json!("w");
        let filled = Spec::from_value(spec).unwrap();
        let written = filled.to_json().to_string().replace(r#""group":["#, r#""group_columns":["#);
        let written: Value = serde_json::from_str(&written.replace(r#""value":""#, r#""text_value":""#)).unwrap();
        let message =
            prost_reflect::DynamicMessage::deserialize(pool.get_message_by_name("fitstore.v1.Spec").unwrap(), written);
        assert_eq!(fitstore::grpc::json::read_spec(&message.unwrap().transcode_to().unwrap()).unwrap(), filled);
    }
}
