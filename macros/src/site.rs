//! A place in the source, as a constant that the runtime is told of.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

/// What a call does with which buffers, by their names in the source.
#[derive(Clone, Default)]
pub struct Names {
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    /// The name that the call's result is given.
    pub binds: Option<String>,
}

/// One function, closure or `async` block.
#[derive(Clone, Copy)]
pub struct BodyId(u32);

impl BodyId {
    /// The body that starts at `span`.
    pub fn at(span: Span) -> Self {
        let start = span.start();
        Self((start.line as u32).wrapping_mul(1024).wrapping_add(start.column as u32))
    }

    /// The site at the start of `span`.
    pub fn site(self, span: Span, names: &Names) -> CheckPlace {
        let (file, body, start) = (span.file(), self.0, span.start());
        let (line, column) = (start.line as u32, start.column as u32 + 1);
        let (reads, writes) = (names.reads.join(","), names.writes.join(","));
        let binds = names.binds.as_deref().unwrap_or_default();
        let constant = quote! {
            &::inflight::__private::Site {
                file: #file, line: #line, column: #column, body: #body, reads: #reads, writes: #writes, binds: #binds,
            }
        };
        CheckPlace { constant, span }
    }
}

pub struct CheckPlace {
    /// An expression of type `&'static Site`.
    constant: TokenStream,
    span: Span,
}

impl CheckPlace {
    /// `.method(SITE, arguments)`. Line tables put this call at the site, and not at the attribute.
    pub fn call(&self, method: &str, arguments: &TokenStream) -> TokenStream {
        let (method, constant) = (Ident::new(method, self.span), &self.constant);
        quote_spanned!(self.span=> .#method(#constant, #arguments))
    }
}
