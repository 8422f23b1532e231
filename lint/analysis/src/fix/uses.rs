//! What a piece of code calls, names and changes, with the arguments of its macros looked into.

use std::ops::Range;

use proc_macro2::{TokenStream, TokenTree};
use syn::{
    Expr, Token,
    punctuated::Punctuated,
    visit::{self, Visit},
};

use super::{file::range, site::Node};

#[derive(Default)]
pub(super) struct Uses {
    /// In the order in which they end, which is that of evaluation.
    pub calls: Vec<Call>,
    /// The variables that its patterns bind.
    pub bound: Vec<String>,
    /// The variables that it assigns to or borrows mutably, as a whole or in part.
    pub changed: Vec<String>,
    /// The closures that a `let` gives a name.
    pub named_closures: Vec<(String, Range<usize>)>,
    pub closures: Vec<Range<usize>>,
    /// Whether it has a `return`, a `break` or a `continue`.
    pub leaves: bool,
    /// Whether it has a block with variables, or an assignment: either may run a destructor.
    pub may_drop: bool,
}

pub(super) struct Call {
    /// The last word of the path. A macro's ends in `!`. Empty if the callee is an expression.
    pub name: String,
    pub form: Form,
    /// The type in `Type::name`.
    pub owner: Option<String>,
    /// The bytes of the arguments with their brackets, or of a mentioned name.
    pub arguments: Range<usize>,
    /// Whether every argument is a closure that is written out.
    pub takes_only_closures: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Function,
    Method,
    Macro,
    /// A path that is not called here: a variable, or a function that is passed on.
    Mention,
    /// A word in tokens that are not Rust, which may be any of these.
    Word,
}

impl Uses {
    pub fn of(node: Node) -> Self {
        let mut uses = Self::default();
        node.visit(&mut uses);
        uses
    }

    pub fn of_tokens(tokens: TokenStream) -> Self {
        let mut uses = Self::default();
        uses.add_words(tokens);
        uses
    }

    pub fn mentions(&self, variable: &str) -> bool {
        self.calls.iter().any(|call| call.form != Form::Method && call.name == variable)
    }

    fn add(&mut self, name: String, form: Form, arguments: Range<usize>) {
        self.calls.push(Call { name, form, owner: None, arguments, takes_only_closures: false });
    }

    fn add_path(&mut self, path: &syn::Path, form: Form, arguments: Range<usize>) {
        let mut words = path.segments.iter().rev().map(|segment| segment.ident.to_string());
        let name = words.next().unwrap_or_default();
        // A single letter is a generic parameter, which may be any type.
        let owner =
            words.next().filter(|word| word.starts_with(char::is_uppercase) && word.len() > 1 && word != "Self");
        self.calls.push(Call { name, form, owner, arguments, takes_only_closures: false });
    }

    fn add_words(&mut self, tokens: TokenStream) {
        for token in tokens {
            match token {
                TokenTree::Group(group) => self.add_words(group.stream()),
                TokenTree::Ident(word) => self.add(word.to_string(), Form::Word, word.span().byte_range()),
                _ => {}
            }
        }
    }

    fn change(&mut self, place: &Expr) {
        match place {
            Expr::Path(variable) => self.changed.extend(variable.path.get_ident().map(ToString::to_string)),
            Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Index(syn::ExprIndex { expr: inner, .. })
            | Expr::Unary(syn::ExprUnary { expr: inner, .. })
            | Expr::Paren(syn::ExprParen { expr: inner, .. })
            | Expr::MethodCall(syn::ExprMethodCall { receiver: inner, .. }) => self.change(inner),
            Expr::Tuple(places) => places.elems.iter().for_each(|place| self.change(place)),
            _ => {}
        }
    }
}

fn is_assignment(operator: &syn::BinOp) -> bool {
    use syn::BinOp::*;
    matches!(
        operator,
        AddAssign(_)
            | SubAssign(_)
            | MulAssign(_)
            | DivAssign(_)
            | RemAssign(_)
            | BitXorAssign(_)
            | BitAndAssign(_)
            | BitOrAssign(_)
            | ShlAssign(_)
            | ShrAssign(_)
    )
}

impl Visit<'_> for Uses {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.bound.push(pattern.ident.to_string());
    }

    fn visit_block(&mut self, block: &syn::Block) {
        self.may_drop |= block.stmts.iter().any(|statement| matches!(statement, syn::Stmt::Local(_)));
        visit::visit_block(self, block);
    }

    fn visit_local(&mut self, local: &syn::Local) {
        if let (syn::Pat::Ident(variable), Some(init)) = (&local.pat, &local.init)
            && matches!(*init.expr, Expr::Closure(_))
        {
            self.named_closures.push((variable.ident.to_string(), range(&init.expr)));
        }
        visit::visit_local(self, local);
    }

    fn visit_expr_call(&mut self, call: &syn::ExprCall) {
        call.args.iter().for_each(|argument| self.visit_expr(argument));
        let arguments = call.paren_token.span.join().byte_range();
        if let Expr::Path(function) = &*call.func {
            self.add_path(&function.path, Form::Function, arguments);
        } else {
            self.visit_expr(&call.func);
            self.add(String::new(), Form::Function, arguments);
        }
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        visit::visit_expr_method_call(self, call);
        self.calls.push(Call {
            name: call.method.to_string(),
            form: Form::Method,
            owner: None,
            arguments: call.paren_token.span.join().byte_range(),
            takes_only_closures: call.args.iter().all(|argument| matches!(argument, Expr::Closure(_))),
        });
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Path(path) => self.add_path(&path.path, Form::Mention, range(path)),
            Expr::Assign(assignment) => {
                self.may_drop |= !matches!(*assignment.left, Expr::Index(_));
                self.change(&assignment.left);
            }
            Expr::Binary(binary) if is_assignment(&binary.op) => self.change(&binary.left),
            Expr::Reference(borrow) if borrow.mutability.is_some() => self.change(&borrow.expr),
            Expr::RawAddr(borrow) => self.change(&borrow.expr),
            Expr::Closure(closure) => self.closures.push(range(closure)),
            Expr::Return(_) | Expr::Break(_) | Expr::Continue(_) => self.leaves = true,
            Expr::Await(pause) => self.add(String::new(), Form::Method, range(&pause.await_token)),
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        if let Ok(arguments) = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated) {
            arguments.iter().for_each(|argument| self.visit_expr(argument));
        } else if let Ok(statements) = call.parse_body_with(syn::Block::parse_within) {
            statements.iter().for_each(|statement| self.visit_stmt(statement));
        } else {
            self.add_words(call.tokens.clone());
        }
        let name = call.path.segments.last().map(|name| format!("{}!", name.ident)).unwrap_or_default();
        self.add(name, Form::Macro, call.delimiter.span().join().byte_range());
    }
}
