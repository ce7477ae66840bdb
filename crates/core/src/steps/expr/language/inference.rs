//! Finds how each column is read, from how the expression uses it.
//!
//! Columns that are compared or that stand in for each other form a group, which pools its clues.
//! Nothing is refused here but a column with no clue: the compiler finds each use that does not fit.

use super::fault::{Checked, Fault};
use super::functions::Form;
use super::terms::{Case, Cast, Mention, Operator, Shape, Term, Tree};
use super::types::Type;
use crate::frame::{Time, ValueType};

/// How an expression reads a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// As this type.
    Plain(ValueType),
    /// As text that spells a truth, so that `yes` and `Y` do as well as `true` and `1`.
    Truth,
    /// Only for `IS NULL`, so any type would do.
    Presence,
}

impl Reading {
    /// The type of the input behind it.
    pub fn input(self) -> ValueType {
        if let Self::Plain(kind) = self { kind } else { ValueType::Text }
    }
}

/// The reading of each column of `tree`. `given` is the type that each already has, if any.
///
/// Given the inputs of its own answer, it gives that answer again.
pub fn infer(tree: &Tree, given: &[Option<ValueType>]) -> Checked<Vec<Reading>> {
    let clues = |given: &Option<ValueType>| match given {
        Some(ValueType::Text | ValueType::Category) => Clues { as_text: true, ..Clues::default() },
        &used => Clues { used, ..Clues::default() },
    };
    let mut inference = Inference {
        leaders: (0..given.len()).collect(),
        clues: given.iter().map(clues).collect(),
        has_value_used: vec![false; given.len()],
    };
    inference.walk(&tree.root);
    let reading = |(column, mention): (usize, &Mention)| {
        let group = inference.group(column);
        match (given[column], inference.clues[group].reading()) {
            (Some(kind @ (ValueType::Number | ValueType::Time)), _) => Ok(Reading::Plain(kind)),
            _ if !inference.has_value_used[column] => Ok(Reading::Presence),
            (Some(_), Some(Reading::Truth)) => Ok(Reading::Truth),
            (Some(_), _) => Ok(Reading::Plain(ValueType::Text)),
            (None, reading) => reading.ok_or_else(|| doubtful(mention)),
        }
    };
    tree.columns.iter().enumerate().map(reading).collect()
}

fn doubtful(Mention { name, at, .. }: &Mention) -> Fault {
    Fault::new(*at, format_args!("nothing shows whether {name:?} holds numbers, text or times"))
        .remedy(format_args!("Say so with CAST({name:?} AS DOUBLE), or VARCHAR, BOOLEAN or TIMESTAMP"))
}

/// What is known of a group, the strongest clue first.
#[derive(Debug, Clone, Copy, Default)]
struct Clues {
    /// The first use that takes only one type.
    used: Option<ValueType>,
    /// It meets a literal in quotes that is no date.
    meets_text: bool,
    as_truth: bool,
    /// It is turned into text, as any type can be.
    as_text: bool,
    cast_to_number: bool,
    cast_to_time: bool,
    /// It meets a literal such as `'2026-03-31'`.
    meets_date: bool,
}

impl Clues {
    fn of_use(kind: Type) -> Self {
        match kind {
            Type::Null => Self::default(),
            Type::Truth => Self { as_truth: true, ..Self::default() },
            kind => Self { used: Some(kind.held_as()), ..Self::default() },
        }
    }

    fn of_cast(cast: &Cast) -> Self {
        match cast.to.gives() {
            // A cell that is not of its input's type would be refused before `TRY_CAST` saw it.
            kind if cast.is_lenient || kind == Type::Text => Self { as_text: true, ..Self::default() },
            Type::Truth => Self { as_truth: true, ..Self::default() },
            Type::Date | Type::Time => Self { cast_to_time: true, ..Self::default() },
            _ => Self { cast_to_number: true, ..Self::default() },
        }
    }

    fn of_literal(text: &str) -> Self {
        let is_date = text.as_bytes().get(4) == Some(&b'-') && Time::parse(text).is_some();
        Self { meets_text: !is_date, meets_date: is_date, ..Self::default() }
    }

    fn add(&mut self, more: Self) {
        self.used = self.used.or(more.used);
        self.meets_text |= more.meets_text;
        self.as_truth |= more.as_truth;
        self.as_text |= more.as_text;
        self.cast_to_number |= more.cast_to_number;
        self.cast_to_time |= more.cast_to_time;
        self.meets_date |= more.meets_date;
    }

    fn reading(self) -> Option<Reading> {
        Some(Reading::Plain(match self {
            Self { used: Some(kind), .. } => kind,
            Self { meets_text: true, .. } => ValueType::Text,
            Self { as_truth: true, cast_to_number: false, cast_to_time: false, .. } => return Some(Reading::Truth),
            Self { as_text: true, .. } | Self { cast_to_number: true, cast_to_time: true, .. } => ValueType::Text,
            Self { cast_to_number: true, .. } => ValueType::Number,
            Self { cast_to_time: true, .. } | Self { meets_date: true, .. } => ValueType::Time,
            _ => return None,
        }))
    }
}

/// What a term tells the columns that it meets.
#[derive(Clone, Copy)]
enum Guess {
    /// It has the type of this column.
    Like(usize),
    Shows(Clues),
}

impl From<Type> for Guess {
    fn from(kind: Type) -> Self {
        Self::Shows(Clues::of_use(kind))
    }
}

struct Inference {
    /// A forest in which each column leads to the first of its group.
    leaders: Vec<usize>,
    /// By group.
    clues: Vec<Clues>,
    /// Whether each column is used for more than `IS NULL`.
    has_value_used: Vec<bool>,
}

impl Inference {
    fn walk(&mut self, term: &Term) -> Guess {
        match &term.shape {
            Shape::Column(column) => {
                self.has_value_used[*column] = true;
                Guess::Like(*column)
            }
            Shape::Null => Type::Null.into(),
            Shape::Number(_, kind) => (*kind).into(),
            Shape::Text(text) => Guess::Shows(Clues::of_literal(text)),
            Shape::Call(function, arguments) => match function.form {
                Form::Alike { .. } => self.alike(Type::Null.into(), arguments),
                Form::Fixed { takes, gives, .. } => {
                    takes.iter().zip(arguments).for_each(|(&kind, argument)| _ = self.alike(kind.into(), [argument]));
                    gives.into()
                }
            },
            Shape::Chain(first, rest) => {
                let first = self.walk(first);
                rest.iter().fold(first, |left, (operator, right)| self.operate(left, *operator, right))
            }
            Shape::IsNull(operand) => {
                if !matches!(operand.shape, Shape::Column(_)) {
                    self.walk(operand);
                }
                Type::Truth.into()
            }
            Shape::In(subject, list) => self.compare([&**subject].into_iter().chain(list)),
            Shape::Between(parts) => self.compare(&**parts),
            Shape::Case(case) => self.case(case),
            Shape::Cast(cast) => {
                self.alike(Guess::Shows(Clues::of_cast(cast)), [&cast.operand]);
                cast.to.gives().into()
            }
        }
    }

    fn operate(&mut self, left: Guess, operator: Operator, right: &Term) -> Guess {
        let (each, gives) = match operator {
            Operator::Comparison(_) => {
                self.alike(left, [right]);
                return Type::Truth.into();
            }
            Operator::Arithmetic(_) => (Type::Number.into(), Type::Number),
            Operator::And | Operator::Or => (Type::Truth.into(), Type::Truth),
            Operator::Concatenate => (Guess::Shows(Clues { as_text: true, ..Clues::default() }), Type::Text),
        };
        self.meet(left, each);
        self.alike(each, [right]);
        gives.into()
    }

    fn compare<'t>(&mut self, terms: impl IntoIterator<Item = &'t Term>) -> Guess {
        self.alike(Type::Null.into(), terms);
        Type::Truth.into()
    }

    fn case(&mut self, Case { subject, branches, otherwise }: &Case) -> Guess {
        let whens = branches.iter().map(|(when, _)| when);
        match subject {
            Some(subject) => _ = self.compare([subject].into_iter().chain(whens)),
            None => whens.for_each(|when| _ = self.alike(Type::Truth.into(), [when])),
        }
        self.alike(Type::Null.into(), branches.iter().map(|(_, then)| then).chain([otherwise]))
    }

    /// Takes `terms` to be of one type with `first`.
    fn alike<'t>(&mut self, first: Guess, terms: impl IntoIterator<Item = &'t Term>) -> Guess {
        terms.into_iter().fold(first, |so_far, term| {
            let next = self.walk(term);
            self.meet(so_far, next)
        })
    }

    fn meet(&mut self, left: Guess, right: Guess) -> Guess {
        match (left, right) {
            (Guess::Shows(mut clues), Guess::Shows(more)) => {
                clues.add(more);
                Guess::Shows(clues)
            }
            (Guess::Like(column), Guess::Shows(more)) | (Guess::Shows(more), Guess::Like(column)) => {
                let group = self.group(column);
                self.clues[group].add(more);
                Guess::Like(column)
            }
            (Guess::Like(left), Guess::Like(right)) => {
                let groups = [self.group(left), self.group(right)];
                self.leaders[groups[1]] = groups[0];
                self.meet(Guess::Like(left), Guess::Shows(self.clues[groups[1]]))
            }
        }
    }

    fn group(&mut self, mut column: usize) -> usize {
        while self.leaders[column] != column {
            self.leaders[column] = self.leaders[self.leaders[column]];
            column = self.leaders[column];
        }
        column
    }
}
