//! The default budget, which follows the process's limits.

use std::path::{Path, PathBuf};

use super::work::*;
use crate::support::*;

/// Starts a server with no options after the shell command `limit`, which leaves it a budget of
/// `memory`. It must refuse a fit of 2M categories, and go on.
async fn refuses_two_million_categories(sandbox: &Sandbox, limit: &str, memory: &str) {
    let mut command = sandbox.program("sh");
    command.args(["-ec", &format!("{limit}; exec \"$0\" serve"), BINARY]).env("RAYON_NUM_THREADS", "2");
    command.env("TOKIO_WORKER_THREADS", "2");
    let server = Served::start(command);
    let client = server.client().await;
    let part = |first: i64| {
        let keys = first..first + 100_000;
        let rows = table([("k", integers(keys.clone())), ("y", integers(keys.map(|key| key % 2)))]);
        fit_request("p", &encoding("target"), arrow(&rows))
    };
    let refusal = fit_replies(&client, (0..2_000_000).step_by(100_000).map(part).collect()).await.unwrap_err();
    assert_eq!(kind_of(&refusal), "ResourceExhausted LIMIT_EXCEEDED", "{refusal}");
    assert_mentions(refusal.message(), &["column \"k\"", &format!("`--memory` is {memory}")]);
    fit_remotely(&client, part(0)).await.unwrap();
    server.stop();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_default_budget_follows_a_limit_on_data() {
    refuses_two_million_categories(&Sandbox::new(), "ulimit -d 524288", "128.0 MiB").await;
}

/// A control group with a limit on memory, and one without inside it. Both are removed when this is dropped.
struct Groups(PathBuf);

impl Groups {
    fn new(bytes: usize) -> Self {
        let name = format!("fitstore-test-{}", std::process::id());
        let ours = std::fs::read_to_string("/proc/self/cgroup").unwrap();
        let (outer, limit) = match ours.lines().find_map(|line| line.split_once(":memory:/")) {
            Some((_, path)) => {
                // A container sees its own group as the root.
                let root = Path::new("/sys/fs/cgroup/memory");
                let parent = Some(root.join(path)).filter(|parent| parent.exists()).unwrap_or(root.into());
                (parent.join(name), "memory.limit_in_bytes")
            }
            // In version 2, only the root may have both processes and groups with limits.
            None => (Path::new("/sys/fs/cgroup").join(name), "memory.max"),
        };
        std::fs::create_dir(&outer).unwrap();
        let groups = Self(outer);
        std::fs::write(groups.0.join(limit), bytes.to_string()).unwrap();
        if limit == "memory.max" {
            std::fs::write(groups.0.join("cgroup.subtree_control"), "+memory").unwrap();
        }
        std::fs::create_dir(groups.inner()).unwrap();
        groups
    }

    fn inner(&self) -> PathBuf {
        self.0.join("inner")
    }
}

impl Drop for Groups {
    fn drop(&mut self) {
        for group in [&self.inner(), &self.0] {
            eventually(|| !group.exists() || std::fs::remove_dir(group).is_ok());
        }
    }
}

#[tokio::test]
#[ignore = "makes a control group"]
async fn with_root_the_default_budget_follows_the_limit_of_a_container() {
    let groups = Groups::new(512 * MIB);
    let enter = format!("echo $$ > {}", groups.inner().join("cgroup.procs").display());
    refuses_two_million_categories(&Sandbox::new(), &enter, "256.0 MiB").await;
}
