//! The NVRTC hooks. They turn line information on, and remember which source each image was compiled from.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, VecDeque},
    hash::BuildHasher,
    sync::{Arc, Mutex},
};

use rustc_hash::FxBuildHasher;

use super::image::identity;
use crate::{
    driver::{Entry, hooks},
    lock,
    table::{Symbol, Word, symbol},
};

/// How many compiled images wait to be loaded.
const MAX_IMAGES: usize = 256;

const LINE_OPTIONS: [&str; 4] = ["-lineinfo", "--generate-line-info", "-G", "--device-debug"];

/// The source of each program, by its handle.
static PROGRAMS: Mutex<BTreeMap<u64, Arc<str>>> = Mutex::new(BTreeMap::new());
/// By the hash of the image, oldest first.
static IMAGES: Mutex<VecDeque<(u64, Compiled)>> = Mutex::new(VecDeque::new());

#[derive(Clone)]
pub struct Compiled {
    pub source: Arc<str>,
    /// What a cubin was assembled from; empty for an image that is PTX.
    pub ptx: Arc<[u8]>,
}

hooks! { |entry|
    "nvrtcCreateProgram" (program, source, _name, _count, _headers, _names) => created(entry, program, source);
    "nvrtcCompileProgram" (program, count, options) => compile(entry, program, count, options);
    "nvrtcGetPTX" (program, image) => fetched(entry, program, image, symbol!("nvrtcGetPTXSize"), Vec::new);
    "nvrtcGetCUBIN" (program, image) =>
        fetched(entry, program, image, symbol!("nvrtcGetCUBINSize"), || ptx_of(program).unwrap_or_default());
    "nvrtcGetNVVM" (_program, _image) => entry.done();
    "nvrtcGetNVVMSize" (_program, _size) => entry.done();
    "nvrtcDestroyProgram" (program) => entry.read(program).map(|program| lock(&PROGRAMS).remove(&program));
}

pub fn compiled(image: &[u8]) -> Option<Compiled> {
    let hash = LazyCell::new(|| FxBuildHasher.hash_one(identity(image)));
    lock(&IMAGES).iter().rfind(|(other, _)| *other == *hash).map(|(_, compiled)| compiled.clone())
}

fn created(entry: &Entry, place: Word, source: Word) -> Option<()> {
    entry.done()?;
    lock(&PROGRAMS).insert(entry.read(place)?, entry.text(source)?.to_string_lossy().into());
    Some(())
}

/// Line information does not change the code that runs. A library's program that NVRTC's public functions did not
/// create, as cuDNN's, is left alone, and so is one that fails with the added option.
fn compile(entry: &Entry, program: Word, count: Word, options: Word) -> Option<i32> {
    entry.call().filter(|_| lock(&PROGRAMS).contains_key(&program.0))?;
    let given = (0..usize::try_from(count.int()).ok()?).map(|index| entry.read_at::<Word>(options, index));
    let mut options = given.collect::<Option<Vec<_>>>()?;
    let asks_for_lines = |&option: &Word| {
        LINE_OPTIONS.iter().any(|name| entry.text(option).is_some_and(|text| text.to_bytes() == name.as_bytes()))
    };
    if options.iter().any(asks_for_lines) {
        return None;
    }
    options.push(Word(c"-lineinfo".as_ptr() as u64));
    let status = entry.forward_with(&[program, Word(options.len() as u64), Word::out(&mut options[..])]);
    (status != 0).then(|| entry.forward_with(entry.arguments))
}

fn fetched(entry: &Entry, program: Word, image: Word, size: &Symbol, ptx: impl FnOnce() -> Vec<u8>) -> Option<()> {
    entry.done()?;
    let source = lock(&PROGRAMS).get(&program.0)?.clone();
    // SAFETY: the function stores the size of the image that NVRTC has just written there.
    let image = unsafe {
        std::slice::from_raw_parts(image.0 as *const u8, size.ask::<usize>(program).filter(|&size| size > 0)?)
    };
    let new = (FxBuildHasher.hash_one(identity(image)), Compiled { source, ptx: ptx().into() });
    let mut images = lock(&IMAGES);
    if images.len() == MAX_IMAGES {
        images.pop_front();
    }
    images.push_back(new);
    Some(())
}

fn ptx_of(program: Word) -> Option<Vec<u8>> {
    // SAFETY: the program is compiled, and the buffer has the size that NVRTC asks for.
    unsafe {
        let mut ptx = vec![0; symbol!("nvrtcGetPTXSize").ask(program)?];
        (symbol!("nvrtcGetPTX").call(&[program, Word::out(&mut ptx[..])]) == 0).then_some(ptx)
    }
}
