//! What a kernel's PTX says about programmatic dependent launch.

use inflight_ptx::{Function, Instruction, Module};

/// Whether the kernel, or a function that it may call, has `griddepcontrol` with this modifier.
pub fn controls(module: &Module, kernel: &Function, modifier: &str) -> bool {
    has(kernel, |it| is_control(it, modifier)) || has(kernel, is_call) && controls_in_callee(module, modifier)
}

/// The module, with this kernel cut off wherever a thread waits for the kernel that it depends on.
///
/// One thread may wait on behalf of its block, so in a kernel that waits at all a barrier counts too.
pub fn before_the_wait(module: &Module, kernel: &Function) -> Module {
    let (waits, waits_in_callee) = (controls(module, kernel, "wait"), controls_in_callee(module, "wait"));
    let may_wait = |it: &Instruction| {
        is_control(it, "wait")
            || ["bar", "barrier", "mbarrier"].contains(&it.opcode())
            || waits_in_callee && is_call(it)
    };
    let mut early = module.clone();
    let bodies = early.functions.iter_mut().filter(|it| waits && it.name == kernel.name).flat_map(|it| &mut it.body);
    for instruction in bodies.flat_map(|body| &mut body.instructions).filter(|it| may_wait(it)) {
        (instruction.name, instruction.operands) = ("exit".into(), Vec::new());
    }
    early
}

fn controls_in_callee(module: &Module, modifier: &str) -> bool {
    module.functions.iter().any(|function| !function.is_kernel && has(function, |it| is_control(it, modifier)))
}

fn has(function: &Function, test: impl Fn(&Instruction) -> bool) -> bool {
    function.body.iter().flat_map(|body| &body.instructions).any(test)
}

fn is_control(instruction: &Instruction, modifier: &str) -> bool {
    instruction.opcode() == "griddepcontrol" && instruction.has(modifier)
}

fn is_call(instruction: &Instruction) -> bool {
    instruction.opcode() == "call"
}
