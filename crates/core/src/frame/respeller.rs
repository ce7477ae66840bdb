//! Matches a value that would be unseen to the training category that it is another spelling of.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::code::{Code, MISSING};
use super::dictionary::Dictionary;
use super::meaning::{Meaning, spells_missing};
use super::pattern::Pattern;
use super::spelling::is_integer;
use crate::error::{Error, Reason, Result, some_of};

/// Two spellings of one value are enough to refuse it, and a few more make the error clearer.
const MOST_SPELLINGS: usize = 8;

/// The categories of one column, by what they mean.
#[derive(Debug)]
pub struct Respeller {
    dictionary: Arc<Dictionary>,
    /// Every category with a meaning, but for plain integers, which the dictionary finds. Only codes are
    /// kept, since their meanings follow from their text.
    by_meaning: HashTable<Code>,
    hasher: RandomState,
    are_truths: bool,
    /// Whether any category is an integer that is written in another way, such as `020`.
    has_odd_integers: bool,
    pattern: Option<Pattern>,
    for_missing: Option<Code>,
}

impl Respeller {
    /// Indexes `dictionary`. Missing is among its categories only if training `had_missing`.
    pub fn new(dictionary: Arc<Dictionary>, had_missing: bool) -> Self {
        Self::of_part(has_only_truths(&dictionary), dictionary, had_missing)
    }

    /// The same for some of a column's categories. Whether they `are_truths` depends on all of them.
    pub fn of_part(are_truths: bool, dictionary: Arc<Dictionary>, had_missing: bool) -> Self {
        let mut this = Self {
            dictionary: dictionary.clone(),
            by_meaning: HashTable::new(),
            hasher: RandomState::default(),
            are_truths,
            has_odd_integers: false,
            pattern: Pattern::of(dictionary.keys().filter(|key| !spells_missing(key))),
            for_missing: None,
        };
        let categories = dictionary.keys().zip(0..).filter(|&(_, code)| had_missing || code != MISSING);
        for (key, code) in categories.filter(|(key, _)| are_truths || !is_integer(key)) {
            let Some(meaning) = meaning_of(key, are_truths) else { continue };
            this.has_odd_integers |= matches!(meaning, Meaning::Integer(_));
            if this.spellings_of(meaning).count() < MOST_SPELLINGS {
                let hash = |meaning: Option<Meaning>| this.hasher.hash_one(meaning);
                let hash_again = |&code: &Code| hash(dictionary.key(code).and_then(|key| meaning_of(key, are_truths)));
                this.by_meaning.insert_unique(hash(Some(meaning)), code, hash_again);
            }
        }
        if let [only] = this.spellings_of(Meaning::Missing).collect::<Vec<_>>()[..] {
            this.for_missing = dictionary.find(only).filter(|&code| code != MISSING);
        }
        this
    }

    /// The one category that a canonical `key` is another spelling of, unless it is a category itself.
    ///
    /// A number that spells several is an error, because its reader has thrown away what told them apart.
    #[inline]
    pub fn respell(&self, key: &str, is_typed_number: bool) -> Result<Option<&str>> {
        let is_plain = is_integer(key);
        let is_new_integer = is_plain && !self.has_odd_integers && !self.are_truths;
        if is_new_integer || self.pattern.as_ref().is_some_and(|pattern| pattern.fits(key)) {
            return Ok(None);
        }
        let Some(meaning) = meaning_of(key, self.are_truths) else { return Ok(None) };
        let plain = match meaning {
            Meaning::Integer(integer) if !is_plain => self.dictionary.find(itoa::Buffer::new().format(integer)),
            _ => None,
        };
        let mut spellings =
            plain.and_then(|code| self.dictionary.key(code)).into_iter().chain(self.spellings_of(meaning));
        let is_open = || (is_typed_number || !meaning.is_label(key)) && self.dictionary.find(key).is_none();
        let Some(first) = spellings.next().filter(|_| is_open()) else { return Ok(None) };
        match spellings.next() {
            None => Ok(Some(first)),
            Some(second) if is_typed_number => {
                Err(several_spellings(key, [first, second].into_iter().chain(spellings).collect()))
            }
            Some(_) => Ok(None),
        }
    }

    /// The category that a missing cell stands for: the only one that spells missing, if training had no
    /// missing cell.
    #[inline]
    pub fn for_missing(&self) -> Option<&str> {
        self.dictionary.key(self.for_missing?)
    }

    fn spellings_of(&self, meaning: Meaning) -> impl Iterator<Item = &str> {
        let codes = self.by_meaning.iter_hash(self.hasher.hash_one(Some(meaning)));
        let keys = codes.filter_map(|&code| self.dictionary.key(code));
        keys.filter(move |key| meaning_of(key, self.are_truths) == Some(meaning))
    }
}

/// Whether every category is a truth or spells missing.
pub fn has_only_truths(dictionary: &Dictionary) -> bool {
    dictionary.keys().all(|key| spells_missing(key) || Meaning::of_truth(key).is_some())
}

/// The error for a typed number, `key`, that has several `spellings` among the categories.
pub fn several_spellings(key: &str, spellings: BTreeSet<&str>) -> Error {
    Reason::InvalidValue
        .because(format_args!("is a number, and could be any of the categories {}", some_of(spellings)))
        .with_value(key)
        .remedy("Send the column as text, as it was written")
}

fn meaning_of(key: &str, are_truths: bool) -> Option<Meaning> {
    are_truths.then(|| Meaning::of_truth(key)).flatten().or_else(|| Meaning::of(key))
}
