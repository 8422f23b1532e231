//! Formats a kernel's `printf`. As on a GPU, the host's C library does each conversion.

#![allow(unsafe_code)]

use std::ffi::{CString, c_int, c_longlong};

use super::Result;

/// The largest width or precision.
const MAX_FIELD: i64 = 1 << 20;

/// A thread's arguments, in order.
pub trait Arguments {
    fn number(&mut self, size: usize) -> Result<u64>;
    fn string(&mut self) -> Result<Vec<u8>>;
}

enum Value {
    Int(c_int),
    Long(c_longlong),
    Double(f64),
    Pointer(usize),
    String(CString),
}

pub fn format(mut rest: &[u8], arguments: &mut impl Arguments) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    loop {
        text.extend(take(&mut rest, |byte| byte != b'%'));
        let start = rest;
        let Some(after) = rest.get(1..) else { return Ok(text) };
        rest = after;
        match conversion(&mut rest, arguments)? {
            Some(converted) => text.extend(converted),
            None => text.extend(&start[..start.len() - rest.len()]),
        }
    }
}

/// Reads what follows a `%`, and gives `None` if it is no conversion.
fn conversion(rest: &mut &[u8], arguments: &mut impl Arguments) -> Result<Option<Vec<u8>>> {
    let mut spec = format!("%{}", take(rest, |byte| b"#0- +".contains(&byte)).escape_ascii());
    spec.extend(count(rest, arguments)?.filter(|&width| width != 0).map(|width| width.to_string()));
    if !take(rest, |byte| byte == b'.').is_empty() {
        let precision = count(rest, arguments)?.unwrap_or(0);
        spec.extend((precision >= 0).then(|| format!(".{precision}")));
    }
    let length = take(rest, |byte| b"hljzt".contains(&byte));
    let Some(&letter) = rest.split_off_first() else { return Ok(None) };
    let value = match (letter, length) {
        (b'%', _) => return Ok(Some(vec![b'%'])),
        (b'c', _) => Value::Int(arguments.number(4)? as c_int),
        (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', b"" | b"h" | b"hh") => {
            spec += &"h".repeat(length.len());
            Value::Int(arguments.number(4)? as c_int)
        }
        (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', _) => {
            spec += "ll";
            Value::Long(arguments.number(8)? as c_longlong)
        }
        (b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G', _) => {
            Value::Double(f64::from_bits(arguments.number(8)?))
        }
        (b'p', _) => Value::Pointer(arguments.number(8)? as usize),
        (b's', _) => Value::String(CString::new(arguments.string()?).unwrap_or_default()),
        _ => return Ok(None),
    };
    spec.push(letter.into());
    Ok(CString::new(spec).ok().map(|spec| convert(&spec, &value)))
}

/// A width or a precision.
fn count(rest: &mut &[u8], arguments: &mut impl Arguments) -> Result<Option<i64>> {
    let count = if take(rest, |byte| byte == b'*').is_empty() {
        str::from_utf8(take(rest, |byte| byte.is_ascii_digit())).ok().and_then(|digits| digits.parse().ok())
    } else {
        Some(i64::from(arguments.number(4)? as i32))
    };
    Ok(count.map(|count| count.clamp(-MAX_FIELD, MAX_FIELD)))
}

fn take<'a>(rest: &mut &'a [u8], belongs: impl Fn(u8) -> bool) -> &'a [u8] {
    let (taken, after) = rest.split_at(rest.iter().take_while(|&&byte| belongs(byte)).count());
    *rest = after;
    taken
}

/// `spec` is one conversion, for the type of `value`.
fn convert(spec: &CString, value: &Value) -> Vec<u8> {
    let mut text = vec![0u8; 64];
    loop {
        let (buffer, size, spec) = (text.as_mut_ptr().cast(), text.len(), spec.as_ptr());
        // SAFETY: the buffer has that size, and the conversion takes one argument of the type that it gets.
        let len = unsafe {
            match value {
                Value::Int(value) => libc::snprintf(buffer, size, spec, *value),
                Value::Long(value) => libc::snprintf(buffer, size, spec, *value),
                Value::Double(value) => libc::snprintf(buffer, size, spec, *value),
                Value::Pointer(value) => libc::snprintf(buffer, size, spec, *value),
                Value::String(value) => libc::snprintf(buffer, size, spec, value.as_ptr()),
            }
        };
        let len = usize::try_from(len).unwrap_or(0);
        if len < size {
            text.truncate(len);
            return text;
        }
        text.resize(len + 1, 0);
    }
}
