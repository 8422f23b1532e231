//! Reads those words of a launch's arguments that may be pointers, from where the program has them.

use std::ops::Range;

use smallvec::SmallVec;

use super::arguments::Given;
use crate::table::Word;

const WORD: usize = size_of::<u64>();
const HALF: usize = WORD / 2;

/// Some words of a kernel's packed arguments, in their order.
pub struct Words(SmallVec<[Run; 8]>);

/// Words that follow each other.
struct Run {
    indices: Range<u16>,
    /// The lower and the upper half of the first, each as a parameter and an offset in that.
    halves: [(u16, u16); 2],
}

impl Words {
    /// Those at the offsets that `is_wanted`. A word with a half that is not within one parameter is no pointer.
    pub fn of(params: &[Range<usize>], is_wanted: impl Fn(usize) -> bool) -> Self {
        let half = |offset: usize| {
            let index = params.partition_point(|place| place.end < offset + HALF);
            Some((index as u16, offset.checked_sub(params.get(index)?.start)? as u16))
        };
        let mut runs = SmallVec::<[Run; 8]>::new();
        for offset in (0..params.last().map_or(0, |last| last.end)).step_by(WORD).filter(|&offset| is_wanted(offset)) {
            let (index, Some(lower), Some(upper)) = ((offset / WORD) as u16, half(offset), half(offset + HALF)) else {
                continue;
            };
            match runs.last_mut() {
                Some(run) if run.indices.end == index && run.halves[0].0 == upper.0 => run.indices.end += 1,
                _ => runs.push(Run { indices: index..index + 1, halves: [lower, upper] }),
            }
        }
        Self(runs)
    }

    /// Gives the index and the value of each, until `each` gives `None` or an argument is missing.
    ///
    /// # Safety
    /// The driver has just read `given` for this kernel.
    #[inline]
    pub unsafe fn read(&self, given: Given, mut each: impl FnMut(u16, u64) -> Option<()>) -> Option<()> {
        for Run { indices, halves } in &self.0 {
            let start = |half: usize| match (given, halves[half]) {
                (Given::List(Word::NULL) | Given::Packed(Word::NULL, _), _) => None,
                (Given::List(list), (param, offset)) => {
                    // SAFETY: the caller's promise.
                    let argument: Word = unsafe { list.element(param.into()) };
                    (argument != Word::NULL).then(|| Word(argument.0 + u64::from(offset)))
                }
                (Given::Packed(start, len), _) => (usize::from(indices.end) * WORD <= len)
                    .then(|| Word(start.0 + (usize::from(indices.start) * WORD + half * HALF) as u64)),
            };
            let (lower, upper) = (start(0)?, start(1)?);
            for (step, index) in indices.clone().enumerate() {
                // SAFETY: the caller's promise.
                let half = |start: Word| u64::from(unsafe { start.element::<u32>(2 * step) });
                each(index, half(upper) << 32 | half(lower))?;
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_those_of_the_packed_arguments() {
        let (mut random, mut split) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..500 {
            let (mut params, mut packed) = (Vec::new(), Vec::new());
            for _ in 0..6 {
                let size = [1, 4, 4, 8, 12, 40][random.usize(..6)];
                packed.resize(packed.len().next_multiple_of(if size % 8 == 0 { 8 } else { size.min(4) }), 0);
                params.push(packed.len()..packed.len() + size);
                packed.extend((0..size).map(|_| random.u8(..)));
            }
            let unwanted = WORD * random.usize(..8);
            let owner = |offset: usize| params.iter().position(|it| it.start <= offset && offset + HALF <= it.end);
            let is_read = |offset| offset != unwanted && owner(offset).is_some() && owner(offset + HALF).is_some();
            let all = (0..).zip(packed.as_chunks().0).map(|(index, &word)| (index, u64::from_le_bytes(word)));
            let expected: Vec<(u16, u64)> = all.filter(|&(index, _)| is_read(WORD * usize::from(index))).collect();
            let offsets = expected.iter().map(|&(index, _)| WORD * usize::from(index));
            split += offsets.filter(|&offset| owner(offset) != owner(offset + HALF)).count();

            let mut apart: Vec<_> = params.iter().map(|place| packed[place.clone()].to_vec()).collect();
            let mut list: Vec<_> = apart.iter_mut().map(|argument| Word::out(&mut argument[..])).collect();
            let (words, len) = (Words::of(&params, |offset| offset != unwanted), packed.len());
            for given in [Given::List(Word::out(&mut list[..])), Given::Packed(Word::out(&mut packed[..]), len)] {
                let mut found = Vec::new();
                let note = |index, word| {
                    found.push((index, word));
                    Some(())
                };
                // SAFETY: each holds all the arguments.
                assert_eq!((unsafe { words.read(given, note) }, found), (Some(()), expected.clone()));
            }
        }
        assert!(split > 50, "only {split} words lie in two parameters");
    }
}
