//! What ranks log about one-sided transfers.
//!
//! A target makes no call for a transfer, so it cannot know which bytes of its window are used. The origin logs its
//! transfers and the target its device work on the window, each with the epoch, and the launcher joins the two.

use serde::{Deserialize, Serialize};

use crate::{
    Span,
    log::{Buffer, LoggedAccess},
};

/// The same use of a window in a series of epochs. A later record with the same `id` replaces an earlier one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WindowUse {
    pub id: u32,
    /// The same on all ranks of the window.
    pub window: u64,
    pub clock: Clock,
    pub epochs: Epochs,
    pub access: LoggedAccess,
    /// [Offsets](Span::ORIGIN) from the window's start, or at an origin from its displacement.
    #[serde(with = "offsets")]
    pub bytes: Vec<Span>,
    pub side: Side,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    /// A transfer to or from the world rank `target`.
    Origin {
        target: u32,
        displacement: i64,
        /// Whether it is under a shared lock, and its rank has heard from no other since the epoch's barrier.
        #[serde(default)]
        is_unguarded: bool,
    },
    /// Device work that nothing orders against any transfer of the epoch.
    Target {
        /// The size of one unit of displacement.
        unit: i64,
        /// The allocation, and the offset of its start from the window's.
        buffer: Buffer,
        buffer_at: i64,
        guess: Option<String>,
        /// Whether the work was queued after the epoch opened, rather than still in flight then.
        queued_in_epoch: bool,
    },
}

/// What counts the epochs, such that origin and target agree without a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clock {
    Fence,
    /// The posts and starts between the target and this world rank.
    Post(u32),
    /// For passive targets: the barriers that all of the window's ranks take part in.
    Barrier,
    /// The flushes and unlocks of this origin. Only [`Record::Unflushed`](crate::log::Record::Unflushed) has it.
    Flush(u32),
}

/// The log has each span as `count` rows of `len` bytes, `stride` apart, from a signed offset.
mod offsets {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::Span;

    #[derive(Serialize, Deserialize)]
    struct Logged {
        start: i64,
        len: u64,
        stride: u64,
        count: u64,
    }

    pub fn serialize<S: Serializer>(spans: &[Span], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(spans.iter().map(|span| {
            let (len, stride, count) = span.layout();
            Logged { start: span.start().wrapping_sub(Span::ORIGIN) as i64, len, stride, count }
        }))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Span>, D::Error> {
        let span = |it: Logged| Span::strided(Span::ORIGIN.wrapping_add_signed(it.start), it.len, it.stride, it.count);
        Ok(Vec::deserialize(deserializer)?.into_iter().map(span).collect())
    }
}

/// `count` epochs, `step` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Epochs {
    pub first: u32,
    pub step: u32,
    pub count: u32,
}

impl Epochs {
    pub fn only(epoch: u32) -> Self {
        Self { first: epoch, step: 1, count: 1 }
    }

    fn nth(self, index: u32) -> u64 {
        u64::from(self.first) + u64::from(self.step) * u64::from(index)
    }

    fn last(self) -> u64 {
        self.nth(self.count.saturating_sub(1))
    }

    /// Adds an epoch, if it is the last one or continues the series.
    pub fn extend(&mut self, epoch: u32) -> bool {
        if u64::from(epoch) == self.last() {
            return true;
        }
        if self.count == 1 && epoch > self.first {
            self.step = epoch - self.first;
        }
        let continues = u64::from(epoch) == self.nth(self.count);
        self.count += u32::from(continues);
        continues
    }

    /// How many epochs are in both series.
    pub fn shared(self, other: Self) -> u64 {
        let (sparse, dense) = if self.step >= other.step { (self, other) } else { (other, self) };
        if dense.step == 0 || dense.count == 0 {
            return 0;
        }
        let start = dense.first.saturating_sub(sparse.first).div_ceil(sparse.step);
        let end = sparse.last().min(dense.last());
        // The sparse series meets the dense one within `dense.step` terms or never, and from then on regularly.
        let mut terms = (start..sparse.count).take(dense.step.min(1 << 16) as usize).map(|index| sparse.nth(index));
        let met = terms.find(|epoch| (epoch - u64::from(dense.first)) % u64::from(dense.step) == 0);
        let period = u64::from(sparse.step / gcd(sparse.step, dense.step)) * u64::from(dense.step);
        met.and_then(|first| end.checked_sub(first)).map_or(0, |rest| rest / period + 1)
    }
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_epochs_are_counted_as_by_listing_them() {
        let all: Vec<Epochs> =
            (0..6 * 6 * 6).map(|code| Epochs { first: code % 6, step: code / 6 % 6 + 1, count: code / 36 }).collect();
        let list = |epochs: Epochs| (0..epochs.count).map(move |index| epochs.nth(index));
        for (&a, &b) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
            assert_eq!(a.shared(b), list(a).filter(|&epoch| list(b).any(|other| other == epoch)).count() as u64);
        }
    }

    #[test]
    fn a_series_grows_until_its_step_changes() {
        let mut epochs = Epochs::only(3);
        assert_eq!([3, 5, 5, 7, 8].map(|epoch| epochs.extend(epoch)), [true, true, true, true, false]);
        assert_eq!(epochs, Epochs { first: 3, step: 2, count: 3 });
    }
}
