//! Checks the types of an expression whose columns' types are known, and writes its program.

use std::f64::consts::PI;

use super::casts::{cast, coerce, spell};
use super::emitter::{Emitter, Operand};
use super::fault::{Checked, Fault, Locate};
use super::functions::{Form, Function};
use super::inference::Reading;
use super::terms::{Case, Comparison, Mention, Operator, Shape, Term, Tree};
use super::types::{CastType, Type};
use crate::frame::ValueType;
use crate::steps::expr::machine::{Draft, Program, Register, check_like};

/// The program of `tree`, whose columns are read in these ways.
pub fn compile(tree: &Tree, readings: &[Reading]) -> Checked<Program> {
    let draft = Draft::new(readings.iter().map(|reading| reading.input()).collect());
    let mut compiler = Compiler { emitter: Emitter { draft, reached: None }, columns: &tree.columns, readings };
    let result = compiler.term(&tree.root)?.register;
    Ok(compiler.emitter.draft.finish(result))
}

struct Compiler<'a> {
    emitter: Emitter,
    columns: &'a [Mention],
    readings: &'a [Reading],
}

/// What a term comes to.
type Typed = (Register, Type);

impl Compiler<'_> {
    fn term<'t>(&mut self, term: &'t Term) -> Checked<Operand<'t>> {
        // What a term finds out about the rows that are reached holds only inside it.
        let reached = self.emitter.reached;
        let (register, kind) = match &term.shape {
            Shape::Column(column) => self.column(*column, term)?,
            Shape::Null => (self.emitter.null(Type::Null), Type::Null),
            Shape::Number(number, kind) => (self.emitter.number(*number), *kind),
            Shape::Text(text) => (self.emitter.emit_with("text", &[], &[], &[text]), Type::Text),
            Shape::Call(function, arguments) => self.call(function, arguments)?,
            Shape::Chain(first, rest) => self.chain(first, rest, term)?,
            Shape::IsNull(operand) => (self.is_null(operand)?, Type::Truth),
            Shape::In(subject, list) => (self.is_in(subject, list)?, Type::Truth),
            Shape::Between(parts) => (self.between(parts)?, Type::Truth),
            Shape::Case(case) => self.case(case)?,
            Shape::Cast(written) => {
                let operand = self.term(&written.operand)?;
                (cast(&mut self.emitter, operand, written.to, written.is_lenient)?, written.to.gives())
            }
        };
        self.emitter.reached = reached;
        Ok(Operand { register, kind, term })
    }

    fn terms<'t>(&mut self, terms: impl IntoIterator<Item = &'t Term>) -> Checked<Vec<Operand<'t>>> {
        terms.into_iter().map(|term| self.term(term)).collect()
    }

    fn coerce(&mut self, operand: Operand<'_>, wanted: Type) -> Checked<Register> {
        Ok(coerce(&mut self.emitter, operand, wanted, self.columns)?.register)
    }

    /// `operands` as one type. A literal in quotes takes that of the others.
    fn alike<'t>(&mut self, operands: &[Operand<'t>]) -> Checked<Vec<Operand<'t>>> {
        let others = operands.iter().filter(|operand| operand.quoted().is_none());
        let shared = others.fold(Type::Null, |shared, operand| shared.join(operand.kind).unwrap_or(shared));
        let kind = match shared {
            _ if operands.iter().all(|operand| operand.quoted().is_none()) => shared,
            Type::Null => Type::Text,
            Type::Integer => Type::Number,
            shared => shared,
        };
        operands.iter().map(|&operand| coerce(&mut self.emitter, operand, kind, self.columns)).collect()
    }

    fn column(&mut self, column: usize, term: &Term) -> Checked<Typed> {
        let register = column as Register;
        Ok(match self.readings[column] {
            Reading::Plain(ValueType::Number) => (register, Type::Number),
            Reading::Plain(ValueType::Time) => (register, Type::Time),
            Reading::Plain(_) | Reading::Presence => (register, Type::Text),
            Reading::Truth => {
                let text = Operand { register, kind: Type::Text, term };
                (cast(&mut self.emitter, text, CastType::Plain(Type::Truth), false)?, Type::Truth)
            }
        })
    }

    fn is_null(&mut self, operand: &Term) -> Checked<Register> {
        // Its cells may be numbers, among which `NA` is missing.
        let is_untyped = matches!(operand.shape, Shape::Column(column) if self.readings[column] == Reading::Presence);
        let operand = self.term(operand)?;
        Ok(self.emitter.emit(if is_untyped { "is_blank" } else { "is_null" }, &[operand.register]))
    }

    fn is_in(&mut self, subject: &Term, list: &[Term]) -> Checked<Register> {
        let operands = self.terms([subject].into_iter().chain(list))?;
        let operands = self.alike(&operands)?;
        Ok(self.emitter.is_among(operands[0], &operands[1..]))
    }

    fn between(&mut self, parts: &[Term; 3]) -> Checked<Register> {
        let operands = self.terms(parts)?;
        let operands = self.alike(&operands)?;
        let is_not_below = self.emitter.compare(operands[0], Comparison::GreaterOrEqual, operands[1]);
        let is_not_above = self.emitter.compare(operands[0], Comparison::LessOrEqual, operands[2]);
        Ok(self.emitter.emit("and", &[is_not_below, is_not_above]))
    }

    fn compare(&mut self, left: Operand<'_>, comparison: Comparison, right: Operand<'_>) -> Checked<Register> {
        let sides = self.alike(&[left, right])?;
        Ok(self.emitter.compare(sides[0], comparison, sides[1]))
    }

    fn chain(&mut self, first: &Term, rest: &[(Operator, Term)], whole: &Term) -> Checked<Typed> {
        let reached = self.emitter.reached;
        let mut left = self.term(first)?;
        for (operator, right) in rest {
            let (register, kind) = self.operate(left, *operator, right)?;
            self.emitter.reached = reached;
            left = Operand { register, kind, term: whole };
        }
        Ok((left.register, left.kind))
    }

    fn operate(&mut self, left: Operand<'_>, operator: Operator, right: &Term) -> Checked<Typed> {
        Ok(match operator {
            Operator::Arithmetic(name) => {
                let sides = [left, self.term(right)?];
                let numbers = [self.coerce(sides[0], Type::Number)?, self.coerce(sides[1], Type::Number)?];
                let result = self.emitter.emit(name, &numbers);
                self.number(result, !matches!(name, "divide" | "pow") && sides.iter().all(is_integer))
            }
            Operator::Comparison(comparison) => {
                let right = self.term(right)?;
                (self.compare(left, comparison, right)?, Type::Truth)
            }
            Operator::Concatenate => {
                let texts = [left, self.term(right)?].map(|side| spell(&mut self.emitter, side));
                (self.emitter.emit("concatenate", &texts), Type::Text)
            }
            Operator::And | Operator::Or => {
                let left = self.coerce(left, Type::Truth)?;
                let (name, decides) = match operator {
                    Operator::And => ("and", self.emitter.emit("not", &[left])),
                    _ => ("or", left),
                };
                let is_open = self.emitter.unless(decides);
                self.emitter.narrow(is_open);
                let right = self.term(right)?;
                let right = self.coerce(right, Type::Truth)?;
                (self.emitter.emit(name, &[left, right]), Type::Truth)
            }
        })
    }

    fn number(&mut self, result: Register, is_integer: bool) -> Typed {
        if is_integer { (self.emitter.as_integer(result), Type::Integer) } else { (result, Type::Number) }
    }

    fn case(&mut self, Case { subject, branches, otherwise }: &Case) -> Checked<Typed> {
        let subject = self.terms(subject)?.pop();
        let mut conditions = Vec::new();
        let mut results = Vec::new();
        for (when, then) in branches {
            let when = self.term(when)?;
            let condition = match subject {
                Some(subject) => self.compare(subject, Comparison::Equal, when)?,
                None => self.coerce(when, Type::Truth)?,
            };
            let before = self.emitter.reached;
            self.emitter.narrow(condition);
            results.push(self.term(then)?);
            self.emitter.reached = before;
            let is_open = self.emitter.unless(condition);
            self.emitter.narrow(is_open);
            conditions.push(condition);
        }
        results.push(self.term(otherwise)?);
        let mut results = self.alike(&results)?;
        let Operand { register, kind, .. } = results.pop().expect("there is a result for the other rows");
        let choose = |later, (condition, result): (Register, Operand<'_>)| {
            self.emitter.emit("choose", &[condition, result.register, later])
        };
        Ok((conditions.into_iter().zip(results).rev().fold(register, choose), kind))
    }

    fn call(&mut self, function: &Function, arguments: &[Term]) -> Checked<Typed> {
        let name = function.name;
        let Form::Fixed { takes, gives, .. } = function.form else { return self.choice(name, arguments) };
        let operands = self.terms(arguments)?;
        let coerced = operands.iter().zip(takes).map(|(&operand, &kind)| self.coerce(operand, kind));
        let registers = coerced.collect::<Checked<Vec<_>>>()?;
        let result = match name {
            "pi" => self.emitter.number(PI),
            "plus" => registers[0],
            "like" => {
                let escape = arguments.get(2).map(|escape| quoted(escape, "the escape character")).transpose()?;
                let like = self.emitter.try_emit(name, &registers[..2], &[], escape.as_slice());
                let like = like.at(arguments[arguments.len() - 1].at)?;
                operands[1].quoted().map_or(Ok(()), |pattern| check_like(pattern, escape)).at(arguments[1].at)?;
                like
            }
            "regexp_extract" => {
                let group = arguments.get(2).map_or(Ok(0.0), group)?;
                let pattern = quoted(&arguments[1], "the pattern")?;
                self.emitter.try_emit(name, &registers[..1], &[group], &[pattern]).at(arguments[1].at)?
            }
            "date_diff" => {
                let unit = quoted(&arguments[0], "the unit")?;
                self.emitter.try_emit(name, &registers[1..], &[], &[unit]).at(arguments[0].at)?
            }
            _ => self.emitter.emit(name, &registers),
        };
        let keeps_integers = matches!(name, "plus" | "negate" | "abs" | "round");
        Ok(if keeps_integers { self.number(result, is_integer(&operands[0])) } else { (result, gives) })
    }

    /// A function that gives one of its arguments.
    fn choice(&mut self, name: &str, arguments: &[Term]) -> Checked<Typed> {
        let mut operands = Vec::new();
        for argument in arguments {
            let operand = self.term(argument)?;
            if name == "coalesce" {
                let is_open = self.emitter.emit("is_null", &[operand.register]);
                self.emitter.narrow(is_open);
            }
            operands.push(operand);
        }
        if let ("nullif", &[value, unwanted]) = (name, &operands[..]) {
            let is_unwanted = self.compare(value, Comparison::Equal, unwanted)?;
            let null = self.emitter.null(value.kind);
            return Ok((self.emitter.emit("choose", &[is_unwanted, null, value.register]), value.kind));
        }
        let operands = self.alike(&operands)?;
        let pick = |best, next| {
            let wins = match name {
                "coalesce" => return self.emitter.coalesce(best, next),
                "least" => self.emitter.emit("less", &[next, best]),
                _ => self.emitter.emit("less", &[best, next]),
            };
            self.emitter.better(best, next, wins)
        };
        Ok((operands[1..].iter().map(|operand| operand.register).fold(operands[0].register, pick), operands[0].kind))
    }
}

fn is_integer(operand: &Operand<'_>) -> bool {
    matches!(operand.kind, Type::Integer | Type::Truth | Type::Null)
}

/// The text of an argument that must be a literal, whose `role` an error names.
fn quoted<'t>(argument: &'t Term, role: &str) -> Checked<&'t str> {
    match &argument.shape {
        Shape::Text(text) => Ok(text),
        _ => Err(Fault::new(argument.at, format_args!("{role} must be written out, in single quotes"))),
    }
}

fn group(argument: &Term) -> Checked<f64> {
    match argument.shape {
        Shape::Number(group @ 0.0..=9.0, Type::Integer) => Ok(group),
        _ => Err(Fault::new(argument.at, "the group must be written out, as a number from 0 to 9")),
    }
}
