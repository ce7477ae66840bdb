//! A column's role, and its sampled values in that role.

use unicode_normalization::UnicodeNormalization;

use super::markers::sentinel;
use super::survey::{NumberRange, Reading, Stray, Survey, TimeReading};
use super::time_formats::{EPOCH_SECONDS, order_of};
use crate::frame::{
    Code, DateOrder, Dictionary, MISSING, Missing, Texts, Time, TimeFormat, canonical, parse_number, read_time,
};
use crate::starter::quoting::quote_sql;

/// Up to this many categories are one-hot encoded, and up to this many whole numbers in a target
/// are taken for classes.
pub const FEW: usize = 10;

/// How a spec reads a column.
#[derive(Debug, Clone, PartialEq)]
pub enum Role {
    Number,
    /// Numbers with a currency or a per cent sign, which this expression reads.
    Amount(String),
    Category,
    /// Strings that seldom recur, or are too long for categories.
    Text,
    Time(Option<&'static TimeFormat>),
    /// No step can read it.
    Unusable,
}

/// A column other than the target.
#[derive(Debug)]
pub struct Field {
    pub name: String,
    pub role: Role,
    /// What the spec says of it.
    pub note: String,
    /// Why it should be left out, if it should.
    pub objection: Option<String>,
    /// The cells that it can be read in its role only if the spec calls them missing.
    pub strays: Vec<Stray>,
    /// Whether every cell of the file could be a category.
    pub is_nameable: bool,
    /// Whether the whole file has at most [`FEW`] categories.
    pub has_few: bool,
    /// Whether it is a category that the file writes as a number.
    pub is_code: bool,
    /// The least and greatest number in the file, if it has any.
    pub range: Option<[f64; 2]>,
    pub texts: Texts,
    /// The sampled categories. Their codes rise in the order that they first appear in the file.
    pub dictionary: Dictionary,
    pub codes: Vec<Code>,
    /// Empty unless it is a number or an amount.
    pub numbers: Vec<f64>,
    /// Empty unless it is a time.
    pub times: Vec<Time>,
    /// What [`Self::note`] would be as a category.
    category_note: String,
}

impl Field {
    /// Judges the column that has this `survey`, and these sampled `texts`.
    pub fn new(survey: &Survey, texts: Texts, date_order: Option<DateOrder>) -> Self {
        let mut dictionary = Dictionary::default();
        let code = |text: Option<&str>| text.and_then(|text| dictionary.intern(&canonical(text)).ok());
        let codes: Vec<Code> = texts.iter().map(code).map(|code| code.unwrap_or(MISSING)).collect();
        let counted = survey.counted.as_ref().map(|(keys, _)| keys.size() - 1);
        let at_least = if counted.is_none() && texts.rows() < survey.rows { "over " } else { "" };
        let distinct = counted.unwrap_or(dictionary.size() - 1);
        let range = survey.numbers.way;
        let mut field = Self {
            name: survey.name.clone(),
            role: Role::Category,
            note: String::new(),
            objection: None,
            strays: Vec::new(),
            is_nameable: survey.is_nameable,
            has_few: counted.is_some_and(|count| count <= FEW),
            is_code: false,
            range: (survey.numbers.cells > 0).then_some([range.min, range.max]),
            texts,
            dictionary,
            codes,
            numbers: Vec::new(),
            times: Vec::new(),
            category_note: format!("{at_least}{distinct} categories"),
        };
        let cells = survey.counted.iter().flat_map(|(keys, counts)| keys.keys().zip(&counts.by_code));
        let present = cells.filter(|&(_, &count)| count > 0).map(|(key, _)| key);
        match present.take(2).collect::<Vec<_>>()[..] {
            _ if !survey.is_readable => field.refuse("its values are nested, or of a type that no step reads"),
            [""] => field.refuse("it is empty"),
            ref keys => {
                field.choose_role(survey, date_order);
                if keys.len() == 1 && field.role != Role::Unusable {
                    field.object("it is constant");
                }
            }
        }
        field
    }

    /// Whether the spec reads it.
    pub fn is_used(&self) -> bool {
        self.objection.is_none()
    }

    /// How many categories the sample has, missing aside.
    pub fn distinct(&self) -> usize {
        self.dictionary.size() - 1
    }

    /// Leaves it out, unless it is so already.
    pub fn object(&mut self, why: impl Into<String>) {
        self.objection.get_or_insert_with(|| why.into());
    }

    /// Leaves it out, even if there is no other column.
    pub fn refuse(&mut self, why: impl Into<String>) {
        self.role = Role::Unusable;
        self.objection = Some(why.into());
    }

    /// Takes its whole numbers for the names of categories.
    pub fn read_as_codes(&mut self) {
        self.role = Role::Category;
        self.is_code = true;
        self.note = format!("{}, written as numbers", self.category_note);
        self.strays.clear();
        self.numbers.clear();
    }

    /// Whether it has only whole numbers, which could be codes.
    pub fn could_be_codes(&self) -> bool {
        self.role == Role::Number && self.is_nameable && !NumberRange::of(&self.numbers).has_fractions
    }

    /// Puts its rows in this `order`.
    pub fn reorder(&mut self, order: &[usize]) {
        fn reordered<T: Copy>(values: &[T], order: &[usize]) -> Vec<T> {
            order.iter().filter_map(|&row| values.get(row).copied()).collect()
        }
        self.texts = order.iter().map(|&row| self.texts.get(row)).collect();
        self.codes = reordered(&self.codes, order);
        self.numbers = reordered(&self.numbers, order);
        self.times = reordered(&self.times, order);
    }

    fn choose_role(&mut self, survey: &Survey, date_order: Option<DateOrder>) {
        let numbers = &survey.numbers;
        // Among a few numbers, a cell such as `4+` is one more category.
        let has_numbers = numbers.fits() && !(self.has_few && numbers.oddities().next().is_some());
        let amounts = survey.amounts.iter().filter(|amounts| amounts.fits() && amounts.way.has_sign());
        let amounts = amounts.min_by_key(|amounts| (amounts.oddities().count(), !amounts.way.has_thousands()));
        if self.read_as_times(survey, date_order) {
        } else if let Some(amounts) = amounts {
            self.numbers = self.read(|text| amounts.way.read(text).unwrap_or(f64::NAN), f64::NAN);
            let sql = amounts.way.sql(&quote_sql(&self.name));
            self.take_numbers(Role::Amount(sql), NumberRange::of(&self.numbers), amounts, survey.rows);
        } else if has_numbers {
            self.numbers = self.read(|text| read_number(text).unwrap_or(f64::NAN), f64::NAN);
            self.take_numbers(Role::Number, numbers.way, numbers, survey.rows);
            if self.could_be_codes() && self.looks_like_codes() {
                self.read_as_codes();
            }
        } else if numbers.cells == 0 && numbers.is_possible && numbers.strays.is_empty() && self.distinct() <= 1 {
            self.refuse("it is empty");
        } else if survey.has_floats {
            self.refuse("it has no finite number");
        } else if !self.is_nameable && survey.rows <= FEW {
            self.refuse("its text is too long for categories, and there is too little to learn from");
        } else {
            self.role = if self.is_nameable { Role::Category } else { Role::Text };
            self.note = if self.is_nameable { self.category_note.clone() } else { "long text".to_owned() };
            self.name_any_stray(survey);
        }
        self.check_for_id(survey);
    }

    fn read<T: Copy>(&self, read: impl Fn(&str) -> T, missing: T) -> Vec<T> {
        let by_code: Vec<T> = [missing].into_iter().chain(self.dictionary.keys().skip(1).map(read)).collect();
        self.codes.iter().map(|&code| by_code[code as usize]).collect()
    }

    fn take_numbers<W>(&mut self, role: Role, range: NumberRange, reading: &Reading<W>, rows: usize) {
        self.note = format!("{range}{}", missing_note(reading, rows));
        self.strays = reading.strays.clone();
        if let Some(marker) = sentinel(&self.numbers).filter(|&marker| role == Role::Number && marker == range.min) {
            self.strays.push(Stray { text: marker.to_string(), row: 0, count: 0, is_marker: true });
        }
        self.role = role;
        if range.size() > 1e100 {
            self.refuse("its numbers are too large to learn from");
        }
    }

    fn read_as_times(&mut self, survey: &Survey, date_order: Option<DateOrder>) -> bool {
        let is_likely = |times: &&TimeReading| match times.way {
            Some(format) if format.as_str() == EPOCH_SECONDS => is_named(&self.name, &TIME_WORDS),
            Some(format) => order_of(format).zip(date_order).is_none_or(|(order, given)| order == given),
            None => !survey.numbers.fits() || times.strays.is_empty(),
        };
        let fitting = survey.times.iter().filter(|times| times.fits()).filter(is_likely);
        let most = fitting.clone().map(|times| times.cells).max();
        let read =
            |times: &Reading<_>| self.read(|text| read_time(text, times.way).unwrap_or(Time::MISSING), Time::MISSING);
        let mut best = fitting.filter(|times| Some(times.cells) == most).map(|times| (times, read(times)));
        let Some(first) = best.next() else { return false };
        // Where day and month could be swapped, the wrong way leaves long gaps between the dates.
        let other = first.0.way.and_then(|_| best.find(|(_, times)| *times != first.1));
        let doubt = if other.is_some() { "; check which is the day, since no date here shows it" } else { "" };
        let (reading, times) = other.filter(|other| longest_gap(&other.1) < longest_gap(&first.1)).unwrap_or(first);
        let dates = || times.iter().filter_map(|time| Some(time.clock()?.date()));
        let span = dates().min().zip(dates().max()).map_or("times".to_owned(), |(from, to)| format!("{from} to {to}"));
        self.note = format!("{span}{}{doubt}", missing_note(reading, survey.rows));
        self.role = Role::Time(reading.way);
        self.strays = reading.strays.clone();
        self.times = times;
        true
    }

    /// Leaves out a column of many numbers or dates that too many odd cells have spoiled.
    fn name_any_stray(&mut self, survey: &Survey) {
        let keys = || self.dictionary.keys().skip(1);
        let is_mostly = |test: &dyn Fn(&str) -> bool| {
            10 * keys().take(1000).filter(|key| test(key)).count() >= 9 * self.distinct().min(1000)
        };
        // Ledgers put a minus after a number or brackets round it, and some keyboards write wide digits.
        let is_number = |key: &str| read_number(key.nfkc().collect::<String>().trim_matches(['(', ')', '-'])).is_some();
        let is_quantity =
            |key: &str| is_number(key) || survey.amounts.iter().any(|amounts| amounts.way.read(key).is_some());
        if self.distinct() <= 4 * FEW || self.looks_like_codes() {
            return;
        }
        let (kind, stray) = if is_mostly(&is_quantity) {
            let amounts =
                survey.amounts.iter().filter(|amounts| amounts.way.has_sign()).max_by_key(|amounts| amounts.cells);
            (
                "number",
                amounts.map_or(&survey.numbers.strays, |amounts| &amounts.strays).iter().find(|stray| !stray.is_marker),
            )
        } else if let Some(times) = &survey.lost_times
            && is_mostly(&|key| read_time(key, times.way).is_some())
        {
            ("time", times.oddities().next())
        } else {
            return;
        };
        if let Some(Stray { text, row, .. }) = stray {
            let shown = &text[..text.floor_char_boundary(40)];
            self.object(format!(
                "most cells are {kind}s, but {shown:?} in row {} and others are not. Correct those",
                row + 1
            ));
        }
    }

    /// Whether whole numbers are labels and not amounts: by the column's name, by leading zeros, or by
    /// one large and irregular value that keeps recurring.
    fn looks_like_codes(&self) -> bool {
        let mut counts = vec![0; self.dictionary.size()];
        self.codes.iter().for_each(|&code| counts[code as usize] += 1);
        let is_code = |(key, count): (&str, usize)| {
            let is_padded = key.len() > 1 && key.starts_with('0');
            let recurs = key.len() >= 5 && !key.ends_with(['0', '9']) && count >= 50.max(self.codes.len() / 20);
            (is_padded || recurs) && key.bytes().all(|byte| byte.is_ascii_digit())
        };
        is_named(&self.name, &CODE_WORDS) || self.dictionary.keys().zip(counts).any(is_code)
    }

    fn check_for_id(&mut self, survey: &Survey) {
        let present = self.codes.iter().filter(|&&code| code != MISSING).count();
        // A sample shows a smaller share of repeats than its file has.
        let repeats = (present - self.distinct()) as f64 * survey.rows as f64 / self.codes.len() as f64;
        if present < 20 || 2 * present <= self.codes.len() || repeats > 0.01 * present as f64 {
            return;
        }
        let range = survey.numbers.way;
        let counts_rows = range.max - range.min < 2.0 * survey.rows as f64 || self.numbers.is_sorted();
        match self.role {
            Role::Category | Role::Text if self.is_wordy() => self.role = Role::Text,
            Role::Number if range.has_fractions || !counts_rows => {}
            Role::Number | Role::Category => self.object("it looks like an id: nearly every row has its own value"),
            _ => {}
        }
    }

    /// Whether its strings differ in more than their digits.
    pub fn is_wordy(&self) -> bool {
        let letters = |key: &str| key.chars().filter(|letter| letter.is_alphabetic()).collect::<String>();
        let kinds: hashbrown::HashSet<String> = self.dictionary.keys().take(2000).map(letters).collect();
        kinds.len() > 2 * FEW
    }
}

const CODE_WORDS: [&str; 5] = ["id", "code", "zip", "zipcode", "postcode"];
const TIME_WORDS: [&str; 9] = ["time", "timestamp", "ts", "date", "datetime", "at", "epoch", "unixtime", "created"];

/// Whether the last word of `name` is one of `words`. A capital after a small letter starts a word.
fn is_named(name: &str, words: &[&str]) -> bool {
    let last = name.trim().rsplit(|letter: char| !letter.is_alphanumeric()).next().unwrap_or_default();
    let pairs = last.char_indices().skip(1).zip(last.chars());
    let hump = pairs.filter(|((_, letter), before)| letter.is_uppercase() && before.is_lowercase()).last();
    words.contains(&last[hump.map_or(0, |((at, _), _)| at)..].to_lowercase().as_str())
}

fn read_number(text: &str) -> Option<f64> {
    parse_number(text, &Missing::default()).filter(|x| x.is_finite())
}

fn missing_note<W>(reading: &Reading<W>, rows: usize) -> String {
    if reading.cells < rows { format!("; {} missing", rows - reading.cells) } else { String::new() }
}

/// In seconds.
fn longest_gap(times: &[Time]) -> i64 {
    let mut seconds: Vec<i64> = times.iter().filter_map(|time| Some(time.since_epoch()?.as_secs())).collect();
    seconds.sort_unstable();
    seconds.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0)
}
