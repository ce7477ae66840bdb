//! What every call passes on its way in: who may make it, whether there is room, and how it went.

mod access;
mod bodies;
mod call;
mod capacity;
mod connection;
mod deadline;
mod messages;
mod methods;
mod outcomes;
mod room;
mod stopwatch;
mod ticket;
mod tokens;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{Request, Response};
use tonic::Status;
use tonic::body::Body;
use tonic::service::Routes;
use tower::Service;

pub use capacity::Capacity;
pub(super) use connection::{Connection, Origin, Peer};
pub(super) use outcomes::CallMetrics;
pub(super) use room::{Entry, Room};
pub(super) use ticket::Ticket;
pub use tokens::{Role, Tokens};
pub(super) use tokens::{check_token, token_lines};

use self::access::{Caller, authorise, authorise_again};
use self::bodies::{Incoming, Outgoing};
use self::call::Call;
use self::messages::Messages;
use self::methods::Method;
use super::tls::ServerTls;
use crate::files::Reloadable;
use crate::memory;

const REVIEW_EVERY: Duration = Duration::from_millis(500);

/// Stands in front of the services.
pub(super) struct Gate {
    pub routes: Routes,
    pub tokens: Tokens,
    pub tls: Option<Reloadable<ServerTls>>,
    pub room: Arc<Room>,
    /// What heavy work shares. Calls take their part of it behind the gate.
    pub memory: memory::Pool,
    pub metrics: Arc<CallMetrics>,
}

impl Gate {
    /// Answers a request that came on `connection`. It is admitted or refused before this returns.
    pub fn call(
        &self,
        connection: &Arc<Connection>,
        mut request: Request<hyper::body::Incoming>,
    ) -> impl Future<Output = Result<Response<Outgoing>, Infallible>> + use<> {
        let start = Instant::now();
        let method = Method::of(request.uri().path());
        let timeout = deadline::timeout(request.headers());
        let admitted = self.admit(connection, &mut request, method).map(|(ticket, messages)| {
            request.extensions_mut().insert(ticket.clone());
            let request = request.map(|body| Incoming { body, messages, ticket: ticket.clone() });
            // A router is always ready.
            (self.routes.clone().call(request), ticket)
        });
        let metrics = self.metrics.clone();
        async move {
            let (response, ticket) = match admitted {
                Ok((response, ticket)) => (answer(response, &ticket.call, timeout).await, Some(ticket)),
                Err(refusal) => (refusal.into_http(), None),
            };
            metrics.time_call(method, start.elapsed());
            metrics.note_status(method, response.headers());
            Ok(response.map(|body| Outgoing { body, ticket, method, metrics }))
        }
    }

    /// Ends the calls whose token or certificate has been revoked since they began, and the idle
    /// ones that keep memory from other work. This never ends.
    pub async fn keep_reviewing(&self) {
        loop {
            tokio::time::sleep(REVIEW_EVERY).await;
            self.room.connections().iter().for_each(|connection| self.review(connection));
            if self.memory.waiting() > 0 {
                self.room.free_memory();
            }
        }
    }

    fn admit<B>(
        &self,
        connection: &Arc<Connection>,
        request: &mut Request<B>,
        method: &'static Method,
    ) -> Result<(Arc<Ticket>, Messages), Status> {
        let Caller { name, token } = authorise(&self.tokens, connection, request.headers(), method.role)?;
        let messages = Messages::of(request.headers_mut())?;
        let call = Call::new(method, token, &self.room.pools, connection.is_over_socket());
        Ok((Arc::new(Ticket::issue(call, name, connection, &self.room)?), messages))
    }

    fn review(&self, connection: &Connection) {
        if let Some((certificate, tls)) = connection.certificate.get().zip(self.tls.as_ref())
            && let Err(error) = certificate.check(&tls.current())
        {
            connection.end(&error);
        }
        for call in connection.calls() {
            if let Some((token, needs)) = call.token.zip(call.method.role)
                && let Err(error) = authorise_again(&self.tokens, &token, needs)
            {
                call.end(error);
            }
            call.reset_if_overdue();
        }
    }
}

/// The service's `response`, unless the call is ended or its time runs out first. A call that is
/// answered at once sets no timer.
async fn answer(
    response: impl Future<Output = Result<Response<Body>, Infallible>>,
    call: &Call,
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
        error = std::future::poll_fn(|context| call.poll_ended(&call.reply, context)) => Status::from(error).into_http(),
        () = out_of_time => Status::deadline_exceeded("the call's deadline passed in the server").into_http(),
    }
}
