//! Instructions, and the operation that each stands for.
//!
//! Fits store instructions, so what a name means for some types never changes.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt::Write;

use hashbrown::HashSet;

use super::lanes::{map, numbers, present, slices, text_at, truths, written, zip};
use super::numbers::{self as math, TENS, finite};
use super::texts::{self, whole};
use super::times::Unit;
use super::{choices, conversions, like, regexes};
use crate::error::{Reason, Result};
use crate::frame::ValueType::{self, Number, Text, Time};
use crate::frame::{self, Column, Texts};

/// Where a value is kept: a program's columns come first, and then each instruction's result.
pub type Register = u32;

/// One operation on some earlier values.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Instruction {
    #[prost(string, tag = 1)]
    pub operation: String,
    #[prost(uint32, repeated, tag = 2)]
    pub operands: Vec<Register>,
    /// Its constants.
    #[prost(double, repeated, tag = 3)]
    pub numbers: Vec<f64>,
    #[prost(string, repeated, tag = 4)]
    pub texts: Vec<String>,
}

/// Computes so many rows from the operands.
type Compute = dyn Fn(&[&Column<'_>], usize) -> Result<Column<'static>> + Send + Sync;

/// How an instruction gets its result.
pub enum Operation {
    /// One text for every row.
    Constant(Texts),
    Compute(Box<Compute>),
}

impl Operation {
    /// The result for so many `rows`.
    #[inline]
    pub fn run(&self, operands: &[&Column<'_>], rows: usize) -> Result<Column<'_>> {
        match self {
            Self::Constant(text) => Ok(Column::Texts(Cow::Borrowed(text))),
            Self::Compute(compute) => compute(operands, rows),
        }
    }
}

/// An operation, and the type of its result.
pub type Linked = (Operation, ValueType);

/// The operation of `instruction`, whose operands have these `types`.
pub fn link(instruction: &Instruction, types: &[ValueType]) -> Result<Linked> {
    let name = instruction.operation.as_str();
    let text = instruction.texts.first().map(String::as_str);
    let without_constants = || of_numbers(name, types).or(of_texts(name, types)).or(of_any(name, types));
    Ok(match (name, types, &instruction.numbers[..], text) {
        ("number", [], &[number], _) => giving(Number, move |_, rows| Column::Numbers(vec![number; rows].into())),
        ("text", [], _, text) => (Operation::Constant([text].into_iter().collect()), Text),
        ("time", [], _, text) => {
            let time = text.and_then(conversions::read_time);
            giving(Time, move |_, rows| times(rows, |_| time))
        }
        ("to_integer", [Number], &[bound], _) => unary(move |x| math::to_integer(x, bound)),
        ("is_among", [Number], listed, _) => {
            let mut listed: Vec<f64> = listed.iter().map(|number| number + 0.0).collect();
            listed.sort_by(f64::total_cmp);
            unary(move |x| math::truth(x, x, listed.binary_search_by(|other| other.total_cmp(&(x + 0.0))).is_ok()))
        }
        ("is_among", [Text], ..) => {
            let listed: HashSet<String> = instruction.texts.iter().cloned().collect();
            text_to_number(move |text| Some(listed.contains(text).into()))
        }
        ("like", [Text, Text], _, escape) => {
            let escape = like::escape_character(escape)?;
            fallible(Number, move |operands, rows| like::like(operands[0], operands[1], escape, rows))
        }
        ("regexp_extract", [Text], &[group @ 0.0..=9.0], Some(pattern)) => {
            let regex = regexes::compile(pattern)?;
            giving(Text, move |operands, rows| regexes::extract(&regex, group as usize, operands[0], rows))
        }
        ("date_diff", [Time, Time], _, Some(unit)) => {
            let unit = Unit::named(unit)?;
            giving(Number, move |operands, rows| {
                let [start, end] = [0, 1].map(|place| operands[place].times());
                numbers(rows, |row| unit.between(start[row], end[row]))
            })
        }
        ("refuse", &[Number, Number | Text, kind @ (Number | Time)], _, Some(wanted)) => {
            let wanted = wanted.to_owned();
            fallible(kind, move |operands, _| choices::refuse(operands[0].numbers(), operands[1], operands[2], &wanted))
        }
        _ => without_constants().ok_or_else(|| Reason::Damaged.because("the program has an unknown instruction"))?,
    })
}

fn of_numbers(name: &str, types: &[ValueType]) -> Option<Linked> {
    Some(match (name, types) {
        ("negate", [Number]) => unary(|x| -x),
        ("abs", [Number]) => unary(f64::abs),
        ("sign", [Number]) => unary(math::sign),
        ("floor", [Number]) => unary(f64::floor),
        ("ceil", [Number]) => unary(f64::ceil),
        ("round", [Number]) => unary(f64::round),
        ("sqrt", [Number]) => unary(f64::sqrt),
        ("exp", [Number]) => unary(|x| finite(libm::exp(x))),
        ("ln", [Number]) => unary(|x| finite(libm::log(x))),
        ("sin", [Number]) => unary(libm::sin),
        ("cos", [Number]) => unary(libm::cos),
        ("to_real", [Number]) => unary(|x| finite(f64::from(x as f32))),
        ("to_truth", [Number]) => unary(|x| math::truth(x, x, x != 0.0)),
        ("not", [Number]) => unary(|x| 1.0 - x),
        ("is_true", [Number]) => unary(|x| f64::from(x == 1.0)),
        ("add", [Number, Number]) => binary(|x, y| finite(x + y)),
        ("subtract", [Number, Number]) => binary(|x, y| finite(x - y)),
        ("multiply", [Number, Number]) => binary(|x, y| finite(x * y)),
        ("divide", [Number, Number]) => binary(|x, y| finite(x / y)),
        ("remainder", [Number, Number]) => binary(math::remainder),
        ("pow", [Number, Number]) => binary(math::pow),
        ("atan2", [Number, Number]) => binary(libm::atan2),
        ("round", [Number, Number]) => {
            let tens = &*TENS;
            binary(move |x, digits| math::round(x, digits, tens))
        }
        ("and", [Number, Number]) => binary(math::and),
        ("or", [Number, Number]) => binary(math::or),
        ("spell_number", [Number]) => number_to_text(conversions::spell_number),
        ("spell_plainly", [Number]) => number_to_text(conversions::spell_plainly),
        ("spell_truth", [Number]) => number_to_text(|x, into| into.push_str(if x == 0.0 { "false" } else { "true" })),
        _ => return None,
    })
}

fn of_texts(name: &str, types: &[ValueType]) -> Option<Linked> {
    Some(match (name, types) {
        ("length", [Text]) => text_to_number(|text| Some(texts::length(text) as f64)),
        ("read_number", [Text]) => text_to_number(conversions::read_number),
        ("read_truth", [Text]) => text_to_number(|text| conversions::read_truth(text).map(f64::from)),
        ("read_time", [Text]) => giving(Time, |operands, rows| {
            let text = text_at(operands[0]);
            times(rows, |row| conversions::read_time(text(row)?))
        }),
        ("is_blank", [Text]) => giving(Number, |operands, rows| {
            let text = text_at(operands[0]);
            truths(rows, |row| Some(text(row).is_none_or(conversions::is_blank)))
        }),
        // A constant stays one, which spares `ILIKE` reading its pattern in every row.
        ("lower", [Text]) => giving(Text, |operands, _| texts::lower(operands[0].texts())),
        ("upper", [Text]) => giving(Text, |operands, _| texts::upper(operands[0].texts())),
        ("left", [Text, Number]) => cutting(texts::left),
        ("right", [Text, Number]) => cutting(texts::right),
        ("substr", [Text, Number]) => cutting(|text, position| texts::substring(text, position, None)),
        ("substr", [Text, Number, Number]) => giving(Text, |operands, rows| {
            let text = text_at(operands[0]);
            let [positions, counts] = [1, 2].map(|place| operands[place].numbers());
            slices(rows, |row| Some(texts::substring(text(row)?, whole(positions[row])?, Some(whole(counts[row])?))))
        }),
        ("split_part", [Text, Text, Number]) => giving(Text, |operands, rows| {
            let [text, separator] = [0, 1].map(|place| text_at(operands[place]));
            let positions = operands[2].numbers();
            slices(rows, |row| Some(texts::split_part(text(row)?, separator(row)?, whole(positions[row])?)))
        }),
        ("replace", [Text, Text, Text]) => fallible(Text, texts::replace),
        ("concatenate", [Text, Text]) => {
            fallible(Text, |operands, rows| texts::concatenate(operands[0], operands[1], rows))
        }
        _ => return None,
    })
}

fn of_any(name: &str, types: &[ValueType]) -> Option<Linked> {
    let comparing =
        |order| giving(Number, move |operands, rows| choices::compare(operands[0], order, operands[1], rows));
    Some(match (name, types) {
        ("is_null", [_]) => giving(Number, |operands, rows| choices::is_null(operands[0], rows)),
        ("equal", [left, right]) if left == right => comparing(Ordering::Equal),
        ("less", [left, right]) if left == right => comparing(Ordering::Less),
        ("choose", &[Number, then, otherwise]) if then == otherwise => {
            giving(then, |operands, _| choices::choose(operands[0].numbers(), operands[1], operands[2]))
        }
        ("to_date", [Time]) => {
            giving(Time, |operands, rows| times(rows, |row| conversions::to_date(operands[0].times()[row])))
        }
        ("spell_date", [Time]) => time_to_text(|clock, into| _ = write!(into, "{}", clock.date())),
        ("spell_time", [Time]) => time_to_text(|clock, into| _ = write!(into, "{} {}", clock.date(), clock.time())),
        _ => return None,
    })
}

/// What an operation can be made of.
trait Shared: Send + Sync + 'static {}

impl<T: Send + Sync + 'static> Shared for T {}

fn fallible(kind: ValueType, compute: impl Fn(&[&Column<'_>], usize) -> Result<Column<'static>> + Shared) -> Linked {
    (Operation::Compute(Box::new(compute)), kind)
}

fn giving(kind: ValueType, compute: impl Fn(&[&Column<'_>], usize) -> Column<'static> + Shared) -> Linked {
    fallible(kind, move |operands, rows| Ok(compute(operands, rows)))
}

fn unary(compute: impl Fn(f64) -> f64 + Shared) -> Linked {
    giving(Number, move |operands, _| map(operands[0].numbers(), &compute))
}

fn binary(compute: impl Fn(f64, f64) -> f64 + Shared) -> Linked {
    giving(Number, move |operands, _| zip(operands[0].numbers(), operands[1].numbers(), &compute))
}

fn text_to_number(compute: impl Fn(&str) -> Option<f64> + Shared) -> Linked {
    giving(Number, move |operands, rows| {
        let text = text_at(operands[0]);
        numbers(rows, |row| compute(text(row)?))
    })
}

fn number_to_text(write: impl Fn(f64, &mut String) + Shared) -> Linked {
    giving(Text, move |operands, _| written(operands[0].numbers().iter().copied().map(present), &write))
}

fn time_to_text(write: impl Fn(jiff::civil::DateTime, &mut String) + Shared) -> Linked {
    giving(Text, move |operands, _| written(operands[0].times().iter().map(|time| time.clock()), &write))
}

fn cutting(cut: impl Fn(&str, i64) -> &str + Shared) -> Linked {
    giving(Text, move |operands, rows| {
        let text = text_at(operands[0]);
        let counts = operands[1].numbers();
        slices(rows, |row| Some(cut(text(row)?, whole(counts[row])?)))
    })
}

fn times(rows: usize, time: impl Fn(usize) -> Option<frame::Time>) -> Column<'static> {
    Column::Times((0..rows).map(|row| time(row).unwrap_or(frame::Time::MISSING)).collect())
}
