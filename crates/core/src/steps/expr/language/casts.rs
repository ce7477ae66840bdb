//! Turns a value of one type into another: where a `CAST` asks, and where its use does.

use super::emitter::{Emitter, Operand};
use super::fault::{Checked, Fault};
use super::terms::{Mention, Shape};
use super::types::{CastType, Type};
use crate::frame::ValueType;
use crate::steps::expr::machine::{Register, spells};

/// `operand` as the `wanted` type, if that takes no `CAST`. `columns` are named in errors.
pub fn coerce<'t>(
    emitter: &mut Emitter,
    operand: Operand<'t>,
    wanted: Type,
    columns: &[Mention],
) -> Checked<Operand<'t>> {
    let at = operand.term.at;
    let register = match (operand.quoted(), operand.kind) {
        (Some(text), _) if !spells(text, wanted.held_as(), wanted == Type::Truth) => {
            return Err(Fault::new(at, format_args!("this text stands for {}, and does not spell one", wanted.noun()))
                .remedy("To compare as text, put the other side in CAST(… AS VARCHAR)"));
        }
        (None, kind) if kind != Type::Null && kind.held_as() != wanted.held_as() => {
            let subject = match operand.term.shape {
                Shape::Column(column) => format!("{:?} is read as", columns[column].name),
                _ => "this is".to_owned(),
            };
            return Err(Fault::new(at, format_args!("{subject} {}, where {} is needed", kind.noun(), wanted.noun()))
                .remedy(match can_cast(kind, wanted) {
                    true => format!("Put it in CAST(… AS {})", wanted.sql()),
                    false => "Use date_diff to get a number from times, and CAST to say what a column holds".to_owned(),
                }));
        }
        _ => convert(emitter, operand, wanted),
    };
    Ok(Operand { register, kind: wanted, ..operand })
}

/// `CAST`, or `TRY_CAST` if it `is_lenient`.
pub fn cast(emitter: &mut Emitter, operand: Operand<'_>, to: CastType, is_lenient: bool) -> Checked<Register> {
    let from = operand.kind;
    if !can_cast(from, to.gives()) {
        return Err(Fault::new(operand.term.at, format_args!("{} cannot be cast to {}", from.noun(), to.noun()))
            .remedy("Use date_diff to get a number from times, and a `date` step to read them"));
    }
    let is_truth = to.gives() == Type::Truth;
    if !is_lenient && operand.quoted().is_some_and(|text| !spells(text, to.gives().held_as(), is_truth)) {
        return Err(Fault::new(operand.term.at, format_args!("this text does not spell {}", to.noun())));
    }
    let converted = convert(emitter, operand, to.gives());
    let result = match to {
        CastType::Plain(kind) if from != Type::Text || kind == Type::Text || operand.quoted().is_some() => {
            return Ok(converted);
        }
        CastType::Plain(_) => converted,
        CastType::Real => emitter.emit("to_real", &[converted]),
        CastType::Integer(bits) => {
            // DuckDB takes half of a number to the even side, and half of a text away from zero.
            let whole = if from == Type::Text { emitter.emit("round", &[converted]) } else { converted };
            emitter.emit_with("to_integer", &[whole], &[(1u64 << (bits - 1)) as f64], &[])
        }
    };
    if is_lenient {
        return Ok(result);
    }
    let is_missing = emitter.emit("is_null", &[result]);
    let is_suspect = emitter.where_reached(is_missing);
    Ok(emitter.emit_with("refuse", &[is_suspect, operand.register, result], &[], &[&to.noun()]))
}

/// `operand` as text, which every type has. A column's numbers are spelled as its cells would be.
pub fn spell(emitter: &mut Emitter, operand: Operand<'_>) -> Register {
    convert(emitter, operand, Type::Text)
}

fn can_cast(from: Type, to: Type) -> bool {
    let held = [from.held_as(), to.held_as()];
    from == Type::Null || held[0] == held[1] || held.contains(&ValueType::Text)
}

/// `operand` as a type that it [can be cast](can_cast) to, or missing where it has no such value.
fn convert(emitter: &mut Emitter, Operand { register, kind, term }: Operand<'_>, to: Type) -> Register {
    let is_column = matches!(term.shape, Shape::Column(_));
    let operations: &[&str] = match (kind, to) {
        _ if kind == to => &[],
        (Type::Null, _) => return emitter.null(to),
        (Type::Text, Type::Date | Type::Time) if let Shape::Text(text) = &term.shape => {
            let time = emitter.emit_with("time", &[], &[], &[text]);
            return if to == Type::Date { emitter.emit("to_date", &[time]) } else { time };
        }
        (Type::Text, Type::Truth) => &["read_truth"],
        (Type::Text, Type::Date) => &["read_time", "to_date"],
        (Type::Text, Type::Time) => &["read_time"],
        (Type::Text, _) => &["read_number"],
        (Type::Truth, Type::Text) => &["spell_truth"],
        (Type::Number, Type::Text) if !is_column => &["spell_number"],
        (Type::Integer | Type::Number, Type::Text) => &["spell_plainly"],
        (Type::Date, Type::Text) => &["spell_date"],
        (Type::Time, Type::Text) => &["spell_time"],
        (Type::Time, Type::Date) => &["to_date"],
        (_, Type::Truth) => &["to_truth"],
        _ => &[],
    };
    operations.iter().fold(register, |value, operation| emitter.emit(operation, &[value]))
}
