//! The functions and macros of a file, and which of them a call may mean.
//!
//! Calls are matched by name, so a call means at least what it really does. That errs on the side of leaving code alone.

use std::ops::Range;

use rustc_hash::FxHashSet;
use syn::visit::{self, Visit};

use super::{
    file::{File, Files, range},
    site::Node,
    uses::{Call, Form, Uses},
};

pub(super) struct Definition {
    /// A macro's ends in `!`.
    pub name: String,
    /// The type of its `impl`, unless that is of a trait, through whose name it can be called too.
    owner: Option<String>,
    has_receiver: bool,
    pub body: Range<usize>,
    pub parameters: Vec<String>,
    /// Whether its signature has a closure or a function pointer.
    pub takes_callback: bool,
    pub uses: Uses,
}

/// A definition with its file.
pub(super) type Function<'f> = (&'f File, &'f Definition);

pub(super) fn of(text: &str, tree: &syn::File) -> Vec<Definition> {
    let mut collector = Collector { text, owner: None, definitions: Vec::new() };
    collector.visit_file(tree);
    collector.definitions
}

impl Files {
    /// What a call in `file` may mean. None if it goes to a library.
    pub fn callees<'f>(&'f self, file: &File, call: &Call) -> Vec<Function<'f>> {
        let fits = |(home, definition): &Function| {
            file.shares_a_program_with(home)
                && (call.form != Form::Method || definition.has_receiver)
                && definition.owner.as_ref().zip(call.owner.as_ref()).is_none_or(|(own, named)| own == named)
        };
        self.named(&call.name).filter(fits).collect()
    }

    /// `start`, and all that those call in turn.
    pub fn reachable<'f>(&'f self, start: impl IntoIterator<Item = Function<'f>>) -> Vec<Function<'f>> {
        let (mut found, mut next): (Vec<_>, _) = (start.into_iter().collect(), 0);
        let mut seen: FxHashSet<_> = found.iter().copied().map(key).collect();
        while let Some(&(file, definition)) = found.get(next) {
            let callees = definition.uses.calls.iter().flat_map(|call| self.callees(file, call));
            found.extend(callees.filter(|&callee| seen.insert(key(callee))));
            next += 1;
        }
        found
    }
}

/// Tells definitions apart.
pub(super) type Key = *const Definition;

pub(super) fn key((_, definition): Function) -> Key {
    definition
}

struct Collector<'t> {
    text: &'t str,
    owner: Option<String>,
    definitions: Vec<Definition>,
}

impl Collector<'_> {
    fn function(&mut self, signature: &syn::Signature, block: &syn::Block, owner: Option<String>) {
        let mut parameters = Uses::default();
        parameters.visit_signature(signature);
        let after_name = &self.text[range(&signature.ident).end..range(signature).end];
        self.definitions.push(Definition {
            name: signature.ident.to_string(),
            owner,
            has_receiver: signature.receiver().is_some(),
            body: block.brace_token.span.join().byte_range(),
            parameters: parameters.bound,
            takes_callback: after_name.contains("Fn") || after_name.contains("fn("),
            uses: Uses::of(Node::Block(block)),
        });
        self.visit_block(block);
    }
}

impl Visit<'_> for Collector<'_> {
    fn visit_item_fn(&mut self, item: &syn::ItemFn) {
        self.function(&item.sig, &item.block, None);
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        let owner = match &*item.self_ty {
            syn::Type::Path(ty) if item.trait_.is_none() => ty.path.segments.last().map(|last| last.ident.to_string()),
            _ => None,
        };
        let outer = std::mem::replace(&mut self.owner, owner);
        visit::visit_item_impl(self, item);
        self.owner = outer;
    }

    fn visit_impl_item_fn(&mut self, item: &syn::ImplItemFn) {
        self.function(&item.sig, &item.block, self.owner.clone());
    }

    fn visit_trait_item_fn(&mut self, item: &syn::TraitItemFn) {
        item.default.iter().for_each(|block| self.function(&item.sig, block, None));
    }

    fn visit_item_macro(&mut self, item: &syn::ItemMacro) {
        self.definitions.extend(item.ident.as_ref().map(|name| Definition {
            name: format!("{name}!"),
            owner: None,
            has_receiver: false,
            body: item.mac.delimiter.span().join().byte_range(),
            parameters: Vec::new(),
            takes_callback: true,
            uses: Uses::of_tokens(item.mac.tokens.clone()),
        }));
    }
}
