//! Who may call what.

use std::os::unix::fs::PermissionsExt;

use fitstore::grpc::pb;
use fitstore::service::{Admitted, Owner, UseCase, to};
use fitstore_core::error::Reason;
use fitstore_registry::store::{Directory, Lock};
use fitstore_registry::{Budget, Registry};
use tonic::Code;
use tower::ServiceExt;

use crate::support::*;

const ROLES: [&str; 3] = ["serve", "follow", "admin"];
const WITH_TOKENS: &str = "--serve-tokens serve --follow-tokens follow --admin-tokens admin";

fn token(role: &str) -> String {
    format!("the-secret-token-of-{role}")
}

fn with_tokens() -> Sandbox {
    let sandbox = Sandbox::with_churn();
    for role in ROLES {
        sandbox.write(role, format!("\u{FEFF}# rotated in spring\r\n\r\n{role} team {}\r\n", token(role)));
    }
    sandbox
}

#[tokio::test]
async fn every_call_admits_exactly_the_roles_that_it_should() {
    let sandbox = with_tokens();
    let server = sandbox.serve(WITH_TOKENS);
    let channel = server.channel().await;
    let pool = prost_reflect::DescriptorPool::decode(fitstore::grpc::DESCRIPTORS).unwrap();
    let mut paths: Vec<String> = Vec::new();
    for service in pool.services() {
        paths.extend(service.methods().map(|method| format!("{}/{}", service.full_name(), method.name())));
    }
    paths.extend(
        ["grpc.health.v1.Health/Check", "grpc.reflection.v1.ServerReflection/ServerReflectionInfo"].map(String::from),
    );
    assert!(paths.len() > 30);

    for path in paths {
        let least = match path.split_once('/').unwrap() {
            (_, "ServerLive" | "ServerReady") | ("grpc.health.v1.Health", _) => None,
            (_, "Explain") => Some(2),
            (
                "fitstore.v1.TransformService"
                | "inference.GRPCInferenceService"
                | "grpc.reflection.v1.ServerReflection",
                _,
            ) => Some(0),
            ("fitstore.v1.FleetService", _) => Some(1),
            _ => Some(2),
        };
        let callers = [(None, None), (Some(token("nobody")), None)]
            .into_iter()
            .chain((0..3).map(|rank| (Some(token(ROLES[rank])), Some(rank))));
        for (token, rank) in callers {
            let request = http::Request::post(format!("/{path}")).header("content-type", "application/grpc");
            let request =
                token.iter().fold(request, |request, token| request.header("authorization", format!("Bearer {token}")));
            let response = channel.clone().oneshot(request.body(tonic::body::Body::empty()).unwrap()).await.unwrap();
            let refusal = tonic::Status::from_header_map(response.headers()).map(|status| status.code());
            let expected =
                (rank < least).then_some(if rank.is_none() { Code::Unauthenticated } else { Code::PermissionDenied });
            assert_eq!(
                refusal.filter(|code| [Code::Unauthenticated, Code::PermissionDenied].contains(code)),
                expected,
                "{path} with {token:?}"
            );
        }
    }
}

#[test]
fn a_ticket_admits_to_its_own_use_case_alone() {
    let sandbox = Sandbox::new();
    let lock = Lock::try_take(&Directory::new(sandbox.path("store"))).unwrap().unwrap();
    let ticket = Owner::of(Registry::open(lock, Budget::default()).unwrap()).ticket(UseCase::GetSignature).unwrap();
    assert!(Admitted::<to::GetSignature>::by(ticket.clone()).is_ok());
    assert_eq!(Admitted::<to::DeleteVersion>::by(ticket).err().unwrap().reason(), Reason::Internal);
}

#[test]
fn the_journal_names_the_token_and_the_owner_needs_none() {
    let sandbox = with_tokens();
    let server = sandbox.serve(WITH_TOKENS);
    let remote = format!("--server {}", server.address);
    assert_mentions(&sandbox.fails(&format!("transform churn@1 new.csv {remote}")), &["no token", "--token-file"]);
    sandbox.ok(&format!("transform churn@1 new.csv {remote} --token-file serve"));
    assert_mentions(&sandbox.fails(&format!("show churn@1 {remote} --token-file serve")), &["needs the role admin"]);
    sandbox.ok(&format!("health {remote}"));
    assert_mentions(sandbox.json("audit")["caller"].as_str().unwrap(), &["token:serve team tcp:127.0.0.1:"]);
}

#[test]
fn an_unsafe_or_mistaken_setting_is_refused_before_anything_starts() {
    let sandbox = Sandbox::new();
    sandbox.write("short", "hunter2\n");
    sandbox.write("empty", "# none yet\n");
    sandbox.write("good", token("admin"));
    let cases = [
        ("--listen 0.0.0.0:0 --admin-tokens good", "--plaintext"),
        ("--listen 0.0.0.0:0 --plaintext", "anyone could call"),
        ("--admin-tokens good --serve-tokens good", "listed twice"),
        ("--server-cert good --server-key good", "no certificate"),
        ("--listen 0.0.0.0:0", "beyond loopback"),
        ("--listen [::]:0", "beyond loopback"),
        ("--admin-tokens short", "at least 16"),
        ("--serve-tokens empty", "no token"),
    ];
    for (options, cause) in cases {
        let error = sandbox.fails(&format!("serve {options}"));
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
    assert!(!sandbox.path(".fitstore").exists());
}

#[test]
fn plaintext_allows_tokens_without_tls_beyond_loopback() {
    let sandbox = with_tokens();
    let server = sandbox.serve("--listen 0.0.0.0:0 --admin-tokens admin --plaintext");
    sandbox.ok(&format!("list --server {} --token-file admin", server.address));
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs root, to be other users"]
fn with_root_only_the_owner_and_root_get_more_than_the_serve_role_without_tokens() {
    const OWNER: u32 = 60_001;
    const STRANGER: u32 = 60_002;
    let sandbox = Sandbox::with_churn();
    std::os::unix::fs::chown(sandbox.path(".fitstore"), Some(OWNER), None).unwrap();
    let server = sandbox.serve("");
    let calls = async || {
        let client = server.client().await;
        transform(&client, request("churn@1", customer())).await.unwrap();
        let watch = client.fleet().watch(pb::WatchRequest::default()).await.map(drop);
        let export = pb::ExportVersionRequest { reference: "churn@1".into() };
        [watch, client.registry().export_version(export).await.map(drop), set_alias(&client, "churn", "prod", 1).await]
    };
    // On Linux a thread has a user of its own, and a socket belongs to the thread that made it.
    let as_user = |user| {
        let work = || {
            rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(user)).unwrap();
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(calls())
        };
        std::thread::scope(|scope| scope.spawn(work).join().unwrap())
    };
    [0, OWNER].into_iter().flat_map(as_user).for_each(Result::unwrap);
    for refusal in as_user(STRANGER).map(Result::unwrap_err) {
        assert_eq!(kind_of(&refusal), "PermissionDenied PERMISSION_DENIED");
        assert_mentions(refusal.message(), &["the user 60002", "--store", "-tokens"]);
    }
}

#[test]
fn only_the_owner_can_enter_a_store() {
    let sandbox = Sandbox::with_churn();
    for name in ["", "catalog", "objects", "journal", "run", "scratch"] {
        assert_eq!(sandbox.path(".fitstore").join(name).metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }
}

#[test]
fn tls_checks_the_server_and_mutual_tls_checks_the_client() {
    let sandbox = Sandbox::with_churn();
    write_certificates(&sandbox, "ours");
    write_certificates(&sandbox, "theirs");
    let trust = "--tls-ca ours/ca.pem";
    let identity = |who| format!("--tls-cert {who}/client.pem --tls-key {who}/client.key");
    let works = |server: &Served, options: &str| {
        sandbox.run(&format!("transform churn@1 new.csv --server {} {options}", server.address)).status.success()
    };

    let server = sandbox.serve("--server-cert ours/server.pem --server-key ours/server.key");
    assert_eq!([trust, "", "--tls-ca theirs/ca.pem"].map(|options| works(&server, options)), [true, false, false]);
    server.stop();
    let server = sandbox.serve("--server-cert ours/server.pem --server-key ours/server.key --client-ca ours/ca.pem");
    assert_eq!(
        [identity("ours"), identity("theirs"), String::new()]
            .map(|identity| works(&server, &format!("{trust} {identity}"))),
        [true, false, false]
    );
    assert!(sandbox.json_lines("audit")[1]["caller"].as_str().unwrap().starts_with("cert:"));
}
