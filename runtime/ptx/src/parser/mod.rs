//! The token cursor, and the directives at the top level of a module.

mod body;
mod constant;
mod operand;
mod scope;
mod variable;

use rustc_hash::FxHashMap;

use crate::lexer::{Lexer, Token, unescape};
use crate::{Error, Function, MAX_NESTING, MAX_VARIABLE_BYTES, Module, Param, Space, Symbol};
use scope::Scopes;

type Result<T> = std::result::Result<T, Error>;

/// The zeros that short rows of nested initializers may add to one module, so that a short text cannot fill memory.
const MAX_PADDING_BYTES: u64 = 1 << 26;

pub struct Parser<'a> {
    lexer: Lexer<'a>,
    token: Token<'a>,
    depth: usize,
    padding_left: u64,
    module: Module,
    symbols: FxHashMap<&'a str, Symbol>,
    scopes: Scopes<'a>,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a str) -> Result<Self> {
        let mut lexer = Lexer::new(source);
        Ok(Self {
            token: lexer.next()?,
            lexer,
            depth: 0,
            padding_left: MAX_PADDING_BYTES,
            module: Module::default(),
            symbols: FxHashMap::default(),
            scopes: Scopes::default(),
        })
    }

    pub fn module(mut self) -> Result<Module> {
        if !self.eat_directive("version")? {
            return self.expected("`.version`");
        }
        self.module.version = self.version()?;
        while self.token != Token::End {
            self.item()?;
        }
        Ok(self.module)
    }

    fn version(&mut self) -> Result<(u32, u32)> {
        if let Token::Number(text) = self.token
            && let Some((major, minor)) = text.split_once('.')
            && let (Ok(major), Ok(minor)) = (major.parse(), minor.parse())
        {
            self.advance()?;
            return Ok((major, minor));
        }
        self.expected("a version such as 8.0")
    }

    fn item(&mut self) -> Result<()> {
        let is_extern = self.eat_directive("extern")?;
        let Token::Directive(directive) = self.token else {
            return if self.eat(";")? { Ok(()) } else { self.expected("a directive") };
        };
        self.advance()?;
        match directive {
            "visible" | "weak" | "common" => {}
            "target" => self.module.target = self.separated(Self::word)?[0].to_owned(),
            "address_size" => {
                if self.unsigned()? != 64 {
                    return self.fail("only 64-bit addresses are supported");
                }
            }
            "file" => self.file()?,
            "section" => self.skip_section()?,
            "pragma" => self.skip_statement()?,
            "alias" => self.alias()?,
            "entry" | "func" => self.function(directive == "entry")?,
            _ => match Space::from_name(directive) {
                Some(space) => self.module_variables(space, is_extern)?,
                None => return self.fail(format!("unknown directive `.{directive}`")),
            },
        }
        Ok(())
    }

    fn file(&mut self) -> Result<()> {
        let number = self.unsigned()?;
        let Token::Text(path) = self.token else { return self.expected("a file name") };
        self.module.files.insert(number, unescape(path));
        self.advance()?;
        // A timestamp and a size may follow.
        while self.eat(",")? {
            self.integer()?;
        }
        Ok(())
    }

    fn alias(&mut self) -> Result<()> {
        let alias = self.word()?;
        self.expect(",")?;
        let target = self.word()?;
        match (self.symbols.get(alias), self.symbols.get(target)) {
            (Some(Symbol::Function(_)), Some(&target @ Symbol::Function(_))) => self.symbols.insert(alias, target),
            _ => return self.fail("`.alias` takes two declared functions"),
        };
        self.expect(";")
    }

    fn module_variables(&mut self, space: Space, is_extern: bool) -> Result<()> {
        let element = self.element(space)?;
        self.separated(|parser| {
            let name = parser.word()?;
            // Named before its initializer is read, which may take the variable's own address.
            let next = parser.module.variables.len();
            let Symbol::Module(index) = *parser.symbols.entry(name).or_insert(Symbol::Module(next)) else {
                return parser.fail(format!("`{name}` is already a function"));
            };
            let mut variable = parser.variable(name, &element)?;
            variable.is_extern = is_extern;
            match parser.module.variables.get_mut(index) {
                Some(earlier) if !is_extern => *earlier = variable,
                Some(_) => {}
                None => parser.module.variables.push(variable),
            }
            Ok(())
        })?;
        self.expect(";")
    }

    fn function(&mut self, is_kernel: bool) -> Result<()> {
        self.scopes = Scopes::default();
        self.scopes.open();
        self.attributes()?;
        let returns = self.params(Symbol::Return)?;
        let name = self.word()?;
        let params = self.params(Symbol::Param)?;
        let next = self.module.functions.len();
        let Symbol::Function(index) = *self.symbols.entry(name).or_insert(Symbol::Function(next)) else {
            return self.fail(format!("`{name}` is already a variable"));
        };
        let name = name.to_owned();
        let mut function =
            Function { name, is_kernel, params, returns, max_threads: None, required_threads: None, body: None };
        self.tuning(&mut function)?;
        if self.token == Token::Punct("{") {
            function.body = Some(self.body()?);
        } else {
            function.params.iter_mut().chain(&mut function.returns).for_each(|param| param.register = None);
        }
        self.scopes = Scopes::default();
        match self.module.functions.get_mut(index) {
            Some(earlier) if function.body.is_some() => *earlier = function,
            Some(_) => {}
            None => self.module.functions.push(function),
        }
        Ok(())
    }

    fn params(&mut self, symbol: fn(usize) -> Symbol) -> Result<Vec<Param>> {
        if !self.eat("(")? {
            return Ok(Vec::new());
        }
        let (mut index, mut end) = (0, 0u64);
        self.list(")", |parser| {
            let is_register = parser.eat_directive("reg")?;
            if !is_register && !parser.eat_directive("param")? {
                return parser.expected("`.param`");
            }
            let element = parser.element(if is_register { Space::Reg } else { Space::Param })?;
            let name = parser.word()?;
            let variable = parser.variable(name, &element)?;
            let offset = end.next_multiple_of(variable.align);
            end = offset + variable.size;
            if end > MAX_VARIABLE_BYTES {
                return parser.fail("the parameters are too large");
            }
            let register = is_register.then(|| parser.scopes.declare_register_param(name, variable.ty));
            if !is_register {
                parser.scopes.declare_symbol(name, symbol(index));
            }
            index += 1;
            Ok(Param { variable, offset, register })
        })
    }

    /// Reads the directives between a function's parameters and its body.
    fn tuning(&mut self, function: &mut Function) -> Result<()> {
        while let Token::Directive(directive) = self.token {
            self.advance()?;
            if directive == "pragma" {
                self.skip_statement()?;
            } else if matches!(self.token, Token::Number(_)) {
                let numbers = self.separated(Self::unsigned)?;
                let extent = Some([0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(1)));
                match directive {
                    "maxntid" => function.max_threads = extent,
                    "reqntid" => function.required_threads = extent,
                    _ => {}
                }
            }
        }
        if matches!(self.token, Token::Punct("{" | ";")) { Ok(()) } else { self.expected("`{` or `;`") }
    }

    fn skip_section(&mut self) -> Result<()> {
        self.skip_past("}")
    }

    fn skip_statement(&mut self) -> Result<()> {
        self.skip_past(";")
    }

    fn skip_past(&mut self, punct: &str) -> Result<()> {
        while self.token != Token::Punct(punct) && self.token != Token::End {
            self.advance()?;
        }
        self.expect(punct)
    }

    fn advance(&mut self) -> Result<()> {
        self.token = self.lexer.next()?;
        Ok(())
    }

    #[inline(always)]
    fn eat_token(&mut self, token: Token<'_>) -> Result<bool> {
        let found = self.token == token;
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    /// Inlined, so that the comparison is with a constant.
    #[inline(always)]
    fn eat(&mut self, punct: &str) -> Result<bool> {
        self.eat_token(Token::Punct(punct))
    }

    fn eat_directive(&mut self, name: &str) -> Result<bool> {
        self.eat_token(Token::Directive(name))
    }

    fn expect(&mut self, punct: &str) -> Result<()> {
        if self.eat(punct)? { Ok(()) } else { self.expected(&format!("`{punct}`")) }
    }

    fn word(&mut self) -> Result<&'a str> {
        let Token::Word(word) = self.token else { return self.expected("a name") };
        self.advance()?;
        Ok(word)
    }

    /// Reads one or more items with commas between them.
    fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::with_capacity(4);
        loop {
            items.push(item(self)?);
            if !self.eat(",")? {
                return Ok(items);
            }
        }
    }

    /// Reads any number of items, and then `close`.
    fn list<T>(&mut self, close: &str, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let items = if self.token == Token::Punct(close) { Vec::new() } else { self.separated(item)? };
        self.expect(close)?;
        Ok(items)
    }

    /// Every recursive rule goes through here, which bounds the stack.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return self.fail(format!("nested more than {MAX_NESTING} deep"));
        }
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }

    fn fail<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(Error { line: self.lexer.line, message: message.into() })
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        let found = match self.token {
            Token::Word(text) | Token::Number(text) | Token::Punct(text) => {
                format!("`{:.60}`", text.escape_debug().to_string())
            }
            Token::Directive(name) => format!("`.{name:.60}`"),
            Token::Text(_) => "a string".to_owned(),
            Token::End => "the end of the text".to_owned(),
        };
        self.fail(format!("expected {what}, found {found}"))
    }
}
