//! What the use cases work on.

use std::sync::Arc;

use fitstore_registry::Registry;

use super::health::Health;

/// No door can name this type, so none can go round the gate.
pub(super) struct Resources {
    pub registry: Arc<Registry>,
    pub health: Health,
}
