//! Parses expressions.

use std::sync::Arc;

use super::parser::Parser;
use super::types::is_fundamental;
use super::{Argument, Expr, ExprKind, Function, Operator, Path, Stmt, Template, Type, Variable};
use crate::lex::{TokenKind, integer};
use crate::name::Name;

fn int(value: i64) -> ExprKind {
    ExprKind::Integer { value, unsigned: false, wide: false }
}

impl Parser<'_> {
    pub fn expr(&mut self) -> Option<Expr> {
        let (start, first) = (self.at, self.assignment()?);
        if !self.eat(",") {
            return Some(first);
        }
        let rest = self.nested(Self::expr)?;
        Some(self.expr_from(start, ExprKind::Comma(Box::new([first, rest]))))
    }

    pub fn assignment(&mut self) -> Option<Expr> {
        let (start, target) = (self.at, self.conditional()?);
        let operator = match self.peek().strip_suffix('=') {
            Some("") => None,
            Some(symbol) => Some(Operator::parse(symbol)?),
            None => return Some(target),
        };
        self.skip();
        let sides = Box::new([target, self.nested(Self::assignment)?]);
        Some(self.expr_from(start, ExprKind::Assign { operator, sides, yields_old: false }))
    }

    pub fn conditional(&mut self) -> Option<Expr> {
        self.binary(0)
    }

    /// Precedence climbing.
    fn binary(&mut self, tightness: u8) -> Option<Expr> {
        self.nested(|parser| {
            let (start, mut left) = (parser.at, parser.unary()?);
            loop {
                let symbol = parser.peek();
                let closes = parser.in_angles && matches!(symbol, ">" | ">>");
                let Some(level) = Operator::precedence(symbol).filter(|&level| level >= tightness && !closes) else {
                    return Some(left);
                };
                parser.skip();
                parser.deepen()?;
                let kind = match symbol {
                    "?" => {
                        let then = parser.expr()?;
                        parser.expect(":")?;
                        ExprKind::Conditional(Box::new([left, then, parser.assignment()?]))
                    }
                    "&&" | "and" => ExprKind::And(Box::new([left, parser.binary(level + 1)?])),
                    "||" | "or" => ExprKind::Or(Box::new([left, parser.binary(level + 1)?])),
                    _ => ExprKind::Binary(Operator::parse(symbol)?, Box::new([left, parser.binary(level + 1)?])),
                };
                left = parser.expr_from(start, kind);
            }
        })
    }

    fn unary(&mut self) -> Option<Expr> {
        let (start, symbol) = (self.at, self.peek());
        let wrap: fn(Box<Expr>) -> ExprKind = match symbol {
            "-" => ExprKind::Negate,
            "!" | "not" => ExprKind::Not,
            "~" => ExprKind::Complement,
            "*" => ExprKind::Deref,
            "&" => ExprKind::AddressOf,
            "+" | "delete" => |operand| operand.kind,
            "++" => |operand| step(*operand, Operator::Add, false),
            "--" => |operand| step(*operand, Operator::Subtract, false),
            "sizeof" | "alignof" | "__alignof__" | "new" => return self.typed_operator(),
            "(" => return self.attempt(Self::cast).or_else(|| self.postfix()),
            _ => return self.postfix(),
        };
        self.skip();
        if symbol == "delete" {
            self.eat("[");
        }
        let operand = self.nested(Self::unary)?;
        Some(self.expr_from(start, wrap(Box::new(operand))))
    }

    fn typed_operator(&mut self) -> Option<Expr> {
        let (start, word) = (self.at, self.identifier()?);
        let kind = if word == "new" {
            let ty = self.type_name()?;
            let arguments = self.attempt(Self::list).unwrap_or(self.expr_from(start, ExprKind::List(Vec::new())));
            ExprKind::AddressOf(Box::new(self.expr_from(start, ExprKind::Cast(ty, Box::new(arguments)))))
        } else if self.eat("...") {
            self.skip();
            ExprKind::Path(Path::plain(Name::default()))
        } else {
            let operand = self.inside("(", Self::argument).or_else(|| self.nested(Self::unary).map(Argument::Value))?;
            (if word == "sizeof" { ExprKind::SizeOf } else { ExprKind::AlignOf })(Box::new(operand))
        };
        Some(self.expr_from(start, kind))
    }

    fn cast(&mut self) -> Option<Expr> {
        let start = self.at;
        self.text.tokens.get(start + 1).filter(|first| first.is_word() && !self.variables.contains(&first.name))?;
        let ty = self.inside("(", Self::type_name)?;
        let is_cast = match (&ty, self.peek()) {
            (Type::Array(..), next) => next == "{",
            (Type::Named(path), "-" | "+" | "*" | "&" | "++" | "--") => self.is_known_type(path.name),
            (Type::Named(path), "(") => self.is_known_type(path.name) || !self.has_arguments(),
            (Type::Named(_), "and" | "or") => false,
            _ => true,
        };
        let operand = is_cast.then(|| self.nested(Self::unary))??;
        Some(self.expr_from(start, ExprKind::Cast(ty, Box::new(operand))))
    }

    /// Whether the parentheses that come next are empty or hold a comma.
    fn has_arguments(&self) -> bool {
        let end = self.text.after(self.at) - 1;
        let mut parts = std::iter::successors(Some(self.at + 1), |&at| Some(self.text.after(at)));
        end == self.at + 1 || parts.by_ref().take_while(|&at| at < end).any(|at| self.text.word(at) == ",")
    }

    fn postfix(&mut self) -> Option<Expr> {
        let (start, kind) = (self.at, self.primary()?);
        let mut expr = self.expr_from(start, kind);
        loop {
            let kind = match self.peek() {
                "(" => ExprKind::Call(Box::new(expr), self.arguments()?),
                "[" => ExprKind::Index(Box::new([expr, self.inside("[", Self::expr)?])),
                "<<<" => self.launch(expr)?,
                "." => self.member_of(expr)?,
                "->" => self.member_of(Expr { span: expr.span, kind: ExprKind::Deref(Box::new(expr)) })?,
                "++" => self.expect("++").map(|()| step(expr, Operator::Add, true))?,
                "--" => self.expect("--").map(|()| step(expr, Operator::Subtract, true))?,
                _ => return Some(expr),
            };
            self.deepen()?;
            expr = self.expr_from(start, kind);
        }
    }

    fn member_of(&mut self, base: Expr) -> Option<ExprKind> {
        self.skip();
        self.eat("template");
        let name = if self.peek() == "operator" { self.operator_name()? } else { self.identifier()? };
        let called = |parser: &mut Self| parser.template_arguments(false).filter(|_| parser.peek() == "(");
        let arguments = if self.peek() == "<" && name.len() > 1 { self.attempt(called) } else { None };
        let member = Path { scope: None, name, arguments: arguments.unwrap_or_default() };
        Some(ExprKind::Member(Box::new(base), Box::new(member)))
    }

    fn launch(&mut self, kernel: Expr) -> Option<ExprKind> {
        let start = self.at + 1;
        while [self.peek(), self.ahead(1), self.ahead(2)] != [">>", ">", "("] {
            self.skip();
            if self.is_done() {
                return None;
            }
        }
        let mut parts = vec![kernel];
        parts.extend(self.within(start..self.at, |parser| parser.separated(Self::assignment))?);
        self.at += 2;
        let first_argument = parts.len();
        parts.extend(self.arguments()?);
        Some(ExprKind::Launch(parts, first_argument))
    }

    /// What is in the parentheses or braces that come next.
    fn arguments(&mut self) -> Option<Vec<Expr>> {
        let element = |parser: &mut Self| {
            // A designator is taken to name the fields in their order.
            if parser.peek() == "." {
                parser.at += 2;
                parser.eat("=");
            }
            parser.assignment()
        };
        self.inside(if self.peek() == "{" { "{" } else { "(" }, |parser| parser.separated(element))
    }

    pub fn list(&mut self) -> Option<Expr> {
        let (start, parts) = (self.at, self.arguments()?);
        Some(self.expr_from(start, ExprKind::List(parts)))
    }

    fn primary(&mut self) -> Option<ExprKind> {
        let token = *self.text.tokens.get(self.at).filter(|_| !self.is_done())?;
        match token.name.as_str() {
            "(" => return Some(self.inside("(", Self::expr)?.kind),
            "{" => return Some(ExprKind::List(self.arguments()?)),
            "[" => return self.lambda(),
            "true" | "false" | "nullptr" | "NULL" => {
                self.skip();
                return Some(int((token.name == "true").into()));
            }
            "static_cast" | "reinterpret_cast" | "const_cast" | "dynamic_cast" => {
                self.skip();
                let Some(Argument::Type(ty)) = self.template_arguments(true)?.pop() else { return None };
                return Some(ExprKind::Cast(ty, Box::new(self.inside("(", Self::expr)?)));
            }
            word if is_fundamental(word) || matches!(word, "typename" | "decltype") => {
                let ty = self.specifiers()?.ty?;
                return Some(ExprKind::Cast(ty, Box::new(self.list()?)));
            }
            _ => {}
        }
        if matches!(token.kind, TokenKind::Number | TokenKind::Quoted) {
            return Some(self.literal(&token.name));
        }
        let path = self.path(false)?;
        Some(match self.peek() {
            "{" => ExprKind::Cast(Type::Named(Arc::new(path)), Box::new(self.list()?)),
            _ => ExprKind::Path(path),
        })
    }

    fn literal(&mut self, word: &str) -> ExprKind {
        self.skip();
        if let Some((value, unsigned, wide)) = integer(word) {
            return ExprKind::Integer { value, unsigned, wide };
        }
        match word.as_bytes() {
            [b'\'', letter, b'\''] => int(i64::from(*letter)),
            [b'\'', ..] => int(0),
            [b'0'..=b'9' | b'.', ..] => {
                ExprKind::Float(word.trim_end_matches(['f', 'F', 'l', 'L']).parse().unwrap_or(1.0))
            }
            _ => {
                // Strings are joined, perhaps with a macro such as `PRIu64` between them.
                while self.peek().starts_with('"') || self.is_at_word() {
                    self.skip();
                }
                int(1)
            }
        }
    }

    fn lambda(&mut self) -> Option<ExprKind> {
        let mut body: Vec<_> =
            self.inside("[", |parser| parser.separated(Self::capture))?.into_iter().flatten().collect();
        self.skip_noise();
        if self.peek() == "<" {
            self.at = self.text.after_angles(self.at)?;
        }
        let (parameters, is_variadic) = if self.peek() == "(" { self.parameters()? } else { Default::default() };
        let (mut returns, name, template) = (Type::Unknown, Name::default(), Template::default());
        self.function_tail(&mut returns, &mut body)?;
        body.extend(self.block()?);
        let function = Function {
            name,
            scope: self.scope,
            template,
            parameters,
            is_variadic,
            returns,
            most_threads: None,
            body,
            usage: Default::default(),
        };
        Some(ExprKind::Lambda(Box::new(function)))
    }

    /// A capture with an initializer becomes a variable of the body.
    fn capture(&mut self) -> Option<Option<Stmt>> {
        let _ = self.eat("&") || self.eat("=") || self.eat("*");
        let (start, name) = (self.at, self.identifier());
        let Some(name) = name.filter(|_| self.eat("=")) else { return Some(None) };
        let value = self.assignment()?;
        Some(Some(Stmt::Variable(Variable::plain(name, self.span_from(start), Type::Unknown, Some(value)))))
    }
}

/// `++` or `--`.
fn step(operand: Expr, operator: Operator, yields_old: bool) -> ExprKind {
    let one = Expr { kind: int(1), span: operand.span };
    ExprKind::Assign { operator: Some(operator), sides: Box::new([operand, one]), yields_old }
}
