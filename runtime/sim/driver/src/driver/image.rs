//! Finds the PTX in what a program loads as a module.

use crate::{
    error::{Error, Result},
    ffi::Text,
    observer,
};

/// How a cubin, a fat binary and nvcc's wrapper around one begin.
const BINARIES: [&[u8]; 3] = [b"\x7fELF", b"\x50\xed\x55\xba", b"\xb1\x43\x62\x46"];

pub fn from_memory(image: Text) -> Result<String> {
    let start = image.get_bytes()?;
    if is_binary(&start) { unpacked(observer::ptx_at(image)) } else { from_text(&start) }
}

pub fn from_file(path: Text) -> Result<String> {
    let bytes = std::fs::read(path.get()?).or(Err(Error::FileNotFound))?;
    if is_binary(&bytes) { unpacked(observer::ptx_in(&bytes)) } else { from_text(&bytes) }
}

fn is_binary(image: &[u8]) -> bool {
    BINARIES.iter().any(|magic| image.starts_with(magic))
}

fn unpacked(ptx: Option<String>) -> Result<String> {
    ptx.ok_or_else(|| {
        observer::unsupported(
            "cuModuleLoad",
            "the image holds only machine code, and the simulator runs PTX: give nvcc `-lineinfo` or `-ptx`",
        );
        Error::NoBinaryForGpu
    })
}

fn from_text(bytes: &[u8]) -> Result<String> {
    let text = String::from_utf8_lossy(bytes);
    if text.contains(".version") { Ok(text.trim_end_matches('\0').to_owned()) } else { Err(Error::InvalidImage) }
}
