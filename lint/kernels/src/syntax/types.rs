//! Parses names, types and declarators.

use std::sync::Arc;

use super::parser::Parser;
use super::{Argument, Path, Stmt, Storage, Type};
use crate::builtin_types;
use crate::name::Name;
use crate::source::Span;

/// What stands before the first declarator.
#[derive(Default)]
pub(super) struct Specifiers {
    pub ty: Option<Type>,
    pub storage: Storage,
    pub is_const: bool,
    pub is_static: bool,
    pub is_thread_local: bool,
    pub is_typedef: bool,
    pub is_virtual: bool,
    /// The types and constants that the specifiers define.
    pub defined: Vec<Stmt>,
    /// The arguments after the name of a class's specialization.
    pub pattern: Vec<Argument>,
}

pub(super) struct Declarator {
    pub ty: Type,
    pub name: Option<Path>,
    pub span: Span,
    pub is_pack: bool,
}

pub(super) fn is_fundamental(word: &str) -> bool {
    matches!(word, "unsigned" | "signed" | "long" | "short" | "int" | "char" | "float" | "double" | "bool" | "void")
}

/// Whether a word begins a statement or an expression, and so names no type or variable.
fn is_keyword(word: &str) -> bool {
    matches!(
        word,
        "return"
            | "if"
            | "else"
            | "for"
            | "while"
            | "do"
            | "switch"
            | "case"
            | "goto"
            | "new"
            | "delete"
            | "throw"
            | "sizeof"
            | "alignof"
            | "true"
            | "false"
            | "nullptr"
            | "this"
            | "operator"
            | "and"
            | "or"
            | "not"
            | "asm"
    )
}

impl Parser<'_> {
    pub fn specifiers(&mut self) -> Option<Specifiers> {
        let (mut found, mut fundamental, mut is_extern) = (Specifiers::default(), Vec::new(), false);
        loop {
            self.skip_noise();
            match self.peek() {
                "const" | "constexpr" => found.is_const = true,
                "static" => found.is_static = true,
                "thread_local" => (found.is_static, found.is_thread_local) = (true, true),
                "typedef" => found.is_typedef = true,
                "virtual" => found.is_virtual = true,
                "__shared__" => found.storage = Storage::Shared,
                "extern" => is_extern = true,
                "\"C\"" | "friend" => {}
                "auto" => found.ty = Some(Type::Unknown),
                word if is_fundamental(word) => fundamental.push(word),
                "struct" | "class" | "union" | "enum" | "decltype" => {
                    found.ty = Some(self.nested(|parser| parser.compound_type(&mut found))?);
                    continue;
                }
                word if fundamental.is_empty() && (word == "::" || self.is_at_word() && !is_keyword(word)) => {
                    // A name before the real type is a macro from a header that was not found.
                    let is_macro = |ty: &Type| ty.core().is_some_and(|name| !name.contains(char::is_lowercase));
                    let is_long = found.ty.as_ref().and_then(Type::core).is_some_and(|name| name.contains('_'));
                    let is_real = || {
                        matches!(self.ahead(1), "*" | "&")
                            || self.names_variable(1)
                            || is_long && matches!(self.ahead(1), "<" | "::")
                    };
                    if !found.ty.as_ref().is_none_or(|ty| is_macro(ty) && is_real()) {
                        break;
                    }
                    found.ty = Some(Type::Named(Arc::new(self.path(true)?)));
                    continue;
                }
                _ => break,
            }
            self.skip();
        }
        if !fundamental.is_empty() {
            found.ty = Some(Type::named(&fundamental.join(" ")));
        }
        if is_extern && found.storage == Storage::Shared {
            found.storage = Storage::DynamicShared;
        }
        Some(found)
    }

    fn names_variable(&self, ahead: usize) -> bool {
        let word = self.ahead(ahead);
        !word.is_empty() && self.text.is_word(self.at + ahead) && !word.starts_with("__") && word != "alignas"
    }

    fn compound_type(&mut self, found: &mut Specifiers) -> Option<Type> {
        match self.identifier()?.as_str() {
            "enum" => self.enumeration(found),
            "decltype" => {
                let operand = self.inside("(", Self::expr);
                if operand.is_none() {
                    self.skip();
                }
                let has_member = self.peek() == "::" && self.path(true).is_some();
                Some(operand.filter(|_| !has_member).map_or(Type::Unknown, |operand| Type::Of(Arc::new(operand))))
            }
            keyword => self.record(keyword == "union", found),
        }
    }

    fn enumeration(&mut self, found: &mut Specifiers) -> Option<Type> {
        let _ = self.eat("class") || self.eat("struct");
        let name = self.identifier();
        let ty = if self.eat(":") { self.type_name()? } else { Type::named("int") };
        if self.peek() == "{" {
            let constant = |parser: &mut Self| {
                let name = parser.identifier()?;
                parser.skip_noise();
                Some((name, if parser.eat("=") { Some(parser.assignment()?) } else { None }))
            };
            found.defined.push(Stmt::Enum(self.inside("{", |parser| parser.separated(constant))?));
            found.defined.extend(name.map(|name| Stmt::Alias(name, ty.clone())));
        }
        Some(ty)
    }

    /// A type as a cast or a template argument spells it.
    pub fn type_name(&mut self) -> Option<Type> {
        let base = self.specifiers()?.ty?;
        self.declarator(base).filter(|declarator| declarator.name.is_none()).map(|declarator| declarator.ty)
    }

    /// All of a declarator but a function's parameters.
    pub fn declarator(&mut self, base: Type) -> Option<Declarator> {
        self.nested(|parser| {
            let (mut ty, mut is_pack) = (base, false);
            loop {
                parser.skip_noise();
                match parser.peek() {
                    "*" => ty = parser.deepen().map(|()| Type::Pointer(Box::new(ty)))?,
                    "&" | "&&" => ty = parser.deepen().map(|()| Type::Reference(Box::new(ty)))?,
                    "..." => is_pack = true,
                    "const" => {}
                    // A macro for `__restrict__`, from a header that was not found.
                    word if parser.is_at_word() && !word.contains(char::is_lowercase) && parser.names_variable(1) => {}
                    _ => break,
                }
                parser.skip();
            }
            let start = parser.at;
            if parser.peek() == "(" && matches!(parser.ahead(1), "*" | "&") {
                return parser.grouped_declarator(ty);
            }
            let name = match parser.peek() {
                "operator" => Some(Path::plain(parser.operator_name()?)),
                word if parser.is_at_word() && !is_keyword(word) => Some(parser.path(true)?),
                _ => None,
            };
            let span = parser.span_from(start);
            let ty = parser.array_of(ty)?;
            parser.skip_noise();
            Some(Declarator { ty, name, span, is_pack })
        })
    }

    /// `(*rows)[4]` or `(*callback)(int)`.
    fn grouped_declarator(&mut self, ty: Type) -> Option<Declarator> {
        let inner = self.at + 1..self.text.after(self.at) - 1;
        self.skip();
        let ty = match self.peek() {
            "[" => self.array_of(ty)?,
            "(" => {
                self.skip();
                Type::Unknown
            }
            _ => return None,
        };
        self.within(inner, |parser| parser.declarator(ty))
    }

    fn array_of(&mut self, element: Type) -> Option<Type> {
        if self.peek() != "[" || self.ahead(1) == "[" {
            return Some(element);
        }
        let length = self.inside("[", |parser| if parser.is_done() { Some(None) } else { parser.expr().map(Some) })?;
        Some(Type::Array(Box::new(self.nested(|parser| parser.array_of(element))?), length.map(Arc::new)))
    }

    /// `operator` and its symbol.
    pub fn operator_name(&mut self) -> Option<Name> {
        let start = self.at;
        self.expect("operator")?;
        self.skip();
        Some(Name::new(&(start..self.at).map(|at| self.text.word(at)).collect::<String>()))
    }

    /// In a type, `<` always begins template arguments.
    pub fn path(&mut self, is_type: bool) -> Option<Path> {
        self.eat("::");
        self.nested(|parser| {
            let mut scope = None;
            loop {
                let is_template = parser.eat("template");
                let name = if parser.peek() == "operator" { parser.operator_name()? } else { parser.identifier()? };
                let is_variable = scope.is_none() && parser.variables.contains(&name);
                let arguments = match parser.peek() == "<" && (is_template || !is_variable) {
                    true => parser.attempt(|parser| parser.template_arguments(is_type || is_template)),
                    false => None,
                };
                let path = Path { scope, name, arguments: arguments.unwrap_or_default() };
                if parser.peek() != "::" || !parser.text.is_word(parser.at + 1) {
                    return Some(path);
                }
                parser.skip();
                parser.deepen()?;
                scope = Some(Box::new(path));
            }
        })
    }

    /// Unless they are `certain`, they must not read as two comparisons with an operand after them.
    pub fn template_arguments(&mut self, certain: bool) -> Option<Vec<Argument>> {
        let after = self.text.after_angles(self.at)?;
        let begins_operand = self.text.word(after).starts_with(|c: char| c.is_alphanumeric() || "_!~".contains(c));
        let has_logic = (self.at..after).any(|at| matches!(self.text.word(at), "&&" | "||"));
        if !certain && (begins_operand || has_logic && self.text.word(after) == "-") {
            return None;
        }
        self.skip();
        let outer = std::mem::replace(&mut self.in_angles, true);
        let arguments = if self.peek().starts_with('>') { Some(Vec::new()) } else { self.separated(Self::argument) };
        self.in_angles = outer;
        // `i < n >> (k)` closes more than it opens.
        self.close_angle().filter(|()| outer || self.at == after)?;
        arguments
    }

    pub fn argument(&mut self) -> Option<Argument> {
        let is_value = self.is_at_word() && self.variables.contains(&self.text.tokens[self.at].name);
        let whole_type = |parser: &mut Self| {
            parser.type_name().filter(|_| !is_value && matches!(parser.peek(), "" | "," | ">" | ">>"))
        };
        self.attempt(whole_type).map(Argument::Type).or_else(|| self.conditional().map(Argument::Value))
    }

    /// Whether a name is sure to be a type's.
    pub fn is_known_type(&self, name: Name) -> bool {
        self.types.contains(&name) || name.ends_with("_t") || builtin_types::is_known(&name) || (self.is_type)(name)
    }
}
