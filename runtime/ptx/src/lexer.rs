//! Splits PTX into tokens, one at a time.

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// A name, with any dotted suffixes: `%r1`, `%tid.x`, `ld.shared::cta.u32`.
    Word(&'a str),
    /// `.name`, without the dot.
    Directive(&'a str),
    Number(&'a str),
    /// The text between the quotes.
    Text(&'a str),
    Punct(&'a str),
    End,
}

pub struct Lexer<'a> {
    rest: &'a str,
    /// The line of the last token.
    pub line: u32,
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$') || !byte.is_ascii()
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { rest: source.strip_prefix('\u{feff}').unwrap_or(source), line: 1 }
    }

    pub fn next(&mut self) -> Result<Token<'a>, Error> {
        self.skip_blanks()?;
        Ok(match self.rest.as_bytes() {
            [] => Token::End,
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => Token::Number(self.take(self.number_len())),
            [b'.', ..] => Token::Directive(&self.take(self.name_len(false))[1..]),
            [b'"', ..] => Token::Text(self.text()?),
            [first, ..] if is_name_byte(*first) => Token::Word(self.take(self.name_len(true))),
            [b'%', second, ..] if is_name_byte(*second) => Token::Word(self.take(self.name_len(true))),
            [b'<', b'<', ..] | [b'>', b'>', ..] => Token::Punct(self.take(2)),
            _ => Token::Punct(self.take(1)),
        })
    }

    pub fn len_left(&self) -> usize {
        self.rest.len()
    }

    /// Goes past the brace that closes the one just read. Lines are not counted.
    pub fn skip_block(&mut self) -> Result<(), Error> {
        const CHUNK: usize = 32;
        let is_special = |byte: &u8| b"{}/#\"".iter().fold(false, |any, special| any | (special == byte));
        let mut depth = 1usize;
        while depth > 0 {
            // A test of a whole chunk compiles to vector instructions.
            let is_plain = |chunk: &&[u8; CHUNK]| chunk.iter().fold(true, |all, byte| all & !is_special(byte));
            let skipped = CHUNK * self.rest.as_bytes().as_chunks().0.iter().take_while(is_plain).count();
            let plain = self.rest.as_bytes()[skipped..].iter().position(is_special);
            self.take(skipped + plain.ok_or_else(|| self.unclosed("block"))?);
            match self.next()? {
                Token::Punct("{") => depth += 1,
                Token::Punct("}") => depth -= 1,
                _ => {}
            }
        }
        Ok(())
    }

    fn take(&mut self, len: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest;
        taken
    }

    fn skip_blanks(&mut self) -> Result<(), Error> {
        loop {
            let len = match self.rest.as_bytes() {
                [b'\n', ..] => {
                    self.line += 1;
                    1
                }
                [b' ' | b'\t' | b'\r' | b'\x0b' | b'\x0c', ..] => 1,
                [b'/', b'/', ..] | [b'#', ..] => self.rest.find('\n').unwrap_or(self.rest.len()),
                [b'/', b'*', ..] => {
                    let len = self.rest[2..].find("*/").ok_or_else(|| self.unclosed("comment"))? + 4;
                    self.line += self.rest[..len].matches('\n').count() as u32;
                    len
                }
                _ => return Ok(()),
            };
            self.take(len);
        }
    }

    fn name_len(&self, with_suffixes: bool) -> usize {
        let mut len = 1;
        loop {
            len += match &self.rest.as_bytes()[len..] {
                [byte, ..] if is_name_byte(*byte) => 1,
                [b'.', ..] if with_suffixes => 1,
                [b':', b':', ..] => 2,
                _ => return len,
            };
        }
    }

    fn number_len(&self) -> usize {
        let bytes = self.rest.as_bytes();
        let is_decimal = !matches!(bytes, [b'0', b'x' | b'X' | b'f' | b'F' | b'd' | b'D', ..]);
        let continues = |at: usize| match bytes[at] {
            b'+' | b'-' => is_decimal && matches!(bytes[at - 1], b'e' | b'E'),
            byte => byte.is_ascii_alphanumeric() || byte == b'.',
        };
        (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len())
    }

    fn text(&mut self) -> Result<&'a str, Error> {
        let mut len = 1;
        loop {
            len += match &self.rest.as_bytes()[len..] {
                [] | [b'\n', ..] => return Err(self.unclosed("string")),
                [b'"', ..] => return Ok(&self.take(len + 1)[1..len]),
                [b'\\', b'"' | b'\\', ..] => 2,
                _ => 1,
            };
        }
    }

    fn unclosed(&self, what: &str) -> Error {
        Error { line: self.line, message: format!("this {what} is never closed") }
    }
}

/// Undoes the escapes that compilers put into file names: `\\`, `\"` and three octal digits.
pub fn unescape(text: &str) -> String {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    loop {
        let (byte, tail) = match rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', tail @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), tail)
            }
            [b'\\', byte @ (b'\\' | b'"'), tail @ ..] | [byte, tail @ ..] => (*byte, tail),
        };
        bytes.push(byte);
        rest = tail;
    }
}
