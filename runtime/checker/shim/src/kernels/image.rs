//! Finds the PTX in what a program hands to the driver: PTX itself, a fat binary, or a cubin that NVRTC made
//! or that has line information.

use std::{
    borrow::Cow,
    ffi::CStr,
    io::Read,
    slice,
    sync::{Arc, Mutex, OnceLock},
};

use inflight_footprint::Analysis;
use inflight_protocol::observer::SIMULATED_ARCHITECTURE;
use inflight_ptx::{Module, Outline};
use rustc_hash::FxHashMap;

use super::{cubin, nvrtc};
use crate::{lock, log};

const FATBIN: u64 = 0xBA55_ED50;
/// What nvcc puts around a fat binary: a header and a pointer to it.
const WRAPPER: u64 = 0x4662_43B1;
const ELF: u64 = 0x464C_457F;

const KIND_PTX: u64 = 1;
const KIND_CUBIN: u64 = 2;
const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;

/// An image is not unpacked to more than this.
const MAX_UNPACKED: u64 = 256 << 20;

#[derive(Default)]
pub struct Code {
    packed: Option<Packed<'static>>,
    source: Option<Arc<str>>,
    /// Most modules of a large library are never launched from.
    outline: OnceLock<Option<Outline>>,
    /// By the kernels' symbols.
    kernels: Mutex<FxHashMap<String, Arc<OnceLock<Option<Parsed>>>>>,
    parsed: OnceLock<Option<Arc<Module>>>,
    may_trigger_dependents: OnceLock<bool>,
    /// An image without PTX, and the cubin of it that the device runs.
    binary: Cow<'static, [u8]>,
    cubin: OnceLock<Option<Vec<u8>>>,
}

/// What all handles of one kernel share.
#[derive(Clone)]
pub struct Parsed {
    /// It has this kernel, and may lack the others.
    pub module: Arc<Module>,
    pub analysis: Arc<OnceLock<Option<Mutex<Analysis>>>>,
}

#[derive(PartialEq)]
struct Packed<'a> {
    bytes: Cow<'a, [u8]>,
    flags: u64,
    unpacked_size: u64,
}

/// The little-endian number in `size` bytes at `offset`.
fn number(bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
    Some(bytes.get(offset..offset + size)?.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
}

impl Code {
    /// # Safety
    /// `image` points to an image that the driver accepts. One in a wrapper is part of a loaded library, and so stays.
    pub unsafe fn at(image: *const u8) -> Arc<Self> {
        // SAFETY: the caller's promise. Each kind of image has the header that its first bytes announce.
        let start = |len: u64| unsafe { slice::from_raw_parts(image, len as usize) };
        let field = |offset, size| number(start((offset + size) as u64), offset, size).unwrap_or(0);
        match field(0, 4) {
            // SAFETY: the wrapper points to a fat binary, whose header gives its size.
            WRAPPER => unsafe {
                let header = slice::from_raw_parts(field(8, 8) as *const u8, 16);
                let size = number(header, 6, 2).zip(number(header, 8, 8)).map_or(0, |(header, rest)| header + rest);
                Self::keeping(slice::from_raw_parts(header.as_ptr(), size as usize), Cow::Borrowed)
            },
            FATBIN => Self::of(start(field(6, 2) + field(8, 8))),
            ELF => Self::of(start(elf_size(start(64)).unwrap_or(0))),
            // SAFETY: any other image is text.
            _ => Self::of(unsafe { CStr::from_ptr(image.cast()) }.to_bytes()),
        }
    }

    pub fn of(image: &[u8]) -> Arc<Self> {
        Self::keeping(image, |image| image.to_vec().into())
    }

    fn keeping<'a>(image: &'a [u8], keep: impl FnOnce(&'a [u8]) -> Cow<'static, [u8]>) -> Arc<Self> {
        let plain = |bytes| Some(Packed { bytes, flags: 0, unpacked_size: 0 });
        let compiled = || nvrtc::compiled(image);
        let (packed, source) = match number(image, 0, 4) {
            Some(FATBIN) => (best_entry(image), None),
            Some(ELF) => compiled()
                .map(|made| (plain(made.ptx.to_vec().into()), Some(made.source)))
                .unwrap_or_else(|| (cubin::ptx(image).and_then(|ptx| plain(ptx.into())), None)),
            _ => (plain(image.into()), compiled().map(|made| made.source)),
        };
        let has_plain_ptx = || entries(image).any(|(header, _)| number(header, 0, 2) == Some(KIND_PTX));
        let is_opaque = if number(image, 0, 4) == Some(FATBIN) { !has_plain_ptx() } else { packed.is_none() };
        match packed {
            Some(packed) if !is_opaque => Self::shared(packed, source),
            packed => {
                let binary = if is_opaque { keep(image) } else { Cow::default() };
                Arc::new(Self { packed: packed.map(Packed::into_owned), source, binary, ..Self::default() })
            }
        }
    }

    /// A program with many contexts loads the same PTX into each. What is known of the latest modules serves them all.
    fn shared(packed: Packed, source: Option<Arc<str>>) -> Arc<Self> {
        const KEPT: usize = 16;
        static LATEST: Mutex<Vec<Arc<Code>>> = Mutex::new(Vec::new());
        let mut latest = lock(&LATEST);
        let code = match latest.iter().position(|it| it.packed.as_ref() == Some(&packed) && it.source == source) {
            Some(index) => latest.remove(index),
            None => Arc::new(Self { packed: Some(packed.into_owned()), source, ..Self::default() }),
        };
        latest.insert(0, code.clone());
        latest.truncate(KEPT);
        code
    }

    pub fn source(&self) -> Option<&str> {
        self.source.as_deref()
    }

    pub fn text(&self) -> Option<Vec<u8>> {
        let bytes = self.packed.as_ref()?.unpack()?;
        if number(&bytes, 0, 4) == Some(ELF) { cubin::ptx(&bytes) } else { Some(bytes) }
    }

    /// The machine code of an image without PTX: for the newest architecture up to that of the device.
    pub fn cubin(&self, device: impl FnOnce() -> u64) -> Option<&[u8]> {
        if number(&self.binary, 0, 4) == Some(ELF) {
            return Some(&self.binary);
        }
        let unpack = || {
            let (device, architecture) = (device(), |header| number(header, 28, 4));
            let runs =
                |(header, _): &Entry| number(header, 0, 2) == Some(KIND_CUBIN) && number(header, 28, 4) <= Some(device);
            Packed::of(entries(&self.binary).filter(runs).max_by_key(|&(header, _)| architecture(header))?)?.unpack()
        };
        self.cubin.get_or_init(unpack).as_deref()
    }

    fn outline(&self) -> Option<&Outline> {
        let text = |bytes| String::from_utf8(bytes).unwrap_or_else(|it| String::from_utf8_lossy(it.as_bytes()).into());
        self.outline.get_or_init(|| Some(Outline::new(text(self.text()?)))).as_ref()
    }

    /// A look at the text, which spares a simulated run the parsing.
    pub fn may_trigger_dependents(&self) -> bool {
        let search = || self.outline().is_some_and(|outline| outline.text().contains("launch_dependents"));
        *self.may_trigger_dependents.get_or_init(search)
    }

    pub fn kernel(&self, symbol: &str) -> Option<Parsed> {
        let slot = lock(&self.kernels).entry(symbol.into()).or_default().clone();
        slot.get_or_init(|| Some(Parsed { module: self.ptx_with(symbol)?, analysis: Arc::default() })).clone()
    }

    /// A module with this kernel. The others are left out, until that has cost as much as to parse them all.
    fn ptx_with(&self, kernel: &str) -> Option<Arc<Module>> {
        let outline = self.outline()?;
        let is_cheaper = lock(&self.kernels).len() * outline.shared_len() < outline.text().len();
        let alone = is_cheaper.then(|| outline.parse_only(kernel).ok()).flatten().map(Arc::new);
        let note = |error: &_| {
            log::unmodelled("PTX", &format!("a module's ranges are guesses, as it does not parse: {error}"))
        };
        let whole = || inflight_ptx::parse(outline.text()).inspect_err(note).ok().map(Arc::new);
        alone.or_else(|| self.parsed.get_or_init(whole).clone())
    }
}

/// The bytes by which an image is recognised, whatever padding follows it.
pub fn identity(image: &[u8]) -> &[u8] {
    let len = match number(image, 0, 4) {
        Some(ELF) => elf_size(image).map(|size| size as usize),
        _ => CStr::from_bytes_until_nul(image).ok().map(CStr::count_bytes),
    };
    len.and_then(|len| image.get(..len)).unwrap_or(image)
}

/// A cubin ends with its tables of sections and of segments.
fn elf_size(header: &[u8]) -> Option<u64> {
    let end =
        |start, entry| number(header, start, 8)?.checked_add(number(header, entry, 2)? * number(header, entry + 2, 2)?);
    Some(end(32, 54)?.max(end(40, 58)?))
}

/// The header and the payload of one image in a fat binary.
type Entry<'a> = (&'a [u8], &'a [u8]);

fn entries(fatbin: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    let mut rest = number(fatbin, 6, 2).and_then(|header| fatbin.get(header as usize..)).unwrap_or_default();
    std::iter::from_fn(move || {
        let header = Some(number(rest, 4, 4)? as usize).filter(|&size| size > 0)?;
        let (entry, next) = rest.split_at_checked(header.checked_add(number(rest, 8, 8)? as usize)?)?;
        rest = next;
        Some(entry.split_at(header))
    })
}

/// PTX, or else a cubin that names its source, as one with line information does. A GPU gets the newest architecture, and
/// the simulator the nearest to its own.
fn best_entry(fatbin: &[u8]) -> Option<Packed<'_>> {
    let has_ptx = |(header, _): &Entry| match number(header, 0, 2) {
        Some(KIND_CUBIN) => number(header, 36, 4) > Some(0),
        kind => kind == Some(KIND_PTX),
    };
    Packed::of(entries(fatbin).filter(has_ptx).max_by_key(|(header, _)| {
        let architecture = number(header, 28, 4).unwrap_or(0) as i64;
        let is_too_new = crate::is_simulated() && architecture > SIMULATED_ARCHITECTURE.into();
        (number(header, 0, 2) == Some(KIND_PTX), if is_too_new { -architecture } else { architecture })
    })?)
}

impl<'a> Packed<'a> {
    fn of((header, payload): Entry<'a>) -> Option<Self> {
        let flags = number(header, 40, 8)? & (FLAG_LZ4 | FLAG_ZSTD);
        let bytes = if flags == 0 { payload } else { payload.get(..number(header, 16, 4)? as usize)? };
        Some(Self { bytes: bytes.into(), flags, unpacked_size: number(header, 56, 8).unwrap_or(0) })
    }

    fn into_owned(self) -> Packed<'static> {
        Packed { bytes: self.bytes.into_owned().into(), flags: self.flags, unpacked_size: self.unpacked_size }
    }

    fn unpack(&self) -> Option<Vec<u8>> {
        let size = self.unpacked_size.min(MAX_UNPACKED);
        match self.flags {
            0 => Some(self.bytes.to_vec()),
            FLAG_LZ4 => lz4_flex::decompress(&self.bytes, size as usize).ok(),
            _ => {
                let mut text = Vec::new();
                ruzstd::decoding::StreamingDecoder::new(&self.bytes[..])
                    .ok()?
                    .take(size)
                    .read_to_end(&mut text)
                    .ok()?;
                Some(text)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    use super::*;

    fn entry(kind: u16, architecture: u32, flags: u64, kernel: &str) -> Vec<u8> {
        let text = format!(".version 8.0 .entry {kernel}() {{ ret; }}").into_bytes();
        let mut payload = match flags {
            FLAG_LZ4 => lz4_flex::compress(&text),
            FLAG_ZSTD => compress_to_vec(&text[..], CompressionLevel::Fastest),
            _ => text.clone(),
        };
        let mut header = [0; 64];
        let padded = payload.len().next_multiple_of(8);
        let sizes = [(4, 4, 64), (8, 8, padded), (16, 4, payload.len()), (56, 8, text.len())]
            .map(|(at, len, size)| (at, len, size as u64));
        for (at, len, value) in
            sizes.into_iter().chain([(0, 2, kind.into()), (28, 4, architecture.into()), (40, 8, flags)])
        {
            header[at..at + len].copy_from_slice(&value.to_le_bytes()[..len]);
        }
        payload.resize(padded, 0);
        [&header[..], &payload].concat()
    }

    fn fatbin(entries: &[Vec<u8>]) -> Vec<u8> {
        let entries = entries.concat();
        [&(FATBIN | 1 << 32 | 16 << 48).to_le_bytes()[..], &(entries.len() as u64).to_le_bytes(), &entries].concat()
    }

    #[test]
    fn the_newest_ptx_of_a_fat_binary_is_unpacked() {
        for flags in [0, FLAG_LZ4, FLAG_ZSTD] {
            let image = fatbin(&[entry(1, 75, 0, "old"), entry(1, 90, flags, "new"), entry(2, 100, 0, "cubin")]);
            let wrapper = [WRAPPER | 1 << 32, image.as_ptr() as u64];
            // SAFETY: the wrapper points to a whole fat binary.
            let code = unsafe { Code::at(wrapper.as_ptr().cast()) };
            assert!(code.ptx_with("new").unwrap().kernel("new").is_some(), "flags {flags:#x}");
        }
    }

    #[test]
    fn a_fat_binary_that_is_cut_off_has_no_ptx() {
        let image = fatbin(&[entry(1, 90, FLAG_LZ4, "kernel")]);
        assert!((4..image.len()).all(|len| Code::of(&image[..len]).ptx_with("kernel").is_none()));
    }
}
