//! Turns syn's items into ours.

use std::{cell::RefCell, sync::Arc};

use proc_macro2::TokenStream;
use syn::{FnArg, ReceiverKind, Token, parse::ParseStream, spanned::Spanned, visit::Visit};

use super::{
    Adt, Attributes, Cfg, Constant, Function, Generics, Impl, Item, ItemKind, Name, Origin, Parameter, Path, Type,
    Variant, name, position, types::bounds,
};
use crate::source::{Span, scan::Mention};

pub struct Reader<'a> {
    pub origin: &'a Origin,
    pub mentions: &'a [(u32, Mention)],
    /// The rules of the file's macros so far, and how many more tokens those may make.
    pub macros: &'a RefCell<(Vec<(Name, TokenStream)>, usize)>,
    /// The arguments of the macro whose items are being read.
    pub macro_arguments: Option<Arc<[(Name, Span)]>>,
}

impl Reader<'_> {
    pub fn items<'i>(&self, items: impl IntoIterator<Item = &'i syn::Item>) -> Vec<Item> {
        let mut read = Vec::new();
        items.into_iter().for_each(|item| self.item(item, &mut read));
        read.shrink_to_fit();
        read
    }

    fn make(&self, whole: &dyn Spanned, attributes: &[syn::Attribute], name: Name, kind: ItemKind) -> Item {
        Item { name, kind, attributes: Attributes::read(attributes, self.origin, || self.origin.span(whole.span())) }
    }

    fn item(&self, item: &syn::Item, out: &mut Vec<Item>) {
        let (attributes, ident, kind) = match item {
            syn::Item::Fn(it) => {
                (&it.attrs, &it.sig.ident, self.function(&it.sig, is_public(&it.vis), Some(&it.block)))
            }
            syn::Item::Mod(it) => {
                (&it.attrs, &it.ident, ItemKind::Module(it.content.as_ref().map(|(_, items)| self.items(items))))
            }
            syn::Item::Struct(it) => (&it.attrs, &it.ident, adt(&it.generics, vec![variant(None, &it.fields)])),
            syn::Item::Union(it) => (&it.attrs, &it.ident, adt(&it.generics, vec![variant(None, &it.fields.named)])),
            syn::Item::Enum(it) => {
                let variants = it.variants.iter().map(|it| variant(Some(&it.ident), &it.fields)).collect();
                (&it.attrs, &it.ident, adt(&it.generics, variants))
            }
            syn::Item::Type(it) => (&it.attrs, &it.ident, alias(&it.generics, &it.ty)),
            syn::Item::Const(it) => {
                (&it.attrs, &it.ident, self.constant(&it.ty, Some((it.eq_token, it.semi_token)), false))
            }
            syn::Item::Static(it) => {
                (&it.attrs, &it.ident, self.constant(&it.ty, Some((it.eq_token, it.semi_token)), true))
            }
            syn::Item::Trait(it) => {
                let supertraits = bounds(&it.supertraits).into_iter().filter_map(|path| path.segments.last().copied());
                let items = it.items.iter().filter_map(|it| self.trait_item(it));
                (&it.attrs, &it.ident, ItemKind::Trait(supertraits.collect(), items.collect()))
            }
            syn::Item::ExternCrate(it) => {
                let alias = it.rename.as_ref().map_or(&it.ident, |(_, alias)| alias);
                (&it.attrs, alias, ItemKind::ExternCrate(name(&it.ident)))
            }
            syn::Item::Impl(it) => return out.push(self.make(it, &it.attrs, Name::default(), self.implementation(it))),
            syn::Item::Use(it) => {
                return imports(&it.tree, Vec::new(), &mut |name, kind| out.push(self.make(it, &it.attrs, name, kind)));
            }
            syn::Item::ForeignMod(it) => {
                return out.extend(it.items.iter().filter_map(|item| self.foreign_item(it, item)));
            }
            syn::Item::Macro(it) => return self.item_macro(it, out),
            _ => return,
        };
        out.push(self.make(item, attributes, name(ident), kind));
    }

    fn item_macro(&self, item: &syn::ItemMacro, out: &mut Vec<Item>) {
        if let Some(ident) = &item.ident {
            self.macros.borrow_mut().0.push((name(ident), item.mac.tokens.clone()));
            let rules = self.origin.span(item.mac.delimiter.span().join());
            out.push(self.make(item, &item.attrs, name(ident), ItemKind::Macro(rules, self.mentions_in(rules))));
        } else if item.mac.path.is_ident("include") {
            let path = item.mac.parse_body::<syn::LitStr>().map(|path| ItemKind::Include(path.value()));
            out.extend(path.map(|kind| self.make(item, &item.attrs, Name::default(), kind)));
        } else if item.mac.path.segments.last().is_some_and(|last| last.ident == "cfg_if") {
            self.cfg_if(item.mac.tokens.clone(), out);
        } else if declares_statics(&item.mac) {
            out.extend(self.statics(&item.mac, &item.attrs).into_iter().flatten());
        } else {
            let items = self.macro_arguments.is_none().then(|| self.expanded_items(item)).flatten();
            out.extend(items.unwrap_or_else(|| vec![self.unexpanded(&item.mac, &item.attrs)]));
        }
    }

    fn unexpanded(&self, call: &syn::Macro, attributes: &[syn::Attribute]) -> Item {
        let last = call.path.segments.last().map(|last| &last.ident);
        let place = last.map(|ident| self.origin.span(ident.span())).unwrap_or_default();
        let mentions = self.mentions_in(self.origin.span(call.delimiter.span().join()));
        self.make(call, attributes, last.map(name).unwrap_or_default(), ItemKind::Unexpanded(place, mentions))
    }

    /// The statics of `thread_local!` or `lazy_static!`.
    fn statics(&self, call: &syn::Macro, attributes: &[syn::Attribute]) -> syn::Result<Vec<Item>> {
        let is_thread_local = call.path.segments.last().is_some_and(|last| last.ident == "thread_local");
        call.parse_body_with(|input: ParseStream| {
            let mut statics = Vec::new();
            while !input.is_empty() {
                let all = [attributes, &input.call(syn::Attribute::parse_outer)?].concat();
                _ = (input.parse::<syn::Visibility>()?, input.parse::<Token![static]>()?, input.parse::<Token![ref]>());
                let (ident, _, ty) = (input.parse()?, input.parse::<Token![:]>()?, input.parse()?);
                let (_, value) = (input.parse::<Token![=]>()?, input.parse::<syn::Expr>()?);
                input.parse::<Option<Token![;]>>()?;
                let value = Some(self.origin.span(value.span()));
                let constant = Constant { ty: Type::read(&ty), value, is_static: true, is_thread_local };
                statics.push(self.make(call, &all, name(&ident), ItemKind::Constant(constant.into())));
            }
            Ok(statics)
        })
    }

    /// The items that a macro of the same file makes.
    fn expanded_items(&self, item: &syn::ItemMacro) -> Option<Vec<Item>> {
        let expansion = {
            let (definitions, allowance) = &mut *self.macros.borrow_mut();
            let (_, rules) = definitions.iter().rfind(|(name, _)| item.mac.path.is_ident(name.as_str()))?;
            super::macro_rules::expand(rules.clone(), &item.mac.tokens, "crate", allowance)?
        };
        let arguments = expansion.arguments.iter().filter(|(_, tokens)| !tokens.is_empty());
        let macro_arguments =
            Some(arguments.map(|(name, tokens)| (name.as_str().into(), self.origin.span(tokens.span()))).collect());
        let mut items =
            Reader { macro_arguments, ..*self }.items(&syn::parse2::<syn::File>(expansion.tokens).ok()?.items);
        let conditions = Attributes::read(&item.attrs, self.origin, Span::default).cfg;
        items.iter_mut().for_each(|item| item.attributes.cfg.extend_from_slice(&conditions));
        Some(items)
    }

    /// Reads `if #[cfg(a)] { items } else if #[cfg(b)] { items } else { items }`.
    fn cfg_if(&self, tokens: proc_macro2::TokenStream, out: &mut Vec<Item>) {
        let (mut earlier, mut condition) = (Vec::new(), None);
        for token in tokens {
            let proc_macro2::TokenTree::Group(group) = token else { continue };
            if group.delimiter() == proc_macro2::Delimiter::Bracket {
                condition = syn::parse2::<syn::MetaList>(group.stream()).ok().map(|list| Cfg::read(list.tokens));
            } else if let Ok(file) = syn::parse2::<syn::File>(group.stream()) {
                for mut item in self.items(&file.items) {
                    item.attributes.cfg.extend(condition.clone());
                    item.attributes.cfg.push(Cfg::Not(Cfg::Any(earlier.clone()).into()));
                    out.push(item);
                }
                earlier.extend(condition.take());
            }
        }
    }

    fn implementation(&self, block: &syn::ItemImpl) -> ItemKind {
        let items = block.items.iter().filter_map(|item| {
            let (attributes, ident, kind) = match item {
                syn::ImplItem::Fn(it) => {
                    let is_public = block.trait_.is_some() || is_public(&it.vis);
                    (&it.attrs, &it.sig.ident, self.function(&it.sig, is_public, Some(&it.block)))
                }
                syn::ImplItem::Const(it) => {
                    (&it.attrs, &it.ident, self.constant(&it.ty, Some((it.eq_token, it.semi_token)), false))
                }
                syn::ImplItem::Type(it) => (&it.attrs, &it.ident, alias(&it.generics, &it.ty)),
                syn::ImplItem::Macro(it) => return Some(self.unexpanded(&it.mac, &it.attrs)),
                _ => return None,
            };
            Some(self.make(item, attributes, name(ident), kind))
        });
        ItemKind::Impl(Box::new(Impl {
            generics: Generics::read(&block.generics),
            trait_path: block.trait_.as_ref().map(|(path, _)| Path::read(path)),
            self_type: Type::read(&block.self_ty),
            items: Box::from_iter(items),
        }))
    }

    fn trait_item(&self, item: &syn::TraitItem) -> Option<Item> {
        let (attributes, ident, kind) = match item {
            syn::TraitItem::Fn(it) => (&it.attrs, &it.sig.ident, self.function(&it.sig, true, it.default.as_ref())),
            syn::TraitItem::Const(it) => {
                let value = it.default.as_ref().map(|(equals, _)| (*equals, it.semi_token));
                (&it.attrs, &it.ident, self.constant(&it.ty, value, false))
            }
            _ => return None,
        };
        Some(self.make(item, attributes, name(ident), kind))
    }

    fn foreign_item(&self, block: &syn::ItemForeignMod, item: &syn::ForeignItem) -> Option<Item> {
        let syn::ForeignItem::Fn(it) = item else { return None };
        let mut item = self.make(it, &it.attrs, name(&it.sig.ident), self.function(&it.sig, true, None));
        item.attributes.cfg.extend(Attributes::read(&block.attrs, self.origin, Span::default).cfg);
        Some(item)
    }

    fn constant(&self, ty: &syn::Type, value: Option<(syn::Token![=], syn::Token![;])>, is_static: bool) -> ItemKind {
        let value = value.map(|(equals, semicolon)| {
            let equals = self.origin.span(equals.span);
            Span { start: equals.end, end: self.origin.span(semicolon.span).start, ..equals }
        });
        ItemKind::Constant(Box::new(Constant { ty: Type::read(ty), value, is_static, is_thread_local: false }))
    }

    fn function(&self, signature: &syn::Signature, is_public: bool, block: Option<&syn::Block>) -> ItemKind {
        let mut nested = NestedItems::default();
        block.into_iter().for_each(|block| nested.visit_block(block));
        let mut items = self.items(nested.items);
        items.extend(nested.statics.iter().flat_map(|it| self.statics(&it.mac, &it.attrs)).flatten());
        let name_span = self.origin.span(signature.ident.span());
        let inputs = self.origin.span(signature.paren_token.span.join());
        let body = block.map(|block| self.origin.span(block.brace_token.span.join()));
        let is_cut = signature.inputs.is_empty() && inputs.range().len() > "()".len() && self.macro_arguments.is_none();
        ItemKind::Function(Box::new(Function {
            name_span,
            is_public,
            is_async: signature.asyncness.is_some(),
            has_receiver: signature.receiver().is_some() || self.mentioned(inputs).any(|it| it == Mention::RECEIVER),
            generics: Generics::read(&signature.generics),
            parameters: (!is_cut).then(|| signature.inputs.iter().map(parameter).collect()),
            output: match &signature.output {
                syn::ReturnType::Type(_, ty) => Some(Type::read(ty)),
                syn::ReturnType::Default => None,
            },
            inputs,
            body,
            mentions: self.mentions_in(body.unwrap_or(inputs)),
            in_parameters: self.mentioned(inputs).collect(),
            items,
            macro_arguments: self.macro_arguments.clone(),
        }))
    }

    fn mentioned(&self, span: Span) -> impl Iterator<Item = Mention> {
        let first = self.mentions.partition_point(|(offset, _)| *offset < span.start);
        self.mentions[first..].iter().take_while(move |(offset, _)| *offset < span.end).map(|(_, mention)| *mention)
    }

    fn mentions_in(&self, span: Span) -> Vec<Mention> {
        let mut mentions: Vec<_> = self.mentioned(span).collect();
        mentions.sort_unstable();
        mentions.dedup();
        mentions.shrink_to_fit();
        mentions
    }
}

fn declares_statics(call: &syn::Macro) -> bool {
    call.path.segments.last().is_some_and(|last| last.ident == "thread_local" || last.ident == "lazy_static")
}

#[derive(Default)]
struct NestedItems<'a> {
    items: Vec<&'a syn::Item>,
    statics: Vec<&'a syn::StmtMacro>,
}

impl<'a> Visit<'a> for NestedItems<'a> {
    fn visit_item(&mut self, item: &'a syn::Item) {
        self.items.push(item);
    }

    fn visit_stmt_macro(&mut self, statement: &'a syn::StmtMacro) {
        self.statics.extend(declares_statics(&statement.mac).then_some(statement));
    }

    fn visit_path(&mut self, _: &'a syn::Path) {}
}

fn is_public(visibility: &syn::Visibility) -> bool {
    matches!(visibility, syn::Visibility::Public(_))
}

pub(super) fn parameter(input: &FnArg) -> Parameter {
    match input {
        FnArg::Receiver(receiver) => {
            let ty = match &receiver.kind {
                ReceiverKind::Reference(_, _, mutability) => {
                    Type::Reference { mutable: mutability.is_some(), target: Type::named("Self").into() }
                }
                ReceiverKind::Typed(_, ty) => Type::read(ty),
                _ => Type::named("Self"),
            };
            (Name::new_static("self"), ty)
        }
        FnArg::Typed(typed) => match &*typed.pat {
            syn::Pat::Ident(binding) => (name(&binding.ident), Type::read(&typed.ty)),
            _ => (Name::default(), Type::read(&typed.ty)),
        },
    }
}

fn adt(generics: &syn::Generics, variants: Vec<Variant>) -> ItemKind {
    ItemKind::Adt(Box::new(Adt { generics: Generics::read(generics), variants }))
}

fn alias(generics: &syn::Generics, ty: &syn::Type) -> ItemKind {
    ItemKind::Alias(Generics::read(generics), Type::read(ty))
}

fn variant<'a>(ident: Option<&syn::Ident>, fields: impl IntoIterator<Item = &'a syn::Field>) -> Variant {
    let key = |index, field: &syn::Field| field.ident.as_ref().map_or_else(|| position(index), name);
    let fields: Vec<_> = fields.into_iter().enumerate().collect();
    let public = fields.iter().filter(|it| ident.is_some() || is_public(&it.1.vis)).map(|it| key(it.0, it.1)).collect();
    let fields = fields.into_iter().map(|(index, field)| (key(index, field), Type::read(&field.ty))).collect();
    Variant { name: ident.map(name).unwrap_or_default(), fields, public }
}

/// Flattens a `use` tree.
fn imports(tree: &syn::UseTree, mut path: Vec<Name>, add: &mut dyn FnMut(Name, ItemKind)) {
    let (ident, alias) = match tree {
        syn::UseTree::Path(it) => {
            path.push(name(&it.ident));
            return imports(&it.tree, path, add);
        }
        syn::UseTree::Group(it) => return it.items.iter().for_each(|tree| imports(tree, path.clone(), add)),
        syn::UseTree::Glob(_) => return add(Name::default(), ItemKind::Glob(path.into_iter().collect())),
        syn::UseTree::Name(it) => (&it.ident, None),
        syn::UseTree::Rename(it) => (&it.ident, Some(name(&it.rename))),
    };
    if ident != "self" {
        path.push(name(ident));
    }
    add(alias.or(path.last().cloned()).unwrap_or_default(), ItemKind::Use(path.into_iter().collect()));
}
