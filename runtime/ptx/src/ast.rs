//! A parsed module. Every index in it is in range.

use std::collections::BTreeMap;

use crate::{Space, Type};

/// One PTX text.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The ISA version, major and minor.
    pub version: (u32, u32),
    /// The architecture, such as `sm_75`.
    pub target: String,
    pub variables: Vec<Variable>,
    /// Kernels and device functions. A declaration and its definition share one entry.
    pub functions: Vec<Function>,
    /// Source files by the number that a [`Location`] gives.
    pub files: BTreeMap<u32, String>,
}

impl Module {
    /// The kernel called `name`.
    pub fn kernel(&self, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.is_kernel && function.name == name)
    }
}

/// A variable or a parameter.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub space: Space,
    /// The type of an element.
    pub ty: Type,
    /// In bytes; 0 for an array without a length, which is how dynamic shared memory is declared.
    pub size: u64,
    /// A power of two.
    pub align: u64,
    pub is_extern: bool,
    pub is_managed: bool,
    /// The first bytes of the initial value; the rest are zero.
    pub initial: Vec<u8>,
    /// The addresses to put into the initial value.
    pub relocations: Vec<Relocation>,
}

/// An address, or some bytes of one, in an initializer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where in the variable it goes.
    pub offset: u64,
    /// How many bytes go there, after the address is shifted right by `shift` bits.
    pub size: u32,
    pub shift: u32,
    pub symbol: Symbol,
    pub addend: i64,
    /// Whether the generic address is meant, and not the one within the symbol's space.
    pub is_generic: bool,
}

/// A kernel (`.entry`) or a device function (`.func`).
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub is_kernel: bool,
    pub params: Vec<Param>,
    pub returns: Vec<Param>,
    /// `.maxntid`, from `__launch_bounds__`.
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`.
    pub required_threads: Option<[u32; 3]>,
    /// `None` for a function that is only declared, such as `vprintf`.
    pub body: Option<Body>,
}

impl Function {
    /// The size of the buffer that holds all parameters.
    pub fn params_size(&self) -> u64 {
        self.params.last().map_or(0, |last| last.offset + last.variable.size)
    }
}

/// A parameter or a return value.
#[derive(Clone, Debug)]
pub struct Param {
    pub variable: Variable,
    /// Its place in the buffer that holds all parameters.
    pub offset: u64,
    /// The register that holds it, for a `.reg` parameter of a function with a body.
    pub register: Option<usize>,
}

/// A function's code, with nested blocks flattened.
#[derive(Clone, Debug, Default)]
pub struct Body {
    /// The type of each register that is used. Registers of the same name in different blocks are distinct.
    pub registers: Vec<Type>,
    /// Local and shared variables, and the `.param` variables that carry the arguments of calls.
    pub variables: Vec<Variable>,
    pub instructions: Vec<Instruction>,
    pub locations: Vec<Location>,
}

/// A `.loc` directive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// A key of [`Module::files`], unless the module fails to name the file.
    pub file: u32,
    pub line: u32,
    pub column: u32,
    /// The call that this code was inlined into, as an index of an earlier entry of [`Body::locations`].
    pub inlined_at: Option<usize>,
}

/// `@guard name operands;`
#[derive(Clone, Debug)]
pub struct Instruction {
    pub guard: Option<Guard>,
    /// The opcode with its modifiers, such as `ld.global.v2.f32`.
    pub name: Box<str>,
    pub operands: Vec<Operand>,
    /// The line of the PTX text.
    pub line: u32,
    /// An index into [`Body::locations`].
    pub location: Option<usize>,
}

impl Instruction {
    /// The name up to its first dot.
    pub fn opcode(&self) -> &str {
        &self.name[..self.name.bytes().position(|byte| byte == b'.').unwrap_or(self.name.len())]
    }

    /// The rest of the name, without the dots.
    pub fn modifiers(&self) -> impl Iterator<Item = &str> {
        self.name.split(['.']).skip(1)
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers().any(|found| found == modifier)
    }

    /// The modifiers that are types, in order.
    pub fn types(&self) -> impl Iterator<Item = Type> {
        self.modifiers().filter_map(Type::from_name)
    }

    /// The first state space named; `None` means generic addressing.
    pub fn space(&self) -> Option<Space> {
        self.modifiers().find_map(Space::from_name)
    }

    /// The `n` of a `.vn` modifier, or 1.
    pub fn vector_len(&self) -> u32 {
        self.modifiers().find_map(vector_len).unwrap_or(1)
    }
}

pub(crate) fn vector_len(modifier: &str) -> Option<u32> {
    match modifier {
        "v2" => Some(2),
        "v4" => Some(4),
        "v8" => Some(8),
        _ => None,
    }
}

/// `@p` or `@!p`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    pub register: usize,
    pub negated: bool,
}

/// A name that has an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// An index into [`Module::variables`].
    Module(usize),
    /// An index into [`Body::variables`].
    Body(usize),
    /// An index into [`Function::params`].
    Param(usize),
    /// An index into [`Function::returns`].
    Return(usize),
    /// An index into [`Module::functions`].
    Function(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// An index into [`Body::registers`].
    Register(usize),
    /// `!p`.
    Not(usize),
    /// A name that nothing declares: a special register such as `%tid.x`, or the prototype of an indirect call.
    Special(Box<str>),
    Int(i64),
    F32(f32),
    F64(f64),
    /// The address of a symbol, plus an offset.
    Symbol(Symbol, i64),
    /// An index into [`Body::instructions`], or their count for a label at the very end.
    Label(usize),
    /// `[base + offset]`, where the base is a register, an integer or a symbol (whose own offset is then 0).
    Address(Box<Operand>, i64),
    /// `{a, b}`.
    Vector(Vec<Operand>),
    /// `(a, b)` in a call, `[a, b]` in a texture instruction, or the labels of a `.branchtargets` table.
    List(Vec<Operand>),
    /// The two destinations `a|b`.
    Pair(Box<[Operand; 2]>),
    /// `_`.
    Sink,
}
