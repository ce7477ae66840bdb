use std::collections::BTreeMap;

use super::{Sandbox, Served};

pub fn follow(sandbox: &Sandbox, store: &str, hub: &str, options: &str) -> Served {
    sandbox.serve(&format!("--store {store} --follow {hub} --metrics 127.0.0.1:0 {options}"))
}

/// How many times each request is in a store's audit.
pub fn audited(sandbox: &Sandbox, store: &str) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for record in sandbox.json_lines(&format!("audit --store {store}")) {
        *counts.entry(record["request_id"].as_str().unwrap().to_owned()).or_default() += 1;
    }
    counts
}
