use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::{Arc, Mutex};

use fitstore::grpc::Client;
use fitstore::server::{Encryption, Server, ServerOptions};
use fitstore::service::Capacity;
use fitstore_registry::store::{Directory, Lock};
use fitstore_registry::{Budget, Registry};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::in_repository;

pub const BINARY: &str = env!("CARGO_BIN_EXE_fitstore");

/// A directory to run the real binary in. Its store is the default one, `.fitstore`.
pub struct Sandbox(TempDir);

/// A running `fitstore serve`, which is killed when this is dropped.
pub struct Served {
    child: Child,
    pub address: String,
    log: Arc<Mutex<String>>,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `train.csv`, `new.csv` and `spec.toml` of the sample.
    pub fn with_sample() -> Self {
        let sandbox = Self::new();
        for name in ["train.csv", "new.csv", "spec.toml"] {
            std::fs::copy(in_repository("examples/churn").join(name), sandbox.path(name)).unwrap();
        }
        sandbox
    }

    /// With the sample fitted as `churn@1`, also called `churn@prod`.
    pub fn with_churn() -> Self {
        let sandbox = Self::with_sample();
        sandbox.ok("fit churn train.csv --spec spec.toml --alias prod");
        sandbox
    }

    /// Fits a second version of `churn` with the same features and other values.
    pub fn refit_churn(&self) {
        self.write("other.toml", self.read("spec.toml") + "smoothing = 100\n");
        self.ok("fit churn train.csv --spec other.toml");
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// A program in this directory, with none of the user's own fitstore settings.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("FITSTORE_")) {
            command.env_remove(name);
        }
        command.current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    /// `fitstore` with the arguments in `line`, which are split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(line.split_whitespace());
        command
    }

    pub fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// The standard output and standard error of a command that exits with `status`.
    #[track_caller]
    pub fn exits(&self, status: i32, line: &str) -> (String, String) {
        let output = self.run(line);
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "fitstore {line}\n{stdout}{stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.exits(0, line).0
    }

    #[track_caller]
    pub fn fails(&self, line: &str) -> String {
        self.exits(1, line).1
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    #[track_caller]
    pub fn json_lines(&self, line: &str) -> Vec<Value> {
        self.ok(&format!("{line} --json")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn serve(&self, options: &str) -> Served {
        Served::start(self.command(&format!("serve {options}")))
    }

    /// A server within the test's process, for a test that must reach into it, and its registry.
    pub async fn bind_in_process(&self) -> (Server, Arc<Registry>) {
        let lock = Lock::try_take(&Directory::new(self.path(".fitstore"))).unwrap().unwrap();
        let registry = Registry::open(lock, Budget::default()).unwrap();
        let options = ServerOptions {
            listen: Some("127.0.0.1:0".parse().unwrap()),
            metrics: Some("127.0.0.1:0".parse().unwrap()),
            tokens: Default::default(),
            encryption: Encryption::None,
            reloader: Default::default(),
            capacity: Capacity { connections: 8, calls: 8, fits: 2, bytes: 1 << 20 },
            retention: Default::default(),
            drain: std::time::Duration::ZERO,
            hub: None,
        };
        (Server::bind(registry.clone(), options).await.unwrap(), registry)
    }
}

impl Served {
    /// Starts on loopback port 0, and waits until it is ready.
    #[track_caller]
    pub fn start(mut command: Command) -> Self {
        let mut child = command.env("FITSTORE_LISTEN", "127.0.0.1:0").stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let log = Arc::new(Mutex::new(String::new()));
        let mut served = Self { child, address: String::new(), log: log.clone() };
        let note = move |line: &String| *log.lock().unwrap() += &format!("{line}\n");
        let address =
            lines.by_ref().inspect(&note).find_map(|line| line.strip_prefix("listening on ").map(str::to_owned));
        let address = address.unwrap_or_else(|| panic!("the server did not start:\n{}", served.log()));
        served.address = address.replace("0.0.0.0:", "127.0.0.1:");
        std::thread::spawn(move || lines.for_each(|line| note(&line)));
        served
    }

    pub async fn client(&self) -> Client {
        Client::connect(&self.address, &Default::default()).await.unwrap()
    }

    /// A connection for calls that no stub would make.
    pub async fn channel(&self) -> tonic::transport::Channel {
        tonic::transport::Endpoint::from_shared(format!("http://{}", self.address)).unwrap().connect().await.unwrap()
    }

    /// Its standard error so far.
    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn resident_mebibytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<u64>().unwrap() >> 10
    }

    /// Where a server that was started with `--metrics` serves them.
    pub fn metrics_address(&self) -> String {
        self.log().split_once("metrics on ").unwrap().1.split(['\n', '"']).next().unwrap().to_owned()
    }

    /// Its page of metrics.
    pub fn metrics(&self) -> String {
        scrape(&self.metrics_address())
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Sends SIGTERM.
    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    pub fn wait(mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }

    /// Shuts it down, which must go well.
    #[track_caller]
    pub fn stop(self) {
        self.terminate();
        assert!(self.wait().success());
    }
}

/// `kill -9`.
impl Drop for Served {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

/// The page of metrics at `address`.
pub fn scrape(address: &str) -> String {
    let mut stream = std::net::TcpStream::connect(address).unwrap();
    std::io::Write::write_all(&mut stream, b"GET /metrics HTTP/1.1\r\nhost: localhost\r\n\r\n").unwrap();
    std::io::read_to_string(stream).unwrap()
}

/// Waits for something that another process will do. The bound only keeps a failure from hanging.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let came = (0..3000).any(|_| holds() || (std::thread::sleep(std::time::Duration::from_millis(20)), false).1);
    assert!(came, "it never happened");
}

/// Writes `ca.pem`, and a certificate and key that it signed for `server` and for `client`, in `directory`.
pub fn write_certificates(sandbox: &Sandbox, directory: &str) {
    write_certificates_until(sandbox, directory, 4000);
}

/// The same, with certificates that expire as `year` begins.
pub fn write_certificates_until(sandbox: &Sandbox, directory: &str, year: i32) {
    let mut params = rcgen::CertificateParams::default();
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    params.distinguished_name.push(rcgen::DnType::CommonName, directory);
    let authority = rcgen::CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate().unwrap()).unwrap();
    sandbox.write(&format!("{directory}/ca.pem"), authority.pem());
    for name in ["server", "client"] {
        let key = rcgen::KeyPair::generate().unwrap();
        let mut params = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        params.not_after = rcgen::date_time_ymd(year, 1, 1);
        sandbox.write(&format!("{directory}/{name}.pem"), params.signed_by(&key, &authority).unwrap().pem());
        sandbox.write(&format!("{directory}/{name}.key"), key.serialize_pem());
    }
}
