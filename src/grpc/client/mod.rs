//! A client of every service: over TCP, over a Unix socket, or within this process.

mod channel;
mod credentials;
mod stubs;
mod upload;

pub use credentials::{CredentialFiles, Credentials};
pub use stubs::Client;
pub use upload::Upload;
