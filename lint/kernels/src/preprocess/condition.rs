//! Evaluates the condition of an `#if`.

use super::macros::{Expander, Macros};
use crate::lex::{Token, TokenKind, integer};
use crate::limits::{MAX_NESTING, Refusal};
use crate::name::Name;
use crate::syntax::Operator;

pub(super) fn holds(macros: &Macros, tokens: &[Token]) -> Result<bool, Refusal> {
    let mut resolved = Vec::new();
    let mut tokens = tokens.iter().copied();
    while let Some(token) = tokens.next() {
        if token.name != "defined" {
            resolved.push(token);
            continue;
        }
        let mut name = tokens.next();
        if name.is_some_and(|open| !open.is_word()) {
            name = tokens.next();
            tokens.next();
        }
        let defined = name.is_some_and(|name| macros.has(name.name));
        resolved.push(Token { kind: TokenKind::Number, name: Name::new(if defined { "1" } else { "0" }), ..token });
    }
    let mut expanded = Vec::new();
    Expander::new(macros, false).expand(&resolved, macros.now(), &mut expanded)?;
    let mut words = expanded.iter().rev().map(|token| token.name.as_str()).collect();
    Ok(expression(&mut words, 0, 0).is_some_and(|value| value != 0))
}

/// Precedence climbing. `words` is a stack, with the next token on top.
fn expression(words: &mut Vec<&str>, tightness: u8, depth: usize) -> Option<i64> {
    let mut left = operand(words, depth + 1)?;
    while let Some((word, level)) = words.last().and_then(|&word| Some((word, Operator::precedence(word)?))) {
        if level < tightness {
            break;
        }
        words.pop();
        let right = expression(words, if word == "?" { 0 } else { level + 1 }, depth + 1)?;
        left = match word {
            "?" => {
                words.pop();
                let otherwise = expression(words, 0, depth + 1)?;
                if left != 0 { right } else { otherwise }
            }
            "||" => i64::from(left != 0 || right != 0),
            "&&" => i64::from(left != 0 && right != 0),
            _ => Operator::parse(word)?.on_integers(left, right, true),
        };
    }
    Some(left)
}

fn operand(words: &mut Vec<&str>, depth: usize) -> Option<i64> {
    if depth > MAX_NESTING {
        return None;
    }
    Some(match words.pop()? {
        "(" => expression(words, 0, depth).filter(|_| words.pop() == Some(")"))?,
        "!" => i64::from(operand(words, depth + 1)? == 0),
        "~" => !operand(words, depth + 1)?,
        "-" => operand(words, depth + 1)?.wrapping_neg(),
        "+" => operand(words, depth + 1)?,
        word => integer(word).map_or(i64::from(word == "true"), |(value, ..)| value),
    })
}
