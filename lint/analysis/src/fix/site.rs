//! The places around an access where a statement can be added.

use std::ops::Range;

use inflight_report::Edit;
use syn::visit::{self, Visit};
use syn::{Block, Expr, ReturnType, Stmt};

use super::Frame;
use super::file::{File, Files, covers, range};

/// The function, closure or `async` block that a `?` would leave.
#[derive(Clone)]
pub(super) struct Body<'f> {
    pub range: Range<usize>,
    pub returns: Option<&'f ReturnType>,
    pub code: Node<'f>,
    /// Whether it takes the variables that it names from a function around it.
    pub captures: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Node<'f> {
    Block(&'f Block),
    Statement(&'f Stmt),
    /// The body of a match arm or a closure, without braces.
    Bare(&'f Expr),
}

impl<'f> Node<'f> {
    pub fn visit(self, visitor: &mut impl Visit<'f>) {
        match self {
            Self::Block(block) => visitor.visit_block(block),
            Self::Statement(statement) => visitor.visit_stmt(statement),
            Self::Bare(expr) => visitor.visit_expr(expr),
        }
    }
}

/// A statement that holds an access, or the last one before a closing brace.
#[derive(Clone)]
pub(super) struct Site<'f> {
    pub file: &'f File,
    pub frame: &'f Frame,
    pub range: Range<usize>,
    pub node: Node<'f>,
    /// The statements that follow in its block.
    pub rest: &'f [Stmt],
    /// The bodies around it, outermost first.
    pub bodies: Vec<Body<'f>>,
}

impl<'f> Site<'f> {
    pub fn body(&self) -> &Body<'f> {
        &self.bodies[self.bodies.len() - 1]
    }

    /// Edits that run `statements` just before the access.
    pub fn before(&self, statements: &[String]) -> Vec<Edit> {
        let Range { start, end } = self.range;
        match self.node {
            Node::Bare(_) => vec![
                self.file.replace(start..start, format!("{{ {} ", statements.join(" "))),
                self.file.replace(end..end, " }".into()),
            ],
            _ if end <= self.frame.range.start && self.is_complete() => {
                vec![self.file.insert_after(&self.range, statements)]
            }
            _ => vec![self.file.insert_before(&self.range, statements)],
        }
    }

    /// Edits that run `statements` just after it, unless it gives its block's value.
    pub fn after(&self, statements: &[String]) -> Option<Vec<Edit>> {
        self.is_complete().then(|| vec![self.file.insert_after(&self.range, statements)])
    }

    fn is_complete(&self) -> bool {
        match self.node {
            Node::Statement(Stmt::Expr(Expr::Return(_) | Expr::Break(_) | Expr::Continue(_), _)) => false,
            Node::Statement(Stmt::Expr(Expr::ForLoop(_) | Expr::While(_), _)) => true,
            Node::Statement(_) => !self.rest.is_empty() || self.file.text[self.range.clone()].ends_with(';'),
            _ => false,
        }
    }
}

/// The sites of each frame of a call stack, nearest to the access first.
pub(super) fn sites<'f>(files: &'f Files, frames: &'f [Frame]) -> Vec<Vec<Site<'f>>> {
    let around = |frame| {
        let mut finder = Finder { file: files.of(frame)?, frame, bodies: Vec::new(), sites: Vec::new() };
        finder.visit_file(finder.file.tree()?);
        // Nothing should stand in an `unsafe` block that need not, and what is bound there ends with it.
        let mut sites: Vec<_> = finder.sites.into_iter().rev().collect();
        sites.retain(|site| !is_alone_in_unsafe(site));
        Some(sites)
    };
    frames.iter().filter_map(around).collect()
}

fn is_alone_in_unsafe(site: &Site) -> bool {
    let before = site.file.text[..site.range.start].trim_end().strip_suffix('{');
    site.rest.is_empty() && before.is_some_and(|before| before.trim_end().ends_with("unsafe"))
}

struct Finder<'f> {
    file: &'f File,
    frame: &'f Frame,
    bodies: Vec<Body<'f>>,
    sites: Vec<Site<'f>>,
}

impl<'f> Finder<'f> {
    fn add(&mut self, range: Range<usize>, node: Node<'f>, rest: &'f [Stmt]) {
        if !self.bodies.is_empty() {
            self.sites.push(Site {
                file: self.file,
                frame: self.frame,
                range,
                node,
                rest,
                bodies: self.bodies.clone(),
            });
        }
    }

    fn enter(&mut self, body: Body<'f>) {
        if !covers(&body.range, &self.frame.range) {
            return;
        }
        if !body.captures {
            self.bodies.clear();
            self.sites.clear();
        }
        let code = body.code;
        self.bodies.push(body);
        match code {
            Node::Bare(expr) => self.bare(expr),
            _ => code.visit(self),
        }
    }

    fn function(&mut self, signature: &'f syn::Signature, block: &'f Block) {
        self.enter(Body {
            range: block.brace_token.span.join().byte_range(),
            returns: Some(&signature.output),
            code: Node::Block(block),
            captures: false,
        });
    }

    fn bare(&mut self, expr: &'f Expr) {
        if !matches!(expr, Expr::Block(_)) && covers(&range(expr), &self.frame.range) {
            self.add(range(expr), Node::Bare(expr), &[]);
        }
        self.visit_expr(expr);
    }
}

impl<'f> Visit<'f> for Finder<'f> {
    fn visit_item_fn(&mut self, item: &'f syn::ItemFn) {
        self.function(&item.sig, &item.block);
    }

    fn visit_impl_item_fn(&mut self, item: &'f syn::ImplItemFn) {
        self.function(&item.sig, &item.block);
    }

    fn visit_trait_item_fn(&mut self, item: &'f syn::TraitItemFn) {
        item.default.iter().for_each(|block| self.function(&item.sig, block));
    }

    fn visit_expr_closure(&mut self, closure: &'f syn::ExprClosure) {
        let code = Node::Bare(&closure.body);
        self.enter(Body { range: range(&closure.body), returns: Some(&closure.output), code, captures: true });
    }

    fn visit_expr_async(&mut self, future: &'f syn::ExprAsync) {
        self.enter(Body {
            range: range(&future.block),
            returns: None,
            code: Node::Block(&future.block),
            captures: true,
        });
    }

    fn visit_arm(&mut self, arm: &'f syn::Arm) {
        self.bare(&arm.body);
    }

    fn visit_block(&mut self, block: &'f Block) {
        let (whole, access) = (range(block), &self.frame.range);
        if !covers(&whole, access) {
            return;
        }
        for (index, statement) in block.stmts.iter().enumerate() {
            let (bytes, rest) = (range(statement), &block.stmts[index + 1..]);
            if covers(&bytes, access) || (rest.is_empty() && access.start + 1 == whole.end) {
                self.add(bytes, Node::Statement(statement), rest);
                visit::visit_stmt(self, statement);
            }
        }
    }
}
