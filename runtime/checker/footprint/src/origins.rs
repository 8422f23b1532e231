//! Which parameter words and module variables each address may derive from, whatever path a thread takes.

use crate::program::{Arg, Int, Op, Origin, OriginSet, Program, StepKind};

/// Fills in the origins of every access, and returns those of every register.
pub fn trace(program: &mut Program) -> Vec<OriginSet> {
    let mut sets = vec![OriginSet::default(); program.regs];
    let mut readers = vec![Vec::new(); program.regs];
    for (pc, op) in program.ops.iter().enumerate() {
        op.reads().for_each(|reg| readers[reg].push(pc));
    }
    let mut work: Vec<usize> = (0..program.ops.len()).rev().collect();
    while let Some(pc) = work.pop() {
        let Op::Set { dst, kind, ty, args } = &program.ops[pc] else { continue };
        let grown = sets[*dst].union(made(*kind, *ty, args, &program.origins)).union(passed(*kind, args, &sets));
        if std::mem::replace(&mut sets[*dst], grown) != grown {
            work.extend(&readers[*dst]);
        }
    }
    for (pc, op) in program.ops.iter_mut().enumerate() {
        match op {
            Op::Touch(touch) if touch.address == Arg::Unknown => *op = Op::Jump(pc + 1),
            Op::Touch(touch) => touch.origins = of(&[touch.address], &sets),
            Op::Set { kind: StepKind::Opaque | StepKind::Loaded, args, .. } => args.clear(),
            _ => {}
        }
    }
    sets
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
