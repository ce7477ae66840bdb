//! DuckDB's grammar of expressions, which is PostgreSQL's.
//!
//! The parser's own dialect for DuckDB binds `||` as tightly as `*`, and `^` more loosely than `+`.

use sqlparser::ast::{Expr, UnaryOperator};
use sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use sqlparser::keywords::Keyword::{self, *};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

/// The keywords that cannot start an expression.
pub const JOINING_WORDS: [Keyword; 15] =
    [AND, OR, IS, IN, BETWEEN, LIKE, ILIKE, WHEN, THEN, ELSE, END, AS, DISTINCT, FROM, FOR];

#[derive(Debug)]
pub struct ScalarDialect;

impl Dialect for ScalarDialect {
    fn is_identifier_start(&self, char: char) -> bool {
        char.is_alphabetic() || char == '_'
    }

    fn is_identifier_part(&self, char: char) -> bool {
        char.is_ascii_alphanumeric() || char == '_' || !(char.is_ascii() || char.is_whitespace())
    }

    fn is_reserved_for_identifier(&self, _: Keyword) -> bool {
        true
    }

    fn supports_numeric_literal_underscores(&self) -> bool {
        true
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        PostgreSqlDialect {}.prec_value(precedence)
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        PostgreSqlDialect {}.get_next_precedence(parser)
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let op = match &parser.peek_token_ref().token {
            Token::Minus => UnaryOperator::Minus,
            Token::Plus => UnaryOperator::Plus,
            Token::Word(word) if JOINING_WORDS.contains(&word.keyword) => {
                return Some(
                    parser.expected_ref("a value, or a column's name in double quotes", parser.peek_token_ref()),
                );
            }
            _ => return None,
        };
        parser.advance_token();
        // A sign binds more tightly than `^`, so -2 ^ 2 is 4.
        let operand = parser.parse_subexpr(self.prec_value(Precedence::Caret));
        Some(operand.map(|operand| Expr::UnaryOp { op, expr: Box::new(operand) }))
    }
}
