//! Liveness and readiness, by every protocol that asks.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use fitstore::grpc::{Client, oip};
use serde_json::json;
use tokio::runtime::Runtime;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;

use crate::support::*;

/// Whether the server is live and whether it is ready, on which every protocol must agree.
#[track_caller]
fn standing(sandbox: &Sandbox) -> [bool; 2] {
    let by_command = ["health --live", "health"].map(|command| sandbox.run(command).status.success());
    Runtime::new().unwrap().block_on(async {
        let client = Client::connect_unix(&sandbox.path(".fitstore/run/server.sock")).await.unwrap();
        let check = async |service: &str| {
            let reply = client.health().check(HealthCheckRequest { service: service.into() }).await.unwrap();
            reply.get_ref().status() == ServingStatus::Serving
        };
        assert_eq!([check("liveness").await, check("").await], by_command);
        assert_eq!(check("fitstore.v1.TransformService").await, by_command[1]);
        let live = client.inference().server_live(oip::ServerLiveRequest {}).await.unwrap().get_ref().live;
        let ready = client.inference().server_ready(oip::ServerReadyRequest {}).await.unwrap().get_ref().ready;
        assert_eq!([live, ready], by_command);
    });
    by_command
}

#[test]
fn a_server_is_not_ready_while_its_certificate_has_expired() {
    let sandbox = Sandbox::with_churn();
    write_certificates_until(&sandbox, "tls", 2001);
    let server = sandbox.serve("--server-cert tls/server.pem --server-key tls/server.key --metrics 127.0.0.1:0");
    let reason = "its certificate expired at 2001-01-01T00:00:00Z";
    assert_eq!(standing(&sandbox), [true, false]);
    let (printed, error) = sandbox.exits(1, "health --json");
    assert_eq!(printed.trim(), json!({"status": "not_serving", "reasons": [reason]}).to_string());
    assert_mentions(&error, &["not ready", reason]);
    assert_mentions(&server.metrics(), &["fitstore_ready 0", "_seconds{certificate=\"server\"} 978307200"]);

    let runtime = Runtime::new().unwrap();
    let client = runtime.block_on(Client::connect_unix(&sandbox.path(".fitstore/run/server.sock"))).unwrap();
    let mut watch = runtime.block_on(client.health().watch(HealthCheckRequest::default())).unwrap().into_inner();
    let mut next = || runtime.block_on(watch.message()).unwrap().map(|reply| reply.status());
    assert_eq!(next(), Some(ServingStatus::NotServing));
    eventually(|| server.log().contains(reason));
    write_certificates(&sandbox, "tls");
    assert_eq!(next(), Some(ServingStatus::Serving));
    assert_eq!(standing(&sandbox), [true, true]);
    eventually(|| server.log().contains("ready again"));
    server.terminate();
    assert_eq!([next(), next()], [Some(ServingStatus::NotServing), None]);
    assert!(server.wait().success());
}

#[test]
fn a_certificate_that_expires_while_in_use_is_noticed() {
    let sandbox = Sandbox::with_churn();
    let mut params = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    params.not_after = (std::time::SystemTime::now() + Duration::from_secs(2)).into();
    let key = rcgen::KeyPair::generate().unwrap();
    sandbox.write("server.pem", params.self_signed(&key).unwrap().pem());
    sandbox.write("server.key", key.serialize_pem());
    let _server = sandbox.serve("--server-cert server.pem --server-key server.key");
    eventually(|| String::from_utf8_lossy(&sandbox.run("health").stderr).contains("certificate expired"));
}

/// The server runs in this process, where the test can stop its workers as a stalled disk would. A
/// panic marks the whole process, so no other test may ask the health of a server within it.
#[test]
fn health_answers_while_every_worker_is_stuck_and_names_a_thread_that_panicked() {
    let sandbox = Sandbox::with_churn();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
    let (server, _) = runtime.block_on(sandbox.bind_in_process());
    let address = server.address().unwrap();
    let metrics = server.metrics_address().unwrap().to_string();
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let running = runtime.spawn(server.run(async { drop(stopped.await) }));
    assert_eq!(standing(&sandbox), [true, true]);

    let (release, released) = crossbeam_channel::bounded::<()>(0);
    let stuck = Arc::new(Barrier::new(3));
    for _ in 0..2 {
        let stuck = stuck.clone();
        let released = released.clone();
        runtime.spawn(async move {
            stuck.wait();
            released.recv().ok();
        });
    }
    stuck.wait();
    let mut waiting = sandbox.command("list").stdout(std::process::Stdio::null()).spawn().unwrap();
    eventually(|| !sandbox.run("health").status.success());
    assert_mentions(&sandbox.fails(&format!("health --server {address}")), &["stuck", "stalled disk"]);
    assert_eq!(standing(&sandbox), [true, false]);
    assert_mentions(&scrape(&metrics), &["fitstore_ready 0"]);
    drop(release);
    assert!(waiting.wait().unwrap().success());
    eventually(|| sandbox.run("health").status.success());

    fitstore_registry::supervise::spawn("doomed", || panic!("on purpose")).unwrap().join().unwrap();
    assert_eq!(standing(&sandbox), [false, false]);
    assert_mentions(&sandbox.fails("health --live"), &["not live", "doomed thread has panicked"]);
    drop(stop);
    runtime.block_on(running).unwrap().unwrap();
}
