//! Which parameter words and module variables each address may derive from, whatever path a thread takes.

use crate::program::{Arg, Int, Op, Origin, OriginSet, Places, Program, StepKind};

/// Fills in the origins of every access. Returns those of every register, and whether an access may start from a loaded pointer.
pub fn trace(program: &mut Program) -> (Vec<OriginSet>, bool) {
    let sets = settle(program, OriginSet::union, |kind, ty, args, sets| {
        made(kind, ty, args, &program.origins).union(passed(kind, args, sets))
    });
    let has_loaded_base = has_loaded_base(program, &sets);
    for (pc, op) in program.ops.iter_mut().enumerate() {
        match op {
            Op::Touch(touch) if touch.address == Arg::Unknown => *op = Op::Jump(pc + 1),
            Op::Touch(touch) => touch.origins = of(&[touch.address], &sets),
            Op::Set { kind: StepKind::Opaque | StepKind::Loaded, args, .. } => args.clear(),
            _ => {}
        }
    }
    (sets, has_loaded_base)
}

/// Parameters may go into such an address too: as an offset, or as the pointer of another path.
fn has_loaded_base(program: &Program, sets: &[OriginSet]) -> bool {
    let mut addresses =
        program.ops.iter().filter_map(|op| if let Op::Touch(it) = op { Some(it.address) } else { None });
    if !addresses.clone().any(|address| of(&[address], sets).has_loaded()) {
        return false;
    }
    let is_in = |regs: &[bool], arg: &Arg| matches!(arg, Arg::Reg(reg) if regs[*reg]);
    let given = settle(program, bool::max, |kind, _, args, given| match kind {
        StepKind::Param | StepKind::Variable(_) => true,
        StepKind::Extend | StepKind::Mul | StepKind::Shl | StepKind::Compare(_) => false,
        _ => !of(args, sets).is_empty() && args.iter().any(|arg| is_in(given, arg)),
    });
    let loaded = settle(program, bool::max, |kind, _, args, loaded| match kind {
        StepKind::Loaded => !of(args, sets).has_named(),
        StepKind::Copy | StepKind::Select => args.iter().any(|arg| is_in(loaded, arg)),
        StepKind::Add => [[0, 1], [1, 0]].iter().any(|&[base, offset]| {
            args.len() == 2
                && is_in(loaded, &args[base])
                && (!is_in(&given, &args[offset]) || of(&args[offset..=offset], sets).is_empty())
        }),
        _ => false,
    });
    addresses.any(|address| is_in(&loaded, &address) || of(&[address], sets) == OriginSet::LOADED)
}

/// The least value of each register that joins what `step` gives for all the steps that set it.
fn settle<T: Copy + Default + PartialEq>(
    program: &Program,
    join: fn(T, T) -> T,
    step: impl Fn(StepKind, Int, &[Arg], &[T]) -> T,
) -> Vec<T> {
    let mut values = vec![T::default(); program.regs];
    let mut readers = vec![Places::new(); program.regs];
    for (pc, op) in program.ops.iter().enumerate() {
        op.reads().for_each(|reg| readers[reg].push(pc));
    }
    let mut work: Vec<usize> = (0..program.ops.len()).rev().collect();
    while let Some(pc) = work.pop() {
        let Op::Set { dst, kind, ty, args } = &program.ops[pc] else { continue };
        let grown = join(values[*dst], step(*kind, *ty, args, &values));
        if std::mem::replace(&mut values[*dst], grown) != grown {
            work.extend(&readers[*dst]);
        }
    }
    values
}

/// The origins whose bits matter, so that moving such a pointer does more than move its accesses.
pub fn inspected(program: &Program, sets: &[OriginSet]) -> OriginSet {
    let each = program.ops.iter().map(|op| match op {
        Op::Set { kind: StepKind::Copy | StepKind::Add | StepKind::Select, .. } => OriginSet::default(),
        Op::Set { kind: StepKind::Compare(_), args, .. } if args.contains(&Arg::Const(0)) => OriginSet::default(),
        Op::Set { kind: StepKind::Sub, args, .. } => of(&args[1..], sets),
        Op::Set { args, .. } => of(args, sets),
        _ => OriginSet::default(),
    });
    each.fold(OriginSet::default(), OriginSet::union)
}

fn made(kind: StepKind, ty: Int, args: &[Arg], origins: &[Origin]) -> OriginSet {
    match kind {
        StepKind::Variable(index) => OriginSet::of(index),
        StepKind::Loaded => OriginSet::LOADED,
        StepKind::Param if ty.bits == 64 => {
            let may_read = |offset: usize| !matches!(args[0], Arg::Const(read) if read != offset as i64);
            let words =
                origins.iter().enumerate().filter(|(_, origin)| matches!(origin, Origin::Word(at) if may_read(*at)));
            words.fold(OriginSet::default(), |set, (index, _)| set.union(OriginSet::of(index)))
        }
        _ => OriginSet::default(),
    }
}

fn passed(kind: StepKind, args: &[Arg], sets: &[OriginSet]) -> OriginSet {
    match kind {
        StepKind::Compare(_) | StepKind::CompareFloats(_) | StepKind::Param => OriginSet::default(),
        _ => of(args, sets),
    }
}

fn of(args: &[Arg], sets: &[OriginSet]) -> OriginSet {
    args.iter().fold(OriginSet::default(), |set, arg| if let Arg::Reg(reg) = arg { set.union(sets[*reg]) } else { set })
}
