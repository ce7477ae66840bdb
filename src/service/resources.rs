//! What the use cases work on.

use std::sync::Arc;

use super::health::Health;
use crate::registry::Registry;

/// No door can name this type, so none can go round the gate.
pub(super) struct Resources {
    pub registry: Arc<Registry>,
    pub health: Health,
}
