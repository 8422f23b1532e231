//! The C preprocessor. Every token keeps a place in the user's files.
//!
//! A first pass follows only the directives, which is cheap. Macros are expanded afterwards, a file at a time, and a
//! header's items are reused by each translation unit in which the macros that it mentions mean the same.

mod compiler;
mod condition;
mod macros;
mod text;

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

pub use self::compiler::{Compiler, Options};
use self::macros::{Expander, Macros, Time};
use self::text::{Directive, Expansion, Include, Test, Text};
use crate::item::{Item, split_items};
use crate::limits::{MAX_BYTES, MAX_INCLUDE_DEPTH, MAX_INCLUDES, Refusal};
use crate::memo::lock;
use crate::name::Name;

/// The parts of its files that a translation unit compiles.
#[derive(Default)]
pub(crate) struct Selection {
    /// Headers come before the file that includes them.
    files: Vec<Vec<Stretch>>,
    macros: Macros,
    /// The headers in quotes that were not found.
    pub missing: Vec<Name>,
    pub mentions_shared: bool,
}

/// Tokens between two directives.
struct Stretch {
    text: Arc<Text>,
    tokens: Range<usize>,
    time: Time,
}

impl Selection {
    pub fn new(main: &Arc<Text>, compiler: &Compiler) -> Result<Self, Refusal> {
        let mut walk = Walk { compiler, selection: Self::default(), once: FxHashSet::default(), bytes: 0, includes: 0 };
        let mut stretches = Vec::new();
        walk.file(compiler.defines(), &mut stretches, 0)?;
        walk.file(main, &mut stretches, 0)?;
        walk.selection.files.push(stretches);
        Ok(walk.selection)
    }

    /// All items, and the index of the first one of the main file.
    pub fn items(&self) -> Result<(Vec<Arc<Item>>, usize), Refusal> {
        let mut items = Vec::new();
        let Some((main, headers)) = self.files.split_last() else { return Ok((items, 0)) };
        for header in headers {
            let expansions = &mut *lock(&header[0].text.expansions);
            let index = expansions.iter().position(|known| self.expands_like(header, known));
            if index.is_none() {
                expansions.push(Arc::new(self.expand(header, true)?));
            }
            items.extend_from_slice(&expansions[index.unwrap_or(expansions.len() - 1)].items);
        }
        let first_own = items.len();
        items.extend(self.expand(main, false)?.items);
        Ok((items, first_own))
    }

    /// The headers that it compiles.
    pub fn headers(&self) -> impl Iterator<Item = &std::path::Path> {
        self.files.iter().flatten().filter_map(|stretch| stretch.text.source.path_at(0))
    }

    fn expands_like(&self, file: &[Stretch], known: &Expansion) -> bool {
        file.iter().map(Stretch::key).eq(known.stretches.iter().cloned())
            && known.consulted.iter().all(|&(name, at, meant)| self.macros.identity(name, file[at].time) == meant)
    }

    fn expand(&self, file: &[Stretch], is_reused: bool) -> Result<Expansion, Refusal> {
        let mut expander = Expander::new(&self.macros, is_reused);
        let mut tokens = Vec::with_capacity(file.iter().map(|stretch| stretch.tokens.len()).sum());
        // A macro's arguments may have an `#if` in them.
        for group in file.chunk_by(|a, b| a.time == b.time) {
            let parts: Vec<_> = group.iter().map(|stretch| &stretch.text.tokens[stretch.tokens.clone()]).collect();
            match parts[..] {
                [whole] => expander.expand(whole, group[0].time, &mut tokens)?,
                _ => expander.expand(&parts.concat(), group[0].time, &mut tokens)?,
            }
        }
        let consulted = expander.consulted.into_iter().flatten().map(|(name, time)| {
            (name, file.partition_point(|stretch| stretch.time < time), self.macros.identity(name, time))
        });
        let stretches = file.iter().map(Stretch::key).collect();
        Ok(Expansion { stretches, consulted: consulted.collect(), items: split_items(&tokens)? })
    }
}

impl Stretch {
    fn key(&self) -> (u32, Range<usize>) {
        (self.text.id, self.tokens.clone())
    }
}

struct Walk<'c> {
    compiler: &'c Compiler,
    selection: Selection,
    /// The headers with `#pragma once` that have been read.
    once: FxHashSet<u32>,
    bytes: usize,
    includes: usize,
}

/// The state of one `#if`.
#[derive(Clone, Copy, PartialEq)]
enum Branch {
    Taken,
    Waiting,
    Done,
}

impl Walk<'_> {
    fn file(&mut self, text: &Arc<Text>, stretches: &mut Vec<Stretch>, depth: usize) -> Result<(), Refusal> {
        self.selection.mentions_shared |= text.mentions_shared;
        let (mut branches, mut from) = (Vec::new(), 0);
        let is_live = |branches: &[Branch]| branches.last().is_none_or(|&branch| branch == Branch::Taken);
        for (at, directive) in &text.directives {
            let (live, tokens) = (is_live(&branches), std::mem::replace(&mut from, *at)..*at);
            if live {
                self.take(text, tokens, stretches)?;
            }
            match directive {
                Directive::If(test) => branches.push(if live { self.branch(test)? } else { Branch::Done }),
                Directive::Else(test) => match branches.pop() {
                    Some(Branch::Waiting) => branches.push(self.branch(test)?),
                    Some(_) => branches.push(Branch::Done),
                    None => {}
                },
                Directive::End => drop(branches.pop()),
                _ if !live => {}
                Directive::Define(name, definition) => self.selection.macros.set(*name, Some(definition.clone())),
                Directive::Undefine(name) => self.selection.macros.set(*name, None),
                Directive::Include(include) => self.include(text, include, stretches, depth)?,
                Directive::Once => drop(self.once.insert(text.id)),
            }
        }
        if is_live(&branches) { self.take(text, from..text.tokens.len(), stretches) } else { Ok(()) }
    }

    fn take(&mut self, text: &Arc<Text>, tokens: Range<usize>, stretches: &mut Vec<Stretch>) -> Result<(), Refusal> {
        if !tokens.is_empty() {
            self.bytes += (text.tokens[tokens.end - 1].site.end - text.tokens[tokens.start].site.start) as usize;
            stretches.push(Stretch { text: text.clone(), tokens, time: self.selection.macros.now() });
        }
        if self.bytes > MAX_BYTES { Err(Refusal::Size) } else { Ok(()) }
    }

    fn branch(&self, test: &Test) -> Result<Branch, Refusal> {
        let taken = match test {
            Test::Holds(tokens) => condition::holds(&self.selection.macros, tokens)?,
            Test::Defined(name, wanted) => self.selection.macros.has(*name) == *wanted,
            Test::Always => true,
        };
        Ok(if taken { Branch::Taken } else { Branch::Waiting })
    }

    fn include(
        &mut self,
        from: &Text,
        include: &Include,
        outer: &mut Vec<Stretch>,
        depth: usize,
    ) -> Result<(), Refusal> {
        let Some(header) = self.compiler.header(from.folder_of(include), include.name)? else {
            if include.is_quoted && !self.selection.missing.contains(&include.name) {
                self.selection.missing.push(include.name);
            }
            return Ok(());
        };
        self.includes += 1;
        if depth >= MAX_INCLUDE_DEPTH || self.includes > MAX_INCLUDES {
            return Err(Refusal::Includes);
        }
        if self.once.contains(&header.id) {
            return Ok(());
        }
        let mut own = Vec::new();
        self.file(&header, if include.is_nested { outer } else { &mut own }, depth + 1)?;
        self.selection.files.extend((!own.is_empty()).then_some(own));
        Ok(())
    }
}
