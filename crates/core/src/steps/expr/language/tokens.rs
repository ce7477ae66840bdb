//! Cuts an expression into tokens, and lets through only those of the language.
//!
//! The parser knows all of SQL. With no other keyword or symbol in sight it builds only what can be
//! compiled, and a column may be called `year`, `signed` or `position` without quotes.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer, Word};

use super::dialect::{self, ScalarDialect};
use super::fault::{Checked, Fault, Locate};
use crate::limits;

/// The tokens of `sql` without its spaces and comments, and then one for its end.
pub fn tokenize(sql: &str) -> Checked<Vec<TokenWithSpan>> {
    let start = Location::new(1, 1);
    limits::EXPRESSION_BYTES.check(sql.len()).at(start)?;
    let mut all = Tokenizer::new(&ScalarDialect, sql)
        .tokenize_with_location()
        .map_err(|error| Fault::new(error.location, error.message))?;
    all.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let end = all.last().map_or(start, |last| last.span.end);

    let mut tokens = Vec::with_capacity(all.len() + 1);
    let mut operators = 0;
    let mut all = all.into_iter().peekable();
    while let Some(TokenWithSpan { mut token, span }) = all.next() {
        let next = all.peek().map_or(&Token::EOF, |next| &next.token);
        operators += usize::from(is_operator(&token, next).ok_or_else(|| foreign(&token, span.start))?);
        limits::EXPRESSION_OPERATORS.check(operators).at(span.start)?;
        match (&mut token, next) {
            (Token::Mul, Token::Mul) => {
                token = Token::Caret;
                all.next();
            }
            (Token::Word(word), Token::Word(next))
                if word.keyword == Keyword::DOUBLE && next.keyword == Keyword::PRECISION =>
            {
                word.keyword = Keyword::NoKeyword;
                all.next();
            }
            (Token::Word(word), next) if !is_keyword(word, next) => word.keyword = Keyword::NoKeyword,
            _ => {}
        }
        tokens.push(TokenWithSpan::new(token, span));
    }
    tokens.push(TokenWithSpan::at(Token::EOF, end, end));
    Ok(tokens)
}

/// Whether `token` is an operator or a function's name. `None` if it is not in the language.
fn is_operator(token: &Token, next: &Token) -> Option<bool> {
    use Keyword::*;
    use Token::{Caret, Div, DoubleColon, DoubleEq, Eq, Gt, GtEq, Lt, LtEq, Minus, Mod, Mul, Neq, Plus, StringConcat};

    match token {
        Plus | Minus | Mul | Div | Mod | Caret | StringConcat | DoubleColon => Some(true),
        Eq | DoubleEq | Neq | Lt | LtEq | Gt | GtEq => Some(true),
        Token::Number(_, false) | Token::SingleQuotedString(_) => Some(false),
        Token::LParen | Token::RParen | Token::Comma => Some(false),
        Token::Word(word) => match word.keyword {
            SELECT | CURRENT_DATE | CURRENT_TIME | CURRENT_TIMESTAMP | LOCALTIME | LOCALTIMESTAMP => None,
            AND | OR | NOT | IS | IN | BETWEEN | LIKE | ILIKE => Some(true),
            keyword => Some(*next == Token::LParen && !dialect::JOINING_WORDS.contains(&keyword)),
        },
        _ => None,
    }
}

fn is_keyword(word: &Word, next: &Token) -> bool {
    use Keyword::*;

    match word.keyword {
        NULL | TRUE | FALSE | NOT | CASE => true,
        CAST | TRY_CAST | SUBSTR | SUBSTRING => *next == Token::LParen,
        DATE | TIMESTAMP | ESCAPE => matches!(next, Token::SingleQuotedString(_)),
        keyword => dialect::JOINING_WORDS.contains(&keyword),
    }
}

fn foreign(token: &Token, at: Location) -> Fault {
    match token {
        Token::Word(word) if word.keyword == Keyword::SELECT => {
            Fault::new(at, "an expression cannot hold a query").remedy("Write only what would follow SELECT")
        }
        Token::Word(_) => Fault::new(at, "an expression has no clock").remedy("Send the time as a column"),
        _ => Fault::new(at, "an expression has no such symbol")
            .remedy("Put text in single quotes, and an unusual column name in double quotes"),
    }
}
