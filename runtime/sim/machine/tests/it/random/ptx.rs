//! Writes a random kernel as PTX, where no optimizer can merge or drop its accesses. Each statement has its own line.
//!
//! Every store has a value of its own, and all that is loaded goes into a sum that the thread stores at its end.

use super::model::{Access, Acquire, Kernel, MEMORY_BYTES, Memory, Operation, Release, Statement, Who};

pub fn of(kernel: &Kernel) -> String {
    let statement = |(index, statement): (usize, &Statement)| {
        let code = match *statement {
            Statement::Access(it) => access(it, index),
            Statement::Barrier => "bar.sync 0;".to_owned(),
            Statement::WarpBarrier => "bar.warp.sync -1;".to_owned(),
            Statement::Handover(release, acquire) => handover(release, acquire, index, kernel.blocks),
        };
        format!(
            "{{ .reg .b32 r<4>, v<4>; .reg .b64 a<3>; .reg .b16 h; .reg .pred p<3>;\n.loc 1 {} 1\n{code} }}\n",
            index + 1
        )
    };
    let body: String = kernel.statements.iter().enumerate().map(statement).collect();
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n.file 1 \"random.cu\"
        .entry random(.param .u64 first, .param .u64 second, .param .u64 third, .param .u64 fourth) {{
        .shared .align 16 .b8 tile[{MEMORY_BYTES}];
        .reg .b32 x, y, width, thread, block, id, sum; .reg .b64 global<2>, flags, sums, own;
        ld.param.u64 global0, [first]; ld.param.u64 global1, [second];
        ld.param.u64 flags, [third]; ld.param.u64 sums, [fourth];
        mov.u32 x, %tid.x; mov.u32 y, %tid.y; mov.u32 width, %ntid.x; mov.u32 block, %ctaid.x; mov.u32 sum, 0;
        mad.lo.u32 thread, y, width, x; mad.lo.u32 id, block, {}, thread;
        {body}
        mad.wide.u32 own, id, 4, sums; st.global.u32 [own], sum; ret; }}",
        kernel.threads
    )
}

fn access(access: Access, index: usize) -> String {
    let Access { size, per_thread, flip, per_block, first, .. } = access;
    let test = match access.who {
        Who::All => "setp.eq.u32 p0, 0, 0;".to_owned(),
        Who::ThreadsBelow(end) => format!("setp.lt.u32 p0, thread, {end};"),
        Who::Thread(one) => format!("setp.eq.u32 p0, thread, {one};"),
        Who::OddThreads => "and.b32 r3, thread, 1; setp.eq.u32 p0, r3, 1;".to_owned(),
        Who::Block(one) => format!("setp.eq.u32 p0, block, {one};"),
        Who::One(own, one) => format!("setp.eq.u32 p1, block, {own}; setp.eq.and.u32 p0, thread, {one}, p1;"),
    };
    let thread = if flip == 0 { "mov.b32 r0, thread;".to_owned() } else { format!("xor.b32 r0, thread, {flip};") };
    let element = format!("{thread} mad.lo.s32 r1, block, {per_block}, {first}; mad.lo.s32 r2, r0, {per_thread}, r1;");
    let (space, base) = match access.memory {
        Memory::Global(number) => (".global", format!("mov.u64 a0, global{number};")),
        Memory::Shared if index.is_multiple_of(3) => ("", "mov.u64 a2, tile; cvta.shared.u64 a0, a2;".to_owned()),
        Memory::Shared => (".shared", "mov.u64 a0, tile;".to_owned()),
    };
    let (ty, values) = match size {
        2 => ("u16", "h"),
        4 => ("u32", "v0"),
        8 => ("v2.u32", "{v0, v1}"),
        _ => ("v4.u32", "{v0, v1, v2, v3}"),
    };
    let own = format!(
        "mad.lo.u32 v0, id, 64, {}; cvt.u16.u32 h, v0; mov.b32 v1, v0; mov.b32 v2, v0; mov.b32 v3, v0;",
        index + 1
    );
    let operation = match access.operation {
        Operation::Load => format!("ld{space}.{ty} {values}, [a1];"),
        Operation::Store => format!("st{space}.{ty} [a1], {values};"),
        Operation::Atomic => format!("red{space}.add.u32 [a1], 0x10000;"),
        Operation::BlockAtomic => format!("red.relaxed.cta{space}.add.u32 [a1], 0x10000;"),
    };
    // Threads skip it by a guard or by a branch.
    let guarded =
        if index.is_multiple_of(2) { format!("@p0 {operation}") } else { format!("@!p0 bra skip; {operation} skip:") };
    let used: String = ["v0", "v1", "v2", "v3"].map(|value| format!("mad.lo.u32 sum, sum, 31, {value};")).concat();
    format!(
        "{test} {element} {base} mad.wide.s32 a1, r2, {size}, a0; {own} {guarded} {used} cvt.u32.u16 v0, h; add.u32 sum, sum, v0;"
    )
}

fn handover(release: Release, acquire: Acquire, index: usize, blocks: u32) -> String {
    let flag = format!("[flags+{}]", 64 * index);
    let count = match release {
        Release::None => "red",
        Release::BlockFence => "membar.cta; red",
        Release::DeviceFence => "membar.gl; red",
        Release::ReleasingAtomic => "red.release.gpu",
    };
    let (poll, fence) = match acquire {
        Acquire::AcquiringLoad => (format!("ld.acquire.gpu.global.u32 r0, {flag};"), ""),
        Acquire::VolatileAndFence => (format!("ld.volatile.global.u32 r0, {flag};"), "membar.gl;"),
        Acquire::AtomicAndFence => (format!("atom.global.add.u32 r0, {flag}, 0;"), "fence.acq_rel.gpu;"),
    };
    format!(
        "setp.ne.u32 p0, thread, 0; @p0 bra done; {count}.global.add.u32 {flag}, 1;
        again: {poll} setp.lt.u32 p1, r0, {blocks}; @p1 bra again; {fence}
        done: bar.warp.sync -1;"
    )
}
