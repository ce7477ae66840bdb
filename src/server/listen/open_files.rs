//! Fits the server's connections to the process's limit on open files.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Files for the store, its socket's connections and the metrics, which TCP must leave free.
const KEPT_FREE: usize = 256;
/// The fewest connections that may be waiting for a seat, however few seats there are.
const FEWEST_WAITING: usize = 64;

/// How many TCP connections there may be.
#[derive(Debug, Clone, Copy)]
pub(in crate::server) struct Allowance {
    /// Those that have made a call.
    pub seated: usize,
    /// Those, and the ones that are new, only check health, or have been refused.
    pub open: usize,
}

impl Allowance {
    /// Raises the limit as far as it goes, and allows `wanted` seats if there are files for them.
    pub fn of(wanted: usize) -> Self {
        let open = wanted.saturating_add(wanted.max(FEWEST_WAITING));
        let limit = raise_limit(open.saturating_add(KEPT_FREE));
        let open = open.min(limit - KEPT_FREE.min(limit / 2));
        let seated = wanted.min(open - open / 4);
        if seated < wanted {
            tracing::warn!(
                "the limit of {limit} open files leaves room for {seated} connections, and not {wanted}. \
                 Raise it with `ulimit -n` or `LimitNOFILE`"
            );
        }
        Self { seated, open }
    }
}

/// The limit in force afterwards. macOS refuses its own hard limit, so `needed` is tried next.
fn raise_limit(needed: usize) -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let raise = |limit: u64| {
        Some(limit) > current && setrlimit(Resource::Nofile, Rlimit { current: Some(limit), maximum }).is_ok()
    };
    if current.is_some() && !maximum.is_some_and(raise) {
        raise(needed as u64);
    }
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
}
