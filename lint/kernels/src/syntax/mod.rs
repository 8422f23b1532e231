//! A small syntax tree for CUDA C++, and its parser. What the tree has no form for is [`ExprKind::Unknown`].

mod declaration;
mod expression;
mod operator;
mod parser;
mod record;
mod statement;
mod types;
mod usage;
mod walk;

use std::sync::{Arc, OnceLock};

pub(crate) use self::operator::Operator;
pub(crate) use self::parser::parse;
pub(crate) use self::usage::{Change, Usage};
pub(crate) use self::walk::any_expr;
use crate::name::Name;
use crate::source::Span;

/// The names of the methods that have none in the source. Operators are named as in `operator[]`.
pub(crate) const CONSTRUCTOR: &str = "{constructor}";
pub(crate) const CONVERSION: &str = "{conversion}";

pub(crate) enum Definition {
    Function(Box<Function>),
    /// Types, constants and variables.
    Declarations(Template, Vec<Stmt>),
}

/// The `template` header of a definition. It is empty where there is none.
#[derive(Default)]
pub(crate) struct Template {
    pub generics: Vec<Generic>,
    /// The arguments after the name of a specialization.
    pub pattern: Vec<Argument>,
}

impl Template {
    pub fn none() -> &'static Self {
        static NONE: Template = Template { generics: Vec::new(), pattern: Vec::new() };
        &NONE
    }
}

pub(crate) struct Function {
    pub name: Name,
    /// The innermost named namespace around it, or the scope that its name is qualified with.
    pub scope: Option<Name>,
    pub template: Template,
    pub parameters: Vec<Variable>,
    /// Whether the last parameter is a pack or `...`.
    pub is_variadic: bool,
    pub returns: Type,
    /// The first operand of `__launch_bounds__`.
    pub most_threads: Option<Expr>,
    pub body: Vec<Stmt>,
    pub usage: OnceLock<Usage>,
}

impl Function {
    /// Whether it can be called with so many arguments.
    pub fn accepts(&self, arguments: usize) -> bool {
        match self.is_variadic {
            true => arguments + 1 >= self.parameters.len(),
            false => self.parameters.get(arguments..).is_some_and(|rest| rest.iter().all(|it| it.value.is_some())),
        }
    }

    pub fn takes_reference(&self) -> bool {
        self.parameters.iter().any(|parameter| matches!(parameter.ty, Type::Reference(_)) && !parameter.is_const)
    }
}

/// A template parameter. `ty` is `None` for a type parameter.
pub(crate) struct Generic {
    pub name: Name,
    pub ty: Option<Type>,
    pub default: Option<Argument>,
}

/// A template argument. A bare name is parsed as a type, whatever it names.
pub(crate) enum Argument {
    Type(Type),
    Value(Expr),
}

/// A possibly qualified name, such as `cg::tiled_partition<32>`.
pub(crate) struct Path {
    pub scope: Option<Box<Path>>,
    pub name: Name,
    pub arguments: Vec<Argument>,
}

impl Path {
    fn plain(name: Name) -> Self {
        Self { scope: None, name, arguments: Vec::new() }
    }

    /// Whether `name` is among its scopes.
    pub fn is_in(&self, name: &str) -> bool {
        self.scope.as_ref().is_some_and(|scope| scope.name == name || scope.is_in(name))
    }
}

#[derive(Clone)]
pub(crate) enum Type {
    /// Built-in types too: `unsigned long` is one name.
    Named(Arc<Path>),
    Record(Arc<Record>),
    Pointer(Box<Type>),
    Reference(Box<Type>),
    Array(Box<Type>, Option<Arc<Expr>>),
    /// `decltype`.
    Of(Arc<Expr>),
    /// `auto`, or a type that was not understood.
    Unknown,
}

impl Type {
    fn named(name: &str) -> Self {
        Self::Named(Arc::new(Path::plain(Name::new(name))))
    }

    /// The name at its core, under all pointers, references and arrays.
    pub fn core(&self) -> Option<Name> {
        match self {
            Self::Named(path) => Some(path.name),
            Self::Record(record) => Some(record.name),
            Self::Pointer(inner) | Self::Reference(inner) | Self::Array(inner, _) => inner.core(),
            Self::Of(_) | Self::Unknown => None,
        }
    }
}

pub(crate) struct Record {
    pub name: Name,
    pub is_union: bool,
    /// False with a bit-field, a virtual function or a member that was not understood.
    pub is_plain: bool,
    pub has_constructor: bool,
    pub bases: Vec<Type>,
    /// An anonymous struct or union is a field with an empty name.
    pub fields: Vec<Variable>,
    /// Static constants and nested types.
    pub statics: Vec<Stmt>,
    pub methods: Vec<Function>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Storage {
    #[default]
    Plain,
    Shared,
    /// `extern __shared__`: all such arrays begin at the same address.
    DynamicShared,
}

pub(crate) struct Variable {
    pub name: Name,
    pub span: Span,
    pub ty: Type,
    pub storage: Storage,
    /// The innermost type is `const`.
    pub is_const: bool,
    pub is_static: bool,
    pub is_thread_local: bool,
    pub value: Option<Expr>,
}

impl Variable {
    fn plain(name: Name, span: Span, ty: Type, value: Option<Expr>) -> Self {
        Self {
            name,
            span,
            ty,
            storage: Storage::Plain,
            is_const: false,
            is_static: false,
            is_thread_local: false,
            value,
        }
    }

    pub fn is_constant(&self) -> bool {
        self.is_const && self.value.is_some()
    }
}

pub(crate) enum Stmt {
    Variable(Variable),
    /// `auto [a, b] = value;`
    Bindings(Vec<Name>, Expr),
    Alias(Name, Type),
    Enum(Vec<(Name, Option<Expr>)>),
    Expr(Expr),
    Block(Vec<Stmt>),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    Loop(Loop),
    /// The cases in order; `default` has no label.
    Switch(Expr, Vec<(Option<Expr>, Vec<Stmt>)>),
    Break,
    Continue,
    Return(Option<Expr>),
    Goto,
}

pub(crate) struct Loop {
    pub condition: Option<Expr>,
    pub step: Option<Expr>,
    pub body: Vec<Stmt>,
    /// False for `do`.
    pub tests_first: bool,
    pub usage: OnceLock<Usage>,
}

impl Loop {
    fn new(condition: Option<Expr>, step: Option<Expr>, body: Vec<Stmt>, tests_first: bool) -> Self {
        Self { condition, step, body, tests_first, usage: OnceLock::new() }
    }
}

pub(crate) struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

pub(crate) enum ExprKind {
    Integer {
        value: i64,
        unsigned: bool,
        wide: bool,
    },
    Float(f64),
    Path(Path),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Complement(Box<Expr>),
    Deref(Box<Expr>),
    AddressOf(Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    Comma(Box<[Expr; 2]>),
    Index(Box<[Expr; 2]>),
    /// `++` and `--` too; a postfix one `yields_old`.
    Assign {
        operator: Option<Operator>,
        sides: Box<[Expr; 2]>,
        yields_old: bool,
    },
    Conditional(Box<[Expr; 3]>),
    Member(Box<Expr>, Box<Path>),
    Call(Box<Expr>, Vec<Expr>),
    /// `kernel<<<..>>>(..)`: the kernel, then what is between the chevrons, then the arguments from the given index on.
    Launch(Vec<Expr>, usize),
    Cast(Type, Box<Expr>),
    SizeOf(Box<Argument>),
    AlignOf(Box<Argument>),
    /// A braced list, or a constructor's arguments.
    List(Vec<Expr>),
    Lambda(Box<Function>),
    Assembly(Box<Assembly>),
    /// Code that was not understood, with the identifiers in it.
    Unknown(Vec<Name>),
}

/// Inline PTX.
pub(crate) struct Assembly {
    /// The string literals, joined and without their escapes.
    pub text: String,
    /// `%0`, `%1` and so on. The outputs come first.
    pub operands: Vec<Expr>,
    pub outputs: usize,
}

impl Expr {
    /// The name, if this is just a name.
    pub fn name(&self) -> Option<Name> {
        match &self.kind {
            ExprKind::Path(path) => Some(path.name),
            _ => None,
        }
    }

    /// The expression under all casts.
    pub fn uncast(&self) -> &Self {
        match &self.kind {
            ExprKind::Cast(_, operand) => operand.uncast(),
            _ => self,
        }
    }
}
