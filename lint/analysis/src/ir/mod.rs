//! Function bodies as small owned trees, with paths resolved, locals numbered and macros expanded.

mod bodies;
mod control;
mod expr;
mod lower;
mod macros;
mod numbers;
mod paths;
mod pattern;
mod walk;

use std::sync::Arc;

pub use self::bodies::Bodies;
use crate::{
    api::External,
    logic::Operator,
    program::{AdtId, ConstantId, FunctionId, Ty},
    source::{Piece, Span, scan::Mention},
    stored::{Names, Stored},
    syntax::Name,
};

/// The number of a local variable in its function.
pub type Slot = usize;
/// The number of a loop or a labelled block in its function.
pub type Label = usize;

pub struct Body {
    pub parameters: Vec<Pattern>,
    pub value: Expr,
    /// The names of the slots.
    pub locals: Names,
    pub numbers: numbers::NumberTypes,
}

pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

pub enum ExprKind {
    Unknown,
    Int(i64),
    Bool(bool),
    /// Whether the program is built in this way. A wait in only one of the builds does not cover the other.
    Build {
        is_debug: bool,
    },
    /// A literal that is not computed with, such as a float.
    Atom(u64),
    Text(Arc<[Piece]>),
    /// `format!`: the template, and the value of each placeholder by its name or position.
    Format(Span, Vec<(Name, Expr)>),
    Local(Slot),
    Item(Arc<Target>),
    Field(Box<Expr>, Name),
    Index(Box<[Expr; 2]>),
    Deref(Box<Expr>),
    Borrow(Box<Expr>, Borrow),
    Not(Box<Expr>),
    Arithmetic(Operator, Box<[Expr; 2]>),
    Compare(Comparison, Box<[Expr; 2]>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    /// A place and its new value, which an operator combines with the old one.
    Assign(Option<Operator>, Box<[Expr; 2]>),
    Cast(Box<Expr>, Ty),
    Call(Box<Expr>, Vec<Expr>),
    Method(Box<MethodCall>),
    /// A struct, a variant, a tuple or a range.
    Record(Box<RecordLiteral>),
    Array(Vec<Expr>),
    /// A value and how often it is repeated.
    Repeat(Box<[Expr; 2]>),
    Block(Box<Block>),
    /// A condition and two branches.
    If(Box<[Expr; 3]>),
    Let(Box<Pattern>, Box<Expr>),
    Match(Box<Expr>, Vec<Arm>),
    Loop(Box<Loop>),
    Break(Label, Box<Expr>),
    Continue(Label),
    Return(Box<Expr>),
    Try(Box<Expr>),
    Await(Box<Expr>),
    Closure(Arc<Closure>),
    /// A macro that only looks at its arguments, such as `println!`.
    Inspect(Vec<Expr>),
    /// A macro that is not understood, with those of its arguments that are expressions.
    Opaque(Vec<Expr>),
    Panic,
    /// The expansion of one of the program's macros.
    Expansion(Box<Expr>),
}

#[derive(Clone, Copy)]
pub struct Borrow {
    pub mutable: bool,
    /// It only takes an address, and so does not touch the memory.
    pub is_raw: bool,
    /// A temporary under it lives to the end of the block, as in `let x = &make();`.
    pub is_extended: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Less,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Greater,
}

/// What a path in an expression names. Lists of types are the generic arguments of the last segment.
#[derive(Debug)]
pub enum Target {
    Function(FunctionId, Vec<Ty>),
    Constant(ConstantId),
    /// A struct or variant that is a value or can be called.
    Constructor(RecordTag),
    /// `Type::name`.
    Member(Ty, Name, Vec<Ty>),
    /// A const parameter.
    Parameter(Ty),
    External(External, Vec<Ty>),
}

/// Which struct or variant a record is. A tuple has neither type nor name.
#[derive(Clone, Copy, Debug, Default)]
pub struct RecordTag {
    pub adt: Option<AdtId>,
    pub arguments: Option<Stored<[Ty]>>,
    /// Empty for a struct of the program.
    pub name: Name,
}

impl RecordTag {
    /// Whether `key` is the [`Self::field_key`] of `field`.
    pub fn is_field(&self, field: &str, key: &str) -> bool {
        let in_variant = || key.strip_prefix(self.name.as_str())?.strip_prefix('.');
        if self.adt.is_none() || self.name.is_empty() { key == field } else { in_variant() == Some(field) }
    }

    /// What a field is called among those of all variants: `name` or `Variant.name`.
    pub fn field_key(&self, field: &Name) -> Name {
        if self.adt.is_none() || self.name.is_empty() { *field } else { [&self.name, ".", field].concat().into() }
    }
}

pub struct MethodCall {
    pub receiver: Expr,
    pub name: Name,
    pub types: Vec<Ty>,
    pub arguments: Vec<Expr>,
    /// From the method's name on.
    pub site: Span,
}

pub struct RecordLiteral {
    pub shape: RecordTag,
    pub fields: Vec<(Name, Expr)>,
    pub rest: Option<Expr>,
}

pub struct Block {
    pub label: Option<Label>,
    pub statements: Vec<Statement>,
    pub tail: Option<Expr>,
    /// Whether its variables and the temporaries of its tail end with it. A macro's statements stay in scope.
    pub ends_locals: bool,
    pub ends_temporaries: bool,
}

pub enum Statement {
    Let(Box<Let>),
    Expr(Expr),
}

pub struct Let {
    pub pattern: Pattern,
    pub ty: Ty,
    pub value: Option<Expr>,
    pub otherwise: Option<Expr>,
}

pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub value: Expr,
}

pub struct Loop {
    pub label: Label,
    pub head: Head,
    pub body: Expr,
    pub calls: Calls,
}

pub enum Head {
    Forever,
    While(Expr),
    For(Pattern, Expr),
}

/// A closure, or an `async` block, which is one without parameters that `.await` calls.
pub struct Closure {
    pub parameters: Vec<(Pattern, Ty)>,
    pub value: Expr,
    pub captures: Vec<Slot>,
    pub is_move: bool,
    pub is_future: bool,
    pub calls: Calls,
}

/// The names that a piece of code calls.
#[derive(Default)]
pub struct Calls {
    pub names: Vec<Mention>,
    /// Whether it calls a value, which could be anything.
    pub has_indirect: bool,
}

pub struct Pattern {
    pub kind: PatternKind,
    /// The variables that it binds. Only filled in for a whole pattern.
    pub slots: Vec<Slot>,
}

pub enum PatternKind {
    Any,
    /// With `Some(mutable)` for `ref` and `ref mut`, and the pattern after `@`.
    Bind(Slot, Option<bool>, Option<Box<PatternKind>>),
    Record(RecordTag, Vec<(Name, PatternKind)>),
    /// The elements before a `..`, and those after it if there is one.
    Sequence(Vec<PatternKind>, Option<Vec<PatternKind>>),
    Deref(Box<PatternKind>),
    Equal(Box<Expr>),
    Range(Box<Expr>),
    Or(Vec<PatternKind>),
}
