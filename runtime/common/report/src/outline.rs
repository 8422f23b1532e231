//! The statement, the block and the binding around a place in Rust source, found without a parser.

use std::{
    iter,
    ops::{Range, RangeInclusive},
};

use crate::{Location, source::SourceFile};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    /// The lines of the place and of the code around it, up to the nearest `;`, brace or match arm on either side.
    pub statement: RangeInclusive<u32>,
    /// The lines on which the blocks around it close, from the inside out.
    pub block_ends: Vec<u32>,
    /// Whether the place is a `return` or another way out of a block.
    pub leaves: bool,
}

impl Outline {
    /// `None` if the file has no such place.
    pub fn around(file: &SourceFile, place: &Location) -> Option<Self> {
        let (span, code) = (file.span(place)?, file.code());
        let (before, rest) = code.split_at(code.partition_point(|token| token.end <= span.start));
        let (within, after) = rest.split_at(rest.partition_point(|token| token.start < span.end));

        let is = |token: &Range<usize>, text: &str| file.text()[token.start..].starts_with(text);
        let is_border = |token: &Range<usize>| [";", "{", "}", "=>"].iter().any(|text| is(token, text));
        let line = |token: &Range<usize>| file.position(token.start).0;
        let (mut first, mut last) = place.lines().into_inner();
        // A drop stands at the brace or the `;` that ends its scope, and a kernel's line inside a string. Neither
        // belongs to the statement around it.
        if within.first().is_some_and(|token| !is_border(token) && line(token) == place.line) {
            first = before.iter().rev().take_while(|token| !is_border(token)).last().map_or(first, line).min(first);
            let rest = &after[..after.iter().position(is_border).unwrap_or(after.len())];
            // What stands before the next `=>` is that arm's pattern.
            let arm_end = rest.iter().rposition(|token| is(token, ","));
            let end = arm_end.filter(|_| after.get(rest.len()).is_some_and(|token| is(token, "=>")));
            last = rest[..end.unwrap_or(rest.len())].last().map_or(last, line).max(last);
        }
        let mut depth = 0;
        let closing = rest.iter().filter(|token| {
            let closes = is(token, "}") && depth == 0;
            depth += i32::from(is(token, "{")) - i32::from(is(token, "}") && !closes);
            closes
        });
        let word = within.first().map_or("", |token| &file.text()[token.clone()]);
        let leaves = matches!(word, "return" | "break" | "continue" | "?" | "}");
        Some(Self { statement: first..=last, block_ends: closing.map(line).collect(), leaves })
    }
}

/// What becomes of a call's value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    /// A variable or a field of this name gets it.
    Named(String),
    Returned,
    /// It is an argument or a receiver, or the code is of a form that is not followed here.
    Unknown,
}

impl Destination {
    /// `place` is the name of the function or method that is called.
    pub fn of(file: &SourceFile, place: &Location) -> Self {
        let (Some(span), code) = (file.span(place), file.code()) else { return Self::Unknown };
        let words: Vec<&str> = code.iter().map(|token| &file.text()[token.clone()]).collect();
        let (before, rest) = words.split_at(code.partition_point(|token| token.end <= span.start));
        after_call(rest).and_then(|after| Self::between(before, after)).unwrap_or(Self::Unknown)
    }

    /// `before` ends somewhere inside an expression, and `after` starts behind it.
    fn between(before: &[&str], after: &[&str]) -> Option<Self> {
        let before = &before[..=last_outside(before, &["=", ":", ",", "(", "[", "{", ";", "return"])?];
        match (before, after) {
            ([outer @ .., "unsafe", "{"], ["}", after @ ..])
            | ([outer @ .., "Ok" | "Some", "("], [")", after @ ..]) => Self::between(outer, unwrapped(after)),
            ([.., "return"], _) | ([.., "{" | ";"], ["}", ..]) => Some(Self::Returned),
            ([.., "{" | ",", field, ":"], ["," | "}", ..]) => Some(Self::Named((*field).into())),
            ([pattern @ .., "="], [";", ..]) => name_in(assigned(pattern)),
            ([.., "(" | ","], ["," | ")", ..]) => {
                let open = last_outside(before, &["(", "[", "{", ";"])?;
                let ([pattern @ .., "=", "("], earlier) = before.split_at(open + 1) else { return None };
                let ["(", names @ .., ")"] = assigned(pattern) else { return None };
                let commas =
                    iter::successors(last_outside(earlier, &[","]), |&at| last_outside(&earlier[..at], &[","]));
                name_in(names.split(|word| *word == ",").nth(commas.count())?)
            }
            _ => None,
        }
    }
}

/// What follows a call that `words` start with, and what takes its value out of a `Result`.
fn after_call<'w, 'a>(words: &'w [&'a str]) -> Option<&'w [&'a str]> {
    let mut depth = 0;
    let close = words.iter().position(|&word| {
        depth += i32::from(word == "(") - i32::from(word == ")");
        depth == 0 && word == ")"
    })?;
    Some(unwrapped(&words[close + 1..]))
}

fn unwrapped<'w, 'a>(words: &'w [&'a str]) -> &'w [&'a str] {
    match words {
        [".", "unwrap" | "expect" | "map_err" | "context" | "with_context", ..] => after_call(words).unwrap_or(words),
        ["?", rest @ ..] => rest,
        _ => words,
    }
}

/// The last of the `wanted` words that no closed pair of brackets holds. The colons of a path do not count.
fn last_outside(words: &[&str], wanted: &[&str]) -> Option<usize> {
    let mut depth = 0;
    (0..words.len()).rfind(|&at| {
        let in_path = words[at] == ":" && (words.get(at + 1) == Some(&":") || at > 0 && words[at - 1] == ":");
        let is_found = depth == 0 && wanted.contains(&words[at]) && !in_path;
        depth += i32::from(matches!(words[at], ")" | "]" | "}")) - i32::from(matches!(words[at], "(" | "[" | "{"));
        is_found
    })
}

/// The pattern or place that a statement assigns to, given the code before its `=`.
fn assigned<'w, 'a>(before: &'w [&'a str]) -> &'w [&'a str] {
    let start = before.iter().rposition(|word| matches!(*word, "let" | ";" | "{" | "}")).map_or(0, |at| at + 1);
    before[start..].split(|word| *word == ":").next().unwrap_or_default()
}

fn name_in(pattern: &[&str]) -> Option<Destination> {
    let name = pattern.strip_prefix(&["mut"]).unwrap_or(pattern).concat();
    let is_plain =
        name.len() > usize::from(name == "_") && name.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
    is_plain.then_some(Destination::Named(name))
}
