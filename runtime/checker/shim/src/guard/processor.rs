//! What the signal handler reads and changes in an interrupted thread's registers.

pub use self::this::*;

#[cfg(target_arch = "x86_64")]
mod this {
    use libc::{REG_EFL, REG_ERR, REG_RBP, REG_RDI, REG_RIP, REG_RSI, REG_RSP, ucontext_t};

    use crate::chain::Registers;

    const TRAP_FLAG: i64 = 0x100;
    const CAUSED_BY_WRITE: i64 = 2;

    pub fn registers(context: &ucontext_t) -> Registers {
        let [pc, sp, fp] = [REG_RIP, REG_RSP, REG_RBP].map(|index| context.uc_mcontext.gregs[index as usize] as usize);
        Registers { pc, sp, fp }
    }

    /// The registers of a function's first two arguments.
    pub fn arguments(context: &ucontext_t) -> [u64; 2] {
        [REG_RDI, REG_RSI].map(|index| context.uc_mcontext.gregs[index as usize] as u64)
    }

    pub fn is_known_write(context: &ucontext_t) -> bool {
        context.uc_mcontext.gregs[REG_ERR as usize] & CAUSED_BY_WRITE != 0
    }

    /// Whether the instruction that has just run may be one of AVX's masked moves, whose unused lanes can set a
    /// watchpoint off.
    pub fn may_be_masked(context: &ucontext_t) -> bool {
        const LONGEST: usize = 10;
        const SMALLEST_PAGE: usize = 4096;
        let end = registers(context).pc;
        let len = LONGEST.min((end - 1) % SMALLEST_PAGE + 1);
        // SAFETY: these bytes are on the page of the instruction's last one.
        let code = unsafe { std::slice::from_raw_parts((end - len) as *const u8, len) };
        code.windows(4).any(|start| matches!(*start, [0xC4, map, _, 0x2C..=0x2F | 0x8C | 0x8E] if map & 0x1F == 2))
    }

    /// Returns whether the thread will now trap after one instruction.
    pub fn set_stepping(context: &mut ucontext_t, is_on: bool) -> bool {
        let flags = &mut context.uc_mcontext.gregs[REG_EFL as usize];
        *flags = if is_on { *flags | TRAP_FLAG } else { *flags & !TRAP_FLAG };
        is_on
    }
}

#[cfg(target_arch = "aarch64")]
mod this {
    use libc::ucontext_t;

    use crate::chain::Registers;

    pub fn registers(context: &ucontext_t) -> Registers {
        let machine = &context.uc_mcontext;
        Registers { pc: machine.pc as usize, sp: machine.sp as usize, fp: machine.regs[29] as usize }
    }

    pub fn arguments(context: &ucontext_t) -> [u64; 2] {
        [0, 1].map(|index| context.uc_mcontext.regs[index])
    }

    pub fn is_known_write(_: &ucontext_t) -> bool {
        false
    }

    pub fn may_be_masked(_: &ucontext_t) -> bool {
        true
    }

    /// A process cannot step itself here, so a block stays open after an innocent access.
    pub fn set_stepping(_: &mut ucontext_t, _: bool) -> bool {
        false
    }
}
