//! The `Spec` message against the specs that the core reads.

use fitstore_core::spec::Spec;
use serde_json::json;

use crate::support::*;

#[test]
fn every_spec_fits_in_the_spec_message() {
    let pool = prost_reflect::DescriptorPool::decode(fitstore::grpc::DESCRIPTORS).unwrap();
    for steps in product_subjects() {
        let filled = Spec::from_value(with(supervised("binary", steps), json!({"folds": {"column": "fold"}}))).unwrap();
        let message = prost_reflect::DynamicMessage::deserialize(
            pool.get_message_by_name("fitstore.v1.Spec").unwrap(),
            filled.to_json(),
        );
        assert_eq!(fitstore::grpc::json::read_spec(&message.unwrap().transcode_to().unwrap()).unwrap(), filled);
    }
}
