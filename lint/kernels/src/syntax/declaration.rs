//! Parses declarations of variables, aliases and functions.

use super::parser::Parser;
use super::types::{Declarator, Specifiers};
use super::{
    Argument, CONSTRUCTOR, CONVERSION, Definition, Expr, ExprKind, Function, Generic, Path, Stmt, Template, Type,
    Variable,
};
use crate::name::Name;

/// A function's name, the arguments that it is specialized for, and what it returns.
type FunctionHead = (Name, Vec<Argument>, Type);

impl Parser<'_> {
    pub fn definition(&mut self) -> Option<Definition> {
        let mut template = self.template_header()?;
        let mut declarations = Vec::new();
        if self.peek() == "using" {
            self.alias(&mut declarations)?;
            return Some(Definition::Declarations(template, declarations));
        }
        let mut specifiers = self.specifiers()?;
        if let Some(head) = self.attempt(|parser| parser.function_head(&specifiers)) {
            return self.function(head, template)?.map(Box::new).map(Definition::Function);
        }
        self.declarators(&mut specifiers, &mut declarations)?;
        template.pattern = specifiers.pattern;
        Some(Definition::Declarations(template, declarations))
    }

    /// Of two headers, as a method of a class template has, the parameters are joined.
    pub fn template_header(&mut self) -> Option<Template> {
        let mut template = Template::default();
        while self.eat("template") {
            if self.eat("<") && !self.eat(">") {
                let outer = std::mem::replace(&mut self.in_angles, true);
                let generics = self.separated(Self::generic);
                self.in_angles = outer;
                template.generics.extend(generics?);
                self.close_angle()?;
            }
        }
        Some(template)
    }

    fn generic(&mut self) -> Option<Generic> {
        self.nested(Self::template_header)?;
        let is_type = matches!(self.peek(), "typename" | "class") && !matches!(self.ahead(2), "::" | "<");
        let (name, ty) = if is_type {
            self.skip();
            self.eat("...");
            (self.identifier().unwrap_or_default(), None)
        } else {
            let base = self.specifiers()?.ty?;
            let declarator = self.declarator(base)?;
            (declarator.name.map(|path| path.name).unwrap_or_default(), Some(declarator.ty))
        };
        if is_type { &mut self.types } else { &mut self.variables }.insert(name);
        Some(Generic { name, ty, default: if self.eat("=") { Some(self.argument()?) } else { None } })
    }

    /// Succeeds if a parameter list comes next.
    pub fn function_head(&mut self, specifiers: &Specifiers) -> Option<FunctionHead> {
        let head = match &specifiers.ty {
            None => {
                self.expect("operator")?;
                let base = self.specifiers()?.ty?;
                (Name::new(CONVERSION), Vec::new(), self.declarator(base)?.ty)
            }
            Some(_) if self.peek() == "(" && self.ahead(1) != "*" => {
                (Name::new(CONSTRUCTOR), Vec::new(), Type::Unknown)
            }
            Some(base) => {
                let Declarator { ty, name, .. } = self.declarator(base.clone())?;
                name.map(|path| (path.name, path.arguments, ty))?
            }
        };
        (self.peek() == "(" && !specifiers.is_typedef).then_some(head)
    }

    /// The rest of a function, which is `None` if it is only declared. An explicit instantiation has an empty body.
    pub fn function(&mut self, head: FunctionHead, template: Template) -> Option<Option<Function>> {
        let (name, pattern, mut returns) = head;
        let (parameters, is_variadic) = self.parameters()?;
        let mut body = Vec::new();
        self.function_tail(&mut returns, &mut body)?;
        let is_instantiation = self.text.word(0) == "template" && self.text.word(1) != "<";
        if !self.eat(";") {
            body.extend(self.block()?);
        } else if !is_instantiation {
            return Some(None);
        }
        let (template, most_threads) = (Template { pattern, ..template }, self.launch_bounds());
        Some(Some(Function {
            name,
            scope: self.scope,
            template,
            parameters,
            is_variadic,
            returns,
            most_threads,
            body,
            usage: Default::default(),
        }))
    }

    fn launch_bounds(&mut self) -> Option<Expr> {
        let mut head = (0..).take_while(|&at| !matches!(self.text.word(at), "{" | ""));
        let open = head.find(|&at| self.text.word(at) == "__launch_bounds__")? + 1;
        self.within(open..self.text.after(open), Self::list).and_then(|list| match list.kind {
            ExprKind::List(parts) => parts.into_iter().next(),
            _ => None,
        })
    }

    /// What stands between the parameters and the body.
    pub fn function_tail(&mut self, returns: &mut Type, body: &mut Vec<Stmt>) -> Option<()> {
        while !matches!(self.peek(), "{" | ";" | "") {
            if self.eat("->") {
                *returns = self.type_name().unwrap_or(Type::Unknown);
            } else if self.eat(":") {
                body.extend(self.separated(Self::field_initializer)?);
            } else {
                self.skip();
            }
        }
        Some(())
    }

    /// `field(values)` becomes `this->field = {values}`.
    fn field_initializer(&mut self) -> Option<Stmt> {
        let start = self.at;
        let (field, mut value) = (self.path(true)?, self.list()?);
        if let ExprKind::List(parts) = &mut value.kind
            && parts.len() == 1
        {
            value = parts.pop()?;
        }
        let expr = |kind| self.expr_from(start, kind);
        let this = expr(ExprKind::Deref(Box::new(expr(ExprKind::Path(Path::plain(Name::new("this")))))));
        let sides = Box::new([expr(ExprKind::Member(Box::new(this), Box::new(field))), value]);
        Some(Stmt::Expr(expr(ExprKind::Assign { operator: None, sides, yields_old: false })))
    }

    /// The parameters, and whether the last one is a pack.
    pub fn parameters(&mut self) -> Option<(Vec<Variable>, bool)> {
        let mut is_variadic = false;
        let mut parameter = |parser: &mut Self| {
            let specifiers = parser.specifiers()?;
            let base = specifiers.ty.clone().or((parser.peek() == "...").then_some(Type::Unknown))?;
            let mut declarator = parser.declarator(base)?;
            is_variadic |= declarator.is_pack;
            if let Type::Array(element, _) = declarator.ty {
                declarator.ty = Type::Pointer(element);
            }
            parser.eat("(");
            parser.variable(&specifiers, declarator)
        };
        let parameters = self.inside("(", |parser| {
            if parser.ahead(1).is_empty() {
                parser.eat("void");
            }
            parser.separated(&mut parameter)
        })?;
        Some((parameters, is_variadic))
    }

    /// `using name = type;`. Other uses of `using` are passed over.
    pub fn alias(&mut self, output: &mut Vec<Stmt>) -> Option<()> {
        if self.ahead(2) != "=" {
            self.skip_statement();
            return Some(());
        }
        self.skip();
        let name = self.identifier()?;
        self.types.insert(name);
        self.skip();
        let ty = self.attempt(|parser| parser.type_name().filter(|_| parser.peek() == ";"));
        self.skip_statement();
        output.push(Stmt::Alias(name, ty.unwrap_or(Type::Unknown)));
        Some(())
    }

    /// The specifiers of a declaration, if one begins here and not an expression.
    pub fn declaration_start(&mut self) -> Option<Specifiers> {
        if self.is_at_word() && self.variables.contains(&self.text.tokens[self.at].name) && self.ahead(1) != "::" {
            let is_shadowed = self.text.is_word(self.at + 1);
            if !is_shadowed {
                return None;
            }
        }
        self.attempt(|parser| {
            let specifiers = parser.specifiers()?;
            let (base, start) = (specifiers.ty.clone()?, parser.at);
            if parser.peek() == ";" && !specifiers.defined.is_empty() || parser.is_at_bindings(&specifiers) {
                return Some(specifiers);
            }
            // `f(*p)[i]` is a call, and `a && f(x)` a condition.
            let is_doubtful = matches!(parser.peek(), "(" | "&&");
            let name = parser.declarator(base.clone())?.name.filter(|name| name.scope.is_none());
            let follows = matches!(parser.peek(), "=" | ";" | "," | "(" | "{" | ":");
            let is_sure = !is_doubtful || base.core().is_none_or(|name| parser.is_known_type(name));
            parser.at = start;
            (name.is_some() && follows && is_sure).then_some(specifiers)
        })
    }

    fn is_at_bindings(&self, specifiers: &Specifiers) -> bool {
        matches!(specifiers.ty, Some(Type::Unknown))
            && (self.peek() == "[" || matches!(self.peek(), "&" | "&&") && self.ahead(1) == "[")
    }

    /// All that follows the specifiers, up to the `;`.
    pub fn declarators(&mut self, specifiers: &mut Specifiers, output: &mut Vec<Stmt>) -> Option<()> {
        output.append(&mut specifiers.defined);
        if self.is_at_bindings(specifiers) {
            let _ = self.eat("&") || self.eat("&&");
            let names = self.inside("[", |parser| parser.separated(Self::identifier))?;
            self.variables.extend(&names);
            output.push(Stmt::Bindings(names, self.initializer()??));
            return Some(());
        }
        while self.peek() != ";" {
            let mut declarator = self.declarator(specifiers.ty.clone()?)?;
            let name = declarator.name.as_mut()?;
            if !name.arguments.is_empty() {
                specifiers.pattern = std::mem::take(&mut name.arguments);
            }
            if specifiers.is_typedef {
                self.types.insert(name.name);
                output.push(Stmt::Alias(name.name, declarator.ty));
            } else {
                output.push(Stmt::Variable(self.variable(specifiers, declarator)?));
            }
            if !self.eat(",") {
                break;
            }
        }
        Some(())
    }

    fn variable(&mut self, specifiers: &Specifiers, declarator: Declarator) -> Option<Variable> {
        let name = declarator.name.map(|path| path.name).unwrap_or_default();
        self.variables.insert(name);
        let Specifiers { storage, is_const, is_static, is_thread_local, .. } = *specifiers;
        let value = self.initializer()?;
        Some(Variable {
            name,
            span: declarator.span,
            ty: declarator.ty,
            storage,
            is_const,
            is_static,
            is_thread_local,
            value,
        })
    }

    fn initializer(&mut self) -> Option<Option<Expr>> {
        Some(match self.peek() {
            "=" => {
                self.skip();
                Some(self.assignment()?)
            }
            "(" | "{" => Some(self.list()?),
            _ => None,
        })
    }
}
