//! Whether a chain of places in the source and a chain of call sites from a run are the same.
//!
//! The two differ even for the same call. Debug info gives one line of a call that has many. A run has frames further
//! out than the lint needs, and further in where the lint went by a description. It lacks those of tail calls, and
//! those of the thread that started this one.

use std::{
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

use inflight_launch::{CallSite, Reached};
use inflight_report::{Location, outline::Outline, source::SourceCache};

/// An access and the calls that lead to it, innermost first.
pub struct Chain(Vec<Place>);

struct Place {
    /// As the lint spells it and without symbolic links, as the compiler may.
    file: [PathBuf; 2],
    lines: RangeInclusive<u32>,
    outline: Outline,
}

/// A file and a line.
type Frame<'a> = (&'a Path, u32);

impl Chain {
    pub fn new(places: &[&Location], sources: &mut SourceCache) -> Self {
        let place = |place: &&Location| {
            let outline = sources.get(&place.file).and_then(|file| Outline::around(&file, place));
            let real = place.file.canonicalize().unwrap_or_else(|_| place.file.clone());
            let bare = || Outline { statement: place.lines(), block_ends: Vec::new(), leaves: false };
            Place { file: [place.file.clone(), real], lines: place.lines(), outline: outline.unwrap_or_else(bare) }
        };
        Self(places.iter().map(place).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many places agree to the line, if one side of a race is this chain.
    pub fn fit(&self, theirs: &[&Location]) -> Option<usize> {
        fit(&self.0, &theirs.iter().map(|place| (&*place.file, place.line)).collect::<Vec<_>>())
    }

    /// Whether one side of a race stands in the same function as this access, as called from the same place.
    pub fn has_callers_of(&self, theirs: &[&Location]) -> bool {
        let (Some((_, callers)), Some((_, theirs))) = (self.0.split_first(), theirs.split_first()) else {
            return false;
        };
        let is_at = |(ours, theirs): (&Place, &&Location)| ours.find_in(&[(&theirs.file, theirs.line)]).is_some();
        callers.len() <= theirs.len()
            && callers.is_empty() == theirs.is_empty()
            && callers.iter().zip(theirs).all(is_at)
    }

    /// Whether a run made a checked call here.
    pub fn ran(&self, reached: &Reached) -> bool {
        reached.chains.iter().any(|chain| fit(&self.0, &frames(chain)).is_some())
    }

    /// Whether a run made a call further down the same block, and so came by here.
    pub fn was_passed(&self, reached: &Reached) -> bool {
        let Some((place, callers)) = self.0.split_first() else { return false };
        let block_end = place.outline.block_ends.first().copied().unwrap_or_default();
        let is_below =
            |&(file, line): &Frame<'_>| place.is_in(file) && (*place.lines.start()..=block_end).contains(&line);
        reached.chains.iter().map(|chain| frames(chain)).any(|frames| {
            frames.iter().position(is_below).is_some_and(|at| callers_fit(callers, &frames[at + 1..]).is_some())
        })
    }
}

impl Place {
    fn is_in(&self, file: &Path) -> bool {
        self.file.iter().any(|spelling| spelling == file)
    }

    /// The first frame that stands here, and whether it does so to the line.
    fn find_in(&self, frames: &[Frame<'_>]) -> Option<(usize, bool)> {
        let Outline { statement, block_ends, leaves } = &self.outline;
        let find = |fits: &dyn Fn(&u32) -> bool| frames.iter().position(|(file, line)| fits(line) && self.is_in(file));
        // The compiler puts a drop at the end of the value's block, whichever way the block is left.
        let nearby = |line: &u32| statement.contains(line) || *leaves && block_ends.contains(line);
        find(&|line| self.lines.contains(line)).map(|at| (at, true)).or_else(|| Some((find(&nearby)?, false)))
    }
}

fn frames(chain: &[CallSite]) -> Vec<Frame<'_>> {
    chain.iter().map(|site| (&*site.file, site.line)).collect()
}

fn fit(places: &[Place], frames: &[Frame<'_>]) -> Option<usize> {
    let (access, callers) = places.split_first()?;
    let (at, is_exact) = access.find_in(frames)?;
    Some(usize::from(is_exact) + callers_fit(callers, &frames[at + 1..])?)
}

/// Either side may lack frames. But where each has one that the other lacks, they are different callers.
fn callers_fit(callers: &[Place], mut frames: &[Frame<'_>]) -> Option<usize> {
    let (mut exact, mut lacks_one) = (0, false);
    for caller in callers {
        match caller.find_in(frames) {
            Some((1.., _)) if lacks_one => return None,
            Some((at, is_exact)) => {
                (exact, lacks_one, frames) = (exact + usize::from(is_exact), false, &frames[at + 1..])
            }
            None => lacks_one = true,
        }
    }
    (!lacks_one || frames.is_empty()).then_some(exact)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The line of a `return`, in a function that ends on line 99.
    const RETURN: u32 = 50;

    fn fits(predicted: &[u32], seen: &[u32]) -> bool {
        let place = |&line: &u32| Place {
            file: ["a.rs", "a.rs"].map(Into::into),
            lines: line..=line,
            outline: Outline { statement: line..=line + 1, block_ends: vec![99], leaves: line == RETURN },
        };
        let frames: Vec<Frame<'_>> = seen.iter().map(|&line| (Path::new("a.rs"), line)).collect();
        fit(&predicted.iter().map(place).collect::<Vec<_>>(), &frames).is_some()
    }

    #[test]
    fn either_side_may_lack_frames() {
        assert!(fits(&[10], &[10, 20, 30]), "further out");
        assert!(fits(&[10, 20], &[5, 10, 20]), "further in");
        assert!(fits(&[10, 20, 30], &[10, 30]), "a tail call");
        assert!(fits(&[10, 30], &[10, 20, 30]), "a closure");
        assert!(fits(&[10, 20, 30], &[10]), "another thread");
        assert!(fits(&[10, 20], &[11, 21]), "other lines of the same statements");
        assert!(fits(&[10, RETURN], &[10, 99]), "a drop at an early return");
    }

    #[test]
    fn the_callers_of_one_helper_are_told_apart() {
        assert!(!fits(&[10, 20], &[10, 25]));
        assert!(!fits(&[10, 20, 30], &[10, 25, 30]));
        assert!(!fits(&[10, 20], &[15, 20]));
        assert!(!fits(&[10, 20], &[10, 99]));
    }
}
