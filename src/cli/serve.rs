//! `serve`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;
use fitstore_core::error::{Reason, Result};
use fitstore_registry::store::journal::Retention;
use fitstore_registry::versions::check_name;
use fitstore_registry::{Budget, Registry};
use jiff::SignedDuration;

use super::calls::RUNTIME;
use super::connection::{Global, Holder};
use super::{print, values};
use crate::server::{
    Encryption, Link, Reloader, Server, ServerOptions, ServerTls, TlsFiles, TokenFiles, Upstream, keep_reloading,
    return_free_memory, shutdown,
};
use crate::service::{Capacity, Role};

#[derive(Debug, Args)]
pub(super) struct ServeCommand {
    /// The TCP address. Port 0 takes any free one. The store's Unix socket is always served too
    #[arg(long, env = "FITSTORE_LISTEN", default_value = "127.0.0.1:50051", value_parser = address, value_name = "ADDRESS")]
    listen: SocketAddr,
    /// Serve the store's Unix socket alone
    #[arg(long)]
    no_tcp: bool,
    /// Serve Prometheus metrics over HTTP here
    #[arg(long, value_parser = address, value_name = "ADDRESS")]
    metrics: Option<SocketAddr>,
    /// Write logs as JSON lines. FITSTORE_LOG sets their level, such as fitstore=debug
    #[arg(long)]
    pub json_logs: bool,
    /// Be a read-only mirror of the hub at this address, and forward the journal and traffic to it
    #[arg(long, value_name = "ADDRESS")]
    follow: Option<String>,
    /// Mirror only these pipelines
    #[arg(long, value_delimiter = ',', value_name = "NAMES", requires = "follow")]
    pipelines: Vec<String>,
    /// Remove journal records and traffic statistics older than this, such as 400d, 18mo or 7y [default: keep all]
    #[arg(long, value_parser = values::duration, value_name = "AGE")]
    retain_for: Option<Duration>,
    /// Allow a `--retain-for` of under a day
    #[arg(long, requires = "retain_for")]
    force: bool,
    /// Remove the oldest journal records beyond this size, such as 20GiB [default: keep all]
    #[arg(long, value_name = "SIZE")]
    retain_size: Option<ByteSize>,
    /// After SIGTERM or SIGINT, how long calls may go on, and then how long a follower may forward
    #[arg(long, value_parser = values::duration, default_value = "10s", value_name = "TIME")]
    drain: Duration,
    /// Also shut down when standard input closes, so that a parent process cannot leave it behind
    #[arg(long)]
    until_stdin_closes: bool,
    #[command(flatten)]
    access: AccessOptions,
    #[command(flatten)]
    limits: LimitOptions,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Access over TCP")]
struct AccessOptions {
    /// Tokens that may transform, one a line, each after an optional name
    #[arg(long, value_name = "FILE")]
    serve_tokens: Option<PathBuf>,
    /// Tokens that may also mirror
    #[arg(long, value_name = "FILE")]
    follow_tokens: Option<PathBuf>,
    /// Tokens that may do everything
    #[arg(long, value_name = "FILE")]
    admin_tokens: Option<PathBuf>,
    /// Use TLS, with this PEM certificate
    #[arg(long, value_name = "FILE", requires = "server_key")]
    server_cert: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE", requires = "server_cert")]
    server_key: Option<PathBuf>,
    /// Admit only clients whose certificate this authority signed
    #[arg(long, value_name = "FILE", requires = "server_cert")]
    client_ca: Option<PathBuf>,
    /// Listen beyond loopback without TLS, because something else encrypts the connections
    #[arg(long, conflicts_with = "server_cert")]
    plaintext: bool,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Limits")]
struct LimitOptions {
    /// TCP connections
    #[arg(long, default_value_t = 400, value_name = "N")]
    max_connections: usize,
    /// Calls and streams in progress
    #[arg(long, default_value_t = 480, value_name = "N")]
    max_calls: usize,
    /// Fits, observations and imports in progress [default: twice the cores, and at least 8]
    #[arg(long, value_name = "N")]
    max_fits: Option<usize>,
    /// The bytes of requests being handled and of transforms' replies [default: an eighth of the memory, up to 1GiB]
    #[arg(long, value_name = "SIZE")]
    max_in_flight: Option<ByteSize>,
    /// The stored size of the versions kept in memory, beyond those that aliases point to [default: a 32nd of the memory, up to 256MiB]
    #[arg(long, value_name = "SIZE")]
    max_cache: Option<ByteSize>,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.to_socket_addrs().ok().and_then(|addresses| addresses.min()).ok_or("expected HOST:PORT")
}

impl ServeCommand {
    pub fn run(self, global: &Global) -> Result<()> {
        // Huge pages add a third to a sidecar's memory, and make no measurable difference to its speed.
        #[cfg(target_os = "linux")]
        rustix::thread::disable_transparent_huge_pages(true).ok();
        let _runtime = RUNTIME.enter();
        let options = self.options(global)?;
        keep_reloading(&options.reloader)?;
        let Holder::Us(lock) = global.find_holder()? else {
            return Err(Reason::Unavailable
                .because(format_args!("a server already holds {}", global.store.display()))
                .remedy("Stop it, or give this one another `--store`"));
        };
        lock.require_writable()?;
        let cache = self.limits.max_cache.map_or(Budget::default().cache, |size| size.as_u64() as usize);
        let registry = Registry::open(lock, Budget { cache, ..global.budget() })?;
        RUNTIME.block_on(async {
            let mut shutdown = pin!(shutdown(self.until_stdin_closes)?);
            let server = tokio::select! {
                server = Server::bind(registry, options) => server?,
                () = &mut shutdown => return Ok(()),
            };
            return_free_memory()?;
            server.metrics_address().into_iter().for_each(|address| tracing::info!("metrics on {address}"));
            match server.address() {
                Some(address) => print::note(format_args!("listening on {address}")),
                None => {
                    print::note(format_args!("listening on unix:{}", global.store.join("run/server.sock").display()))
                }
            }
            server.run(shutdown).await
        })
    }

    /// Reads and checks everything that could be wrong, before the store is touched.
    fn options(&self, global: &Global) -> Result<ServerOptions> {
        let limits = &self.limits;
        let reloader = Reloader::default();
        self.pipelines.iter().try_for_each(|name| check_name("pipeline", name))?;
        let link = self.follow.as_deref().map(|address| Link::load(address, global.credential_files(), &reloader));
        let link = link.transpose()?;
        let options = ServerOptions {
            listen: (!self.no_tcp).then_some(self.listen),
            metrics: self.metrics,
            tokens: self.access.tokens(&reloader)?,
            encryption: self.access.encryption(&reloader)?,
            reloader,
            capacity: Capacity {
                connections: limits.max_connections,
                calls: limits.max_calls,
                fits: limits.max_fits.unwrap_or_else(|| (2 * rayon::current_num_threads()).max(8)),
                bytes: limits.max_in_flight.map_or_else(Budget::in_flight, |size| size.as_u64() as usize),
            },
            retention: self.retention()?,
            drain: self.drain,
            hub: self.follow.clone().zip(link).map(|(address, link)| Upstream {
                address,
                link,
                pipelines: self.pipelines.clone(),
            }),
        };
        options.check().map(|()| options)
    }

    fn retention(&self) -> Result<Retention> {
        if let Some(age) = self.retain_for.filter(|&age| age < Duration::from_hours(24) && !self.force) {
            let age = SignedDuration::from_millis(age.as_millis() as i64);
            return Err(Reason::InvalidRequest
                .because(format_args!("`--retain-for` would remove every journal record after only {age:#}"))
                .remedy("`m` is minutes, and months are `mo`. To keep less than a day, add `--force`"));
        }
        Ok(Retention { age: self.retain_for, bytes: self.retain_size.map(|size| size.as_u64()) })
    }
}

impl AccessOptions {
    fn tokens(&self, reloader: &Reloader) -> Result<TokenFiles> {
        let mut tokens = TokenFiles::default();
        for (role, path) in
            [(Role::Serve, &self.serve_tokens), (Role::Follow, &self.follow_tokens), (Role::Admin, &self.admin_tokens)]
        {
            path.iter().try_for_each(|path| tokens.add(role, path, reloader))?;
        }
        Ok(tokens)
    }

    fn encryption(&self, reloader: &Reloader) -> Result<Encryption> {
        match self.server_cert.clone().zip(self.server_key.clone()) {
            Some((certificate, key)) => {
                let files = TlsFiles { certificate, key, client_ca: self.client_ca.clone() };
                ServerTls::load(files, reloader).map(Encryption::Tls)
            }
            None if self.plaintext => Ok(Encryption::Elsewhere),
            None => Ok(Encryption::None),
        }
    }
}
