//! Runs the `console` blocks of the README and the guides.
//!
//! In a block, `$ ` starts a command and the lines after it are what it must print, in order, among
//! whatever else it prints. `…` stands for any text.

use crate::support::*;

/// Each command, with the lines that it must print.
fn commands(page: &str) -> Vec<(String, Vec<String>)> {
    let text = std::fs::read_to_string(in_repository(page)).unwrap();
    let blocks = text.split("```console\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let mut commands: Vec<(String, Vec<String>)> = Vec::new();
    for line in blocks.flat_map(str::lines) {
        match (line.strip_prefix("$ "), commands.last_mut()) {
            (Some(command), _) => commands.push((command.to_owned(), Vec::new())),
            (None, Some((command, _))) if command.ends_with('\\') || command.matches('\'').count() % 2 == 1 => {
                *command += &format!("\n{line}")
            }
            (None, last) => last.unwrap().1.push(line.to_owned()),
        }
    }
    assert!(!commands.is_empty(), "{page} has no commands");
    commands
}

fn matches(pattern: &str, line: &str) -> bool {
    let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let pattern = squeeze(pattern);
    let line = squeeze(line);
    let mut parts = pattern.split('…');
    let rest = line
        .strip_prefix(parts.next().unwrap())
        .and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)));
    rest.is_some_and(|rest| rest.is_empty() || pattern.ends_with('…'))
}

/// Runs a page in `sandbox`. Its servers get a free port, which stands in for 50051.
pub fn follow(page: &str, sandbox: &Sandbox) {
    std::os::unix::fs::symlink(in_repository("examples"), sandbox.path("examples")).unwrap();
    let path =
        format!("{}:{}", std::path::Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut server: Option<Served> = None;
    for (command, expected) in commands(page) {
        let command = command.replace("cargo run --release --", "fitstore");
        let printed = if let Some(options) = command.strip_prefix("fitstore serve") {
            let server = server.insert(sandbox.serve(options.split(['&', '#']).next().unwrap()));
            server.log().replace(&server.address, "127.0.0.1:50051")
        } else {
            let script = server
                .iter()
                .fold(command.clone(), |script, server| script.replace("127.0.0.1:50051", &server.address));
            let output = sandbox
                .program("bash")
                .args(["-eo", "pipefail", "-c", &format!("exec 2>&1\n{script}")])
                .env("PATH", &path)
                .output()
                .unwrap();
            assert!(output.status.success(), "{page}: {command}\n{}", String::from_utf8_lossy(&output.stdout));
            String::from_utf8(output.stdout).unwrap()
        };
        let mut lines = printed.lines();
        for pattern in expected.iter().filter(|pattern| !pattern.is_empty() && *pattern != "…") {
            assert!(
                lines.any(|line| matches(pattern, line)),
                "{page}: {command}\nshould print {pattern:?}, but printed:\n{printed}"
            );
        }
    }
}

#[test]
fn the_readme_works() {
    follow("README.md", &Sandbox::new());
}

#[test]
fn the_audit_guide_works() {
    follow("docs/audit.md", &Sandbox::new());
}

#[test]
fn the_pages_on_expressions_and_dates_work() {
    follow("docs/expressions.md", &Sandbox::new());
    follow("docs/dates.md", &Sandbox::new());
}

#[test]
#[ignore = "needs grpcurl on PATH"]
fn with_tools_grpcurl_fits_and_transforms_through_reflection() {
    follow("docs/api.md", &Sandbox::new());
}
