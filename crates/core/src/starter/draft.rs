//! The steps that have been chosen, and how they are written.

use hashbrown::HashMap;

use super::quoting::{quote, quote_all, quote_expression};
use crate::frame::loose_name;

/// A run of steps under one comment. They are written in this order, in which each finds what it reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Section {
    Amounts,
    Lengths,
    Dates,
    Trends,
    Windows,
    Fill,
    Bins,
    Crosses,
    Counts,
    Aggregates,
    Text,
    Shapes,
    OneHot,
    Ordinal,
    Encode,
    Expressions,
    Refill,
    Tame,
    Scale,
}

impl Section {
    fn comment(self) -> &'static str {
        match self {
            Self::Amounts => "Read amounts without their signs.",
            Self::Lengths => "How long a text is.",
            Self::Dates => "Take dates apart, since later rows have other dates. `epoch` counts days.",
            Self::Trends => "Hold a trend where training left it.",
            Self::Windows => "Look back from each row. Keep these fresh with `fitstore update`.",
            Self::Fill => "Fill missing numbers, which live rows may have even if these have none.",
            Self::Bins => "Cut numbers into bins.",
            Self::Crosses => "Combinations that say more than their parts.",
            Self::Counts => "How common each category is, counted out of fold.",
            Self::Aggregates => "What is usual for each category, learned out of fold.",
            Self::Text => "The target as predicted from the letters, which serves strings that training lacks.",
            Self::Shapes => "Numbers whose effect is not a straight line.",
            Self::OneHot => "Few categories: a 0/1 feature for each.",
            Self::Ordinal => "One feature for each, since more would be over the limit.",
            Self::Encode => "Many categories: each one's mean target, learned out of fold.",
            Self::Expressions => "Numbers made from others.",
            Self::Refill => "Fill what an unseen category or a division by zero leaves missing.",
            Self::Tame => "Keep rare extremes from swaying a linear model.",
            Self::Scale => "Scale the numbers.",
        }
    }
}

/// One column of a step, or a whole step that has no `columns` to share.
#[derive(Debug, Clone)]
pub(super) struct Entry {
    section: Section,
    /// Lines of TOML. Entries with the same are written as one step.
    options: String,
    column: Option<String>,
    /// The new names that it writes.
    writes: Vec<String>,
    note: String,
}

impl Entry {
    /// `column`, in a step of this `kind`.
    pub fn new(section: Section, kind: &str, column: &str) -> Self {
        Self { column: Some(column.to_owned()), ..Self::whole(section, kind) }
    }

    /// The step that crosses `columns` as `name`.
    pub fn cross(name: &str, columns: &[String]) -> Self {
        Self::whole(Section::Crosses, "cross")
            .with("name", quote(name))
            .with("columns", quote_all(columns))
            .writing(name)
    }

    /// The step that computes `sql` as `name`.
    pub fn expression(section: Section, name: &str, sql: &str) -> Self {
        Self::whole(section, "expr").with("name", quote(name)).with("sql", quote_expression(sql)).writing(name)
    }

    /// `column`, filled with its median.
    pub fn fill(section: Section, column: &str) -> Self {
        Self::new(section, "impute", column).with("strategy", quote("median"))
    }

    /// `column`, scaled.
    pub fn scale(column: &str) -> Self {
        Self::new(Section::Scale, "standard", column)
    }

    fn whole(section: Section, kind: &str) -> Self {
        Self {
            section,
            options: format!("kind = {}", quote(kind)),
            column: None,
            writes: Vec::new(),
            note: String::new(),
        }
    }

    /// With one more option, whose `value` is TOML.
    pub fn with(mut self, option: &str, value: impl std::fmt::Display) -> Self {
        self.options += &format!("\n{option} = {value}");
        self
    }

    /// With a `suffix`, and so a new name to write.
    pub fn suffixed(self, suffix: &str) -> Self {
        let name = format!("{}{suffix}", self.column.as_deref().unwrap_or_default());
        self.with("suffix", quote(suffix)).writing(&name)
    }

    pub fn writing(mut self, name: &str) -> Self {
        self.writes.push(name.to_owned());
        self
    }

    pub fn noting(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    fn is(&self, other: &Self) -> bool {
        self.section == other.section && self.options == other.options && self.column == other.column
    }
}

/// The entries so far.
#[derive(Debug)]
pub(super) struct Draft {
    entries: Vec<Entry>,
    /// The entry that writes each loose name, or `None` for a column of the file.
    names: HashMap<String, Option<usize>>,
}

impl Draft {
    /// No entries, for a file with these `columns`.
    pub fn new<'a>(columns: impl Iterator<Item = &'a str>) -> Self {
        Self { entries: Vec::new(), names: columns.map(|name| (loose_name(name), None)).collect() }
    }

    /// Whether nothing has this `name` yet.
    pub fn is_free(&self, name: &str) -> bool {
        !self.names.contains_key(&loose_name(name))
    }

    /// Keeps a `name` for an entry that is still to come.
    pub fn reserve(&mut self, name: &str) {
        self.names.insert(loose_name(name), None);
    }

    /// Whether it has no entry.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether it has `entry`, which writes a new name.
    pub fn has(&self, entry: &Entry) -> bool {
        self.place_of(entry).is_some()
    }

    /// Whether `entries` write no name that already means something else.
    pub fn admits(&self, entries: &[Entry]) -> bool {
        entries.iter().all(|entry| self.has(entry) || entry.writes.iter().all(|name| self.is_free(name)))
    }

    /// Adds `entry`. One that is here already only gives its note.
    pub fn add(&mut self, entry: Entry) {
        if let Some(place) = self.place_of(&entry) {
            let known = &mut self.entries[place].note;
            let separator = if known.is_empty() || entry.note.is_empty() { "" } else { "; " };
            return *known += &format!("{separator}{}", entry.note);
        }
        self.names.extend(entry.writes.iter().map(|name| (loose_name(name), Some(self.entries.len()))));
        self.entries.push(entry);
    }

    fn place_of(&self, entry: &Entry) -> Option<usize> {
        let place = (*self.names.get(&loose_name(entry.writes.first()?))?)?;
        self.entries[place].is(entry).then_some(place)
    }

    /// The steps, as commented TOML.
    pub fn write(&self) -> String {
        let mut steps: Vec<Vec<&Entry>> = Vec::new();
        let mut places = HashMap::new();
        for entry in &self.entries {
            let place = *places.entry((entry.section, &entry.options)).or_insert(steps.len());
            steps.resize(steps.len().max(place + 1), Vec::new());
            steps[place].push(entry);
        }
        steps.sort_by_key(|step| step[0].section);
        let section = |steps: &[Vec<&Entry>]| {
            let written: Vec<String> = steps.iter().map(|step| write_step(step)).collect();
            format!("\n# {}\n{}", steps[0][0].section.comment(), written.join("\n"))
        };
        steps.chunk_by(|a, b| a[0].section == b[0].section).map(section).collect()
    }
}

fn write_step(entries: &[&Entry]) -> String {
    let remark = |note: &str| if note.is_empty() { String::new() } else { format!("  # {note}") };
    let Entry { options, note, .. } = entries[0];
    let mut seen = hashbrown::HashSet::new();
    let columns = entries.iter().filter_map(|entry| Some((entry.column.as_deref()?, &entry.note[..])));
    let columns: Vec<(&str, &str)> = columns.filter(|(column, _)| seen.insert(*column)).collect();
    let list = match columns[..] {
        [] => return format!("[[steps]]{}\n{options}\n", remark(note)),
        [(only, note)] => format!("[{}]{}", quote(only), remark(note)),
        _ if columns.iter().all(|(_, note)| note.is_empty()) => wrapped(columns.iter().map(|(column, _)| *column)),
        _ => {
            let line = |(column, note): &(&str, &str)| format!("  {},{}\n", quote(column), remark(note));
            format!("[\n{}]", columns.iter().map(line).collect::<String>())
        }
    };
    format!("[[steps]]\n{options}\ncolumns = {list}\n")
}

/// A TOML list of `names`, on as few lines as will be easy to read.
pub(super) fn wrapped<'a>(names: impl Iterator<Item = &'a str>) -> String {
    const WIDTH: usize = 100;
    let mut lines: Vec<String> = Vec::new();
    for name in names.map(quote) {
        match lines.last_mut().filter(|line| line.len() + name.len() < WIDTH) {
            Some(line) => *line += &format!(", {name}"),
            None => lines.push(name),
        }
    }
    match &lines[..] {
        [only] => format!("[{only}]"),
        _ => format!("[\n  {},\n]", lines.join(",\n  ")),
    }
}
