//! Bearer tokens and their roles.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use crate::digest::Digest;
use crate::error::{Error, Reason, Result};
use crate::files::{Reloadable, Reloader};

const SHORTEST_TOKEN: usize = 16;

/// What a token allows. Each role includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Transforms only.
    Serve,
    /// Mirroring too, which reveals whole fits.
    Follow,
    /// Everything.
    Admin,
}

impl Role {
    /// Whether it may make a call that `needs` a role.
    pub(super) fn includes(self, needs: Self) -> bool {
        self >= needs
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The name of each token in a file, by the token's hash. Only hashes are kept, so the time of a
/// look-up reveals no token.
type Names = HashMap<Digest, String>;

/// The token files of a server, the least role's first.
#[derive(Clone, Default)]
pub struct Tokens(Vec<(Role, Reloadable<Names>)>);

impl Tokens {
    /// Gives `role` to the tokens in a file, and has `reloader` keep up with it. Each file is read on
    /// its own, so that a mistake in one cannot delay a revocation in another.
    pub fn add(&mut self, role: Role, path: &Path, reloader: &Reloader) -> Result<()> {
        let file = path.to_owned();
        let names = reloader.load(&[path], move |texts, in_use| {
            let text = texts.of(&file);
            match read_names(role, &file, text)? {
                names if !names.is_empty() => Ok(names),
                _ if in_use.is_none() => Err(refusal(&file, "it holds no token")),
                // A blank file is what a failed write leaves.
                _ if text.trim().is_empty() => {
                    Err(refusal(&file, "it is blank").remedy("To revoke all its tokens, leave a comment in it"))
                }
                none => Ok(none),
            }
        })?;
        if names.current().keys().any(|token| self.find(token, |_, _| ()).is_some()) {
            return Err(refusal(path, "a token is listed twice"));
        }
        self.0.push((role, names));
        self.0.sort_by_key(|(role, _)| *role);
        Ok(())
    }

    /// Whether the server was given any file. It then needs tokens, even if all have been revoked.
    pub fn are_required(&self) -> bool {
        !self.0.is_empty()
    }

    /// Shows a token's role and name to `found`. One that is in two files for a while, as it moves
    /// between them, has the lesser role.
    pub(super) fn find<T>(&self, token: &Digest, found: impl Fn(Role, &str) -> T) -> Option<T> {
        self.0.iter().find_map(|(role, names)| names.current().get(token).map(|name| found(*role, name)))
    }
}

/// The name, if any, and the token on each line of a token file. A line is `TOKEN` or `NAME TOKEN`,
/// and `#` starts a comment line.
pub(in crate::grpc) fn token_lines(text: &str) -> impl Iterator<Item = (Option<&str>, &str)> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| {
        line.rsplit_once(char::is_whitespace).map_or((None, line), |(name, token)| (Some(name.trim()), token))
    })
}

/// Refuses a `token` from the file `path` that no server would accept.
pub(in crate::grpc) fn check_token(token: &str, path: &Path) -> Result<()> {
    if token.len() >= SHORTEST_TOKEN && token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(());
    }
    Err(refusal(path, format_args!("a token must be at least {SHORTEST_TOKEN} ASCII characters"))
        .remedy("Make one with `openssl rand -hex 32`"))
}

fn read_names(role: Role, path: &Path, text: &str) -> Result<Names> {
    let mut names = Names::new();
    for (name, token) in token_lines(text) {
        check_token(token, path)?;
        let name = name.map_or_else(|| role.to_string(), str::to_owned);
        if names.insert(Digest::of(token.as_bytes()), name).is_some() {
            return Err(refusal(path, "a token is listed twice"));
        }
    }
    Ok(names)
}

fn refusal(path: &Path, problem: impl fmt::Display) -> Error {
    Reason::InvalidRequest.because(format_args!("{}: {problem}", path.display()))
}
