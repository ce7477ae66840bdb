//! The functions that an expression can call.

use std::ops::RangeInclusive;

use super::types::Type::{self, Integer, Number, Text, Time, Truth};

/// A function, or an operator that behaves as one.
#[derive(Debug)]
pub struct Function {
    /// Its name, which is also that of its operation unless the compiler builds it from others.
    pub name: &'static str,
    pub form: Form,
}

/// What a function takes and gives.
#[derive(Debug, Clone, Copy)]
pub enum Form {
    /// Arguments of these types, of which so many are `optional` at the end.
    Fixed { takes: &'static [Type], optional: usize, gives: Type },
    /// Arguments of any one type, which it also gives.
    Alike { fewest: usize, most: usize },
}

const fn fixed(name: &'static str, takes: &'static [Type], gives: Type) -> Function {
    Function { name, form: Form::Fixed { takes, optional: 0, gives } }
}

const fn last_optional(name: &'static str, takes: &'static [Type], gives: Type) -> Function {
    Function { name, form: Form::Fixed { takes, optional: 1, gives } }
}

const fn variadic(name: &'static str) -> Function {
    Function { name, form: Form::Alike { fewest: 1, most: usize::MAX } }
}

pub const NEGATE: Function = fixed("negate", &[Number], Number);
pub const PLUS: Function = fixed("plus", &[Number], Number);
pub const NOT: Function = fixed("not", &[Truth], Truth);
pub const IS_TRUE: Function = fixed("is_true", &[Truth], Truth);
/// The text, the pattern, and its escape character.
pub const LIKE: Function = last_optional("like", &[Text, Text, Text], Truth);
pub const LOWER: Function = fixed("lower", &[Text], Text);
pub const SUBSTR: Function = last_optional("substr", &[Text, Number, Number], Text);

static NAMED: [Function; 26] = [
    variadic("coalesce"),
    Function { name: "nullif", form: Form::Alike { fewest: 2, most: 2 } },
    variadic("least"),
    variadic("greatest"),
    fixed("abs", &[Number], Number),
    fixed("sign", &[Number], Integer),
    fixed("floor", &[Number], Number),
    fixed("ceil", &[Number], Number),
    last_optional("round", &[Number, Number], Number),
    fixed("sqrt", &[Number], Number),
    fixed("pow", &[Number, Number], Number),
    fixed("exp", &[Number], Number),
    fixed("ln", &[Number], Number),
    fixed("sin", &[Number], Number),
    fixed("cos", &[Number], Number),
    fixed("atan2", &[Number, Number], Number),
    fixed("pi", &[], Number),
    LOWER,
    fixed("upper", &[Text], Text),
    fixed("length", &[Text], Integer),
    fixed("left", &[Text, Number], Text),
    fixed("right", &[Text, Number], Text),
    fixed("replace", &[Text, Text, Text], Text),
    fixed("split_part", &[Text, Text, Number], Text),
    last_optional("regexp_extract", &[Text, Text, Number], Text),
    fixed("date_diff", &[Text, Time, Time], Integer),
];

impl Function {
    /// The function that SQL calls `name`, in any case.
    pub fn named(name: &str) -> Option<&'static Self> {
        let name = name.to_ascii_lowercase();
        let name = match name.as_str() {
            "ceiling" => "ceil",
            "power" => "pow",
            "datediff" => "date_diff",
            name => name,
        };
        NAMED.iter().find(|function| function.name == name)
    }

    /// The name of every function, sorted.
    pub fn names() -> Vec<&'static str> {
        let mut names: Vec<_> = NAMED.iter().chain([&SUBSTR]).map(|function| function.name).collect();
        names.sort_unstable();
        names
    }

    /// How many arguments it takes.
    pub fn arity(&self) -> RangeInclusive<usize> {
        match self.form {
            Form::Fixed { takes, optional, .. } => takes.len() - optional..=takes.len(),
            Form::Alike { fewest, most } => fewest..=most,
        }
    }
}
