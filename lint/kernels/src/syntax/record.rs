//! Parses classes.

use std::sync::Arc;

use super::parser::Parser;
use super::types::Specifiers;
use super::{CONSTRUCTOR, Record, Stmt, Type, Variable};
use crate::name::Name;

impl Parser<'_> {
    /// What follows `struct`, `class` or `union`.
    pub fn record(&mut self, is_union: bool, found: &mut Specifiers) -> Option<Type> {
        self.skip_noise();
        let path = if self.is_at_word() { Some(self.path(true)?) } else { None };
        self.eat("final");
        if !matches!(self.peek(), "{" | ":") {
            return Some(Type::Named(Arc::new(path?)));
        }
        let (name, pattern) = path.map(|path| (path.name, path.arguments)).unwrap_or_default();
        self.types.insert(name);
        let bases = if self.eat(":") { self.separated(Self::base)? } else { Vec::new() };
        let (fields, statics, methods) = Default::default();
        let mut record =
            Record { name, is_union, is_plain: true, has_constructor: false, bases, fields, statics, methods };
        self.inside("{", |parser| {
            while !parser.is_done() {
                if parser.attempt(|parser| parser.member(&mut record)).is_none() {
                    let start = parser.at;
                    parser.skip_statement();
                    // A function takes no room.
                    record.is_plain &= (start..parser.at).any(|at| parser.text.word(at) == "(");
                }
            }
            Some(())
        })?;
        let ty = Type::Record(Arc::new(record));
        found.pattern = pattern;
        found.defined.extend((!name.is_empty()).then(|| Stmt::Alias(name, ty.clone())));
        Some(ty)
    }

    fn base(&mut self) -> Option<Type> {
        while ["public", "private", "protected", "virtual"].iter().any(|word| self.eat(word)) {}
        self.specifiers()?.ty
    }

    fn member(&mut self, record: &mut Record) -> Option<()> {
        if matches!(self.peek(), "public" | "private" | "protected") {
            self.skip();
            return self.expect(":");
        }
        let template = self.template_header()?;
        if self.peek() == "using" {
            return self.alias(&mut record.statics);
        }
        if self.peek() == "friend" || self.eat(";") {
            if self.peek() == "friend" {
                self.skip_statement();
            }
            return Some(());
        }
        let mut specifiers = self.specifiers()?;
        record.is_plain &= !specifiers.is_virtual;
        if let Some(head) = self.attempt(|parser| parser.function_head(&specifiers)) {
            record.has_constructor |= head.0 == CONSTRUCTOR;
            record.methods.extend(self.function(head, template)?);
            return Some(());
        }
        if let (";", Some(ty @ Type::Record(_)), []) = (self.peek(), &specifiers.ty, &specifiers.defined[..]) {
            record.fields.push(Variable::plain(Name::default(), self.span_from(self.at), ty.clone(), None));
        }
        let mut members = Vec::new();
        self.declarators(&mut specifiers, &mut members)?;
        self.expect(";")?;
        for member in members {
            match member {
                Stmt::Variable(variable) if !variable.is_static => record.fields.push(variable),
                other => record.statics.push(other),
            }
        }
        Some(())
    }
}
