//! One library call as work on a stream.

use std::ops::Range;

use inflight_effects::{Action, Batch, Descriptor, Extent, Operand};
use inflight_order::{Access, Mode, Span};

use super::{dnn, fft, sparse};
use crate::{
    bounds,
    call::{Call, Origin},
    fault::contain,
    log,
    mpi::nccl_waits::{self, Exchange},
    table::{Accesses, Arguments, Shape, Symbol, Word, copy_if_readable, mode_of},
};

/// What a call queues.
pub struct Operation {
    stream: Word,
    accesses: Accesses,
    /// Whether the call returns only once its stream has caught up.
    pub blocks: bool,
    /// For a call of NCCL.
    pub exchange: Option<Exchange>,
    /// What the accesses leave out.
    gap: Option<&'static str>,
}

impl Operation {
    pub fn on(stream: Word) -> Self {
        Self::with(stream, Accesses::new())
    }

    pub fn with(stream: Word, accesses: Accesses) -> Self {
        Self { stream, accesses, blocks: false, exchange: None, gap: None }
    }

    /// Runs the `real` function, which returns 0 if it has queued what `describe` gives.
    #[inline(never)]
    #[unsafe(link_section = ".text.often")]
    pub fn perform(function: &Symbol, real: impl FnOnce() -> i32, describe: impl FnOnce(&Call) -> Option<Self>) -> i32 {
        let Some(call) = Call::enter(function.name()) else { return real() };
        let Some(operation) = Self::described(&call, function, describe) else { return real() };
        if operation.blocks {
            return operation.queue_and_wait(&call, function, real);
        }
        operation.queue(&call, call.origin(), real)
    }

    #[inline(never)]
    fn queue_and_wait(&self, call: &Call, function: &Symbol, real: impl FnOnce() -> i32) -> i32 {
        let covered = || call.work_on(self.stream());
        let status = self.queue(call, call.origin(), || nccl_waits::blocking(call, function, covered, real));
        if status == 0 {
            call.wait_stream(self.stream());
        }
        status
    }

    /// Adds the work to its stream, and runs `real` as above.
    pub fn queue(&self, call: &Call, origin: Origin, real: impl FnOnce() -> i32) -> i32 {
        let status = call.work_at(origin, self.stream(), &self.accesses, real);
        if let Some(exchange) = self.exchange.filter(|_| status == 0) {
            contain(|| nccl_waits::note_work(call, self.stream(), exchange));
        }
        status
    }

    /// Calls `describe`, and logs what it could not work out.
    pub fn described(call: &Call, function: &Symbol, describe: impl FnOnce(&Call) -> Option<Self>) -> Option<Self> {
        let operation = contain(|| describe(call)).flatten();
        let gap = operation.as_ref().map_or(Some("its arguments could not be read"), |operation| operation.gap);
        if let Some(reason) = gap {
            log::unmodelled(function.name(), reason);
        }
        if crate::is_simulated() && function.row().action == Action::Compute {
            operation.iter().for_each(|operation| bounds::note_computation(&operation.accesses));
        }
        operation
    }

    pub fn stream(&self) -> usize {
        self.stream.0 as usize
    }

    pub fn accesses(&self) -> &[Access] {
        &self.accesses
    }

    /// `None` if they leave something out.
    pub fn all_accesses(&self) -> Option<&[Access]> {
        self.gap.is_none().then_some(&self.accesses)
    }

    pub fn incomplete(&mut self, reason: &'static str) {
        self.gap = Some(reason);
    }

    /// Adds what the call's row says.
    pub fn with_row(mut self, call: &Call, arguments: &Arguments) -> Self {
        self.gap = arguments.row.gap;
        for operand in arguments.row.operands.iter().filter(|operand| arguments.holds(&operand.when)) {
            self.touch_operand(call, arguments, operand);
        }
        self
    }

    /// Adds the first byte of the call's workspace, as a guess.
    pub fn with_scratch(mut self, arguments: &Arguments) -> Self {
        const GUESS: &str = "it is not known whether the call uses the workspace that it is given";
        if let Some((scratch, bytes)) = arguments.row.scratch()
            && [Some(scratch), bytes].into_iter().flatten().all(|argument| arguments[argument] != Word::NULL)
        {
            let span = Span::new(arguments[scratch].0, 1);
            self.accesses.push(Access { span, mode: Mode::Write, guess: Some(GUESS) });
        }
        self
    }

    pub fn touch_operand(&mut self, call: &Call, arguments: &Arguments, operand: &Operand) {
        let (mode, address) = (mode_of(operand.role), arguments[operand.address]);
        if let Extent::Described(kind, descriptor) = operand.extent {
            let described = match kind {
                Descriptor::PlanInput | Descriptor::PlanOutput => {
                    fft::touched(arguments[descriptor].int(), arguments, operand)
                        .map(|(mode, shape)| self.touch(mode, address, shape))
                }
                Descriptor::Tensor | Descriptor::Filter => {
                    dnn::shape(kind, arguments[descriptor]).map(|shape| self.touch(mode, address, shape))
                }
                _ => sparse::touch(self, mode, kind, address),
            };
            return described.unwrap_or_else(|| self.incomplete("the layout of an operand is not modelled"));
        }
        let mut touch = |arguments: &Arguments, listed: Option<Range<i64>>| match (arguments.shape(operand), listed) {
            (None, _) => self.incomplete("an operand has an unknown type"),
            (Some(shape), None) => self.touch(mode, address, shape),
            (Some(shape), Some(indices)) => self.touch_listed(call, mode, address, indices, &shape),
        };
        match &operand.batch {
            Batch::Once | Batch::Strided { .. } => touch(arguments, None),
            Batch::Listed { count } => touch(arguments, Some(0..arguments.size(count))),
            &Batch::Grouped { groups, sizes } => {
                let mut first = 0i64;
                for group in 0..arguments.count(groups).max(0) as usize {
                    let end = first.saturating_add(arguments.count_at(sizes, group));
                    touch(&arguments.in_group(group), Some(first..end));
                    first = end;
                }
            }
        }
    }

    /// The call uses these bytes of an operand, unless that is null.
    pub fn touch(&mut self, mode: Mode, address: Word, shape: Shape) {
        if address == Word::NULL {
            return;
        }
        if shape.runs().is_none() {
            self.incomplete("an operand is in too many pieces to be checked");
        }
        self.accesses.extend(shape.spans(address.0).map(|span| Access::new(mode, span)));
    }

    /// The call uses the operands whose addresses are at these indices of an array.
    ///
    /// Only an array in pageable memory is looked into. To read a device's back would take a wait that could hide a race.
    pub fn touch_listed(&mut self, call: &Call, mode: Mode, array: Word, indices: Range<i64>, shape: &Shape) {
        let first = Word(array.0.wrapping_add_signed(indices.start.wrapping_mul(8)));
        let count = indices.end.saturating_sub(indices.start).max(0);
        match call.buffer(array.0).is_none().then(|| read_addresses(first, count)).flatten() {
            Some(addresses) => addresses.into_iter().for_each(|address| self.touch(mode, address, shape.clone())),
            None => {
                self.touch(Mode::Read, first, Shape::block(count.saturating_mul(8)));
                self.incomplete("the operands behind its device arrays of pointers are not checked");
            }
        }
    }
}

/// `None` if the host cannot read the array, as where it is device memory that the shim does not know.
fn read_addresses(array: Word, count: i64) -> Option<Vec<Word>> {
    const MAX_BATCH: i64 = 1 << 20;
    let mut bytes = vec![0; (count <= MAX_BATCH).then_some(count as usize)? * size_of::<Word>()];
    copy_if_readable(array, &mut bytes)?;
    Some(bytes.as_chunks().0.iter().map(|&word| Word(u64::from_ne_bytes(word))).collect())
}
