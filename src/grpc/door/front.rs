//! Has each request admitted, and gives it to its handler with its ticket.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fitstore_core::error::Result;
use http::{Request, Response};
use tonic::Status;
use tonic::body::Body;
use tonic::service::Routes;
use tower::Service;

use super::bodies::{Incoming, Outgoing};
use super::deadline;
use super::messages::Messages;
use super::outcome::note_status;
use super::rpcs::Rpc;
use crate::grpc::handlers::server_routes;
use crate::service::{CallMetrics, Connection, Gate, Owner, Ticket};

/// Answers gRPC for a server.
pub struct Door {
    gate: Arc<Gate>,
    metrics: Arc<CallMetrics>,
    routes: Routes,
}

impl Door {
    /// A door onto what is behind `gate`, which tells `metrics` how each call went.
    pub fn new(gate: Arc<Gate>, metrics: Arc<CallMetrics>) -> Result<Self> {
        Rpc::all().for_each(|rpc| metrics.declare(rpc.label()));
        Ok(Self { gate, metrics, routes: server_routes()? })
    }

    /// Answers a request that came on `connection`. It is admitted or refused before this returns.
    pub fn call(
        &self,
        connection: &Arc<Connection>,
        mut request: Request<hyper::body::Incoming>,
    ) -> impl Future<Output = Result<Response<Outgoing>, Infallible>> + use<> {
        let start = Instant::now();
        let rpc = Rpc::of(request.uri().path());
        let timeout = deadline::timeout(request.headers());
        let ticket = self.gate.admit(rpc.use_case, connection, request.headers());
        let admitted = ticket.map_err(Status::from).and_then(|ticket| {
            let messages = Messages::of(request.headers_mut())?;
            request.extensions_mut().insert(ticket.clone());
            let request = request.map(|body| Incoming { body, messages, ticket: ticket.clone() });
            // A router is always ready.
            Ok((self.routes.clone().call(request), ticket))
        });
        let metrics = self.metrics.clone();
        async move {
            let (response, ticket) = match admitted {
                Ok((response, ticket)) => (answer(response, &ticket, timeout).await, Some(ticket)),
                Err(refusal) => (refusal.into_http(), None),
            };
            metrics.time_call(rpc.label(), start.elapsed());
            note_status(&metrics, rpc, response.headers());
            Ok(response.map(|body| Outgoing { body, ticket, rpc, metrics }))
        }
    }
}

/// Answers a request that `owner` makes within this process.
pub(in crate::grpc) async fn answer_in_process(
    owner: Arc<Owner>,
    mut routes: Routes,
    mut request: Request<Body>,
) -> Result<Response<Body>, Status> {
    let ticket = owner.ticket(Rpc::of(request.uri().path()).use_case)?;
    request.extensions_mut().insert(ticket);
    let Ok(response) = routes.call(request).await;
    Ok(response)
}

/// The handler's `response`, unless the call is ended or its time runs out first. A call that is
/// answered at once sets no timer.
async fn answer(
    response: impl Future<Output = Result<Response<Body>, Infallible>>,
    ticket: &Ticket,
    timeout: Option<Duration>,
) -> Response<Body> {
    let out_of_time = async {
        match timeout {
            Some(timeout) => tokio::time::sleep(timeout).await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        biased;
        Ok(response) = response => response,
        error = std::future::poll_fn(|context| ticket.await_reply(context)) => Status::from(error).into_http(),
        () = out_of_time => Status::deadline_exceeded("the call's deadline passed in the server").into_http(),
    }
}
