//! One rank's part in an operation: what it sends to whom, and what becomes of the answers.

use std::sync::Arc;

use super::mesh::{Channel, Mesh, Message};
use crate::{
    element::{Element, Scalar},
    error::{Error, Result},
    memory::{self, raw, unwritten},
    observer,
};

#[derive(Clone, Copy)]
pub enum Reduction {
    Sum,
    Product,
    Max,
    Min,
    Average,
    /// Each rank multiplies its values by a factor of its own first.
    ScaledSum(Scalar),
}

/// A peer, and the address of the piece that goes to it or comes from it.
pub type Pieces = Vec<(usize, u64)>;

pub struct Exchange {
    pub name: &'static str,
    pub mesh: Arc<Mesh>,
    pub channel: Channel,
    /// The same for the calls that match.
    pub signature: u64,
    pub element: Element,
    /// The size of each piece, in bytes.
    pub len: u64,
    pub sends: Pieces,
    pub receives: Pieces,
    /// Combines all pieces that arrive, which then have one address.
    pub reduction: Option<Reduction>,
}

impl Exchange {
    pub fn send(&self) -> Result {
        self.sends.iter().try_for_each(|&(peer, from)| {
            memory::check_range(from, self.len)?;
            let mut bytes = Vec::new();
            raw::append(&mut bytes, from, self.len);
            if let Some(address) =
                self.reduction.and_then(|_| unwritten::reveal(bytes.as_mut_ptr() as u64, from, self.len))
            {
                observer::computes_with_unwritten(address, self.element.size());
            }
            if let Some(Reduction::ScaledSum(factor)) = self.reduction {
                self.scale(&mut bytes, factor.get()?.re);
            }
            let message = Message { signature: self.signature, bytes };
            self.mesh.send(peer, self.channel, &message).map_err(|_| self.fail(peer, "has left the communicator"))
        })
    }

    pub fn receive(&self) -> Result {
        let mut pieces = Vec::new();
        for &(peer, to) in &self.receives {
            let message =
                self.mesh.receive(peer, self.channel).map_err(|_| self.fail(peer, "has left the communicator"))?;
            if message.signature != self.signature || message.bytes.len() as u64 != self.len {
                return Err(self.fail(peer, "made a call that differs in kind, root or size"));
            }
            memory::check_range(to, self.len)?;
            if self.reduction.is_some() { pieces.push(message.bytes) } else { raw::write(to, &message.bytes) }
        }
        if let Some((reduction, &(_, to))) = self.reduction.zip(self.receives.first()) {
            self.offsets().for_each(|offset| self.reduce(reduction, &pieces, offset, to + offset));
        }
        Ok(())
    }

    fn offsets(&self) -> impl Iterator<Item = u64> + use<> {
        (0..self.len).step_by(self.element.size() as usize)
    }

    fn scale(&self, bytes: &mut [u8], factor: f64) {
        for address in self.offsets().map(|offset| bytes.as_mut_ptr() as u64 + offset) {
            if self.element.is_integer() {
                self.element.write_integer(address, self.element.read_integer(address).wrapping_mul(factor as i128));
            } else {
                self.element.write(address, self.element.read(address) * factor);
            }
        }
    }

    /// In the order of the ranks, so that all of them get the same bits.
    fn reduce(&self, reduction: Reduction, pieces: &[Vec<u8>], offset: u64, to: u64) {
        let (element, addresses) = (self.element, pieces.iter().map(|piece| piece.as_ptr() as u64 + offset));
        if element.is_integer() {
            let values = addresses.map(|address| element.read_integer(address));
            let value = match reduction {
                Reduction::Sum | Reduction::ScaledSum(_) => values.sum(),
                Reduction::Product => values.fold(1, i128::wrapping_mul),
                Reduction::Max => values.fold(i128::MIN, i128::max),
                Reduction::Min => values.fold(i128::MAX, i128::min),
                Reduction::Average => values.sum::<i128>() / pieces.len() as i128,
            };
            return element.write_integer(to, value);
        }
        let values = addresses.map(|address| element.read(address).re);
        let value = match reduction {
            Reduction::Sum | Reduction::ScaledSum(_) => values.sum(),
            Reduction::Product => values.product(),
            Reduction::Max => values.fold(f64::NAN, f64::max),
            Reduction::Min => values.fold(f64::NAN, f64::min),
            Reduction::Average => values.sum::<f64>() / pieces.len() as f64,
        };
        element.write(to, value.into());
    }

    fn fail(&self, peer: usize, what: &str) -> Error {
        observer::explain(format_args!("{} failed: rank {peer} {what}", self.name));
        Error::LaunchFailed
    }
}
