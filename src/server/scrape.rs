//! Answers Prometheus over HTTP. Neither a silent peer nor a stalled disk can keep it from that.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use http::header::CONTENT_TYPE;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::listen;

/// Beyond this many connections, the oldest gives way.
const MOST_CONNECTIONS: usize = 32;
/// The wait for a request, and for the store's metrics. Prometheus allows a scrape 10 s by default.
const PATIENCE: Duration = Duration::from_secs(5);
/// The longest that a whole exchange may take.
const EXCHANGE: Duration = Duration::from_secs(30);

type Render = dyn Fn() -> String + Send + Sync;

/// The two parts of the page.
pub(super) struct Scraper {
    /// The metrics that are in memory.
    of_server: Box<Render>,
    /// Those that need the disk. They are rendered by one thread at a time.
    of_store: Arc<Mutex<Box<Render>>>,
    latest_of_store: Arc<ArcSwap<String>>,
}

impl Scraper {
    pub fn new(
        of_server: impl Fn() -> String + Send + Sync + 'static,
        of_store: impl Fn() -> String + Send + Sync + 'static,
    ) -> Arc<Self> {
        let of_store: Box<Render> = Box::new(of_store);
        Arc::new(Self {
            of_server: Box::new(of_server),
            of_store: Arc::new(of_store.into()),
            latest_of_store: Arc::default(),
        })
    }

    /// Answers every request with the page. This never ends.
    pub async fn keep_answering(self: Arc<Self>, listener: TcpListener) {
        let mut connections = VecDeque::<JoinHandle<()>>::new();
        loop {
            let (stream, _) = listen::next(|| listener.accept()).await;
            connections.retain(|connection| !connection.is_finished());
            if connections.len() >= MOST_CONNECTIONS
                && let Some(oldest) = connections.pop_front()
            {
                oldest.abort();
                oldest.await.ok();
            }
            connections.push_back(tokio::spawn(self.clone().answer(stream)));
        }
    }

    async fn answer(self: Arc<Self>, stream: TcpStream) {
        let service = service_fn(|_| async {
            let response = http::Response::builder()
                .header(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8");
            Ok::<_, Infallible>(response.body(self.page().await).unwrap_or_default())
        });
        let mut http = hyper::server::conn::http1::Builder::new();
        http.keep_alive(false).timer(TokioTimer::new()).header_read_timeout(PATIENCE);
        timeout(EXCHANGE, http.serve_connection(TokioIo::new(stream), service)).await.ok();
    }

    /// If the disk is too slow, the store's part is the latest that was rendered.
    async fn page(&self) -> String {
        let refresh = async {
            let render = self.of_store.clone().lock_owned().await;
            let latest = self.latest_of_store.clone();
            tokio::task::spawn_blocking(move || latest.store(Arc::new(render()))).await
        };
        timeout(PATIENCE, refresh).await.ok();
        format!("{}{}# EOF\n", (self.of_server)(), self.latest_of_store.load())
    }
}
