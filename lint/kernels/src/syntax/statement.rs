//! Parses statements.

use super::parser::Parser;
use super::{Assembly, Expr, ExprKind, Loop, Path, Stmt};

impl Parser<'_> {
    pub fn block(&mut self) -> Option<Vec<Stmt>> {
        self.inside("{", |parser| {
            let mut body = Vec::new();
            while !parser.is_done() {
                parser.statement(&mut body);
            }
            Some(body)
        })
    }

    /// The statements of a block, or the single statement that stands for one.
    fn body(&mut self) -> Vec<Stmt> {
        let mut body = Vec::new();
        self.statement(&mut body);
        match &mut body[..] {
            [Stmt::Block(inner)] => std::mem::take(inner),
            _ => body,
        }
    }

    fn statement(&mut self, output: &mut Vec<Stmt>) {
        let (start, length) = (self.at, output.len());
        if self.attempt(|parser| parser.nested(|parser| parser.known_statement(output))).is_none() {
            output.truncate(length);
            self.skip_statement();
            output.push(Stmt::Expr(self.unknown_from(start)));
        }
    }

    fn known_statement(&mut self, output: &mut Vec<Stmt>) -> Option<()> {
        if matches!(self.peek(), "_Pragma" | "[") {
            self.skip_noise();
        }
        // A macro for `#pragma unroll`, from a header that was not found.
        if self.is_at_word() && self.ahead(1) == "for" && !matches!(self.peek(), "else" | "do") {
            self.skip();
        }
        let statement = match self.peek() {
            ";" => return self.expect(";"),
            "{" => Stmt::Block(self.block()?),
            "using" => return self.alias(output),
            "static_assert" | "namespace" => {
                self.skip_statement();
                return Some(());
            }
            "if" | "for" | "while" | "do" | "switch" | "try" => self.compound()?,
            "break" | "continue" | "return" | "goto" | "throw" | "asm" | "__asm" | "__asm__" => {
                let statement = self.keyword_statement()?;
                self.expect(";").map(|()| statement)?
            }
            _ if self.is_at_word() && self.ahead(1) == ":" => {
                self.skip();
                return self.expect(":");
            }
            // A lone name is a macro from a header that was not found.
            _ if self.ahead(1) == ";" && !self.variables.contains(&self.text.tokens[self.at].name) => return None,
            _ => return self.simple(output).and_then(|()| self.expect(";")),
        };
        output.push(statement);
        Some(())
    }

    /// A declaration or an expression, without its `;`.
    fn simple(&mut self, output: &mut Vec<Stmt>) -> Option<()> {
        match self.declaration_start() {
            Some(mut specifiers) => self.declarators(&mut specifiers, output),
            None => self.expr().map(|expr| output.push(Stmt::Expr(expr))),
        }
    }

    fn keyword_statement(&mut self) -> Option<Stmt> {
        let start = self.at;
        Some(match self.identifier()?.as_str() {
            "break" => Stmt::Break,
            "continue" => Stmt::Continue,
            "goto" => self.identifier().map(|_| Stmt::Goto)?,
            "return" => Stmt::Return(if self.peek() == ";" { None } else { Some(self.expr()?) }),
            "throw" => {
                self.attempt(Self::expr);
                Stmt::Return(None)
            }
            _ => {
                self.skip_noise();
                let assembly = self.inside("(", Self::assembly)?;
                Stmt::Expr(self.expr_from(start, ExprKind::Assembly(Box::new(assembly))))
            }
        })
    }

    fn assembly(&mut self) -> Option<Assembly> {
        let (mut text, mut operands, mut outputs, mut section) = (String::new(), Vec::new(), 0, 0);
        while !self.is_done() {
            match self.peek() {
                ":" => section += 1,
                "::" => section += 2,
                "(" if section > 0 => {
                    operands.push(self.inside("(", Self::expr)?);
                    outputs += usize::from(section == 1);
                    continue;
                }
                word if section == 0 => text += &word.trim_matches('"').replace("\\n", " ").replace("\\t", " "),
                _ => {}
            }
            self.skip();
        }
        Some(Assembly { text, operands, outputs })
    }

    /// What its header declares goes into a block around it.
    fn compound(&mut self) -> Option<Stmt> {
        let mut block = Vec::new();
        let statement = match self.identifier()?.as_str() {
            "if" => {
                self.eat("constexpr");
                let (condition, then) = (self.condition(&mut block)?, self.body());
                Stmt::If(condition, then, if self.eat("else") { self.body() } else { Vec::new() })
            }
            "switch" => Stmt::Switch(self.condition(&mut block)?, self.inside("{", Self::cases)?),
            "while" => {
                let condition = Some(self.condition(&mut block)?);
                Stmt::Loop(Loop::new(condition, None, self.body(), true))
            }
            "do" => {
                let body = self.body();
                self.expect("while")?;
                let condition = Some(self.condition(&mut block)?);
                self.eat(";");
                Stmt::Loop(Loop::new(condition, None, body, false))
            }
            "for" => {
                let (condition, step) = self.inside("(", |parser| parser.loop_header(&mut block))?;
                Stmt::Loop(Loop::new(condition, step, self.body(), true))
            }
            _ => {
                let tried = self.block()?;
                while self.eat("catch") {
                    self.skip();
                    self.skip();
                }
                Stmt::Block(tried)
            }
        };
        if block.is_empty() {
            return Some(statement);
        }
        block.push(statement);
        Some(Stmt::Block(block))
    }

    fn condition(&mut self, block: &mut Vec<Stmt>) -> Option<Expr> {
        let (start, length) = (self.at, block.len());
        let parsed = self.inside("(", |parser| {
            parser.simple(block)?;
            if parser.eat(";") {
                return parser.expr();
            }
            match block.pop()? {
                Stmt::Expr(condition) => Some(condition),
                Stmt::Variable(variable) => {
                    let condition = Expr { kind: ExprKind::Path(Path::plain(variable.name)), span: variable.span };
                    block.push(Stmt::Variable(variable));
                    Some(condition)
                }
                _ => None,
            }
        });
        parsed.or_else(|| {
            block.truncate(length);
            self.inside("(", Self::expr).or_else(|| self.expect("(").map(|()| self.unknown_from(start)))
        })
    }

    /// The condition and the step. A loop over a range runs an unknown number of times, on some element of it.
    fn loop_header(&mut self, block: &mut Vec<Stmt>) -> Option<(Option<Expr>, Option<Expr>)> {
        if self.peek() != ";" {
            self.simple(block)?;
        }
        if self.eat(":") {
            let (Some(Stmt::Variable(element)), start) = (block.last_mut(), self.at) else { return None };
            let range = self.assignment()?;
            let unknown = || self.expr_from(start, ExprKind::Path(Path::plain(Default::default())));
            element.value = Some(self.expr_from(start, ExprKind::Index(Box::new([range, unknown()]))));
            return Some((Some(unknown()), None));
        }
        self.expect(";")?;
        let condition = if self.peek() == ";" { None } else { Some(self.expr()?) };
        self.expect(";")?;
        Some((condition, if self.is_done() { None } else { Some(self.expr()?) }))
    }

    fn cases(&mut self) -> Option<Vec<(Option<Expr>, Vec<Stmt>)>> {
        let mut cases = Vec::new();
        while !self.is_done() {
            let label =
                if self.eat("case") { Some(self.conditional()?) } else { self.expect("default").map(|()| None)? };
            self.expect(":")?;
            let mut body = Vec::new();
            while !matches!(self.peek(), "" | "case" | "default") {
                self.statement(&mut body);
            }
            cases.push((label, body));
        }
        Some(cases)
    }
}
