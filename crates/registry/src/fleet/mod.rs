//! A hub and its followers. Versions and aliases go down to each [`Mirror`], and records and
//! traffic come up to the [`Hub`]. The program carries the bytes between them.

mod following;
mod hand_back;
mod hub;
mod mirror;
mod roster;
mod shipment;
mod shipper;
mod take_back;
mod update;

pub(crate) use following::Following;
pub use hub::Hub;
pub use mirror::{Fetch, Mirror};
pub use roster::Heard;
pub use shipment::Courier;
pub use shipper::Shipper;
pub use update::{Round, Update, Watch};
