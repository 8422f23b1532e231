//! `cp.async`. A copy is made at once, which is one of the orders that PTX allows, but it races with all
//! accesses to its bytes until its thread has waited for it.

use inflight_ptx::{Operand, Type};

use super::function::Decoder;
use super::mbarrier::{ARRIVE, COMPLETE_BYTES};
use super::memory::is_idle;
use crate::modifiers::Modifiers;
use crate::program::{AsyncCopy, Grouping, Other};

impl Decoder<'_, '_> {
    pub fn copy(&mut self, modifiers: &mut Modifiers<'_>, operands: &[Operand]) -> Option<()> {
        modifiers.one_of(&["async"])?;
        let is_bulk = modifiers.flag("bulk");
        if let Some(operation) = modifiers.one_of(&["commit_group", "wait_group", "wait_all", "prefetch"]) {
            modifiers.ignore(|_| true);
            let (commits, waits_but_for) = match (operation, operands) {
                _ if is_bulk => return Some(()),
                ("commit_group", []) => (true, None),
                ("wait_group", &[Operand::Int(newest)]) => (false, Some(usize::try_from(newest).ok()?)),
                ("wait_all", []) => (true, Some(0)),
                _ => return None,
            };
            self.emit(Other::Group(Grouping { commits, waits_but_for }));
            return Some(());
        }
        if modifiers.flag("mbarrier") && modifiers.flag("arrive") {
            // Without `noinc` it adds an arrival to wait for, and then makes it.
            let count = self.constant(modifiers.flag("noinc").into(), Type::U32);
            let address = modifiers.ty().and(self.address(operands.first()?, modifiers.space()))?;
            self.emit(Other::Group(Grouping { commits: true, waits_but_for: Some(0) }));
            self.change_mbarrier(address, ARRIVE, count, None);
            return Some(());
        }
        let hints = usize::from(modifiers.flag("L2::cache_hint"));
        modifiers
            .ignore(|modifier| is_idle(modifier) || matches!(modifier, "bulk_group" | "mbarrier::complete_tx::bytes"));
        let [to, from, size, rest @ ..] = &operands[..operands.len().checked_sub(hints)?] else { return None };
        let (to, from) = (self.address(to, modifiers.space())?, self.address(from, modifiers.space())?);
        let align = match *size {
            _ if is_bulk => 16,
            Operand::Int(size @ (4 | 8 | 16)) => size as usize,
            _ => return None,
        };
        let size = self.word(size)?;
        let source_size = match rest {
            [] | [Operand::Address(..)] => size,
            &[Operand::Register(skips)] if self.body.registers[skips] == Type::Pred => {
                let sources = [self.constant(0, Type::U32), size, self.register(skips)];
                self.derive("selp.u32", &sources)?
            }
            [source_size] => self.word(source_size)?,
            _ => return None,
        };
        self.emit(Other::Copy(AsyncCopy { to, from, align, size, source_size, is_grouped: !is_bulk }));
        if let [mbarrier @ Operand::Address(..)] = rest {
            let address = self.address(mbarrier, to.space)?;
            self.change_mbarrier(address, COMPLETE_BYTES, size, None);
        }
        Some(())
    }
}
