//! Arguments of a launch that cannot be those of the kernel's parameters.
//!
//! A launch gives only an address for each, so this shows where that is missing or where its bytes make no sense.

use std::{collections::BTreeMap, io, sync::Mutex};

use inflight_footprint::Launch;
use inflight_protocol::{
    Rule,
    log::{ChainId, Mismatch, Party, Record},
};
use inflight_ptx::{Body, Operand, Symbol, Type};

use super::Kernel;
use crate::{
    bounds, guard, lock, log, state,
    table::{Word, copy_if_readable, symbol},
};

const WORD: usize = size_of::<u64>();

/// How far behind a pointer an access is still put down to it.
const REACH: u64 = 1 << 32;

/// What a launch hands to the driver.
#[derive(Clone, Copy)]
pub enum Given {
    /// An array with the address of each argument.
    List(Word),
    /// A buffer that holds all, and its length.
    Packed(Word, usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Fit,
    /// The kernel would run on nonsense.
    Senseless,
    /// The driver would crash on them.
    Unreadable,
}

/// Once a launch of a kernel from a call chain has been found fit, the others are taken to be.
pub fn judge(kernel: &Kernel, chain: ChainId, shape: [[u32; 3]; 2], given: Given) -> Verdict {
    static FIT: Mutex<BTreeMap<(ChainId, usize), bool>> = Mutex::new(BTreeMap::new());
    let key = (chain, kernel.name.as_ptr() as usize);
    let known = lock(&FIT).get(&key).copied();
    if known == Some(true) {
        return Verdict::Fit;
    }
    let fault = match kernel.read_arguments(given) {
        Ok(arguments) => kernel.nonsense_in(&arguments, shape).map(|message| (Verdict::Senseless, message)),
        Err(missing) => missing.map(|index| {
            let verdict = if let Given::List(_) = given { Verdict::Unreadable } else { Verdict::Senseless };
            let (name, number, count) = (kernel.name, index + 1, kernel.params().len());
            (verdict, format!("the launch of `{name}` has no argument for parameter {number} of {count}"))
        }),
    };
    lock(&FIT).insert(key, fault.is_none());
    if known.is_none() && !kernel.takes_only_pointers() {
        bounds::count(|bounds| &mut bounds.untyped_launches);
    }
    let Some((verdict, message)) = fault else { return Verdict::Fit };
    if known.is_none() {
        let help = "pass one argument for each parameter, in their order, and convert each to its parameter's type";
        let parties = vec![Party { rank: None, chain, label: "launched here".into() }];
        let mismatch =
            Mismatch { rule: Rule::KernelArgumentMismatch, message, help: help.into(), parties, doubt: None };
        log::write(&Record::Mismatch(mismatch.into()));
    }
    verdict
}

/// The arguments in one buffer, and the whole word at the address of each.
struct Arguments {
    packed: Vec<u8>,
    words: Vec<Option<u64>>,
}

/// The guard may have closed a page of pinned memory, which opens to a plain load.
fn read(address: Word, to: &mut [u8]) -> Option<()> {
    if guard::block_at(address.0).is_some_and(|block| address.0 + to.len() as u64 <= block.end) {
        // SAFETY: the bytes lie in a block that the host can reach.
        to.copy_from_slice(unsafe { std::slice::from_raw_parts(address.0 as *const u8, to.len()) });
        return Some(());
    }
    copy_if_readable(address, to)
}

fn word_at(address: Word) -> Option<u64> {
    let mut word = [0; WORD];
    read(address, &mut word).map(|()| u64::from_ne_bytes(word))
}

/// Memory that cannot be copied may yet be readable, as a driver's is, or all in some sandboxes.
fn is_mapped(address: Word) -> bool {
    let page = address.0 / guard::page_size() * guard::page_size();
    // SAFETY: the kernel checks the address, and stores one byte for the one page.
    let status = unsafe { libc::mincore(page as *mut _, 1, &mut 0) };
    status == 0 || io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM)
}

fn is_memory(address: u64) -> bool {
    const ATTRIBUTE_MEMORY_TYPE: Word = Word(2);
    let arguments = |kind: &mut u32| [Word::out(kind), ATTRIBUTE_MEMORY_TYPE, Word(address)];
    state::with(|state| state.order.block_near(address).is_some()).unwrap_or(true)
        || is_mapped(Word(address))
        // SAFETY: the attribute is an integer.
        || unsafe { symbol!("cuPointerGetAttribute").call(&arguments(&mut 0)) } == 0
}

fn is_block(address: u64) -> bool {
    state::with(|state| state.order.block(address).is_some_and(|block| block.range.start == address)) == Some(true)
}

/// Whether the kernel turns this parameter into an address of global memory.
fn is_pointer(body: &Body, index: usize) -> bool {
    let param = Operand::Address(Operand::Symbol(Symbol::Param(index), 0).into(), 0);
    let with_source = |opcode, source| {
        body.instructions.iter().filter(move |it| it.operands.get(1) == Some(source) && it.opcode() == opcode)
    };
    with_source("ld", &param).any(|load| with_source("cvta", &load.operands[0]).any(|it| it.has("global")))
}

impl Kernel {
    fn takes_only_pointers(&self) -> bool {
        let body = || self.ptx()?.1.body.as_ref();
        let mut params = self.params().iter().enumerate();
        params.all(|(index, place)| place.len() == WORD && body().is_some_and(|body| is_pointer(body, index)))
    }

    /// The error has the index of the first parameter that has no argument, and no index if that cannot be told.
    fn read_arguments(&self, given: Given) -> Result<Arguments, Option<usize>> {
        let params = self.params();
        let (mut packed, mut words) = (vec![0; params.last().map_or(0, |last| last.end)], Vec::new());
        for (index, place) in params.iter().enumerate() {
            let failed_at = |address| (!is_mapped(address)).then_some(index);
            let address = match given {
                Given::List(Word::NULL) => return Err(None),
                Given::List(list) => {
                    let slot = Word(list.0 + (index * WORD) as u64);
                    Word(word_at(slot).ok_or_else(|| failed_at(slot))?)
                }
                Given::Packed(_, len) if len < place.end => return Err(Some(index)),
                Given::Packed(start, _) => Word(start.0 + place.start as u64),
            };
            read(address, &mut packed[place.clone()]).ok_or_else(|| failed_at(address))?;
            words.push(
                packed[place.clone()].first_chunk().copied().map(u64::from_ne_bytes).or_else(|| word_at(address)),
            );
        }
        Ok(Arguments { packed, words })
    }

    fn nonsense_in(&self, Arguments { packed, words }: &Arguments, [grid, block]: [[u32; 3]; 2]) -> Option<String> {
        let (name, (_, function)) = (self.name, self.ptx()?);
        let all = || {
            function
                .params
                .iter()
                .zip(words)
                .enumerate()
                .filter_map(|(at, (it, word))| Some((at, &it.variable, (*word)?)))
        };
        if let Some((index, ..)) = all().find(|&(_, param, word)| param.ty == Type::F64 && is_block(word)) {
            return Some(format!("parameter {} of `{name}` is a `double`, but the launch passes a buffer", index + 1));
        }
        let body = function.body.as_ref()?;
        let is_stray = |word: u64| word != 0 && !is_memory(word);
        let is_used = |word: u64| {
            let mut starts = Vec::new();
            let launch = Launch { grid, block, params: packed };
            self.for_each_access(&launch, |it| starts.extend(it.guess.is_none().then_some(it.span.start())));
            starts.into_iter().any(|start| start.wrapping_sub(word) < REACH && !is_memory(start))
        };
        // A narrow argument may lie beside the upper half of an old pointer, so this alone shows nothing.
        let is_swapped =
            || all().any(|(_, param, word)| param.size < WORD as u64 && word as u32 != 0 && is_block(word));
        let (index, ..) = all().find(|&(index, param, word)| {
            param.size == WORD as u64 && is_pointer(body, index) && is_stray(word) && (is_swapped() || is_used(word))
        })?;
        Some(format!("parameter {} of `{name}` is a pointer, but its argument is no address of any memory", index + 1))
    }
}
