//! Lowers expressions other than control flow.

use syn::{BinOp, Lit, UnOp, punctuated::Punctuated};

use super::{Borrow, Comparison, Expr, ExprKind, MethodCall, RecordLiteral, RecordTag, lower::Lowering};
use crate::{
    logic::{Operator, fingerprint},
    program::Ty,
    source::{Piece, Span, scan::Mention},
    syntax::{Cfg, Name, Type, name, position},
};

impl Expr {
    pub(super) fn record(name: &'static str, fields: Vec<(Name, Self)>, span: Span) -> Self {
        let shape = RecordTag { name: Name::new_static(name), ..RecordTag::default() };
        Self { kind: ExprKind::Record(RecordLiteral { shape, fields, rest: None }.into()), span }
    }

    pub(super) fn unit(span: Span) -> Self {
        Self::record("", Vec::new(), span)
    }
}

pub(super) fn member_name(member: &syn::Member) -> Name {
    match member {
        syn::Member::Named(ident) => name(ident),
        syn::Member::Unnamed(index) => position(index.index as usize),
    }
}

impl Lowering<'_, '_> {
    pub fn expr(&mut self, expr: &syn::Expr) -> Expr {
        let (span, kind) = match expr {
            syn::Expr::Paren(syn::ExprParen { expr, .. }) | syn::Expr::Group(syn::ExprGroup { expr, .. }) => {
                return self.expr(expr);
            }
            syn::Expr::Lit(it) => return self.literal(&it.lit),
            syn::Expr::Path(it) => return self.path(it.qself.as_ref(), &it.path),
            syn::Expr::Macro(it) => return self.invocation(&it.mac, false),
            syn::Expr::Binary(it) => return self.binary(it),
            syn::Expr::Range(it) => return self.range(it),
            syn::Expr::Call(it) => self.call(it),
            syn::Expr::MethodCall(it) => self.method_call(it),
            syn::Expr::Struct(it) => self.struct_literal(it),
            syn::Expr::Unary(it) => self.unary(it),
            syn::Expr::Cast(it) => self.cast(it),
            syn::Expr::Field(it) => {
                let base = self.expr(&it.base);
                let last = self.span(syn::spanned::Spanned::span(&it.member));
                (base.span.to(last), ExprKind::Field(base.into(), member_name(&it.member)))
            }
            syn::Expr::Index(it) => {
                let operands = [self.expr(&it.expr), self.expr(&it.index)];
                (operands[0].span.to(self.span(it.bracket_token.span.close())), ExprKind::Index(operands.into()))
            }
            syn::Expr::Reference(it) => self.borrow(it.and_token.span, &it.expr, it.mutability.is_some(), false),
            syn::Expr::RawAddr(it) => {
                self.borrow(it.and_token.span, &it.expr, matches!(it.mutability, syn::PointerMutability::Mut(_)), true)
            }
            syn::Expr::Assign(it) => {
                let operands = [self.expr(&it.left), self.expr(&it.right)];
                (operands[0].span.to(operands[1].span), ExprKind::Assign(None, operands.into()))
            }
            syn::Expr::Tuple(it) => {
                let fields = self.list(&it.elems).into_iter().enumerate().map(|(at, value)| (position(at), value));
                return Expr::record("", fields.collect(), self.span(it.paren_token.span.join()));
            }
            syn::Expr::Array(it) => (self.span(it.bracket_token.span.join()), ExprKind::Array(self.list(&it.elems))),
            syn::Expr::Repeat(it) => {
                let operands = [self.expr(&it.expr), self.expr(&it.len)];
                (self.span(it.bracket_token.span.join()), ExprKind::Repeat(operands.into()))
            }
            _ => return self.control(expr),
        };
        Expr { kind, span }
    }

    pub fn list<P>(&mut self, exprs: &Punctuated<syn::Expr, P>) -> Vec<Expr> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    pub fn literal(&mut self, literal: &Lit) -> Expr {
        let span = self.span(literal.span());
        let kind = match literal {
            Lit::Int(number) if !number.suffix().starts_with('f') => {
                number.base10_parse().map_or(ExprKind::Atom(fingerprint(number.base10_digits())), ExprKind::Int)
            }
            Lit::Int(number) => ExprKind::Atom(fingerprint(number.base10_digits())),
            Lit::Float(number) => ExprKind::Atom(fingerprint(number.base10_digits())),
            Lit::Bool(truth) => ExprKind::Bool(truth.value),
            Lit::Char(character) => ExprKind::Int(u32::from(character.value()).into()),
            Lit::Byte(byte) => ExprKind::Int(byte.value().into()),
            Lit::Str(text) => ExprKind::Text([Piece::literal(span, || text.value())].into()),
            Lit::CStr(text) => ExprKind::Text([Piece::Plain(text.value().to_string_lossy().as_ref().into())].into()),
            _ => ExprKind::Unknown,
        };
        Expr { kind, span }
    }

    fn borrow(&mut self, start: proc_macro2::Span, place: &syn::Expr, mutable: bool, is_raw: bool) -> (Span, ExprKind) {
        let place = self.expr(place);
        (
            self.span(start).to(place.span),
            ExprKind::Borrow(place.into(), Borrow { mutable, is_raw, is_extended: false }),
        )
    }

    fn cast(&mut self, cast: &syn::ExprCast) -> (Span, ExprKind) {
        let mut value = self.expr(&cast.expr);
        if let ExprKind::Borrow(_, borrow) = &mut value.kind {
            borrow.is_raw = true;
        }
        let is_float = matches!(&*cast.ty, syn::Type::Path(it) if it.path.is_ident("f32") || it.path.is_ident("f64"));
        let ty = if is_float { Ty::Foreign(Name::new_static("float")) } else { self.ty(&cast.ty) };
        (value.span, ExprKind::Cast(value.into(), ty))
    }

    fn unary(&mut self, unary: &syn::ExprUnary) -> (Span, ExprKind) {
        let operand = self.expr(&unary.expr);
        let span = operand.span;
        match unary.op {
            UnOp::Deref(star) => (self.span(star.span).to(span), ExprKind::Deref(operand.into())),
            UnOp::Not(_) => (span, ExprKind::Not(operand.into())),
            _ => (span, ExprKind::Arithmetic(Operator::Sub, [Expr { kind: ExprKind::Int(0), span }, operand].into())),
        }
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Expr {
        let operands = Box::new([self.expr(&binary.left), self.expr(&binary.right)]);
        let span = operands[0].span.to(operands[1].span);
        let kind = match binary.op {
            BinOp::And(_) => ExprKind::And(operands),
            BinOp::Or(_) => ExprKind::Or(operands),
            BinOp::Lt(_) => ExprKind::Compare(Comparison::Less, operands),
            BinOp::Le(_) => ExprKind::Compare(Comparison::AtMost, operands),
            BinOp::Eq(_) => ExprKind::Compare(Comparison::Equal, operands),
            BinOp::Ne(_) => ExprKind::Compare(Comparison::Unequal, operands),
            BinOp::Ge(_) => ExprKind::Compare(Comparison::AtLeast, operands),
            BinOp::Gt(_) => ExprKind::Compare(Comparison::Greater, operands),
            other => match operator(other) {
                (operator, true) => ExprKind::Assign(Some(operator), operands),
                (operator, false) => ExprKind::Arithmetic(operator, operands),
            },
        };
        Expr { kind, span }
    }

    /// Every range becomes one that leaves its end out.
    pub fn range(&mut self, range: &syn::ExprRange) -> Expr {
        let start = range.start.as_ref().map(|start| (Name::new_static("start"), self.expr(start)));
        let (dots, is_closed) = match range.limits {
            syn::RangeLimits::HalfOpen(dots) => (dots.spans[0], false),
            syn::RangeLimits::Closed(dots) => (dots.spans[0], true),
        };
        let span = self.span(dots);
        let end = range.end.as_ref().map(|end| {
            let operands = [self.expr(end), Expr { kind: ExprKind::Int(is_closed.into()), span }];
            (Name::new_static("end"), Expr { kind: ExprKind::Arithmetic(Operator::Add, operands.into()), span })
        });
        Expr::record("Range", start.into_iter().chain(end).collect(), span)
    }

    fn call(&mut self, call: &syn::ExprCall) -> (Span, ExprKind) {
        let callee = self.expr(&call.func);
        if !matches!(callee.kind, ExprKind::Item(_)) {
            self.called.push(None);
        }
        let span = callee.span.to(self.span(call.paren_token.span.open()).to(self.span(call.paren_token.span.close())));
        (span, ExprKind::Call(callee.into(), self.list(&call.args)))
    }

    fn method_call(&mut self, call: &syn::ExprMethodCall) -> (Span, ExprKind) {
        let (receiver, name) = (self.expr(&call.receiver), name(&call.method));
        let types =
            call.turbofish.iter().flat_map(Type::arguments).map(|ty| self.program.ty(self.scope, &ty)).collect();
        let site = self.span(call.method.span()).to(self.span(call.paren_token.span.close()));
        // A stream's `join` has too common a name to tell anything, but threads take no argument and paths mostly a literal.
        let may_join_stream = name == "join" && call.args.iter().any(|it| !matches!(it, syn::Expr::Lit(_)));
        self.called.push((!may_join_stream).then(|| Mention::method(&name)));
        self.note_argument(call, site);
        let span = receiver.span.to(site);
        (span, ExprKind::Method(MethodCall { receiver, name, types, arguments: self.list(&call.args), site }.into()))
    }

    fn struct_literal(&mut self, literal: &syn::ExprStruct) -> (Span, ExprKind) {
        let fields: Vec<_> =
            literal.fields.iter().filter(|field| Cfg::of_all(&field.attrs).holds(self.target())).collect();
        let fields = fields.into_iter().map(|field| (member_name(&field.member), self.expr(&field.expr))).collect();
        let (shape, rest) = (self.shape(&literal.path), literal.rest.as_ref().map(|rest| self.expr(rest)));
        let span = self.path_span(&literal.path).to(self.span(literal.brace_token.span.close()));
        (span, ExprKind::Record(RecordLiteral { shape, fields, rest }.into()))
    }
}

/// The arithmetic of an operator, and whether it assigns.
fn operator(operator: BinOp) -> (Operator, bool) {
    match operator {
        BinOp::Sub(_) => (Operator::Sub, false),
        BinOp::Mul(_) => (Operator::Mul, false),
        BinOp::Div(_) => (Operator::Div, false),
        BinOp::Rem(_) => (Operator::Rem, false),
        BinOp::BitXor(_) => (Operator::Xor, false),
        BinOp::BitAnd(_) => (Operator::And, false),
        BinOp::BitOr(_) => (Operator::Or, false),
        BinOp::Shl(_) => (Operator::Shl, false),
        BinOp::Shr(_) => (Operator::Shr, false),
        BinOp::AddAssign(_) => (Operator::Add, true),
        BinOp::SubAssign(_) => (Operator::Sub, true),
        BinOp::MulAssign(_) => (Operator::Mul, true),
        BinOp::DivAssign(_) => (Operator::Div, true),
        BinOp::RemAssign(_) => (Operator::Rem, true),
        BinOp::BitXorAssign(_) => (Operator::Xor, true),
        BinOp::BitAndAssign(_) => (Operator::And, true),
        BinOp::BitOrAssign(_) => (Operator::Or, true),
        BinOp::ShlAssign(_) => (Operator::Shl, true),
        BinOp::ShrAssign(_) => (Operator::Shr, true),
        _ => (Operator::Add, false),
    }
}
