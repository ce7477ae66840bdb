//! The categories of a batch that is served. A window's keys keep their text even if training lacked them,
//! since an update may have brought them.

use crate::error::Result;
use crate::frame::{Code, Coder, Dictionary, LaterKeys, UNSEEN};
use crate::steps::windows::History;

/// The coder of one category input.
#[derive(Debug)]
pub(crate) struct Lexicon<'a> {
    pub training: &'a Dictionary,
    /// Whether windows read the input, or a category that is made from it. Otherwise a new key is unseen.
    pub is_open: bool,
    /// See [`Coder::newcomers`].
    pub newcomers: Option<Box<Dictionary>>,
}

impl Coder for Lexicon<'_> {
    #[inline]
    fn dictionary(&self) -> &Dictionary {
        self.training
    }

    #[inline]
    fn code_of_new(&mut self, key: &str) -> Result<Code> {
        if !self.is_open {
            return Ok(UNSEEN);
        }
        Ok(self.training.size() as Code + self.newcomers.get_or_insert_default().intern(key)?)
    }

    #[inline]
    fn newcomers(&self) -> Option<&Dictionary> {
        self.newcomers.as_deref()
    }
}

/// The keys that a history has for one category input.
pub(super) struct HeldKeys<'a> {
    pub history: &'a History,
    pub input: usize,
    pub training: &'a Dictionary,
}

impl LaterKeys for HeldKeys<'_> {
    fn respell(&self, key: &str, is_typed_number: bool) -> Result<Option<&str>> {
        self.history.respell(self.input, self.training, key, is_typed_number)
    }
}
