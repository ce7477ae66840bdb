//! Offers the ideas to the judges, one kind after another.

use rayon::prelude::*;

use super::bars::{Bar, COMBINATION, PAIR, SHAPE, SUMMARY, TEXT, TRIPLE, UNLIKELY, WINDOW, benefit_of_doubt};
use super::basis::Basis;
use super::ideas::{self, Operation};
use super::linear::Linear;
use super::material::{Feature, Grouping, Idea, Origin, Quantity, strongest};
use super::summaries::Summaries;
use super::trees;
use super::windows::{self, Replay};
use crate::starter::columns::{FEW, Field, Labels, Role};
use crate::starter::draft::{Draft, Entry, Section};
use crate::starter::holdout::{Holdout, Verdict};
use crate::starter::screening::Strength;

/// With fewer rows than this, nothing can be shown to pay.
const FEWEST_ROWS: usize = 100;
/// The linear judge is given at most this many of the spec's usual features.
const JUDGED_FEATURES: usize = 150;
/// At most so many pairs of a row and a response are spent on crosses of two columns.
const CROSS_CELLS: usize = 1_500_000;

/// What the search found.
pub struct Findings {
    pub draft: Draft,
    /// How many ideas it took.
    pub additions: usize,
}

/// The steps for the used `fields`. Text that does not pay is left out.
pub fn search(
    fields: &mut [Field],
    strengths: &[Strength],
    labels: &Labels,
    holdout: &Holdout,
    replay: Option<&Replay<'_>>,
    progress: &dyn Fn(f64),
) -> Findings {
    let mut basis = Basis::new(fields, strengths, labels, holdout);
    basis.for_linear.truncate(JUDGED_FEATURES);
    let linear = Linear::new(holdout, &basis.for_linear);
    let mut search = Search {
        holdout,
        basis,
        linear,
        crosses: Vec::new(),
        pairs: Vec::new(),
        additions: 0,
        gained: 0.0,
        texts: Vec::new(),
        keys: Vec::new(),
        lengths: Vec::new(),
    };
    if holdout.rows() >= FEWEST_ROWS && search.basis.room >= 50 * labels.classes.len().max(10) {
        let rounds: [&dyn Fn(&mut Search<'_>); _] = [
            &|search| search.texts(fields, strengths),
            &|search| search.straighten(),
            &|search| search.cycles(),
            &|search| search.shapes(),
            &|search| search.crosses(),
            &|search| search.straighten(),
            &|search| search.combinations(),
            &|search| search.for_trees(),
        ];
        // Text, crosses and summaries are judged out of fold, where they see later rows.
        let in_time: [&dyn Fn(&mut Search<'_>); _] =
            [&|search| search.cycles(), &|search| search.shapes(), &|search| {
                replay.into_iter().for_each(|replay| search.windows(replay, fields, strengths))
            }];
        let rounds = if replay.is_some() { &in_time[..] } else { &rounds[..] };
        for (round, run) in rounds.iter().enumerate() {
            progress(round as f64 / rounds.len() as f64);
            run(&mut search);
        }
    }
    progress(1.0);

    let Search { basis: Basis { mut draft, calendars, .. }, additions, texts, keys, .. } = search;
    calendars.iter().flat_map(|calendar| calendar.entries()).for_each(|entry| draft.add(entry));
    let lacks_windows =
        |field: &&mut Field| field.role == Role::Category && !field.has_few && !keys.contains(&field.name);
    for field in fields.iter_mut().filter(|field| replay.is_some() && field.is_used()).filter(lacks_windows) {
        match holdout.rows() < FEWEST_ROWS {
            true => draft.add(Entry::new(Section::Encode, "target", &field.name)),
            false => field.object("no window of it paid on the latest rows"),
        }
    }
    let is_unread = |field: &&mut Field| field.role == Role::Text && field.is_used() && !texts.contains(&field.name);
    for field in fields.iter_mut().filter(is_unread) {
        match draft.is_empty() {
            true => draft.add(ideas::text_entry(field)),
            false if replay.is_some() => {
                field.object("its values seldom recur, and a `text` step would see later labels")
            }
            false if field.is_nameable => {
                field.object("it looks like an id, and its letters did not predict the target")
            }
            false => field.object("it is too long for categories, and its letters did not predict the target"),
        }
    }
    Findings { draft, additions }
}

struct Search<'a> {
    holdout: &'a Holdout,
    basis: Basis,
    linear: Linear<'a>,
    /// The crosses that have been taken.
    crosses: Vec<Grouping>,
    /// Those of two columns that have been tried.
    pairs: Vec<Grouping>,
    /// The columns whose letters have been taken.
    texts: Vec<String>,
    /// Those that have been given windows.
    keys: Vec<String>,
    /// The lengths of those texts, for the trees to judge.
    lengths: Vec<Idea>,
    additions: usize,
    /// What the linear judge has gained by its shapes, crosses and combinations.
    gained: f64,
}

impl Search<'_> {
    fn texts(&mut self, fields: &[Field], strengths: &[Strength]) {
        let is_text = |field: &Field| {
            field.role == Role::Text || (field.role == Role::Category && !field.is_code && field.is_wordy())
        };
        let columns: Vec<_> =
            fields.iter().zip(strengths).filter(|(field, _)| field.is_used() && is_text(field)).collect();
        let columns =
            strongest(&columns, TEXT.most, |(field, strength)| if field.role == Role::Text { 1.0 } else { **strength });
        let ideas: Vec<Idea> =
            columns.par_iter().with_max_len(1).map(|(field, _)| ideas::text(field, self.holdout)).collect();
        for ((field, _), idea) in columns.into_iter().zip(ideas) {
            let Some(verdict) = self.linear.judge(&idea) else { continue };
            let strength = self.holdout.explained_by(&idea.features);
            let note = TEXT.note(verdict, "linear").or_else(|| benefit_of_doubt(verdict, strength, self.holdout));
            if note.is_some_and(|note| self.take(&idea, note)) {
                self.learn(&idea.features);
                self.texts.push(field.name.clone());
                self.lengths.push(ideas::length(field));
                if let [values] = &idea.features[..] {
                    self.add_encoding(ideas::text_name(field), values);
                }
            }
        }
    }

    /// A model of classes bends its predictions to stay between 0 and 1. This lets the judge do so too,
    /// or it would take any idea that helped it to.
    fn straighten(&mut self) {
        if self.holdout.has_classes() {
            let powers = |values: Vec<f64>| [2, 3].map(|power| values.iter().map(|x| x.powi(power)).collect());
            let powers: Vec<Feature> = self.linear.predictions().flat_map(powers).collect();
            self.linear = self.linear.with(&powers);
        }
    }

    fn windows(&mut self, replay: &Replay<'_>, fields: &[Field], strengths: &[Strength]) {
        let offers = windows::ideas(replay, fields, strengths, self.holdout);
        let taken = self.choose(offers.iter().map(|(_, idea)| idea.clone()).collect(), WINDOW);
        let is_taken = |(_, idea): &(String, Idea)| taken.iter().any(|other| other.subject == idea.subject);
        self.keys = offers.into_iter().filter(is_taken).map(|(key, _)| key).collect();
    }

    fn cycles(&mut self) {
        for calendar in &mut self.basis.calendars {
            for part in &mut calendar.parts {
                let idea = Idea::new(part.name, Vec::new(), part.values[usize::from(part.is_chosen)..].to_vec());
                part.cyclic = self.linear.judge(&idea).and_then(|verdict| SHAPE.note(verdict, "linear"));
                if part.cyclic.is_some() {
                    part.is_chosen = true;
                    self.linear = self.linear.with(&idea.features);
                    self.basis.for_trees.extend(idea.features);
                    self.additions += 1;
                }
            }
        }
    }

    fn shapes(&mut self) {
        let quantities = self.basis.quantities.iter().filter(|quantity| quantity.origin != Origin::Encoding);
        let shapes = |quantity: &Quantity| {
            let levels = self.basis.groupings.iter().find(|grouping| grouping.columns[0] == quantity.name);
            ideas::shapes(quantity, levels.map(|grouping| &*grouping.key), self.holdout)
        };
        let ideas =
            strongest(quantities, 16, |quantity| quantity.strength).into_par_iter().flat_map_iter(shapes).collect();
        let for_trees = self.basis.for_trees.len();
        self.choose(ideas, SHAPE);
        // Trees find these shapes themselves.
        self.basis.for_trees.truncate(for_trees);
    }

    fn crosses(&mut self) {
        let pairs = CROSS_CELLS / (self.holdout.rows() * self.holdout.responses.len());
        let columns = strongest(&self.basis.groupings, (2 * pairs).isqrt().clamp(8, 16), |grouping| grouping.strength);
        let columns: Vec<Grouping> = columns.into_iter().cloned().collect();
        let pairs: Vec<_> = pairs_of(&columns).collect();
        self.pairs = pairs.into_par_iter().filter_map(|(first, second)| first.cross(second)).collect();
        self.take_crosses(self.pairs.clone(), PAIR);

        let triples =
            self.crosses.iter().take(3).flat_map(|pair| columns.iter().take(9).map(move |third| (pair, third)));
        let triples =
            triples.collect::<Vec<_>>().into_par_iter().filter_map(|(pair, third)| pair.cross(third)).collect();
        self.take_crosses(triples, TRIPLE);
    }

    fn take_crosses(&mut self, crosses: Vec<Grouping>, bar: Bar) {
        let ideas = crosses.into_par_iter().map(|cross| ideas::encoded(cross, self.holdout)).collect();
        for Idea { grouping, features, .. } in self.choose(ideas, bar) {
            if let (Some(cross), [values]) = (&grouping, &features[..]) {
                self.add_encoding(cross.name(), values);
            }
            self.crosses.extend(grouping);
        }
    }

    fn combinations(&mut self) {
        let of = |origin: Origin, count| {
            strongest(self.basis.quantities.iter().filter(move |it| it.origin == origin), count, |it| it.strength)
        };
        let quantities = [of(Origin::Measured, 6), of(Origin::Trend, 1), of(Origin::Encoding, 3)].concat();
        let mut offers = Vec::new();
        for (&left, &right) in pairs_of(&quantities).filter(|(left, _)| left.origin != Origin::Encoding) {
            offers.extend([
                (Operation::Product, left, right),
                (Operation::Ratio, left, right),
                (Operation::Ratio, right, left),
            ]);
        }
        let ideas = self.combine(offers);
        self.choose(ideas, COMBINATION);
    }

    fn for_trees(&mut self) {
        if !self.linear.has_skill() {
            return;
        }
        let holdout = self.holdout;
        let is_fine = |grouping: &&Grouping| grouping.is_category && grouping.key.size() > FEW;
        let keys = strongest(self.basis.groupings.iter().filter(is_fine), 10, |grouping| grouping.strength);
        let is_measured = |quantity: &&Quantity| matches!(quantity.origin, Origin::Measured | Origin::Trend);
        let quantities = strongest(self.basis.quantities.iter().filter(is_measured), 6, |quantity| quantity.strength);

        let is_taken = |pair: &&Grouping| self.crosses.iter().any(|cross| cross.columns == pair.columns);
        let pairs = self.pairs.iter().filter(|pair| pair.key.size() > 10 * FEW && !is_taken(pair)).take(20);
        let crosses: Vec<&Grouping> = self.crosses.iter().filter(is_fine).chain(pairs).collect();
        // Later rows are all past the mean time of their category.
        let lasts = |quantity: &&Quantity| holdout.clock.is_none() || quantity.origin != Origin::Trend;
        let summarised: Vec<&Quantity> = quantities.iter().copied().filter(lasts).collect();
        let Summaries { mut likely, others } = Summaries::new(&keys, &crosses, &summarised, holdout);
        likely.append(&mut self.lengths);
        let offers = pairs_of(&quantities).flat_map(|(&left, &right)| {
            [Operation::Difference, Operation::Ratio].map(|operation| (operation, left, right))
        });
        let combinations = self.combine(offers.collect());
        let ideas: Vec<&Idea> = likely.iter().chain(&others).chain(&combinations).collect();
        if ideas.is_empty() {
            return;
        }

        let (verdicts, together) = trees::judge(holdout, &self.basis.for_trees, &ideas);
        // Summaries gain a little each, so the evidence for all of them counts for every one.
        let do_pay = together.certainty >= SUMMARY.certainty;
        let strength = |idea: &Idea| holdout.explained_by_bins(&idea.features[0], 16);
        let judge = |(place, (&idea, verdict)): (usize, (&&Idea, Verdict))| {
            let bar = if do_pay && place < likely.len() + others.len() { SUMMARY } else { UNLIKELY };
            let doubt = || benefit_of_doubt(verdict, strength(likely.get(place)?), holdout);
            Some((idea.clone(), verdict, bar.after(self.gained).note(verdict, "trees").or_else(doubt)?))
        };
        let judged: Vec<_> = ideas.iter().zip(verdicts).enumerate().filter_map(judge).collect();
        for (idea, _, note) in strongest(&judged, SUMMARY.most, |(_, verdict, _)| verdict.gain) {
            self.take(idea, note.clone());
        }
    }

    /// The ideas among `offers` that the spec does not have yet.
    fn combine(&self, offers: Vec<(Operation, &Quantity, &Quantity)>) -> Vec<Idea> {
        let ideas = offers
            .into_par_iter()
            .filter_map(|(operation, left, right)| ideas::combined(operation, left, right, self.holdout));
        ideas.filter(|idea| !self.basis.draft.has(&idea.entries[0])).collect()
    }

    fn add_encoding(&mut self, name: String, values: &Feature) {
        let strength = self.holdout.explained_by(std::slice::from_ref(values));
        self.basis.quantities.push(Quantity { name, values: values.clone(), strength, origin: Origin::Encoding });
    }

    /// Takes the best of `ideas` for the linear judge, then the best beside that, and so on.
    ///
    /// An idea seldom gains by another's being taken, so it is judged again only once its last verdict leads.
    fn choose(&mut self, ideas: Vec<Idea>, bar: Bar) -> Vec<Idea> {
        let judge = |linear: &Linear<'_>, idea: Idea, taken: usize| {
            linear.judge(&idea).filter(|verdict| verdict.gain >= bar.gain).map(|verdict| (verdict, taken, idea))
        };
        let mut queue: Vec<_> = ideas.into_par_iter().filter_map(|idea| judge(&self.linear, idea, 0)).collect();
        let mut taken: Vec<Idea> = Vec::new();
        while taken.len() < bar.most {
            queue.sort_by(|a, b| a.0.gain.total_cmp(&b.0.gain));
            let Some((verdict, taken_then, idea)) = queue.pop() else { break };
            if taken_then < taken.len() {
                queue.extend(judge(&self.linear, idea, taken.len()));
            } else if bar.after(self.gained).note(verdict, "linear").is_some_and(|note| self.take(&idea, note)) {
                self.gained += verdict.gain;
                self.learn(&idea.features);
                queue.retain(|(.., other)| other.subject != idea.subject);
                taken.push(idea);
            }
        }
        taken
    }

    /// Gives both judges more `features`.
    fn learn(&mut self, features: &[Feature]) {
        self.linear = self.linear.with(features);
        self.basis.for_trees.extend_from_slice(features);
    }

    /// Adds `idea` to the spec, unless a name that it needs is in use.
    fn take(&mut self, idea: &Idea, note: String) -> bool {
        let is_admitted = self.basis.draft.admits(&idea.entries);
        if let (true, [first, others @ ..]) = (is_admitted, &idea.entries[..]) {
            let entries = [first.clone().noting(note)].into_iter().chain(others.iter().cloned());
            entries.for_each(|entry: Entry| self.basis.draft.add(entry));
            self.additions += 1;
        }
        is_admitted
    }
}

/// Each pair of `items`, those of the earliest first.
fn pairs_of<T>(items: &[T]) -> impl Iterator<Item = (&T, &T)> {
    items.iter().enumerate().flat_map(move |(at, second)| items[..at].iter().map(move |first| (first, second)))
}
