//! What the guard reads and changes in a thread's registers. Only x86-64 has keys, steps and watchpoints.

pub(super) use self::this::*;

#[cfg(target_arch = "x86_64")]
mod this {
    use std::{
        arch::asm,
        sync::atomic::{AtomicUsize, Ordering::Relaxed},
    };

    use libc::{REG_EFL, REG_ERR, REG_RAX, REG_RBP, REG_RDI, REG_RIP, REG_RSI, REG_RSP, ucontext_t};

    use crate::chain::Registers;

    pub const TRAP_FLAG: i64 = 0x100;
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

    /// Has the thread trap after each instruction, or no longer.
    pub fn set_stepping(context: &mut ucontext_t, is_on: bool) {
        let flags = &mut context.uc_mcontext.gregs[REG_EFL as usize];
        *flags = if is_on { *flags | TRAP_FLAG } else { *flags & !TRAP_FLAG };
    }

    /// Puts the thread back before the system call that was dispatched, and gives that call's number.
    pub fn rewind_system_call(context: &mut ucontext_t) -> i64 {
        const INSTRUCTION_BYTES: i64 = 2;
        context.uc_mcontext.gregs[REG_RIP as usize] -= INSTRUCTION_BYTES;
        context.uc_mcontext.gregs[REG_RAX as usize]
    }

    /// Changes this thread's rights to the protection keys.
    ///
    /// # Safety
    /// The processor has keys.
    #[inline]
    pub unsafe fn change_rights(change: impl FnOnce(u32) -> u32) {
        let before: u32;
        // SAFETY: the caller's promise.
        unsafe {
            asm!("rdpkru", in("ecx") 0, out("eax") before, out("edx") _, options(nomem, nostack));
            asm!("wrpkru", in("eax") change(before), in("ecx") 0, in("edx") 0, options(nostack));
        }
    }

    /// Changes the rights that the thread gets back when the handler returns.
    ///
    /// # Safety
    /// The processor has keys, and the context is the kernel's.
    pub unsafe fn change_saved_rights(context: &mut ucontext_t, change: impl FnOnce(u32) -> u32) {
        /// The number of the rights among the parts that `xsave` stores, and the place of the bits for those parts.
        const PART: u32 = 9;
        const STORED_PARTS: usize = 512;
        static OFFSET: AtomicUsize = AtomicUsize::new(0);
        // SAFETY: the caller's promise. A part that is not stored is all zeros.
        unsafe {
            if OFFSET.load(Relaxed) == 0 {
                OFFSET.store(std::arch::x86_64::__cpuid_count(0xD, PART).ebx as usize, Relaxed);
            }
            let area = context.uc_mcontext.fpregs.cast::<u8>();
            let (parts, rights) = (area.add(STORED_PARTS).cast::<u64>(), area.add(OFFSET.load(Relaxed)).cast::<u32>());
            *rights = change(if *parts >> PART & 1 != 0 { *rights } else { 0 });
            *parts |= 1 << PART;
        }
    }

    /// The body of a signal handler that goes on with `$handler`. The kernel starts a handler with no rights to any key,
    /// so this takes them before the stack is touched.
    macro_rules! with_rights {
        ($handler:path) => {
            std::arch::naked_asm!(
                "mov r9d, dword ptr [rip + {denials}]", "test r9d, r9d", "jz {handler}",
                "mov r8, rdx", "xor ecx, ecx", "rdpkru", "not r9d", "and eax, r9d", "wrpkru", "mov rdx, r8", "jmp {handler}",
                denials = sym $crate::guard::keys::DENIALS, handler = sym $handler,
            )
        };
    }
    pub(crate) use with_rights;
}

#[cfg(target_arch = "aarch64")]
mod this {
    use libc::ucontext_t;

    use crate::chain::Registers;

    pub fn registers(context: &ucontext_t) -> Registers {
        let machine = &context.uc_mcontext;
        let [pc, sp, fp, link] = [machine.pc, machine.sp, machine.regs[29], machine.regs[30]].map(|it| it as usize);
        Registers { pc, sp, fp, link }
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

    pub fn set_stepping(_: &mut ucontext_t, _: bool) {}

    pub fn rewind_system_call(_: &mut ucontext_t) -> i64 {
        unreachable!("no thread is watched on this processor")
    }

    pub unsafe fn change_rights(_: impl FnOnce(u32) -> u32) {}

    pub unsafe fn change_saved_rights(_: &mut ucontext_t, _: impl FnOnce(u32) -> u32) {}

    macro_rules! with_rights {
        ($handler:path) => {
            std::arch::naked_asm!("b {}", sym $handler)
        };
    }
    pub(crate) use with_rights;
}
