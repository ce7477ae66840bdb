//! The long-running process: its listeners, TLS, reloaded files, readiness, metrics and follower.
//!
//! It gives each connection to a door, and knows nothing of any use case.

mod follower;
mod link;
mod listen;
mod metrics;
mod options;
mod process;
mod reload;
mod run;
mod scrape;
mod tls;
mod tokens;
mod validity;

pub use follower::Upstream;
pub use link::Link;
pub use options::{Encryption, ServerOptions};
pub use process::{keep_reloading, return_free_memory, shutdown};
pub use reload::{Reloadable, Reloader};
pub use run::Server;
pub use tls::{ServerTls, TlsFiles};
pub use tokens::TokenFiles;
