//! A box of threads at one point of the program, and the changes of variables that keep its registers affine.

use smallvec::SmallVec;

use crate::{
    Launch,
    affine::{Domain, Form, Split, VARS},
    program::{Arg, Reg},
    value::Value,
};

/// No variable grows past this extent, which keeps the products of [`Domain::range`] in 128 bits.
const LONGEST: i64 = 1 << 48;

/// The registers of threads that have ended, for use by new ones.
pub type Spares = Vec<Vec<Value>>;

pub struct Threads {
    pub pc: usize,
    /// The operation that ran last.
    pub from: Option<usize>,
    pub domain: Domain,
    /// One that is not live may hold anything.
    pub regs: Vec<Value>,
    /// What the live registers held when each loop that is running last passed its header.
    pub laps: Vec<Lap>,
    /// Values that must follow changes of variables without being registers, innermost last.
    pub notes: Vec<Vec<Value>>,
    /// The operation at `pc` has already changed the variables, and fusing them would undo that.
    refined: bool,
}

#[derive(Clone)]
pub struct Lap {
    pub header: usize,
    pub values: Vec<Value>,
    /// How many more laps to run before trying to skip ahead.
    pub wait: u32,
}

impl Threads {
    /// All threads of a launch, at the first operation.
    pub fn of(launch: &Launch, regs: usize) -> Self {
        let (mut domain, mut regs) = (Domain::default(), vec![Value::Unknown; regs]);
        for (var, &extent) in launch.block.iter().chain(&launch.grid).enumerate() {
            domain.high[var] = i64::from(extent) - 1;
            regs[var] = Value::Affine(Form::variable(var));
            regs[6 + var] = Value::constant(extent.into());
        }
        Self { pc: 0, from: None, domain, regs, laps: Vec::new(), notes: Vec::new(), refined: false }
    }

    pub fn copy(&self, live: &[Reg], spares: &mut Spares) -> Self {
        let mut regs = spares.pop().unwrap_or_else(|| vec![Value::Unknown; self.regs.len()]);
        live.iter().for_each(|&reg| regs[reg] = self.regs[reg]);
        Self { regs, laps: self.laps.clone(), notes: self.notes.clone(), ..*self }
    }

    pub fn value(&self, arg: Arg) -> Value {
        match arg {
            Arg::Reg(reg) => self.regs[reg],
            Arg::Const(value) => Value::constant(value.into()),
            Arg::Unknown => Value::Unknown,
        }
    }

    pub fn go_to(&mut self, pc: usize) {
        (self.from, self.pc, self.refined) = (Some(self.pc), pc, false);
    }

    fn forms(&mut self) -> impl Iterator<Item = &mut Form> {
        let kept = self.laps.iter_mut().flat_map(|lap| &mut lap.values).chain(self.notes.iter_mut().flatten());
        self.regs.iter_mut().chain(kept).filter_map(Value::form_mut)
    }

    fn substitute(&mut self, var: usize, value: Form) {
        self.forms().for_each(|form| form.substitute(var, &value));
    }

    /// A variable that no value mentions, with the values `0..extent`.
    pub fn fresh_variable(&mut self, extent: i64) -> Option<usize> {
        let var = (0..VARS).find(|&var| self.domain.extent(var) == 1)?;
        self.substitute(var, Form::constant(self.domain.low[var].into()));
        (self.domain.low[var], self.domain.high[var]) = (0, extent - 1);
        Some(var)
    }

    /// Makes progress towards an answer for the operation at `pc`. Returns the threads that were cut off, if any.
    pub fn refine(&mut self, split: Split, live: &[Reg], spares: &mut Spares) -> Option<Self> {
        if !std::mem::replace(&mut self.refined, true) && self.fuse(live) {
            return None;
        }
        let (var, at) = match split {
            Split::Cut { var, at } => (var, at),
            Split::Factor { var, period } => {
                let low = self.domain.low[var];
                if let Some(outer) = self.fresh_variable(self.domain.extent(var) / period) {
                    self.substitute(var, Form::variable(outer) * period.into() + Form::variable(var));
                    self.domain.high[var] = low + period - 1;
                    return None;
                }
                (var, low + period)
            }
        };
        let mut upper = self.copy(live, spares);
        (self.domain.high[var], upper.domain.low[var]) = (at - 1, at);
        Some(upper)
    }

    /// Makes one variable of any two that only matter together, as block and thread do in a global index. A guard or
    /// a remainder then splits that one cleanly. Returns whether anything changed.
    pub fn fuse(&mut self, live: &[Reg]) -> bool {
        let mut live = live.iter().peekable();
        for (reg, value) in self.regs.iter_mut().enumerate() {
            if live.next_if_eq(&&reg).is_none() {
                *value = Value::Unknown;
            }
        }
        let mut changed = false;
        let varying: SmallVec<[usize; VARS]> = (0..VARS).filter(|&var| self.domain.extent(var) > 1).collect();
        for (inner, outer) in varying.iter().flat_map(|&inner| varying.iter().map(move |&outer| (inner, outer))) {
            let (step, count) = (self.domain.extent(inner), self.domain.extent(outer));
            let can_fuse =
                inner != outer && step > 1 && count > 1 && step.saturating_mul(self.domain.high[outer] + 1) < LONGEST;
            if can_fuse && self.forms().all(|form| form.terms[inner].checked_mul(step) == Some(form.terms[outer])) {
                self.forms().for_each(|form| form.terms[outer] = 0);
                self.domain.low[inner] += step * std::mem::take(&mut self.domain.low[outer]);
                self.domain.high[inner] += step * std::mem::take(&mut self.domain.high[outer]);
                changed = true;
            }
        }
        changed
    }
}
