//! The lines of a token file, which servers and clients both read.

use std::fmt;
use std::path::Path;

use fitstore_core::error::{Error, Reason, Result};

const SHORTEST_TOKEN: usize = 16;

/// The name, if any, and the token on each line of a token file. A line is `TOKEN` or `NAME TOKEN`,
/// and `#` starts a comment line.
pub fn token_lines(text: &str) -> impl Iterator<Item = (Option<&str>, &str)> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| {
        line.rsplit_once(char::is_whitespace).map_or((None, line), |(name, token)| (Some(name.trim()), token))
    })
}

/// Refuses a `token` from the file `path` that no server would accept.
pub fn check_token(token: &str, path: &Path) -> Result<()> {
    if token.len() >= SHORTEST_TOKEN && token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(());
    }
    Err(refusal(path, format_args!("a token must be at least {SHORTEST_TOKEN} ASCII characters"))
        .remedy("Make one with `openssl rand -hex 32`"))
}

/// The error for a token file that cannot be used.
pub fn refusal(path: &Path, problem: impl fmt::Display) -> Error {
    Reason::InvalidRequest.because(format_args!("{}: {problem}", path.display()))
}
