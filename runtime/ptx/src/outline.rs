//! Parses one kernel of a module, without reading the others.

use std::ops::Range;

use crate::{
    Error, Module,
    lexer::{Lexer, Token},
    parse,
};

/// A text in which the kernels have been found by their braces.
pub struct Outline {
    text: String,
    parts: Vec<Part>,
}

/// Where a kernel's name is, and its definition from `.entry` on. A section of debug information has no name.
type Part = (Option<Range<usize>>, Range<usize>);

impl Outline {
    pub fn new(mut text: String) -> Self {
        text.truncate(text.find('\0').unwrap_or(text.len()));
        Self { parts: parts(&text).unwrap_or_default(), text }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The bytes that are read again for each kernel: variables, device functions and names of files.
    pub fn shared_len(&self) -> usize {
        self.text.len() - self.parts.iter().map(|(_, part)| part.len()).sum::<usize>()
    }

    /// The module without its other kernels. Lines are those of the shorter text, and what names another kernel may fail.
    pub fn parse_only(&self, kernel: &str) -> Result<Module, Error> {
        let (mut kept, mut at) = (String::new(), 0);
        for (name, part) in &self.parts {
            if name.clone().is_none_or(|name| self.text[name] != *kernel) {
                kept += &self.text[at..part.start];
                at = part.end;
            }
        }
        parse(&(kept + &self.text[at..]))
    }
}

fn parts(text: &str) -> Option<Vec<Part>> {
    let (mut lexer, mut parts, mut open) = (Lexer::new(text), Vec::new(), None);
    loop {
        let start = text.len() - lexer.len_left();
        match lexer.next().ok()? {
            Token::End => return Some(parts),
            Token::Directive("section") => open = Some((None, start)),
            Token::Directive("entry") => {
                let Token::Word(name) = lexer.next().ok()? else { return None };
                let end = text.len() - lexer.len_left();
                open = Some((Some(end - name.len()..end), start));
            }
            // The end of a declaration, or of a `.pragma` before the body, which then stays.
            Token::Punct(";") => open = None,
            Token::Punct("{") => {
                lexer.skip_block().ok()?;
                parts.extend(open.take().map(|(name, start)| (name, start..text.len() - lexer.len_left())));
            }
            _ => {}
        }
    }
}
