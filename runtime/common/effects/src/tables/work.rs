//! What the rows of the driver and of the runtime API have in common.

use crate::{
    Action, Arg, Blocking, CopyForm, Memory, On, Operand,
    Role::{Read, Write},
    Row, Size, Space,
};

pub const UNCHECKED: &str = "the memory that it touches is not checked";
pub const SHARED: &str = "what another process or API does with this memory or event is not checked";
pub const AWAITS: &str = "it is taken to wait for all work so far";
pub const SIGNALS: &str = "it is taken to tell the host and every stream that its stream has come this far";

impl Row {
    /// Work on the stream in the parameter `stream`, and without one on the default stream.
    fn queues(&mut self, action: Action) -> &mut Self {
        self.on = self.parameter("stream").map_or(On::Default, On::Stream);
        self.does(action)
    }

    /// A copy whose operands are still to be added.
    pub(super) fn moves(&mut self, to: Space, from: Space) -> &mut Self {
        let is_between_contexts = self.name.ends_with("Peer");
        self.queues(Action::Copy { to, from, is_between_contexts }).blocks(Blocking::AsCopy)
    }

    pub(super) fn copy(&mut self, to: (Space, Arg), from: (Space, Arg), bytes: Arg) -> &mut Self {
        for (role, (space, address)) in [(Write, to), (Read, from)] {
            if space != Space::Opaque {
                self.uses(Operand::bytes(role, address, bytes));
            }
        }
        self.moves(to.0, from.0)
    }

    pub(super) fn described_copy(&mut self, form: CopyForm) -> &mut Self {
        let blocking = if form == CopyForm::Batch { Blocking::Never } else { Blocking::AsCopy };
        self.queues(Action::DescribedCopy(form)).blocks(blocking)
    }

    pub(super) fn memset(&mut self, operand: Operand) -> &mut Self {
        self.queues(Action::Memset).blocks(Blocking::AsCopy).uses(operand)
    }

    pub(super) fn allocates(&mut self, out: Arg, bytes: impl Into<Size>, memory: Memory) -> &mut Self {
        self.does(Action::Allocate { out, bytes: bytes.into(), memory })
    }

    /// A free without a stream.
    pub(super) fn frees(&mut self, address: Arg, memory: Memory) -> &mut Self {
        self.does(Action::Free { address, memory }).blocks(Blocking::DeviceInPractice)
    }
}
