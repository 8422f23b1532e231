//! What a worker has found out about a launch that does not depend on memory.
//!
//! Each worker has to find it out for itself, which takes much of a short launch. Programs repeat their launches, so each
//! thread keeps it for the latest.

use std::cell::RefCell;

use super::attempt::Attempt;
use super::bounds::Bounds;
use super::sites::Sites;
use crate::exec::indices::{Indices, Layout, template};
use crate::registers::Registers;

const KEPT: usize = 8;

thread_local! {
    /// The oldest is first.
    static LATEST: RefCell<Vec<(Key, Prepared)>> = RefCell::default();
}

pub struct Prepared {
    pub layout: Layout,
    pub sites: Sites,
    pub bounds: Bounds,
}

#[derive(PartialEq)]
struct Key {
    kernel: u64,
    shape: [[u32; 3]; 2],
    dynamic_shared_bytes: u32,
    params: Vec<u8>,
}

impl Key {
    fn of(&Attempt { kernel, launch, .. }: &Attempt<'_>) -> Self {
        let (shape, dynamic_shared_bytes) = ([launch.grid, launch.block], launch.dynamic_shared_bytes);
        Self { kernel: kernel.number, shape, dynamic_shared_bytes, params: launch.params.into() }
    }
}

impl Prepared {
    pub fn take(attempt: &Attempt<'_>) -> Self {
        let key = Key::of(attempt);
        let kept = LATEST.try_with(|latest| latest.borrow_mut().extract_if(.., |(other, _)| *other == key).next());
        kept.ok().flatten().map_or_else(|| Self::new(attempt), |(_, prepared)| prepared)
    }

    fn new(attempt: &Attempt<'_>) -> Self {
        let (program, launch) = (&attempt.kernel.program, attempt.launch);
        let template = template(program, launch, 0, Registers::new(program.rows, 1));
        Self {
            layout: Indices::new(program, launch, attempt.gang, &template).into_layout(),
            sites: Sites::new(program.steps.len()),
            bounds: Bounds::new(program.steps.len()),
        }
    }

    /// All streaks must have ended.
    pub fn keep(self, attempt: &Attempt<'_>) {
        // Work may still run while its thread ends.
        _ = LATEST.try_with(|latest| {
            let mut latest = latest.borrow_mut();
            if latest.len() == KEPT {
                latest.remove(0);
            }
            latest.push((Key::of(attempt), self));
        });
    }
}
