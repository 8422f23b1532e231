//! Tensor cores: `mma`, `wmma`, `ldmatrix`, `stmatrix` and `movmatrix`.

use inflight_ptx::{Operand, Type};

use super::function::Decoder;
use super::memory::transfer;
use super::operand::elements;
use crate::lanes::{self, ALL, LANES};
use crate::math::Formula;
use crate::math::fragment::{self, Element, Fragment, Shape};
use crate::modifiers::Modifiers;
use crate::program::{Action, Address, Collective, Guard, Input, Meeting, Other};
use crate::race::Kind;
use crate::registers::{Registers, Slot};

impl Decoder<'_, '_> {
    pub fn matrix(&mut self, opcode: &str, modifiers: &mut Modifiers<'_>, operands: &[Operand]) -> Option<()> {
        modifiers.ignore(|modifier| matches!(modifier, "sync" | "aligned"));
        let shape = modifiers.take(Shape::from_name)?;
        match (opcode, modifiers.one_of(&["load", "store", "mma"])) {
            ("mma", None) | ("wmma", Some("mma")) => self.multiply(opcode == "wmma", shape, modifiers, operands),
            ("wmma", Some(mode)) => self.transfer_fragment(mode == "load", shape, modifiers, operands),
            _ if (shape.m, shape.n) != (8, 8) || modifiers.ty()? != Type::B16 => None,
            ("movmatrix", None) if modifiers.flag("trans") => {
                let [to, from] = operands else { return None };
                let (from, to) = (self.word(from)?, self.destination(to)?);
                self.together(move |registers| {
                    let tile = fragment::transposed(registers.row(from));
                    *registers.row_mut(to) = tile;
                });
                Some(())
            }
            ("ldmatrix" | "stmatrix", None) => self.transfer_tiles(opcode == "ldmatrix", modifiers, operands),
            _ => None,
        }
    }

    /// Emits `work`, which the whole warp does at once.
    fn together(&mut self, work: impl Fn(&mut Registers) + Send + Sync + 'static) {
        let members = self.constant(ALL.into(), Type::B32);
        let finish = Box::new(move |registers: &mut Registers, mask, meeting: &Meeting| {
            if lanes::has(mask, lanes::first(meeting.lanes)) {
                work(registers);
            }
        });
        self.emit(Other::Collective(Collective { members, value: members, orders: false, finish }));
    }

    fn multiply(
        &mut self,
        is_wmma: bool,
        shape: Shape,
        modifiers: &mut Modifiers<'_>,
        operands: &[Operand],
    ) -> Option<()> {
        // A fragment has the same layout in registers however its matrix lay in memory.
        modifiers.ignore(|modifier| matches!(modifier, "row" | "col" | "rn"));
        let saturates = modifiers.flag("satfinite");
        let types: Vec<_> = std::iter::from_fn(|| modifiers.take(Element::from_name)).collect();
        let [d, a, b, c] = match types[..] {
            [d, c] if is_wmma => [d, Element::F16, Element::F16, c],
            // Volta's shape for halves works on quarters of a warp.
            [d, a, b, c] if (shape.k, a) != (4, Element::F16) => [d, a, b, c],
            _ => return None,
        };
        let fragments = [shape.accumulator(d), shape.left(a), shape.right(b), shape.accumulator(c)];
        let operands: &[_; 4] = operands.try_into().ok()?;
        let mut slots = [const { Vec::new() }; 4];
        for index in [1, 2, 3, 0] {
            slots[index] = self.fragment(&operands[index], fragments[index], index == 0)?;
        }
        self.together(move |registers| fragment::multiply(registers, fragments, &slots, saturates));
        Some(())
    }

    fn fragment(&mut self, operand: &Operand, fragment: Fragment, is_result: bool) -> Option<Vec<Slot>> {
        let ty = fragment.register_type();
        let slot = |operand| if is_result { self.destination(operand) } else { self.source(operand, ty) };
        let slots: Vec<_> = elements(operand).iter().map(slot).collect::<Option<_>>()?;
        fragment.fits(slots.len()).then_some(slots)
    }

    /// `wmma.load` and `wmma.store`, element by element. Programs count on them to order the warp, and so they do.
    fn transfer_fragment(
        &mut self,
        loads: bool,
        shape: Shape,
        modifiers: &mut Modifiers<'_>,
        operands: &[Operand],
    ) -> Option<()> {
        let (space, element) = (modifiers.space(), modifiers.take(Element::from_name)?);
        let is_row_major = modifiers.one_of(&["row", "col"])? == "row";
        let (fragment, is_by_line) = match modifiers.one_of(&["a", "b", "c", "d"])? {
            "a" => (shape.left(element), is_row_major),
            "b" => (shape.right(element), !is_row_major),
            _ => (shape.accumulator(element), is_row_major),
        };
        let [first, second, rest @ ..] = operands else { return None };
        let (registers, address) = if loads { (first, second) } else { (second, first) };
        let stride = match rest.first() {
            Some(stride) => self.word(stride)?,
            None => self.constant(if is_by_line { fragment.line_len } else { fragment.lines } as u64, Type::U32),
        };
        let (matrix, ty) = (self.address(address, space)?, element.memory_type()?);
        let slots = self.fragment(registers, fragment, loads)?;
        let lane = self.linker.input(Input::Lane, false);
        let address = Address { base: self.temporary(true), ..matrix };
        let parts: Box<_> = (0..element.per_register()).map(|_| self.temporary(ty.size() == 8)).collect();
        self.synchronize_whole_warp();
        for (register, slot) in slots.into_iter().enumerate() {
            for (position, &part) in parts.iter().enumerate() {
                let index = register * parts.len() + position;
                let locate =
                    Formula::new(Type::U64, &[Type::U64, Type::U32, Type::U32], move |[base, stride, lane, _]| {
                        let (line, along) = fragment.position(lane as usize, index);
                        let (major, minor) = if is_by_line { (line, along) } else { (along, line) };
                        base.wrapping_add((major as u64 * stride + minor as u64) * u64::from(ty.size()))
                    });
                self.emit_formula(locate, address.base, &[matrix.base, stride, lane]);
                if loads {
                    self.emit(Action::Load(transfer(address, ty, [part].into(), Kind::Read)?));
                } else {
                    let shift = position as u32 * ty.size() * 8;
                    self.emit_formula(Formula::new(ty, &[Type::B64], move |[bits, ..]| bits >> shift), part, &[slot]);
                    self.emit(Action::Store(transfer(address, ty, [part].into(), Kind::Write)?));
                }
            }
            if loads {
                self.emit_formula(Formula::pack(fragment.register_type(), ty, parts.len()), slot, &parts);
            }
        }
        self.synchronize_whole_warp();
        Some(())
    }

    /// `ldmatrix` and `stmatrix`: each of the first lanes moves one row of 16 bytes, and the warp deals the rows out.
    fn transfer_tiles(&mut self, loads: bool, modifiers: &mut Modifiers<'_>, operands: &[Operand]) -> Option<()> {
        let (space, transposes) = (modifiers.space(), modifiers.flag("trans"));
        modifiers.one_of(&["x1", "x2", "x4"])?;
        let [first, second] = operands else { return None };
        let (tiles, address) = if loads { (first, second) } else { (second, first) };
        let slot = |tile| if loads { self.destination(tile) } else { self.word(tile) };
        let tiles: Vec<_> =
            elements(tiles).iter().map(slot).collect::<Option<Vec<_>>>().filter(|tiles| tiles.len() <= 4)?;
        let words = [(); 4].map(|()| self.temporary(false));
        let rows = transfer(
            self.address(address, space)?,
            Type::B32,
            words.into(),
            if loads { Kind::Read } else { Kind::Write },
        )?;
        let orient = move |tile: &[u32; LANES]| if transposes { fragment::transposed(tile) } else { *tile };
        self.synchronize_whole_warp();
        if loads {
            self.emit_for_first_lanes(8 * tiles.len(), Action::Load(rows));
            self.together(move |registers| {
                for (index, &slot) in tiles.iter().enumerate() {
                    let tile = lanes::map(|lane| registers.row::<u32>(words[lane % 4])[8 * index + lane / 4]);
                    *registers.row_mut(slot) = orient(&tile);
                }
            });
        } else {
            let count = 8 * tiles.len();
            self.together(move |registers| {
                for (index, &slot) in tiles.iter().enumerate() {
                    for (lane, word) in orient(registers.row(slot)).into_iter().enumerate() {
                        registers.row_mut(words[lane % 4])[8 * index + lane / 4] = word;
                    }
                }
            });
            self.emit_for_first_lanes(count, Action::Store(rows));
        }
        self.synchronize_whole_warp();
        Some(())
    }

    fn emit_for_first_lanes(&mut self, count: usize, action: Action) {
        let (lane, predicate) = (self.linker.input(Input::Lane, false), self.temporary(false));
        let (outer, never) = (self.guard.take(), self.constant(0, Type::Pred));
        self.emit_formula(Formula::new(Type::Pred, &[Type::Pred], |[a, ..]| a), predicate, &[never]);
        self.guard = outer;
        let is_first = Formula::new(Type::Pred, &[Type::U32], move |[lane, ..]| (lane < count as u64).into());
        self.emit_formula(is_first, predicate, &[lane]);
        self.guard = Some(Guard { predicate, flip: 0 });
        self.emit(action);
        self.guard = outer;
    }
}
