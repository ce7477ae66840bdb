//! Names, and the references that are made of them.

use fitstore_core::digest::Digest;
use fitstore_core::error::{Error, Reason, Result};

const LONGEST_NAME: usize = 128;
/// Fewer digits of a digest than this would too easily name another fit in another store.
const SHORTEST_DIGEST: usize = 8;
const LATEST: &str = "latest";

/// A way to name a version: `churn@3`, `churn@prod`, `churn@latest`, `churn@b3:9f2c…` or `churn`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reference<'a> {
    /// The pipeline's name.
    pub pipeline: &'a str,
    pub(super) selector: Selector<'a>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Selector<'a> {
    Number(u64),
    Alias(&'a str),
    Latest,
    /// The first digits of a digest, or all of them.
    Digest(&'a str),
}

impl<'a> Reference<'a> {
    /// The alias that a bare pipeline name means.
    pub const DEFAULT_ALIAS: &'static str = "default";

    /// Reads a whole reference.
    pub fn parse(text: &'a str) -> Result<Self> {
        let (pipeline, selector) = text.split_once('@').unwrap_or((text, Self::DEFAULT_ALIAS));
        Self::new(pipeline, selector)
    }

    /// The version with this number.
    pub fn pinned(pipeline: &'a str, number: u64) -> Self {
        Self { pipeline, selector: Selector::Number(number) }
    }

    /// Reads a pipeline's name and what would follow its `@`.
    pub fn new(pipeline: &'a str, selector: &'a str) -> Result<Self> {
        check_name("pipeline", pipeline)?;
        let selector = match (selector.strip_prefix(Digest::PREFIX), selector.parse()) {
            (Some(digits), _) => Selector::Digest(check_digits(digits)?),
            (_, Ok(number)) => Selector::Number(number),
            _ if selector == LATEST => Selector::Latest,
            _ => check_alias_name(selector).map(|()| Selector::Alias(selector))?,
        };
        Ok(Self { pipeline, selector })
    }
}

/// Checks the name of a pipeline, alias or split, which `kind` says.
pub fn check_name(kind: &str, name: &str) -> Result<()> {
    let allowed = |letter: char| letter.is_alphanumeric() || matches!(letter, '-' | '_' | '.');
    if name.len() <= LONGEST_NAME
        && name.starts_with(|first: char| first.is_alphanumeric() || first == '_')
        && name.chars().all(allowed)
    {
        return Ok(());
    }
    Err(invalid(name, &format!("is not a valid {kind} name")).remedy(format_args!(
        "Use up to {LONGEST_NAME} bytes of letters, digits, `-`, `_` and `.`, starting with a letter or digit"
    )))
}

/// Checks an alias's name, which must not read as another kind of reference.
pub fn check_alias_name(name: &str) -> Result<()> {
    check_name("alias", name)?;
    if name == LATEST || name.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(invalid(name, "cannot be an alias, because it already names a version")
            .remedy("Choose a word, such as `prod`"));
    }
    Ok(())
}

/// Checks the digits of a digest, which may be just its first few.
pub(crate) fn check_digits(digits: &str) -> Result<&str> {
    if (SHORTEST_DIGEST..=64).contains(&digits.len())
        && digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    {
        return Ok(digits);
    }
    Err(invalid(digits, "is not a digest")
        .remedy(format_args!("Give `b3:` and at least {SHORTEST_DIGEST} of its digits")))
}

fn invalid(value: &str, problem: &str) -> Error {
    Reason::InvalidRequest.because(problem).with_value(value)
}
