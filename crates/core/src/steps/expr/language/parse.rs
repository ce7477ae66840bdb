//! Parses an expression into terms.

use std::collections::HashMap;

use sqlparser::ast::{
    self, BinaryOperator, CastKind, DataType, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, InTarget,
    Spanned, UnaryOperator, Value, ValueWithSpan,
};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token};

use super::dialect::ScalarDialect;
use super::fault::{Checked, Fault, Locate};
use super::functions::{self, Function};
use super::terms::{Case, Cast, Comparison, Mention, Operator, Shape, Term, Tree};
use super::tokens::tokenize;
use super::types::{CastType, Type};
use crate::frame::loose_name;
use crate::limits;

/// Parses `sql`.
pub fn parse(sql: &str) -> Checked<Tree> {
    let tokens = tokenize(sql)?;
    let start = tokens[0].span.start;
    let end = tokens[tokens.len() - 1].span.start;
    let mut parser = Parser::new(&ScalarDialect)
        .with_recursion_limit(limits::EXPRESSION_DEPTH.most + 1)
        .with_tokens_with_locations(tokens);
    let parsed = parser.parse_expr().and_then(|expr| match parser.peek_token_ref() {
        next if next.token == Token::EOF => Ok(expr),
        next => parser.expected_ref("an operator", next),
    });
    let expr = parsed.map_err(|error| match error {
        ParserError::RecursionLimitExceeded => too_deep(start),
        ParserError::ParserError(message) | ParserError::TokenizerError(message) => misparsed(&message, end),
    })?;
    let mut reader = Reader { columns: Vec::new(), places: HashMap::new(), depth: 0, latest: start };
    Ok(Tree { root: reader.term(&expr)?, columns: reader.columns })
}

fn too_deep(at: Location) -> Fault {
    let refusal = limits::EXPRESSION_DEPTH.check(limits::EXPRESSION_DEPTH.most + 1).at(at);
    refusal.expect_err("it is over the limit").remedy("Give a part of it a step of its own")
}

/// The parser tells a place only at the end of its `message`.
fn misparsed(message: &str, end: Location) -> Fault {
    let located = message.rsplit_once(" at Line: ").and_then(|(problem, place)| {
        let (line, column) = place.split_once(", Column: ")?;
        Some((problem, Location::new(line.parse().ok()?, column.parse().ok()?)))
    });
    let (problem, at) = located.unwrap_or((message, end));
    let expected = problem.split_once(", found: ").map_or(problem, |(expected, _)| expected);
    Fault::new(at, expected.replacen("Expected: ", "expected ", 1))
}

/// Turns the parser's tree into terms.
struct Reader {
    columns: Vec<Mention>,
    /// The places in `columns` of each loose name.
    places: HashMap<String, Vec<usize>>,
    depth: usize,
    /// The last place that was seen. The parser keeps none for operators.
    latest: Location,
}

impl Reader {
    fn term(&mut self, mut expr: &Expr) -> Checked<Term> {
        while let Expr::Nested(inner) = expr {
            expr = inner;
        }
        if self.depth == limits::EXPRESSION_DEPTH.most {
            return Err(too_deep(self.latest));
        }
        self.depth += 1;
        let term = self.unnested(expr);
        self.depth -= 1;
        term
    }

    fn terms<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Checked<Vec<Term>> {
        exprs.into_iter().map(|expr| self.term(expr)).collect()
    }

    fn unnested(&mut self, expr: &Expr) -> Checked<Term> {
        match expr {
            Expr::Identifier(name) => Ok(self.column(name)),
            Expr::Value(value) => self.literal(value),
            Expr::TypedString(typed) => cast(self.literal(&typed.value)?, &typed.data_type, &CastKind::Cast),
            Expr::Cast { kind, expr, data_type, format: None } => cast(self.term(expr)?, data_type, kind),
            Expr::UnaryOp { op, expr } => self.unary(*op, expr),
            Expr::BinaryOp { .. } => self.chain(expr),
            Expr::Function(call) => self.function(call),
            Expr::Substring { expr, substring_from, substring_for, .. } => {
                self.substring(expr, substring_from.as_deref(), substring_for.as_deref())
            }
            Expr::Case { case_token, operand, conditions, else_result, .. } => {
                self.case(case_token.0.span.start, operand.as_deref(), conditions, else_result.as_deref())
            }
            predicate => self.predicate(predicate),
        }
    }

    fn predicate(&mut self, expr: &Expr) -> Checked<Term> {
        let (term, is_negated) = match expr {
            Expr::IsNull(operand) | Expr::IsNotNull(operand) => {
                let operand = self.term(operand)?;
                (Term { at: operand.at, shape: Shape::IsNull(Box::new(operand)) }, matches!(expr, Expr::IsNotNull(_)))
            }
            Expr::IsTrue(operand) | Expr::IsNotTrue(operand) => {
                (apply(&functions::IS_TRUE, self.term(operand)?), matches!(expr, Expr::IsNotTrue(_)))
            }
            Expr::IsFalse(operand) | Expr::IsNotFalse(operand) => {
                let opposite = apply(&functions::NOT, self.term(operand)?);
                (apply(&functions::IS_TRUE, opposite), matches!(expr, Expr::IsNotFalse(_)))
            }
            Expr::IsDistinctFrom(left, right) | Expr::IsNotDistinctFrom(left, right) => {
                let left = self.term(left)?;
                let rest = vec![(Operator::Comparison(Comparison::Same), self.term(right)?)];
                let same = Term { at: left.at, shape: Shape::Chain(Box::new(left), rest) };
                (same, matches!(expr, Expr::IsDistinctFrom(..)))
            }
            Expr::In { expr, target: InTarget::List(list), negated, .. } => {
                let subject = self.term(expr)?;
                (Term { at: subject.at, shape: Shape::In(Box::new(subject), self.terms(list)?) }, *negated)
            }
            Expr::Between { expr, negated, low, high } => {
                let parts = Box::new([self.term(expr)?, self.term(low)?, self.term(high)?]);
                (Term { at: parts[0].at, shape: Shape::Between(parts) }, *negated)
            }
            Expr::Like { negated, expr: text, pattern, escape_char, .. }
            | Expr::ILike { negated, expr: text, pattern, escape_char, .. } => {
                let mut arguments = self.terms([&**text, pattern])?;
                if matches!(expr, Expr::ILike { .. }) {
                    arguments = arguments.into_iter().map(|text| apply(&functions::LOWER, text)).collect();
                }
                arguments.extend(self.terms(escape_char.as_deref())?);
                (Term { at: arguments[0].at, shape: Shape::Call(&functions::LIKE, arguments) }, *negated)
            }
            Expr::Tuple(items) => {
                let at = self.terms(items)?.first().map_or(self.latest, |first| first.at);
                return Err(Fault::new(at, "a list is not a value").remedy("Lists follow IN or a function's name"));
            }
            _ => return Err(unsupported(self.latest)),
        };
        Ok(if is_negated { apply(&functions::NOT, term) } else { term })
    }

    fn column(&mut self, Ident { value, quote_style, span }: &Ident) -> Term {
        let at = span.start;
        self.latest = at;
        let is_exact = quote_style.is_some();
        let similar = self.places.entry(loose_name(value)).or_default();
        let same = similar.iter().find(|&&place| self.columns[place].name == *value);
        let place = same.or(similar.first().filter(|_| !is_exact)).copied().unwrap_or_else(|| {
            similar.push(self.columns.len());
            self.columns.push(Mention { name: value.clone(), is_exact, at });
            self.columns.len() - 1
        });
        Term { at, shape: Shape::Column(place) }
    }

    fn literal(&mut self, ValueWithSpan { value, span }: &ValueWithSpan) -> Checked<Term> {
        let at = span.start;
        self.latest = at;
        let shape = match value {
            Value::Null => Shape::Null,
            Value::Boolean(truth) => Shape::Number((*truth).into(), Type::Truth),
            Value::SingleQuotedString(text) => Shape::Text(text.clone()),
            Value::Number(digits, _) => {
                let number = digits.replace('_', "").parse().ok().filter(|number: &f64| number.is_finite());
                let kind = if digits.contains(['.', 'e', 'E']) { Type::Number } else { Type::Integer };
                Shape::Number(number.ok_or_else(|| Fault::new(at, "this is not a finite number"))?, kind)
            }
            _ => return Err(unsupported(at)),
        };
        Ok(Term { at, shape })
    }

    fn unary(&mut self, operator: UnaryOperator, operand: &Expr) -> Checked<Term> {
        let Term { at, shape } = self.term(operand)?;
        Ok(match (operator, shape) {
            // As in DuckDB, whose literals are decimals, `-0.0` is zero.
            (UnaryOperator::Minus, Shape::Number(number, kind)) if kind != Type::Truth => {
                Term { at, shape: Shape::Number(0.0 - number, kind) }
            }
            (UnaryOperator::Minus, shape) => apply(&functions::NEGATE, Term { at, shape }),
            (UnaryOperator::Plus, shape) => apply(&functions::PLUS, Term { at, shape }),
            (UnaryOperator::Not, shape) => apply(&functions::NOT, Term { at, shape }),
            _ => return Err(unsupported(at)),
        })
    }

    /// Walks down the left side in a loop, since nothing but the count of operators limits its length.
    fn chain(&mut self, mut expr: &Expr) -> Checked<Term> {
        let mut links = Vec::new();
        while let Expr::BinaryOp { left, op, right } = expr {
            links.push((op, right));
            expr = left;
        }
        let first = self.term(expr)?;
        let mut rest: Vec<(Operator, Term)> = Vec::with_capacity(links.len());
        for (written, right) in links.into_iter().rev() {
            let right = self.term(right)?;
            let operator = operator(written).ok_or_else(|| unsupported(right.at))?;
            if let (Some((Operator::Comparison(_), _)), Operator::Comparison(_)) = (rest.last(), operator) {
                return Err(Fault::new(right.at, "comparisons cannot be chained").remedy("Use AND or BETWEEN"));
            }
            rest.push((operator, right));
        }
        Ok(Term { at: first.at, shape: Shape::Chain(Box::new(first), rest) })
    }

    fn function(&mut self, call: &ast::Function) -> Checked<Term> {
        let at = call.name.span().start;
        self.latest = at;
        let function = Function::named(&call.name.to_string()).ok_or_else(|| {
            let names = Function::names().join(", ");
            Fault::new(at, "there is no such function").remedy(format_args!("Use one of {names}"))
        })?;
        let FunctionArguments::List(list) = &call.args else { return Err(unsupported(at)) };
        if list.duplicate_treatment.is_some() || !list.clauses.is_empty() {
            return Err(unsupported(at));
        }
        let argument = |argument: &FunctionArg| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => self.term(expr),
            _ => Err(unsupported(at)),
        };
        called(function, list.args.iter().map(argument).collect::<Checked<_>>()?, at)
    }

    fn substring(&mut self, text: &Expr, start: Option<&Expr>, count: Option<&Expr>) -> Checked<Term> {
        let mut arguments = self.terms([text].into_iter().chain(start).chain(count))?;
        let at = arguments[0].at;
        if start.is_none() && count.is_some() {
            arguments.insert(1, Term { at, shape: Shape::Number(1.0, Type::Integer) });
        }
        called(&functions::SUBSTR, arguments, at)
    }

    fn case(
        &mut self,
        at: Location,
        subject: Option<&Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&Expr>,
    ) -> Checked<Term> {
        self.latest = at;
        let subject = self.terms(subject)?.pop();
        let branch = |branch: &ast::CaseWhen| Ok((self.term(&branch.condition)?, self.term(&branch.result)?));
        let branches = branches.iter().map(branch).collect::<Checked<_>>()?;
        let otherwise = self.terms(otherwise)?.pop().unwrap_or(Term { at, shape: Shape::Null });
        Ok(Term { at, shape: Shape::Case(Box::new(Case { subject, branches, otherwise })) })
    }
}

fn operator(written: &BinaryOperator) -> Option<Operator> {
    Some(match written {
        BinaryOperator::Plus => Operator::Arithmetic("add"),
        BinaryOperator::Minus => Operator::Arithmetic("subtract"),
        BinaryOperator::Multiply => Operator::Arithmetic("multiply"),
        BinaryOperator::Divide => Operator::Arithmetic("divide"),
        BinaryOperator::Modulo => Operator::Arithmetic("remainder"),
        // The parser's name for `^`.
        BinaryOperator::BitwiseXor => Operator::Arithmetic("pow"),
        BinaryOperator::Eq => Operator::Comparison(Comparison::Equal),
        BinaryOperator::NotEq => Operator::Comparison(Comparison::NotEqual),
        BinaryOperator::Lt => Operator::Comparison(Comparison::Less),
        BinaryOperator::LtEq => Operator::Comparison(Comparison::LessOrEqual),
        BinaryOperator::Gt => Operator::Comparison(Comparison::Greater),
        BinaryOperator::GtEq => Operator::Comparison(Comparison::GreaterOrEqual),
        BinaryOperator::StringConcat => Operator::Concatenate,
        BinaryOperator::And => Operator::And,
        BinaryOperator::Or => Operator::Or,
        _ => return None,
    })
}

fn apply(function: &'static Function, operand: Term) -> Term {
    Term { at: operand.at, shape: Shape::Call(function, vec![operand]) }
}

fn called(function: &'static Function, arguments: Vec<Term>, at: Location) -> Checked<Term> {
    let wanted = match function.arity().into_inner() {
        (fewest, most) if (fewest..=most).contains(&arguments.len()) => {
            return Ok(Term { at, shape: Shape::Call(function, arguments) });
        }
        (1, 1) => "1 argument".to_owned(),
        (_, usize::MAX) => "at least 1 argument".to_owned(),
        (fewest, most) if fewest == most => format!("{most} arguments"),
        (fewest, most) => format!("{fewest} or {most} arguments"),
    };
    Err(Fault::new(at, format_args!("{} takes {wanted}, not {}", function.name, arguments.len())))
}

fn cast(operand: Term, to: &DataType, kind: &CastKind) -> Checked<Term> {
    let name = to.to_string().to_ascii_uppercase();
    // The length of a `VARCHAR(n)` means nothing to DuckDB.
    let to_text =
        name.split_once('(').and_then(|(name, _)| CastType::named(name)).filter(|to| to.gives() == Type::Text);
    let to = to_text.or(CastType::named(&name)).ok_or_else(|| {
        let at = if let DataType::Custom(name, _) = to { name.span().start } else { operand.at };
        Fault::new(at, "an expression has no such type").remedy(format_args!("Use {}", CastType::USUAL))
    })?;
    let is_lenient = *kind == CastKind::TryCast;
    Ok(Term { at: operand.at, shape: Shape::Cast(Box::new(Cast { operand, to, is_lenient })) })
}

fn unsupported(at: Location) -> Fault {
    Fault::new(at, "an expression cannot do this")
}
