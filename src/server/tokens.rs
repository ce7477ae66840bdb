//! A server's token files.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use fitstore_core::digest::Digest;
use fitstore_core::error::Result;

use super::reload::{Reloadable, Reloader};
use crate::files::token_file::{check_token, refusal, token_lines};
use crate::service::{Grant, Role, Tokens};

/// What each token in a file allows, by the token's hash. Only hashes are kept, so the time of a
/// look-up reveals no token.
type Grants = HashMap<Digest, Arc<Grant>>;

/// The token files of a server, the least role's first.
#[derive(Clone, Default)]
pub struct TokenFiles(Vec<(Role, Reloadable<Grants>)>);

impl TokenFiles {
    /// Gives `role` to the tokens in a file, and has `reloader` keep up with it. Each file is read on
    /// its own, so that a mistake in one cannot delay a revocation in another.
    pub fn add(&mut self, role: Role, path: &Path, reloader: &Reloader) -> Result<()> {
        let file = path.to_owned();
        let grants = reloader.load(&[path], move |texts, in_use| {
            let text = texts.of(&file);
            match read_grants(role, &file, text)? {
                grants if !grants.is_empty() => Ok(grants),
                _ if in_use.is_none() => Err(refusal(&file, "it holds no token")),
                // A blank file is what a failed write leaves.
                _ if text.trim().is_empty() => {
                    Err(refusal(&file, "it is blank").remedy("To revoke all its tokens, leave a comment in it"))
                }
                none => Ok(none),
            }
        })?;
        if grants.current().keys().any(|token| self.find(token).is_some()) {
            return Err(refusal(path, "a token is listed twice"));
        }
        self.0.push((role, grants));
        self.0.sort_by_key(|(role, _)| *role);
        Ok(())
    }
}

impl Tokens for TokenFiles {
    fn are_required(&self) -> bool {
        !self.0.is_empty()
    }

    /// A token that is in two files for a while, as it moves between them, has the lesser role.
    fn find(&self, token: &Digest) -> Option<Arc<Grant>> {
        self.0.iter().find_map(|(_, grants)| grants.current().get(token).cloned())
    }
}

fn read_grants(role: Role, path: &Path, text: &str) -> Result<Grants> {
    let mut grants = Grants::new();
    for (name, token) in token_lines(text) {
        check_token(token, path)?;
        let holder = name.map_or_else(|| role.to_string(), str::to_owned);
        if grants.insert(Digest::of(token.as_bytes()), Arc::new(Grant { role, holder })).is_some() {
            return Err(refusal(path, "a token is listed twice"));
        }
    }
    Ok(grants)
}
