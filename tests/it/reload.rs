//! Tokens and certificates change on disk while a server runs.

use fitstore::grpc::{Client, CredentialFiles, Credentials, pb};
use rustix::process::Signal;
use tokio_stream::StreamExt;

use crate::support::*;

const OLD: &str = "the-token-of-last-year";
const NEW: &str = "the-token-of-this-year";

async fn with_token(server: &Served, token: &str) -> Client {
    Client::connect(&server.address, &Credentials { token: Some(token.into()), ..Default::default() }).await.unwrap()
}

fn copy(sandbox: &Sandbox, from: &str, to: &str, names: &[&str]) {
    names.iter().for_each(|name| sandbox.write(&format!("{to}/{name}"), sandbox.read(&format!("{from}/{name}"))));
}

#[tokio::test]
async fn a_revoked_token_loses_its_calls_and_its_open_streams() {
    let sandbox = Sandbox::with_churn();
    sandbox.write("tokens", OLD);
    let server = sandbox.serve("--admin-tokens tokens");
    let old = with_token(&server, OLD).await;
    let new = with_token(&server, NEW).await;
    let ask = async |client| transform(client, request("churn@1", customer())).await;
    let stream = old.transform().transform_stream(tokio_stream::pending()).await.unwrap().into_inner();
    let watch = old.fleet().watch(pb::WatchRequest::default()).await.unwrap().into_inner();
    assert_eq!(kind_of(&ask(&new).await.unwrap_err()), "Unauthenticated UNAUTHENTICATED");

    sandbox.write("tokens", NEW);
    soon(async || ask(&new).await).await;
    assert_eq!(kind_of(&ask(&old).await.unwrap_err()), "Unauthenticated UNAUTHENTICATED");
    assert_mentions(stream.filter_map(Result::err).next().await.unwrap().message(), &["revoked"]);
    assert_mentions(watch.filter_map(Result::err).next().await.unwrap().message(), &["revoked"]);

    // With no token left, the server is closed, and not open.
    sandbox.write("tokens", "# none\n");
    soon(async || ask(&new).await.err().ok_or(())).await;
    assert_eq!(kind_of(&ask(&server.client().await).await.unwrap_err()), "Unauthenticated UNAUTHENTICATED");
}

#[test]
fn a_bad_token_file_is_logged_keeps_the_old_one_and_holds_up_no_other() {
    let sandbox = Sandbox::with_churn();
    sandbox.write("admin", OLD);
    sandbox.write("mine", OLD);
    sandbox.write("serve", NEW);
    let server = sandbox.serve("--admin-tokens admin --serve-tokens serve --metrics 127.0.0.1:0");
    let logs = |cause: &str| {
        server.signal(Signal::HUP);
        eventually(|| server.log().contains(cause));
        sandbox.ok(&format!("list --server {} --token-file mine", server.address));
    };
    sandbox.write("admin", "hunter2");
    logs("at least 16");
    sandbox.write("admin", "");
    logs("it is blank");
    std::fs::remove_file(sandbox.path("admin")).unwrap();
    logs("cannot read admin");
    assert!(server.metrics().contains("fitstore_reload_failing 1") && !server.log().contains("hunter2"));

    sandbox.write("serve", "another-token-that-serves");
    eventually(|| server.log().contains("reloaded serve"));
    sandbox.ok(&format!("transform churn@1 new.csv --server {} --token-file serve", server.address));
    sandbox.write("admin", OLD);
    eventually(|| server.metrics().contains("fitstore_reload_failing 0"));
    server.stop();
}

#[test]
fn a_renewed_certificate_is_used_and_a_bad_one_is_not() {
    let sandbox = Sandbox::with_churn();
    write_certificates(&sandbox, "old");
    write_certificates(&sandbox, "new");
    write_certificates_until(&sandbox, "expired", 2001);
    copy(&sandbox, "old", "tls", &["server.pem", "server.key"]);
    let server = sandbox.serve("--server-cert tls/server.pem --server-key tls/server.key");
    let is_signed_by = |authority: &str| {
        sandbox.run(&format!("list --server {} --tls-ca {authority}/ca.pem", server.address)).status.success()
    };
    let is_refused = |cause: &str| {
        server.signal(Signal::HUP);
        eventually(|| server.log().contains(cause));
        assert!(is_signed_by("old"));
    };
    sandbox.write("tls/server.pem", &sandbox.read("new/server.pem")[..200]);
    is_refused("cut short");
    copy(&sandbox, "new", "tls", &["server.pem"]);
    is_refused("with tls/server.key");
    copy(&sandbox, "expired", "tls", &["server.pem", "server.key"]);
    is_refused("expired at 2001");

    copy(&sandbox, "new", "tls", &["server.pem", "server.key"]);
    eventually(|| is_signed_by("new"));
    assert!(!is_signed_by("old"));
}

#[tokio::test]
async fn a_client_whose_authority_is_removed_loses_its_connection() {
    let sandbox = Sandbox::with_churn();
    write_certificates(&sandbox, "kept");
    write_certificates(&sandbox, "removed");
    sandbox.write("authorities", sandbox.read("kept/ca.pem") + &sandbox.read("removed/ca.pem"));
    let server = sandbox.serve("--server-cert kept/server.pem --server-key kept/server.key --client-ca authorities");
    let connect = async |signer: &str| {
        let files = CredentialFiles {
            token: None,
            authority: Some(sandbox.path("kept/ca.pem")),
            certificate: Some(sandbox.path(signer).join("client.pem")),
            key: Some(sandbox.path(signer).join("client.key")),
        };
        Client::connect(&server.address, &files.read().unwrap()).await.unwrap()
    };
    let kept = connect("kept").await;
    let removed = connect("removed").await;
    let mut kept_watch = kept.fleet().watch(pb::WatchRequest::default()).await.unwrap().into_inner();
    let removed_watch = removed.fleet().watch(pb::WatchRequest::default()).await.unwrap().into_inner();

    sandbox.write("authorities", sandbox.read("kept/ca.pem"));
    assert_mentions(removed_watch.filter_map(Result::err).next().await.unwrap().message(), &["no longer trusts"]);
    assert!(transform(&removed, request("churn@1", customer())).await.is_err());
    server.terminate();
    while kept_watch.message().await.unwrap().is_some() {}
}

#[test]
fn a_follower_takes_up_its_new_token_and_certificates() {
    let sandbox = Sandbox::with_churn();
    let names = ["ca.pem", "server.pem", "server.key", "client.pem", "client.key"];
    write_certificates(&sandbox, "tls");
    write_certificates_until(&sandbox, "new", 2100);
    sandbox.write("accepted", OLD);
    sandbox.write("sent", OLD);
    let hub = sandbox.serve(
        "--follow-tokens accepted --server-cert tls/server.pem --server-key tls/server.key --client-ca tls/ca.pem",
    );
    let follower = sandbox.serve(&format!(
        "--store follower --follow {} --token-file sent --tls-ca tls/ca.pem --tls-cert tls/client.pem \
         --tls-key tls/client.key --metrics 127.0.0.1:0",
        hub.address
    ));
    sandbox.write("sent", "hunter2");
    eventually(|| follower.log().contains("cannot reload"));

    sandbox.write("accepted", NEW);
    copy(&sandbox, "new", "tls", &names);
    eventually(|| follower.log().contains("cannot mirror"));
    sandbox.refit_churn();
    sandbox.write("sent", NEW);
    eventually(|| sandbox.run("show churn@2 --store follower").status.success());
    assert_mentions(&follower.metrics(), &["certificate_expiry_timestamp_seconds{certificate=\"client\"} 4102444800"]);
}

#[test]
fn tokens_from_a_pipe_are_read_once() {
    let sandbox = Sandbox::with_churn();
    sandbox.write("mine", OLD);
    sandbox.write("serve", NEW);
    let mut command = sandbox.program("bash");
    command.args(["-c", "exec \"$0\" serve --admin-tokens <(cat mine) --serve-tokens serve", BINARY]);
    let server = Served::start(command);
    for token in ["the-second-serving-token", "the-third-serving-token"] {
        let reloads = server.log().matches("reloaded serve").count();
        sandbox.write("serve", token);
        eventually(|| server.log().matches("reloaded serve").count() > reloads);
    }
    assert!(!server.log().contains("cannot reload"));
    sandbox.ok(&format!("list --server {} --token-file mine", server.address));
}
