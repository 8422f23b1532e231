//! Lines and names as the CUDA source has them.

use std::sync::Arc;

use inflight_ptx::{Body, Instruction, Module};
use rustc_hash::FxHashMap;

use crate::Place;

/// Makes places that share their file names.
#[derive(Default)]
pub struct Places {
    files: FxHashMap<u32, Option<Arc<str>>>,
}

impl Places {
    /// Code that was inlined from another file, such as `atomicAdd`, is placed at its call.
    pub fn of(&mut self, module: &Module, body: &Body, instruction: &Instruction) -> Place {
        let chain = std::iter::successors(instruction.location, |&index| body.locations[index].inlined_at);
        let mut chain = chain.take(MAX_INLINING).map(|index| body.locations[index]);
        let outermost = chain.clone().last();
        let location = chain.find(|location| Some(location.file) == outermost.map(|outermost| outermost.file));
        let place = location.filter(|location| location.line != 0).and_then(|location| {
            let name = || module.files.get(&location.file).map(|name| name.as_str().into());
            let file = self.files.entry(location.file).or_insert_with(name).clone()?;
            Some(Place { file: Some(file), line: location.line, column: location.column, ptx_line: instruction.line })
        });
        place.unwrap_or(Place { ptx_line: instruction.line, ..Place::default() })
    }
}

const MAX_INLINING: usize = 256;

/// The last name in a mangled variable's name: `tile` for `_ZZ6kernelPfE4tile_0` or `_ZN2ns4tileE`.
pub fn unmangled(name: &str) -> &str {
    let without_count = name.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('_');
    let candidates = [Some(name), name.strip_suffix('E'), without_count];
    candidates.into_iter().flatten().filter(|name| name.starts_with("_Z")).find_map(last_name).unwrap_or(name)
}

/// The shortest end of `text` that its own length precedes.
fn last_name(text: &str) -> Option<&str> {
    let splits = text.char_indices().filter(|(_, first)| !first.is_ascii_digit()).map(|(at, _)| text.split_at(at));
    let mut names = splits.filter(|(before, name)| before.ends_with(&name.len().to_string()));
    names.next_back().map(|(_, name)| name)
}
