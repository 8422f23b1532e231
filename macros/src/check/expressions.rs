//! Which check each kind of expression gets, by what is done with its result.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{
    BinOp, Expr, ExprBinary, UnOp,
    visit_mut::{self, VisitMut},
};

use super::{
    body::Body,
    calls::{Call, has_call, listed},
    host::{PlannedUse, is_plain},
    iterators::{self, Consumed},
    names::makes_slice,
    place,
    syntax::{Locals, bare, can_wrap, hidden, wrap},
};

/// These are done with the closure that they are given when they return.
const RUN_AT_ONCE: &str = "scope multiple_scope for_each try_for_each fold try_fold all any";

/// What is done with an expression's result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// It is moved or copied.
    Value,
    /// It is read through a shared reference, as by `println!`.
    Borrowed,
    /// It may be borrowed in any way, or not be read at all.
    Place,
    /// It is an iterator, or becomes one, and this much is taken from it.
    Iterated(Consumed),
}

/// What is to run before an expression.
#[derive(Default)]
pub struct Checks {
    /// Operands that are evaluated first, and the variables that stand for them.
    pub operands: Vec<(Ident, TokenStream)>,
    pub before: TokenStream,
}

impl Body<'_> {
    pub fn rewrite(&mut self, expr: &mut Expr, usage: Use) {
        let scan = match usage {
            Use::Iterated(extent) if iterators::is_source(expr) => Some(extent),
            Use::Borrowed if makes_slice(expr) || self.namer.is_slice(expr) => Some(Consumed::Whole),
            _ => None,
        };
        let scan = scan.filter(|_| self.may_check(expr) && can_wrap(&expr.to_token_stream()));
        let scan = scan.map(|extent| self.scan(expr, extent));

        let Checks { operands, before } = self.rewrite_inside(expr, usage);
        if !operands.is_empty() {
            let (names, values): (Vec<_>, Vec<_>) = operands.into_iter().unzip();
            wrap(expr, &TokenStream::new(), |expr| quote!(match (#(#values,)*) { (#(#names,)*) => { #before #expr } }));
        } else if !before.is_empty() {
            wrap(expr, &before, |expr| expr);
        }
        if let Some(scan) = scan {
            self.checks += 1;
            if usage == Use::Borrowed { scan.insert_borrowed(expr) } else { scan.insert(expr) }
        }
    }

    /// Rewrites the parts of an expression, and gives what must be put before the whole.
    fn rewrite_inside(&mut self, expr: &mut Expr, usage: Use) -> Checks {
        let is_wrappable = can_wrap(&expr.to_token_stream());
        self.depth += 1;
        let checks = match expr {
            Expr::Paren(_) | Expr::Group(_) => self.rewrite_parentheses(expr, usage),
            Expr::Call(_) | Expr::MethodCall(_) => self.rewrite_call(expr, usage, is_wrappable),
            _ if place::base(expr).is_some() => self.rewrite_place(expr, usage),
            // A block would coerce the operand to the type that these pass down as a mere hint.
            Expr::Reference(borrow)
                if is_wrappable
                    && matches!(bare(&borrow.expr), Expr::Call(_) | Expr::MethodCall(_) | Expr::Reference(_)) =>
            {
                self.rewrite_inside(unparenthesized(&mut borrow.expr), Use::Place)
            }
            Expr::Unary(unary) if is_wrappable && !matches!(unary.op, UnOp::Deref(_)) => {
                self.rewrite_inside(unparenthesized(&mut unary.expr), Use::Value)
            }
            Expr::Assign(_) => self.rewrite_assignment(expr),
            Expr::Binary(binary) if assigns(binary.op) => self.rewrite_assignment(expr),
            Expr::Binary(binary) if compares(binary.op) => self.rewrite_comparison(binary),
            _ => {
                self.rewrite_other(expr, usage);
                Checks::default()
            }
        };
        self.depth -= 1;
        checks
    }

    /// A check needs no parentheses, and would be warned of them. An operator that a `macro_rules` passed as one
    /// fragment does need them, as the compiler ignores the invisible ones that it comes back in.
    fn rewrite_parentheses(&mut self, expr: &mut Expr, usage: Use) -> Checks {
        let is_invisible = matches!(expr, Expr::Group(_));
        let is_wrappable = can_wrap(&expr.to_token_stream());
        let Some(inner) = place::base_mut(expr) else { return Checks::default() };
        self.rewrite(inner, usage);
        let starts_with_operator = |tokens: &TokenStream| tokens.to_string().starts_with('*');
        match inner {
            Expr::Verbatim(tokens) if is_wrappable && !starts_with_operator(tokens) => *expr = inner.clone(),
            Expr::Binary(_)
            | Expr::Unary(_)
            | Expr::Cast(_)
            | Expr::Reference(_)
            | Expr::Range(_)
            | Expr::Closure(_)
                if is_invisible =>
            {
                *expr = Expr::Verbatim(quote!((#inner)));
            }
            _ => {}
        }
        Checks::default()
    }

    fn rewrite_call(&mut self, expr: &mut Expr, usage: Use, is_wrappable: bool) -> Checks {
        let Some(call) = Call::of(expr) else { return Checks::default() };
        let may_check = is_wrappable && self.may_check(expr);
        let site = (may_check && call.may_matter()).then(|| (call.span, self.namer.of_call(&call)));
        let bulk = if may_check { self.bulk(&call) } else { None };
        let read = if may_check { self.read_by_method(&call) } else { None };
        self.has_temporary |= site.is_some() && usage == Use::Place;

        let runs_closures = std::mem::replace(&mut self.runs_closures, listed(RUN_AT_ONCE, &call.name));
        let mut before = TokenStream::new();
        match expr {
            Expr::MethodCall(call) => {
                let taken = if let Use::Iterated(extent) = usage { Some(extent) } else { None };
                let items = iterators::of_receiver(call, taken);
                // A place is only borrowed by its method, so it cannot be looked at as a value.
                let is_value = matches!(bare(&call.receiver), Expr::MethodCall(_));
                self.rewrite(&mut call.receiver, items.filter(|_| is_value).map_or(Use::Place, Use::Iterated));
                let zipped = items.filter(|_| call.method == "zip").map_or(Use::Value, Use::Iterated);
                call.args.iter_mut().for_each(|argument| self.rewrite(argument, zipped));
                before.extend(read.map(|access| access.read_ahead(&mut call.receiver)));
            }
            Expr::Call(call) => {
                self.rewrite(&mut call.func, Use::Place);
                call.args.iter_mut().for_each(|argument| self.rewrite(argument, Use::Value));
            }
            _ => {}
        }
        self.runs_closures = runs_closures;
        let site = site.filter(|_| bulk.is_none());
        before.extend(bulk.map(|bulk| bulk.insert(expr)));
        self.checks += usize::from(!before.is_empty());
        before.extend(site.map(|(span, names)| self.enter(&hidden("__call"), span, &names)));
        Checks { operands: Vec::new(), before }
    }

    /// Rewrites the root and the indices of a place.
    fn rewrite_operands(&mut self, expr: &mut Expr) {
        if let Some(base) = place::base_mut(expr) {
            self.rewrite(base, Use::Place);
        }
        if let Expr::Index(index) = expr {
            self.rewrite(&mut index.index, Use::Value);
        }
    }

    fn rewrite_place(&mut self, expr: &mut Expr, usage: Use) -> Checks {
        let access = match usage {
            Use::Value => self.read(expr),
            Use::Borrowed => self.access(expr, PlannedUse::Read),
            Use::Place | Use::Iterated(_) => None,
        };
        self.rewrite_operands(expr);
        let Some(access) = access else { return Checks::default() };
        self.checks += 1;
        if usage == Use::Value {
            return access.read(expr);
        }
        access.lend(expr);
        Checks::default()
    }

    fn rewrite_assignment(&mut self, expr: &mut Expr) -> Checks {
        let may_check = self.may_check(expr);
        let (left, right) = sides(expr);
        let access = self.write(left).filter(|_| may_check);
        let name = self.namer.name(left);
        self.namer.give(name, right);
        self.rewrite(right, Use::Value);
        // Anything else on the left is a pattern.
        if place::base(bare(left)).is_some() {
            self.rewrite(left, Use::Place);
        }
        if let Some(access) = access {
            self.checks += 1;
            access.write(expr, |assignment| sides(assignment).0);
        }
        Checks::default()
    }

    /// A comparison borrows its operands, except that it copies numbers, which may lie in a packed struct.
    fn rewrite_comparison(&mut self, comparison: &mut ExprBinary) -> Checks {
        let may_check = self.may_check(comparison);
        let can_go_first = [may_check, may_check && is_plain(&comparison.left)];
        let mut before = TokenStream::new();
        for (operand, can_go_first) in [&mut comparison.left, &mut comparison.right].into_iter().zip(can_go_first) {
            let read = self.read_ahead(operand).filter(|_| can_go_first);
            self.rewrite(operand, if read.is_some() || place::has_field(operand) { Use::Place } else { Use::Borrowed });
            self.checks += usize::from(read.is_some());
            before.extend(read.map(|read| read.read_ahead(operand)));
        }
        Checks { operands: Vec::new(), before }
    }

    fn rewrite_other(&mut self, expr: &mut Expr, usage: Use) {
        match expr {
            Expr::Reference(borrow) => self.rewrite(&mut borrow.expr, Use::Place),
            Expr::RawAddr(borrow) => self.rewrite(&mut borrow.expr, Use::Place),
            Expr::Try(attempt) => {
                self.has_temporary |= usage == Use::Place && has_call(&attempt.expr);
                self.rewrite(&mut attempt.expr, Use::Value);
            }
            Expr::Let(test) => {
                self.rewrite(&mut test.expr, Use::Place);
                self.visit_pat_mut(&mut test.pat);
            }
            Expr::Match(choice) => {
                let mut bound = Locals::default();
                choice.arms.iter().for_each(|arm| bound.add(&arm.pat));
                let is_compared =
                    bound.is_empty() && matches!(bare(&choice.expr), Expr::Index(_)) && !place::has_field(&choice.expr);
                self.rewrite(&mut choice.expr, if is_compared { Use::Borrowed } else { Use::Place });
                choice.arms.iter_mut().for_each(|arm| self.visit_arm_mut(arm));
            }
            Expr::ForLoop(each) => {
                let usage = iterators::of_loop(each).map_or(Use::Value, Use::Iterated);
                self.rewrite(&mut each.expr, usage);
                self.visit_pat_mut(&mut each.pat);
                self.visit_block_mut(&mut each.body);
            }
            Expr::Struct(literal) => {
                literal.fields.iter_mut().for_each(|field| self.visit_field_value_mut(field));
                literal.rest.iter_mut().for_each(|rest| self.rewrite(rest, Use::Place));
            }
            Expr::Repeat(array) => self.rewrite(&mut array.expr, Use::Value),
            Expr::Const(_) => {}
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }
}

pub fn unparenthesized(expr: &mut Expr) -> &mut Expr {
    let holds_operator = |inner: &Expr| matches!(bare(inner), Expr::Binary(_) | Expr::Cast(_) | Expr::Range(_));
    match expr {
        Expr::Paren(inner) => unparenthesized(&mut inner.expr),
        Expr::Group(inner) if !holds_operator(&inner.expr) => {
            unparenthesized(place::base_mut(expr).expect("a group has a base"))
        }
        other => other,
    }
}

fn sides(assignment: &mut Expr) -> (&mut Expr, &mut Expr) {
    match assignment {
        Expr::Assign(plain) => (&mut plain.left, &mut plain.right),
        Expr::Binary(compound) => (&mut compound.left, &mut compound.right),
        _ => unreachable!("only assignments are passed here"),
    }
}

fn compares(operator: BinOp) -> bool {
    matches!(operator, BinOp::Eq(_) | BinOp::Ne(_) | BinOp::Lt(_) | BinOp::Le(_) | BinOp::Gt(_) | BinOp::Ge(_))
}

fn assigns(operator: BinOp) -> bool {
    !compares(operator) && operator.to_token_stream().to_string().ends_with('=')
}
