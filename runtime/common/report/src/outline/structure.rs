//! What an outline needs of a file's syntax tree, as ranges of bytes.

use std::{ops::Range, thread};

use syn::{
    Block, Expr, Member, Pat, Stmt, Token,
    punctuated::Punctuated,
    spanned::Spanned,
    visit::{self, Visit},
};

use super::Destination;

/// syn recurses into each bracket, so a file that nests deeper than this is not parsed.
const DEEPEST: usize = 256;
/// Only the pages that are used cost memory.
const STACK_BYTES: usize = 256 << 20;

/// Methods that take a value out of a `Result` or hand it on.
const UNWRAPPING: [&str; 5] = ["unwrap", "expect", "map_err", "context", "with_context"];

/// Each list has outer nodes before inner ones.
#[derive(Debug, Default)]
pub(crate) struct Structure {
    /// Match arms too.
    statements: Vec<Range<usize>>,
    /// The braces of a `match` too.
    blocks: Vec<Range<usize>>,
    strings: Vec<Range<usize>>,
    /// Where a `return`, `break`, `continue` or `?` stands.
    exits: Vec<usize>,
    /// By the name of the function or method that is called.
    destinations: Vec<(Range<usize>, Destination)>,
}

impl Structure {
    /// `code` has the bytes of each token but the comments.
    pub fn of(text: &str, code: &[Range<usize>]) -> Self {
        let mut depths = code.iter().scan(0usize, |depth, token| {
            match &text[token.clone()] {
                "(" | "[" | "{" => *depth += 1,
                ")" | "]" | "}" => *depth = depth.saturating_sub(1),
                _ => {}
            }
            Some(*depth)
        });
        if depths.any(|depth| depth > DEEPEST) {
            return Self::default();
        }
        // proc-macro2 keeps each text that a thread has parsed until the thread ends.
        thread::scope(|scope| {
            let parser = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || Self::parse(text));
            parser.ok().and_then(|parser| parser.join().ok()).unwrap_or_default()
        })
    }

    fn parse(text: &str) -> Self {
        let mut structure = Self::default();
        if let Ok(tree) = crate::source::parse_rust(text) {
            structure.visit_file(&tree);
        }
        structure
    }

    /// The part of the innermost statement that lies between the blocks in it. A drop at a closing brace has none,
    /// and neither has a kernel's line inside a string.
    pub fn statement_at(&self, offset: usize) -> Option<Range<usize>> {
        let whole = self.statements.iter().rfind(|statement| statement.contains(&offset))?;
        let blocks = || self.blocks.iter().filter(|block| whole.start <= block.start && block.end <= whole.end);
        let is_in_string = self.strings.iter().any(|string| string.start < offset && offset < string.end);
        if is_in_string || blocks().any(|block| block.contains(&offset)) {
            return None;
        }
        let start = blocks().map(|block| block.end).filter(|&end| end <= offset).max();
        let end = blocks().map(|block| block.start).filter(|&start| start > offset).min();
        Some(start.unwrap_or(whole.start)..end.unwrap_or(whole.end))
    }

    /// From the inside out.
    pub fn blocks_around(&self, offset: usize) -> impl Iterator<Item = &Range<usize>> {
        self.blocks.iter().rev().filter(move |block| block.contains(&offset))
    }

    pub fn leaves_at(&self, offset: usize) -> bool {
        self.exits.contains(&offset) || self.blocks.iter().any(|block| block.end == offset + 1)
    }

    pub fn destination_at(&self, offset: usize) -> Option<&Destination> {
        self.destinations.iter().find(|(callee, _)| callee.contains(&offset)).map(|(_, destination)| destination)
    }

    /// Notes that the calls which give an expression its value give it to `destination`.
    fn flows(&mut self, value: &Expr, destination: &Destination) {
        let is_wrapper =
            |function: &Expr| matches!(function, Expr::Path(it) if it.path.is_ident("Ok") || it.path.is_ident("Some"));
        match value {
            Expr::Try(syn::ExprTry { expr, .. }) | Expr::Paren(syn::ExprParen { expr, .. }) => {
                self.flows(expr, destination)
            }
            Expr::Unsafe(syn::ExprUnsafe { block, .. }) | Expr::Block(syn::ExprBlock { block, .. }) => {
                self.tail_flows(block, destination);
            }
            Expr::If(choice) => {
                self.tail_flows(&choice.then_branch, destination);
                choice.else_branch.iter().for_each(|(_, other)| self.flows(other, destination));
            }
            Expr::Match(choice) => choice.arms.iter().for_each(|arm| self.flows(&arm.body, destination)),
            Expr::MethodCall(call) if UNWRAPPING.iter().any(|name| call.method == name) => {
                self.flows(&call.receiver, destination);
            }
            Expr::MethodCall(call) => self.destinations.push((call.method.span().byte_range(), destination.clone())),
            Expr::Call(call) if is_wrapper(&call.func) => call.args.iter().for_each(|it| self.flows(it, destination)),
            Expr::Call(call) => self.destinations.push((call.func.span().byte_range(), destination.clone())),
            _ => {}
        }
    }

    fn tail_flows(&mut self, block: &Block, destination: &Destination) {
        if let Some(Stmt::Expr(tail, None)) = block.stmts.last() {
            self.flows(tail, destination);
        }
    }

    fn binds(&mut self, pattern: &Pat, value: &Expr) {
        match (pattern, value) {
            (Pat::Type(typed), _) => self.binds(&typed.pat, value),
            (Pat::Ident(variable), _) => self.flows(value, &Destination::Named(variable.ident.to_string())),
            (Pat::Tuple(patterns), Expr::Tuple(values)) if patterns.elems.len() == values.elems.len() => {
                patterns.elems.iter().zip(&values.elems).for_each(|(pattern, value)| self.binds(pattern, value));
            }
            _ => {}
        }
    }
}

/// A variable or a path of fields, as it is written.
fn place_name(place: &Expr) -> Option<String> {
    match place {
        Expr::Path(variable) => Some(variable.path.get_ident()?.to_string()),
        Expr::Field(field) => Some(format!("{}.{}", place_name(&field.base)?, member_name(&field.member))),
        _ => None,
    }
}

fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => name.to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    }
}

impl Visit<'_> for Structure {
    fn visit_item_fn(&mut self, function: &syn::ItemFn) {
        self.tail_flows(&function.block, &Destination::Returned);
        visit::visit_item_fn(self, function);
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        self.tail_flows(&function.block, &Destination::Returned);
        visit::visit_impl_item_fn(self, function);
    }

    fn visit_trait_item_fn(&mut self, function: &syn::TraitItemFn) {
        function.default.iter().for_each(|block| self.tail_flows(block, &Destination::Returned));
        visit::visit_trait_item_fn(self, function);
    }

    fn visit_block(&mut self, block: &Block) {
        self.blocks.push(block.brace_token.span.join().byte_range());
        visit::visit_block(self, block);
    }

    fn visit_stmt(&mut self, statement: &Stmt) {
        self.statements.push(statement.span().byte_range());
        if let Stmt::Local(syn::Local { pat, init: Some(init), .. }) = statement {
            self.binds(pat, &init.expr);
        }
        visit::visit_stmt(self, statement);
    }

    fn visit_arm(&mut self, arm: &syn::Arm) {
        self.statements.push(arm.span().byte_range());
        visit::visit_arm(self, arm);
    }

    fn visit_field_value(&mut self, field: &syn::FieldValue) {
        self.flows(&field.expr, &Destination::Named(member_name(&field.member)));
        visit::visit_field_value(self, field);
    }

    fn visit_lit_str(&mut self, string: &syn::LitStr) {
        self.strings.push(string.span().byte_range());
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Assign(assignment) => {
                place_name(&assignment.left)
                    .into_iter()
                    .for_each(|name| self.flows(&assignment.right, &Destination::Named(name)));
            }
            Expr::Closure(closure) => self.flows(&closure.body, &Destination::Returned),
            Expr::Return(exit) => {
                self.exits.push(exit.return_token.span.byte_range().start);
                exit.expr.iter().for_each(|value| self.flows(value, &Destination::Returned));
            }
            Expr::Break(exit) => self.exits.push(exit.break_token.span.byte_range().start),
            Expr::Continue(exit) => self.exits.push(exit.continue_token.span.byte_range().start),
            Expr::Try(exit) => self.exits.push(exit.question_token.span().byte_range().start),
            Expr::Match(choice) => self.blocks.push(choice.brace_token.span.join().byte_range()),
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    /// Most macros take expressions or statements.
    fn visit_macro(&mut self, call: &syn::Macro) {
        if let Ok(arguments) = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated) {
            arguments.iter().for_each(|argument| self.visit_expr(argument));
        } else if let Ok(statements) = call.parse_body_with(Block::parse_within) {
            statements.iter().for_each(|statement| self.visit_stmt(statement));
        }
    }
}
