//! Reaches a store: by holding it, or through the server that does.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use clap::Args;
use fitstore_core::error::Result;
use fitstore_registry::store::{Directory, Lock};
use fitstore_registry::{Budget, Registry};

use super::calls::{RUNTIME, call};
use super::print;
use crate::files::Stdout;
use crate::grpc::{Client, CredentialFiles, pb};
use crate::service::Owner;

/// The options of every command.
#[derive(Debug, Args)]
#[command(next_help_heading = "Options of every command")]
pub(super) struct Global {
    /// The store's directory. If a server holds it, commands go through that server
    #[arg(long, global = true, env = "FITSTORE_STORE", default_value = ".fitstore", value_name = "DIR")]
    pub store: PathBuf,
    /// A server to use instead, as HOST:PORT or unix:PATH
    #[arg(long, global = true, env = "FITSTORE_SERVER", value_name = "ADDRESS")]
    pub server: Option<String>,
    /// The memory that all heavy work may use together, such as 512MiB [default: half of the machine's or container's]
    #[arg(long, global = true, env = "FITSTORE_MEMORY", value_name = "SIZE")]
    pub memory: Option<ByteSize>,
    /// A file with the bearer token to send to a server or hub
    #[arg(long, global = true, env = "FITSTORE_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Use TLS, and trust a server or hub whose certificate this authority signed
    #[arg(long, global = true, env = "FITSTORE_TLS_CA", value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// The certificate to show a server or hub, for mutual TLS
    #[arg(long, global = true, env = "FITSTORE_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, global = true, env = "FITSTORE_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Print results as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

/// Who holds a store.
pub(super) enum Holder {
    Us(Lock),
    Server(Client),
}

/// A way to a store.
pub(super) struct StoreConnection {
    pub client: Client,
    /// Present if this process holds the store. Bulk data then need not be encoded as messages.
    pub owner: Option<Arc<Owner>>,
}

impl Global {
    pub fn directory(&self) -> Directory {
        Directory::new(&self.store)
    }

    pub fn budget(&self) -> Budget {
        self.memory.map_or(Budget::default(), |size| Budget { work: size.as_u64() as usize, ..Budget::default() })
    }

    pub fn credential_files(&self) -> CredentialFiles {
        CredentialFiles {
            token: self.token_file.clone(),
            authority: self.tls_ca.clone(),
            certificate: self.tls_cert.clone(),
            key: self.tls_key.clone(),
        }
    }

    /// Reaches a store that must already exist.
    pub fn connect(&self) -> Result<StoreConnection> {
        if self.server.is_none() {
            self.directory().require_existing()?;
        }
        self.connect_or_create()
    }

    /// Reaches the store, making it if need be.
    pub fn connect_or_create(&self) -> Result<StoreConnection> {
        let holder = match &self.server {
            Some(address) => {
                Holder::Server(RUNTIME.block_on(Client::connect(address, &self.credential_files().read()?))?)
            }
            None => self.find_holder()?,
        };
        Ok(match holder {
            Holder::Server(client) => {
                if self.memory.is_some() {
                    print::note("note: a server does this work, so its own `--memory` applies");
                }
                StoreConnection { client, owner: None }
            }
            Holder::Us(lock) => {
                let directory = self.directory();
                Stdout::defer_when(move || Lock::is_awaited(&directory));
                let owner = Arc::new(Owner::of(Registry::open(lock, self.budget())?));
                StoreConnection { client: Client::of_owner(owner.clone()), owner: Some(owner) }
            }
        })
    }

    /// Takes the store or finds its server. If another command holds it, waits for that to end.
    pub fn find_holder(&self) -> Result<Holder> {
        let directory = self.directory();
        let start = Instant::now();
        let mut has_said = false;
        let mut turn = None;
        loop {
            if let Some(lock) = Lock::try_take(&directory)? {
                return Ok(Holder::Us(lock));
            }
            if let Ok(client) = self.connect_to_socket() {
                return Ok(Holder::Server(client));
            }
            turn = turn.or_else(|| Lock::await_turn(&directory));
            if start.elapsed() > Duration::from_secs(1) && !std::mem::replace(&mut has_said, true) {
                print::note(format_args!("waiting for another command to finish with {}", self.store.display()));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Connects to the server that holds the store.
    fn connect_to_socket(&self) -> Result<Client> {
        RUNTIME.block_on(Client::connect_unix(self.directory().socket()?.as_ref()))
    }
}

impl StoreConnection {
    /// What a version reads and writes.
    pub fn signature(&self, reference: &str) -> Result<pb::GetSignatureResponse> {
        call(self.client.transform().get_signature(pb::GetSignatureRequest { reference: reference.to_owned() }))
    }

    /// A version in full.
    pub fn version(&self, reference: &str) -> Result<pb::Version> {
        let request = pb::GetVersionRequest { reference: reference.to_owned() };
        Ok(call(self.client.registry().get_version(request))?.version.unwrap_or_default())
    }
}
