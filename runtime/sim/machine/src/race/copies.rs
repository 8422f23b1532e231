//! The copies into shared memory that `cp.async` has started, and that their threads have not waited for.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::Event;

const WORD_BYTES: u32 = 4;

#[derive(Default)]
pub struct Copies {
    /// By the short address of each word that is being written.
    words: FxHashMap<u32, Event>,
    threads: FxHashMap<u16, Groups>,
}

/// The words that one thread's copies write.
#[derive(Default)]
struct Groups {
    /// Oldest first.
    committed: VecDeque<Vec<u32>>,
    open: Vec<u32>,
}

impl Copies {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// A copy to any of these bytes.
    pub fn to(&self, address: u32, len: usize) -> Option<Event> {
        words(address, len).find_map(|word| self.words.get(&word).copied())
    }

    pub fn start(&mut self, address: u32, len: usize, event: Event) {
        self.words.extend(words(address, len).map(|word| (word, event)));
        self.threads.entry(event.thread).or_default().open.extend(words(address, len));
    }

    pub fn commit(&mut self, thread: u16) {
        let groups = self.threads.entry(thread).or_default();
        groups.committed.push_back(std::mem::take(&mut groups.open));
    }

    /// Ends all but the `newest` groups of a thread, and gives their words.
    pub fn wait(&mut self, thread: u16, newest: usize) -> Vec<(u32, Event)> {
        let committed = &mut self.threads.entry(thread).or_default().committed;
        let ended = committed.drain(..committed.len().saturating_sub(newest)).flatten();
        ended.filter_map(|word| self.words.remove_entry(&word)).collect()
    }
}

fn words(address: u32, len: usize) -> impl Iterator<Item = u32> {
    (address - address % WORD_BYTES..address.saturating_add(len as u32)).step_by(WORD_BYTES as usize)
}
