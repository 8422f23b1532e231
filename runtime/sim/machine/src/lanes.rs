//! The 32 lanes of a warp, and sets of them.

pub const LANES: usize = 32;

/// A set of lanes, one bit each.
pub type Mask = u32;

pub const ALL: Mask = Mask::MAX;

/// The lanes of `mask`, in order.
#[inline(always)]
pub fn each(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first(mask));
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[inline(always)]
pub fn first(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % LANES
}

#[inline(always)]
pub fn has(mask: Mask, lane: usize) -> bool {
    mask & (1 << lane) != 0
}

/// The first `count` lanes.
#[inline(always)]
pub fn below(count: usize) -> Mask {
    ((1u64 << count.min(LANES)) - 1) as Mask
}

/// The lanes that pass `test`.
#[inline(always)]
pub fn select(test: impl Fn(usize) -> bool) -> Mask {
    let mut mask = 0;
    for lane in 0..LANES {
        mask |= Mask::from(test(lane)) << lane;
    }
    mask
}

/// A value for each lane. Unlike `array::from_fn` this is always inlined, and so takes the caller's instruction set.
#[inline(always)]
pub fn map<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; LANES] {
    let mut values = [T::default(); LANES];
    for (lane, place) in values.iter_mut().enumerate() {
        *place = value(lane);
    }
    values
}
