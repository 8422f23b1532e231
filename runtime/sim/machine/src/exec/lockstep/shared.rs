//! A block's shared memory.
//!
//! A variable that is only read between two barriers needs no owners for that time.

use super::owners::{Names, Owners};
use super::shape::Shape;
use super::window::{Values, Window};
use super::{Result, Stop, Watched};
use crate::address::{self, SHARED};
use crate::memory::within;

pub struct Shared(Vec<Variable>);

struct Variable {
    /// Its generic address.
    start: u64,
    bytes: Box<[u8]>,
    /// The size of its cells, if all loads claim them.
    watched: Option<usize>,
    owners: Option<Owners>,
    /// The name that thread 0 had at the last load that claimed nothing, and at the last store.
    read_by: u32,
    written_by: u32,
}

impl Shared {
    pub fn new(sizes: impl Iterator<Item = usize>, watched: &Watched) -> Self {
        let variable = |(index, size)| {
            let start = SHARED + u64::from(address::of_shared(index));
            let (bytes, watched) = (vec![0; size].into(), watched.get(&start).copied());
            Variable { start, bytes, watched, owners: None, read_by: 0, written_by: 0 }
        };
        Self(sizes.enumerate().map(variable).collect())
    }

    #[inline(always)]
    pub fn start_block(&mut self) {
        self.0.iter_mut().filter(|variable| variable.written_by != 0).for_each(|variable| variable.bytes.fill(0));
    }

    /// Does an access whose hull starts at `address`, and says whether that lies in one variable. Threads get new names
    /// at each barrier, and `first` is that of thread 0.
    #[inline(always)]
    pub fn access(&mut self, shape: &Shape, address: u64, values: &mut Values<'_>, first: u32) -> Result<bool> {
        let (index, offset) = address::in_shared(address);
        let fits = |variable: &&mut Variable| within(offset, shape.extent(), variable.bytes.len()).is_some();
        let Some(variable) = self.0.get_mut(index).filter(fits) else { return Ok(false) };
        if values.are_stored() {
            if variable.read_by == first {
                return Err(Stop::Watch { start: variable.start, cell: shape.size });
            }
            variable.written_by = first;
        }
        if variable.written_by == first || variable.watched.is_some() {
            let owners = match &mut variable.owners {
                Some(owners) => owners,
                none => none.insert(Owners::new(
                    variable.start,
                    variable.bytes.len(),
                    variable.watched.unwrap_or(shape.size),
                )?),
            };
            owners.claim(shape, offset as usize, values.are_stored(), Names { first, oldest: first })?;
        } else {
            variable.read_by = first;
        }
        Window::of(&mut variable.bytes).transfer(shape, offset as usize, values);
        Ok(true)
    }
}
