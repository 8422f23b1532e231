//! Types as they are written, before names are resolved.

use syn::{GenericArgument, GenericParam, PathArguments, TypeParamBound, WherePredicate, punctuated::Punctuated};

use super::{Name, name};
use crate::stored::{Names, Stored};

#[derive(Clone, Debug)]
pub enum Type {
    Path(Path),
    Reference {
        mutable: bool,
        target: Box<Type>,
    },
    Pointer {
        mutable: bool,
        target: Box<Type>,
    },
    /// A slice or an array.
    Sequence(Box<Type>),
    Tuple(Vec<Type>),
    /// `impl A + B` or `dyn A + B`.
    Bounded(Vec<Path>),
    /// The argument of a const parameter.
    Literal(i64),
    /// `extern "C" fn(..)`, with its parameters and its result.
    CFunction(Vec<(Name, Type)>, Box<Type>),
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Path {
    pub segments: Names,
    /// The type arguments of the last segment.
    pub arguments: Vec<Type>,
}

/// Type and const parameters, with their bounds.
#[derive(Clone, Debug, Default)]
pub struct Generics(pub Vec<(Name, Vec<Path>)>);

impl Type {
    pub fn read(ty: &syn::Type) -> Self {
        match ty {
            syn::Type::Path(ty) if ty.qself.is_none() => Self::Path(Path::read(&ty.path)),
            syn::Type::Reference(ty) => {
                Self::Reference { mutable: ty.mutability.is_some(), target: Self::read(&ty.elem).into() }
            }
            syn::Type::Ptr(ty) => Self::Pointer {
                mutable: matches!(ty.mutability, syn::PointerMutability::Mut(_)),
                target: Self::read(&ty.elem).into(),
            },
            syn::Type::Slice(syn::TypeSlice { elem, .. }) | syn::Type::Array(syn::TypeArray { elem, .. }) => {
                Self::Sequence(Self::read(elem).into())
            }
            syn::Type::Paren(syn::TypeParen { elem, .. }) | syn::Type::Group(syn::TypeGroup { elem, .. }) => {
                Self::read(elem)
            }
            syn::Type::Tuple(ty) => Self::Tuple(ty.elems.iter().map(Self::read).collect()),
            syn::Type::ImplTrait(ty) => Self::Bounded(bounds(&ty.bounds)),
            syn::Type::TraitObject(ty) => Self::Bounded(bounds(&ty.bounds)),
            syn::Type::FnPtr(ty) if ty.abi.is_some() => {
                let parameters = ty
                    .inputs
                    .iter()
                    .map(|it| (it.name.as_ref().map(|(ident, _)| name(ident)).unwrap_or_default(), Self::read(&it.ty)));
                let output = match &ty.output {
                    syn::ReturnType::Type(_, output) => Self::read(output),
                    syn::ReturnType::Default => Self::Tuple(Vec::new()),
                };
                Self::CFunction(parameters.collect(), output.into())
            }
            _ => Self::Other,
        }
    }

    pub fn named(name: &'static str) -> Self {
        Self::Path(Path { segments: Names::from_iter([Name::new_static(name)]), arguments: Vec::new() })
    }

    /// The end of its path, behind any references. It is empty for other types.
    pub fn last_word(&self) -> Name {
        match self {
            Self::Path(path) => path.segments.last().cloned().unwrap_or_default(),
            Self::Reference { target, .. } => target.last_word(),
            _ => Name::default(),
        }
    }

    /// The types among generic arguments. A const argument keeps its position.
    pub fn arguments(arguments: &syn::AngleBracketedGenericArguments) -> Vec<Self> {
        let types = arguments.args.iter().filter_map(|argument| match argument {
            GenericArgument::Type(ty) | GenericArgument::AssocType(syn::AssocType { ty, .. }) => Some(Self::read(ty)),
            GenericArgument::Const(syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(number), .. })) => {
                Some(number.base10_parse().map_or(Self::Other, Self::Literal))
            }
            GenericArgument::Const(_) => Some(Self::Other),
            _ => None,
        });
        types.collect()
    }
}

impl Path {
    pub fn read(path: &syn::Path) -> Self {
        Self::ending_with(path.segments.iter().map(|segment| name(&segment.ident)).collect(), path.segments.last())
    }

    /// All but the last segment of this path, which was read from `source`.
    pub fn parent(&self, source: &syn::Path) -> Self {
        let segments = self.segments.0.split_last().map_or(&[][..], |(_, others)| others);
        Self::ending_with(Stored(segments), source.segments.iter().nth_back(1))
    }

    fn ending_with(segments: Names, last: Option<&syn::PathSegment>) -> Self {
        let arguments = match last.map(|segment| &segment.arguments) {
            Some(PathArguments::AngleBracketed(arguments)) => Type::arguments(arguments),
            _ => Vec::new(),
        };
        Self { segments, arguments }
    }
}

impl Generics {
    pub fn read(generics: &syn::Generics) -> Self {
        let declared = generics.params.iter().filter_map(|parameter| match parameter {
            GenericParam::Type(parameter) => Some((name(&parameter.ident), bounds(&parameter.bounds))),
            GenericParam::Const(parameter) => Some((name(&parameter.ident), Vec::new())),
            GenericParam::Lifetime(_) => None,
        });
        let mut parameters: Vec<_> = declared.collect();
        for predicate in generics.where_clause.iter().flat_map(|clause| &clause.predicates) {
            if let WherePredicate::Type(predicate) = predicate
                && let syn::Type::Path(bounded) = &predicate.bounded_ty
                && let Some(parameter) = parameters.iter_mut().find(|(name, _)| bounded.path.is_ident(name.as_str()))
            {
                parameter.1.extend(bounds(&predicate.bounds));
            }
        }
        Self(parameters)
    }
}

pub fn bounds(bounds: &Punctuated<TypeParamBound, syn::Token![+]>) -> Vec<Path> {
    let traits = bounds.iter().filter_map(|bound| match bound {
        TypeParamBound::Trait(bound) => Some(Path::read(&bound.path)),
        _ => None,
    });
    traits.collect()
}
