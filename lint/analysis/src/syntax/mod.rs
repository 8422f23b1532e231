//! A file's items as owned data that can cross threads, which syn's trees cannot.
//!
//! Function bodies are kept as spans. Few of them matter, and those are parsed again when they are first called.

mod attributes;
mod excerpt;
mod items;
pub mod macro_rules;
mod types;

use std::{cell::RefCell, fmt::Write};

pub use self::{
    attributes::{Allow, Attributes, Cfg},
    excerpt::{Excerpt, Origin},
    types::{Generics, Path, Type},
};
pub use crate::stored::Name;
use crate::{
    source::{
        SourceFile, Span,
        scan::{Mention, scan},
    },
    stored::Names,
};

/// How many tokens of items the macros of one file may make.
const MAX_ITEM_TOKENS: usize = 6000;

pub struct File {
    pub items: Vec<Item>,
    pub attributes: Attributes,
    /// Whether the word `cudarc` occurs.
    pub names_cudarc: bool,
    /// Whether it names a type of cudarc's or rsmpi's, which another crate may have exported again.
    pub names_api_type: bool,
    /// Whether it names a communicator of MPI's or NCCL's.
    pub names_communicator: bool,
    /// Whether it speaks of CUDA, streams or MPI at all.
    pub is_near_api: bool,
    /// Whether a test build may lack some of its code.
    pub shrinks_in_tests: bool,
    /// The string literals that hold a kernel.
    pub kernels: Vec<Span>,
}

pub struct Item {
    pub name: Name,
    pub attributes: Attributes,
    pub kind: ItemKind,
}

pub enum ItemKind {
    /// `None` for `mod name;`.
    Module(Option<Vec<Item>>),
    /// `include!("path")`.
    Include(String),
    /// Imports a path under the item's name.
    Use(Names),
    Glob(Names),
    ExternCrate(Name),
    Function(Box<Function>),
    Adt(Box<Adt>),
    Alias(Generics, Type),
    Constant(Box<Constant>),
    /// With the last words of its supertraits.
    Trait(Vec<Name>, Vec<Item>),
    Impl(Box<Impl>),
    /// The rules of a `macro_rules!`, with the names that they mention.
    Macro(Span, Vec<Mention>),
    /// A macro that makes items and could not be expanded, with the names in its arguments.
    Unexpanded(Span, Vec<Mention>),
}

/// The receiver is called `self`. A parameter that is a pattern has an empty name.
pub type Parameter = (Name, Type);

pub struct Function {
    pub name_span: Span,
    pub is_public: bool,
    pub is_async: bool,
    pub has_receiver: bool,
    pub generics: Generics,
    /// `None` if they were cut out, and are left to [`parameters`].
    pub parameters: Option<Vec<Parameter>>,
    pub output: Option<Type>,
    /// The parentheses of the parameter list.
    pub inputs: Span,
    /// `None` in an `extern` block, and for a trait's required method.
    pub body: Option<Span>,
    /// Sorted.
    pub mentions: Vec<Mention>,
    pub in_parameters: Box<[Mention]>,
    /// Items declared anywhere in the body.
    pub items: Vec<Item>,
    /// What the variables in its text stand for, if a macro has made it.
    pub macro_arguments: Option<std::sync::Arc<[(Name, Span)]>>,
}

/// A struct, union or enum. The first two have one variant with an empty name.
pub struct Adt {
    pub generics: Generics,
    pub variants: Vec<Variant>,
}

impl Adt {
    /// The variant of this name, or a struct's only one.
    pub fn variant(&self, name: &str) -> Option<&Variant> {
        self.variants.iter().find(|variant| variant.name == name || variant.name.is_empty())
    }

    /// Whether its name is a value too, as that of a tuple struct or a unit struct is.
    pub fn is_constructor(&self) -> bool {
        matches!(&self.variants[..], [only] if only.name.is_empty() && only.fields.first().is_none_or(|it| it.0 == "0"))
    }
}

pub struct Variant {
    pub name: Name,
    /// Positional fields are called `0`, `1` and so on.
    pub fields: Vec<(Name, Type)>,
    /// Those that other crates can name.
    pub public: Vec<Name>,
}

pub struct Constant {
    pub ty: Type,
    pub value: Option<Span>,
    pub is_static: bool,
    /// Whether it is reached through `with`, as a `thread_local!` is.
    pub is_thread_local: bool,
}

pub struct Impl {
    pub generics: Generics,
    pub trait_path: Option<Path>,
    pub self_type: Type,
    pub items: Box<[Item]>,
}

/// Parses a file, or says why it cannot be checked. The functions and types of a file that `is_described` by the tables
/// may have no more than their names.
pub fn parse(file: &SourceFile, is_described: bool) -> Result<File, String> {
    let place = |offset: usize| {
        let (line, column) = file.position(offset as u32);
        format!("line {line}, column {column}")
    };
    let scan = scan(&file.text, is_described).map_err(|(offset, reason)| format!("{reason} at {}", place(offset)))?;
    let whole = Span { file: file.id, start: 0, end: file.text.len() as u32 };
    let excerpt = Excerpt::new(file, whole, &scan.cuts).ok_or("has a comment that ends inside a character")?;
    let parsed = with_tree(&excerpt, |tree: syn::File| {
        let (origin, macros) = (&*excerpt.origin, &(Vec::new(), MAX_ITEM_TOKENS).into());
        let reader = items::Reader { origin, mentions: &scan.mentions, macros, macro_arguments: None };
        (reader.items(&tree.items), Attributes::read(&tree.attrs, reader.origin, || whole))
    });
    let (items, attributes) =
        parsed.map_err(|(offset, error)| format!("does not parse: {error} at {}", place(offset)))?;
    let has_any = |words: &[&str]| words.iter().any(|it| file.contains(it));
    let mentions = |word| scan.mentions.iter().map(|it| it.1).any(|it| it == word);
    let names_mpi = has_any(&["mpi::", "Communicator", "_at_rank"]);
    let names_api_type = names_mpi || has_any(&["Cuda", "cuda_"]);
    Ok(File {
        items,
        attributes,
        names_api_type,
        is_near_api: names_api_type || has_any(&["cuda", "stream"]),
        shrinks_in_tests: scan.negates_test,
        names_cudarc: mentions(Mention::plain("cudarc")),
        names_communicator: names_mpi || mentions(Mention::plain("nccl")) || mentions(Mention::plain("Comm")),
        kernels: scan.kernels.iter().map(|range| Span { file: file.id, start: range.start, end: range.end }).collect(),
    })
}

/// Parses a parameter list with its parentheses. The spans of a tree that the thread is reading stay valid.
pub fn parameters(list: &str) -> Option<Vec<Parameter>> {
    Some(parse_text::<syn::Signature>(&format!("fn f{list}")).ok()?.inputs.iter().map(items::parameter).collect())
}

fn parse_text<T: syn::parse::Parse>(code: &str) -> syn::Result<T> {
    syn::parse_str(code).or_else(|error| syn::parse_str(&rename_new_keywords(code)).map_err(|_| error))
}

/// Parses an excerpt and hands the tree to `read`, which must keep none of syn's spans. An error comes with its offset.
pub fn with_tree<T: syn::parse::Parse, R>(excerpt: &Excerpt, read: impl FnOnce(T) -> R) -> Result<R, (usize, String)> {
    let Excerpt { code, origin } = excerpt;
    let result =
        parse_text(code).map(read).map_err(|error| (origin.span(error.span()).range().start, error.to_string()));
    // proc-macro2 keeps a copy of every text that a thread has parsed.
    proc_macro2::extra::invalidate_current_thread_spans();
    result
}

/// Respells, at the same length, the words that the 2015 edition allows as names.
fn rename_new_keywords(code: &str) -> String {
    let is_boundary = |c: char| !c.is_alphanumeric() && c != '_';
    let mut renamed = code.to_owned();
    for keyword in ["async", "await", "try", "dyn"] {
        for (at, _) in code.match_indices(keyword) {
            let after = &code[at + keyword.len()..];
            let starts_trait_object = keyword == "dyn" && !after.trim_start().starts_with(is_boundary);
            if code[..at].ends_with(is_boundary) && after.starts_with(is_boundary) && !starts_trait_object {
                renamed.replace_range(at..=at, "_");
            }
        }
    }
    renamed
}

/// An identifier without its `r#`.
pub fn name(ident: &syn::Ident) -> Name {
    with_name(ident, |name| name.into())
}

/// The same, for a name that need not be kept.
pub fn with_name<R>(ident: &syn::Ident, read: impl FnOnce(&str) -> R) -> R {
    thread_local!(static TEXT: RefCell<String> = const { RefCell::new(String::new()) });
    TEXT.with_borrow_mut(|text| {
        text.clear();
        _ = write!(text, "{ident}");
        read(text.strip_prefix("r#").unwrap_or(text))
    })
}

/// The name of a positional field.
pub fn position(index: usize) -> Name {
    const FIRST: [&str; 4] = ["0", "1", "2", "3"];
    FIRST.get(index).map_or_else(|| index.to_string().into(), |name| Name::new_static(name))
}
