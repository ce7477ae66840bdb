//! Gives categories their codes.

use super::code::{Code, MISSING, UNSEEN};
use super::dictionary::Dictionary;
use super::missing::Missing;
use super::spelling::canonical;
use crate::error::Result;
use crate::limits;

/// A dictionary, and what it does with a category that it lacks: `&Dictionary` calls it
/// [`UNSEEN`], and `&mut Dictionary` adds it.
pub trait Coder: Send + Sync {
    /// The categories so far.
    fn dictionary(&self) -> &Dictionary;

    /// The code for a canonical `key` that the dictionary lacks.
    fn code_of_new(&mut self, key: &str) -> Result<Code>;

    /// The new categories, if it keeps them apart from its dictionary. Their codes follow that one's.
    fn newcomers(&self) -> Option<&Dictionary> {
        None
    }

    /// The code of any canonical `key`.
    fn code_of_canonical(&mut self, key: &str) -> Result<Code> {
        self.dictionary().find(key).map_or_else(|| self.code_of_new(key), Ok)
    }

    /// The code of a category that a spec names.
    fn code(&mut self, text: &str, missing: &Missing) -> Result<Code> {
        let key = canonical(text);
        limits::CATEGORY_BYTES.check(key.len())?;
        if missing.is_category(&key) { Ok(MISSING) } else { self.code_of_canonical(&key) }
    }
}

/// The category with this `code`, in a `dictionary` or among the [`newcomers`](Coder::newcomers) that follow it.
#[inline]
pub fn key_among<'a>(dictionary: &'a Dictionary, newcomers: Option<&'a Dictionary>, code: Code) -> Option<&'a str> {
    dictionary.key(code).or_else(|| newcomers?.key(code - dictionary.size() as Code))
}

impl Coder for &Dictionary {
    fn dictionary(&self) -> &Dictionary {
        self
    }

    fn code_of_new(&mut self, _: &str) -> Result<Code> {
        Ok(UNSEEN)
    }
}

impl Coder for &mut Dictionary {
    fn dictionary(&self) -> &Dictionary {
        self
    }

    fn code_of_new(&mut self, key: &str) -> Result<Code> {
        self.intern(key)
    }
}
