//! The functions that the driver provides to kernels: `printf`, `assert`, `malloc` and `free`.

use super::printf::{self, Arguments};
use super::{Context, Result};
use crate::memory::from_bytes;
use crate::program::Call;
use crate::race::Kind;
use crate::{FailureKind, Limit, Purpose};

/// Output past this is dropped, as a GPU drops what overflows its buffer.
const MAX_PRINTED_BYTES: usize = 64 << 20;
const MAX_STRING_BYTES: u64 = 1 << 20;

impl Context<'_, '_> {
    pub fn call_builtin(&mut self, name: &str, call: &Call, lane: usize) -> Result {
        let stack = &self.warp.stacks[lane];
        let frame = &stack.bytes[stack.base()..];
        let args: Vec<_> = call.args.iter().map(|span| from_bytes(&frame[span.start..][..span.len().min(8)])).collect();
        let result = match (name, &args[..]) {
            ("vprintf", &[format, list]) => self.print(lane, format, list)?,
            ("__assertfail", &[condition, file, line, function, _]) => {
                let mut text =
                    |address| self.string(lane, address).map(|text| String::from_utf8_lossy(&text).into_owned());
                let (condition, file, function) = (text(condition)?, text(file)?, text(function)?);
                let what = format!("failed the assertion `{condition}` of {file}:{line} in `{function}`");
                return self.fail(FailureKind::Assert, lane, &what);
            }
            ("malloc", &[size]) => self.grid.global.host().allocate(size, Purpose::Heap).unwrap_or(0),
            ("free", &[0]) => 0,
            ("free", &[address]) => {
                self.grid.global.free(address);
                0
            }
            _ => return self.fail(FailureKind::Unsupported, lane, &format!("calls the unknown function `{name}`")),
        };
        if let Some(span) = call.results.first() {
            let stack = &mut self.warp.stacks[lane];
            let (start, len) = (stack.base() + span.start, span.len().min(8));
            stack.bytes[start..][..len].copy_from_slice(&result.to_le_bytes()[..len]);
        }
        self.report_races();
        Ok(())
    }

    /// Returns the number of arguments, as CUDA's `printf` does.
    fn print(&mut self, lane: usize, format: u64, list: u64) -> Result<u64> {
        if format == 0 {
            return Ok(u64::MAX);
        }
        let format = self.string(lane, format)?;
        let mut list = List { context: self, lane, next: list, count: 0 };
        let (text, count) = (printf::format(&format, &mut list)?, list.count);
        if self.grid.printed.len() < MAX_PRINTED_BYTES {
            self.grid.printed.extend(text);
        } else {
            self.grid.limits.insert(Limit::Printed);
        }
        Ok(count)
    }

    fn string(&mut self, lane: usize, address: u64) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        for offset in 0..MAX_STRING_BYTES {
            let mut byte = [0];
            self.read(lane, address.wrapping_add(offset), Kind::Read, &mut byte)?;
            match byte {
                [0] => break,
                _ => text.extend(byte),
            }
        }
        Ok(text)
    }
}

/// The arguments of one thread's `printf`, each aligned to its size.
struct List<'c, 'a, 'g> {
    context: &'c mut Context<'a, 'g>,
    lane: usize,
    next: u64,
    count: u64,
}

impl Arguments for List<'_, '_, '_> {
    fn number(&mut self, size: usize) -> Result<u64> {
        let address = self.next.checked_next_multiple_of(size as u64).unwrap_or(0);
        let mut bytes = [0; 8];
        self.context.read(self.lane, address, Kind::Read, &mut bytes[..size])?;
        (self.next, self.count) = (address.wrapping_add(size as u64), self.count + 1);
        Ok(u64::from_le_bytes(bytes))
    }

    fn string(&mut self) -> Result<Vec<u8>> {
        match self.number(8)? {
            0 => Ok(b"(null)".to_vec()),
            address => self.context.string(self.lane, address),
        }
    }
}
