//! Writes a program's instructions, and builds SQL's comparisons and choices from the machine's few.

use super::terms::{Comparison, Shape, Term};
use super::types::Type;
use crate::error::Result;
use crate::frame::{ValueType, canonical};
use crate::steps::expr::machine::{Draft, Instruction, Register};

/// A value that the program has computed.
#[derive(Debug, Clone, Copy)]
pub struct Operand<'t> {
    pub register: Register,
    pub kind: Type,
    /// What it is the value of.
    pub term: &'t Term,
}

impl<'t> Operand<'t> {
    /// Its text, if it is a literal in quotes that still stands for text.
    pub fn quoted(&self) -> Option<&'t str> {
        if let (Shape::Text(text), Type::Text) = (&self.term.shape, self.kind) { Some(text) } else { None }
    }

    fn is_text_column(&self) -> bool {
        matches!((&self.term.shape, self.kind), (Shape::Column(_), Type::Text))
    }
}

/// A program in the making. Whatever the result does not need is left out of it in the end.
pub struct Emitter {
    pub draft: Draft,
    /// A truth that holds in the rows where SQL would evaluate the current term. `None` for all rows.
    pub reached: Option<Register>,
}

impl Emitter {
    /// Adds an instruction with constants, which may be at fault.
    pub fn try_emit(&mut self, name: &str, operands: &[Register], numbers: &[f64], texts: &[&str]) -> Result<Register> {
        self.draft.push(Instruction {
            operation: name.to_owned(),
            operands: operands.to_vec(),
            numbers: numbers.to_vec(),
            texts: texts.iter().map(|&text| text.to_owned()).collect(),
        })
    }

    /// Adds an instruction whose constants are known to be sound.
    pub fn emit_with(&mut self, name: &str, operands: &[Register], numbers: &[f64], texts: &[&str]) -> Register {
        self.try_emit(name, operands, numbers, texts).expect("the compiler has checked the types")
    }

    /// Adds an instruction without constants.
    pub fn emit(&mut self, name: &str, operands: &[Register]) -> Register {
        self.emit_with(name, operands, &[], &[])
    }

    pub fn number(&mut self, number: f64) -> Register {
        self.emit_with("number", &[], &[number], &[])
    }

    pub fn null(&mut self, kind: Type) -> Register {
        match kind.held_as() {
            ValueType::Number => self.number(f64::NAN),
            ValueType::Time => self.emit("time", &[]),
            ValueType::Text | ValueType::Category => self.emit("text", &[]),
        }
    }

    /// `number`, with no sign on its zero.
    pub fn as_integer(&mut self, number: Register) -> Register {
        let zero = self.number(0.0);
        self.emit("add", &[number, zero])
    }

    /// A truth that holds where `truth` is false or missing.
    pub fn unless(&mut self, truth: Register) -> Register {
        let holds = self.emit("is_true", &[truth]);
        self.emit("not", &[holds])
    }

    /// Leaves only the rows where `truth` holds as reached.
    pub fn narrow(&mut self, truth: Register) {
        self.reached = Some(self.where_reached(truth));
    }

    /// A truth that holds where `truth` does, in the rows that are reached.
    pub fn where_reached(&mut self, truth: Register) -> Register {
        self.reached.map_or(truth, |reached| self.emit("and", &[reached, truth]))
    }

    pub fn coalesce(&mut self, first: Register, second: Register) -> Register {
        let lacks = self.emit("is_null", &[first]);
        self.emit("choose", &[lacks, second, first])
    }

    /// `challenger` where it `wins` or `best` is missing, and `best` elsewhere.
    pub fn better(&mut self, best: Register, challenger: Register, wins: Register) -> Register {
        let lacks = self.emit("is_null", &[best]);
        let is_taken = self.emit("or", &[wins, lacks]);
        self.emit("choose", &[is_taken, challenger, best])
    }

    /// Compares two operands of one type.
    pub fn compare(&mut self, left: Operand<'_>, comparison: Comparison, right: Operand<'_>) -> Register {
        let opposite = match comparison {
            Comparison::Equal if left.quoted().is_some() => return self.is_among(right, &[left]),
            Comparison::Equal => return self.is_among(left, &[right]),
            Comparison::Less => return self.emit("less", &[left.register, right.register]),
            Comparison::Greater => return self.emit("less", &[right.register, left.register]),
            Comparison::Same => {
                let equal = self.compare(left, Comparison::Equal, right);
                let lacks = [left, right].map(|side| self.emit("is_null", &[side.register]));
                let both_lack = self.emit("and", &lacks);
                return self.coalesce(equal, both_lack);
            }
            Comparison::NotEqual => Comparison::Equal,
            Comparison::LessOrEqual => Comparison::Greater,
            Comparison::GreaterOrEqual => Comparison::Less,
        };
        let opposite = self.compare(left, opposite, right);
        self.emit("not", &[opposite])
    }

    /// `subject IN (list)`, where all are of one type and `list` is not empty. Its literals take one
    /// look-up, however many they are.
    pub fn is_among(&mut self, subject: Operand<'_>, list: &[Operand<'_>]) -> Register {
        /// So many numbers are compared more quickly one by one.
        const FEW: usize = 8;
        let mut numbers = Vec::new();
        let mut texts = Vec::new();
        let mut tests = Vec::new();
        for item in list {
            match (&item.term.shape, item.quoted()) {
                (_, Some(text)) if subject.is_text_column() => texts.extend(spellings(text)),
                (_, Some(text)) => texts.push(text.to_owned()),
                (&Shape::Number(number, _), _) if list.len() > FEW => numbers.push(number),
                _ => tests.push(self.emit("equal", &[subject.register, item.register])),
            }
        }
        if !numbers.is_empty() || !texts.is_empty() {
            let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
            tests.push(self.emit_with("is_among", &[subject.register], &numbers, &texts));
        }
        tests.into_iter().reduce(|any, test| self.emit("or", &[any, test])).expect("the list is not empty")
    }
}

/// `text`, and the other ways in which a file may spell the same integer or truth. A typed 7.0 is
/// read as `7`, and must equal the same literals when it comes as the `7.0` of a CSV file.
fn spellings(text: &str) -> Vec<String> {
    let mut all = vec![text.to_owned()];
    if text.is_ascii() && text.trim() == text {
        let key = canonical(text);
        let others = [&key, &format!("{key}.0")[..], "-0.0", "True", "TRUE", "False", "FALSE"].map(str::to_owned);
        all.extend(others.into_iter().filter(|other| other != text && canonical(other) == key));
    }
    all
}
