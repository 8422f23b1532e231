//! Types with their names resolved, cut down to what the flow analysis asks about them.

use super::{AdtId, ConstantId, Def, Namespace, OwnerId, Program, Scope};
use crate::{
    api::{self, External, Kind},
    stored::{Stored, storable},
    syntax::{Generics, Name, Path, Type, Variant},
};

/// How many aliases and bounds one type may lead through, and how many parts it may have.
const MAX_DEPTH: usize = 24;
const MAX_PARTS: usize = 400;

/// `Box`, `Mutex` and other wrappers with one owner are left out: they stand for what they hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Ty {
    #[default]
    Unknown,
    /// An integer or a float, with its size in bytes.
    Number(i64),
    Bool,
    /// A type of an unread crate that holds nothing of interest, by its last word.
    Foreign(Name),
    /// A type that the API tables describe, with its element type.
    Api(Kind, Stored<Ty>),
    Adt(AdtId, Stored<[Ty]>),
    Reference(bool, Stored<Ty>),
    Pointer(bool, Stored<Ty>),
    /// `Arc` or `Rc`.
    Shared(Stored<Ty>),
    Sequence(Stored<Ty>),
    /// With the type of its values.
    Map(Stored<Ty>),
    Tuple(Stored<[Ty]>),
    Option(Stored<Ty>),
    Result(Stored<Ty>),
    /// Any type with these traits of the program.
    Bounded(Stored<[OwnerId]>),
    /// A generic parameter or one of its associated types, and what its bounds say.
    Parameter(Name, Stored<Ty>),
    /// The argument of a const parameter.
    Literal(i64),
    Constant(ConstantId),
    /// A pointer to a C function, such as one from a library that is opened at run time.
    CFunction(Stored<CFunction>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CFunction {
    pub names: Vec<Name>,
    pub parameters: Vec<Ty>,
    pub output: Ty,
}

storable!([Ty]);
storable!([OwnerId]);
storable!([CFunction]);

/// What generic parameters stand for.
pub type Bindings = Vec<(Name, Ty)>;

impl Ty {
    pub const UNKNOWN: Stored<Self> = Stored(&Self::Unknown);

    pub fn api(kind: Kind) -> Self {
        Self::Api(kind, Ty::UNKNOWN)
    }

    /// The type that this one holds or points to.
    pub fn inner(&self) -> Self {
        self.held().cloned().unwrap_or_default()
    }

    fn held(&self) -> Option<&Self> {
        match self {
            Self::Api(_, inner)
            | Self::Reference(_, inner)
            | Self::Pointer(_, inner)
            | Self::Shared(inner)
            | Self::Sequence(inner)
            | Self::Map(inner)
            | Self::Option(inner)
            | Self::Result(inner) => Some(inner),
            _ => None,
        }
    }

    /// Without references and `Arc`s around it.
    pub fn peeled(&self) -> &Self {
        match self {
            Self::Reference(_, inner) | Self::Shared(inner) => inner.peeled(),
            _ => self,
        }
    }

    /// Without the references, options and collections around it, and by its bounds if it is a parameter.
    pub fn innermost(&self) -> &Self {
        match self {
            Self::Reference(_, inner)
            | Self::Shared(inner)
            | Self::Sequence(inner)
            | Self::Map(inner)
            | Self::Option(inner)
            | Self::Result(inner)
            | Self::Parameter(_, inner) => inner.innermost(),
            _ => self,
        }
    }

    /// The generic parameter that it is, or holds or points to.
    fn parameter_name(&self) -> Option<&Name> {
        match self {
            Self::Parameter(name, _) => Some(name),
            Self::Reference(_, inner) | Self::Shared(inner) | Self::Sequence(inner) | Self::Option(inner) => {
                inner.parameter_name()
            }
            _ => None,
        }
    }

    /// Whether it is `CUstream` or `cudaStream_t`.
    pub fn is_raw_stream(&self) -> bool {
        matches!(self, Self::Api(Kind::Raw, inner) if matches!(**inner, Self::Api(Kind::Stream, _)))
    }

    /// Whether it is `CudaEvent`, `CUevent` or `cudaEvent_t`.
    pub fn is_event(&self) -> bool {
        matches!(self, Self::Api(Kind::Event, _)) || matches!(self, Self::Api(Kind::Raw, inner) if inner.is_event())
    }

    /// Whether a value of it can be an address on the device.
    pub fn is_address(&self) -> bool {
        matches!(self, Self::Api(Kind::Address, _) | Self::Pointer(..) | Self::Number(_))
    }

    /// Whether both are the same struct, enum or API type, whatever their arguments.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Adt(a, _), Self::Adt(b, _)) => a == b,
            (Self::Api(a, _), Self::Api(b, _)) => a == b,
            _ => false,
        }
    }

    pub fn size(&self) -> Option<i64> {
        match self {
            Self::Number(size) => Some(*size),
            _ => None,
        }
    }

    /// Whether [`Self::infer`] could learn anything from it.
    pub fn is_generic(&self) -> bool {
        match self.peeled() {
            Self::Parameter(..) => true,
            Self::Adt(_, arguments) => !arguments.is_empty(),
            Self::Api(_, inner) | Self::Sequence(inner) => inner.is_generic(),
            _ => false,
        }
    }

    pub fn substitute(&self, bindings: &Bindings) -> Self {
        if bindings.is_empty() || !self.has_parameter_of(bindings) {
            return *self;
        }
        let one = |ty: &Self| Stored::from(ty.substitute(bindings));
        let all = |types: &[Self]| types.iter().map(|ty| ty.substitute(bindings)).collect();
        match self {
            Self::Parameter(name, _) => *bindings.iter().find(|it| it.0 == *name).map_or(self, |it| &it.1),
            Self::Api(kind, inner) => Self::Api(*kind, one(inner)),
            Self::Adt(adt, arguments) => Self::Adt(*adt, all(arguments)),
            Self::Reference(mutable, inner) => Self::Reference(*mutable, one(inner)),
            Self::Pointer(mutable, inner) => Self::Pointer(*mutable, one(inner)),
            Self::Shared(inner) => Self::Shared(one(inner)),
            Self::Sequence(inner) => Self::Sequence(one(inner)),
            Self::Map(inner) => Self::Map(one(inner)),
            Self::Tuple(parts) => Self::Tuple(all(parts)),
            Self::Option(inner) => Self::Option(one(inner)),
            Self::Result(inner) => Self::Result(one(inner)),
            _ => *self,
        }
    }

    fn has_parameter_of(&self, bindings: &Bindings) -> bool {
        match self {
            Self::Parameter(name, _) => bindings.iter().any(|it| it.0 == *name),
            Self::Adt(_, parts) | Self::Tuple(parts) => parts.iter().any(|part| part.has_parameter_of(bindings)),
            _ => self.held().is_some_and(|inner| inner.has_parameter_of(bindings)),
        }
    }

    /// Binds the parameters in this type to the matching parts of `actual`.
    pub fn infer(&self, actual: &Self, bindings: &mut Bindings) {
        match (self.peeled(), actual.peeled()) {
            (_, Self::Unknown) => {}
            (Self::Parameter(name, _), actual) if bindings.iter().all(|it| it.0 != *name) => {
                bindings.push((*name, *actual));
            }
            (Self::Adt(_, own), Self::Adt(_, given)) => {
                // An argument that nests further could grow without end in a recursive function.
                let plain = own.iter().zip(given.iter()).filter(|(_, given)| given.is_shallow());
                plain.for_each(|(own, given)| own.infer(given, bindings));
            }
            (Self::Api(_, own), Self::Api(_, given)) | (Self::Sequence(own), Self::Sequence(given)) => {
                own.infer(given, bindings);
            }
            _ => {}
        }
    }

    fn is_shallow(&self) -> bool {
        match self {
            Self::Adt(_, parts) | Self::Tuple(parts) => {
                parts.iter().all(|it| !matches!(it, Self::Adt(..) | Self::Tuple(_)))
            }
            _ => true,
        }
    }
}

/// Pairs parameters with the arguments that are known.
pub fn bind(generics: &Generics, arguments: &[Ty]) -> Bindings {
    let pairs = generics.0.iter().zip(arguments).filter(|(_, ty)| **ty != Ty::Unknown);
    pairs.map(|((name, _), ty)| (*name, *ty)).collect()
}

struct Reader<'p, 'a> {
    program: &'p Program<'a>,
    depth: usize,
    parts: usize,
}

impl<'a> Program<'a> {
    pub fn ty(&self, scope: Scope<'a>, ty: &Type) -> Ty {
        Reader { program: self, depth: 0, parts: 0 }.ty(scope, ty)
    }

    /// The type that a path names, if it does not lead out of the program.
    pub fn type_of_path(&self, scope: Scope<'a>, path: &Path) -> Ty {
        Reader { program: self, depth: 0, parts: 0 }.path(scope, path)
    }

    /// What `Self` means in an `impl` block or a trait.
    pub fn self_type(&self, id: OwnerId) -> &Ty {
        let owner = &self[id];
        owner.self_type.get_or_init(|| match owner.block {
            Some(block) => {
                self.ty(Scope { module: owner.module, owner: None, generics: Some(&block.generics) }, &block.self_type)
            }
            None => Ty::Parameter(Name::new_static("Self"), Ty::Bounded([id].into_iter().collect()).into()),
        })
    }

    /// The declared types of the fields of each variant.
    pub fn field_types(&self, id: AdtId) -> &[Vec<Ty>] {
        let adt = &self[id];
        adt.field_types.get_or_init(|| {
            let scope = Scope { module: adt.module, owner: None, generics: Some(&adt.syntax.generics) };
            let of = |variant: &Variant| variant.fields.iter().map(|(_, ty)| self.ty(scope, ty)).collect();
            adt.syntax.variants.iter().map(of).collect()
        })
    }

    pub fn field_type(&self, id: AdtId, arguments: &[Ty], variant: &str, field: &str) -> Option<Ty> {
        let syntax = self[id].syntax;
        let at = syntax.variants.iter().position(|it| it.name == variant || it.name.is_empty())?;
        let index = syntax.variants[at].fields.iter().position(|(name, _)| name == field)?;
        let ty = &self.field_types(id)[at][index];
        Some(if arguments.is_empty() { *ty } else { self.instantiate(ty, &bind(&syntax.generics, arguments)) })
    }

    /// Like [`Ty::substitute`], and a type that holds `P::Name` gets what that is for the argument of `P`.
    fn instantiate(&self, ty: &Ty, bindings: &Bindings) -> Ty {
        let projected = || {
            let (full, (parameter, name)) = ty.parameter_name().and_then(|it| Some((it, it.split_once("::")?)))?;
            let (_, owner @ Ty::Adt(adt, _)) = bindings.iter().find(|it| it.0 == parameter)? else { return None };
            let [(_, Def::Alias(id))] = self.members_of(owner, name, &[self.crate_of_adt(*adt)])[..] else {
                return None;
            };
            Some(vec![(*full, self.ty(self[*id].scope, self[*id].ty))])
        };
        ty.substitute(projected().as_ref().unwrap_or(bindings))
    }

    /// The same for a field that is called `name` or `Variant.name`.
    pub fn keyed_field_type(&self, id: AdtId, arguments: &[Ty], key: &str) -> Option<Ty> {
        let (variant, field) = key.split_once('.').unwrap_or(("", key));
        self.field_type(id, arguments, variant, field)
    }

    /// What the generic parameters of a function stand for, given `arguments` after `::`.
    pub fn bind_generics(&self, scope: Scope, arguments: &[Ty]) -> Bindings {
        scope.generics.map(|generics| bind(generics, arguments)).unwrap_or_default()
    }
}

impl<'a> Reader<'_, 'a> {
    fn ty(&mut self, scope: Scope<'a>, ty: &Type) -> Ty {
        self.parts += 1;
        if self.depth > MAX_DEPTH || self.parts > MAX_PARTS {
            return Ty::Unknown;
        }
        self.depth += 1;
        let resolved = match ty {
            Type::Path(path) => self.path(scope, path),
            Type::Reference { mutable, target } => Ty::Reference(*mutable, self.ty(scope, target).into()),
            Type::Pointer { mutable, target } => Ty::Pointer(*mutable, self.ty(scope, target).into()),
            Type::Sequence(element) => Ty::Sequence(self.ty(scope, element).into()),
            Type::Tuple(parts) => Ty::Tuple(parts.iter().map(|part| self.ty(scope, part)).collect()),
            Type::Bounded(bounds) => self.bounded(scope, bounds),
            Type::Literal(number) => Ty::Literal(*number),
            Type::CFunction(parameters, output) => {
                let (names, parameters) = parameters.iter().map(|it| (it.0, self.ty(scope, &it.1))).unzip();
                Ty::CFunction(CFunction { names, parameters, output: self.ty(scope, output) }.into())
            }
            Type::Other => Ty::Unknown,
        };
        self.depth -= 1;
        resolved
    }

    fn bounded(&mut self, scope: Scope<'a>, bounds: &[Path]) -> Ty {
        let mut traits = Vec::new();
        for bound in bounds {
            match self.program.resolve(scope.module, &bound.segments, Namespace::Types).0 {
                Def::Trait(id) => traits.push(id),
                Def::External(external) => {
                    if let Some(kind) = api::kind_of(&external) {
                        return Ty::api(kind);
                    }
                }
                _ => {}
            }
        }
        if traits.is_empty() { Ty::Unknown } else { Ty::Bounded(traits.into_iter().collect()) }
    }

    fn parameter(&mut self, scope: Scope<'a>, name: &Name) -> Option<Ty> {
        if name == "Self" {
            return Some(scope.owner.map(|owner| *self.program.self_type(owner)).unwrap_or_default());
        }
        let outer = scope.owner.and_then(|owner| Some(&self.program[owner].block?.generics));
        let mut parameters = scope.generics.into_iter().chain(outer).flat_map(|generics| &generics.0);
        let (_, bounds) = parameters.find(|parameter| parameter.0 == *name)?;
        Some(Ty::Parameter(*name, self.bounded(scope, bounds).into()))
    }

    fn path(&mut self, scope: Scope<'a>, path: &Path) -> Ty {
        let program = self.program;
        if let Some(parameter) = path.segments.first().and_then(|first| self.parameter(scope, first)) {
            return match &path.segments[1..] {
                [] => parameter,
                [name] => self.associated(scope, &parameter, name),
                _ => Ty::Unknown,
            };
        }
        let arguments: Vec<_> = path.arguments.iter().map(|argument| self.ty(scope, argument)).collect();
        match program.resolve(scope.module, &path.segments, Namespace::Types) {
            (Def::Adt(adt), []) => Ty::Adt(adt, arguments.into_iter().collect()),
            (Def::Trait(id), []) => Ty::Bounded([id].into_iter().collect()),
            (Def::Alias(id), []) => {
                let alias = &program[id];
                self.ty(alias.scope, alias.ty).substitute(&program.bind_generics(alias.scope, &arguments))
            }
            (Def::External(external), _) => match external_type(&external, arguments) {
                foreign @ Ty::Foreign(_) => match program.resolve(scope.module, &path.segments, Namespace::Values).0 {
                    Def::Constant(id) => Ty::Constant(id),
                    _ => foreign,
                },
                known => known,
            },
            _ => Ty::Unknown,
        }
    }

    /// `Self::Name` or `T::Name`.
    fn associated(&mut self, scope: Scope<'a>, owner: &Ty, name: &Name) -> Ty {
        if let Ty::Parameter(parameter, _) = owner {
            return Ty::Parameter(format!("{parameter}::{name}").into(), Ty::UNKNOWN);
        }
        let program = self.program;
        match program.members_of(owner, name, &[program.crate_of(scope)])[..] {
            [(_, Def::Alias(id))] => self.ty(program[*id].scope, program[*id].ty),
            _ => Ty::Unknown,
        }
    }
}

fn external_type(external: &External, arguments: Vec<Ty>) -> Ty {
    let mut arguments = arguments.into_iter();
    let first = arguments.next().unwrap_or_default();
    if let Some(kind) = api::kind_of(external) {
        return Ty::Api(kind, api::raw_kind(external.name()).map_or(first, Ty::api).into());
    }
    match external.name() {
        "bool" | "AtomicBool" => Ty::Bool,
        "u8" | "i8" | "c_char" => Ty::Number(1),
        "u16" | "i16" | "f16" | "bf16" => Ty::Number(2),
        "u32" | "i32" | "f32" | "c_int" | "c_uint" | "c_float" | "Rank" | "Count" => Ty::Number(4),
        "u64" | "i64" | "f64" | "usize" | "isize" | "c_double" => Ty::Number(8),
        "Arc" | "Rc" => Ty::Shared(first.into()),
        "Vec" | "VecDeque" | "LinkedList" | "ArrayVec" => Ty::Sequence(first.into()),
        "HashMap" | "BTreeMap" | "FxHashMap" | "IndexMap" => Ty::Map(arguments.next().unwrap_or_default().into()),
        "Option" | "OnceLock" | "OnceCell" => Ty::Option(first.into()),
        "Result" => Ty::Result(first.into()),
        "NonNull" => Ty::Pointer(true, first.into()),
        "MutexGuard" | "RwLockReadGuard" | "RwLockWriteGuard" | "Ref" | "RefMut" => Ty::Reference(true, first.into()),
        "Box" | "Mutex" | "RwLock" | "RefCell" | "Cell" | "UnsafeCell" | "Pin" | "ManuallyDrop" | "MaybeUninit"
        | "LazyLock" | "Lazy" | "SmallVec" | "Cow" => first,
        "Symbol" if matches!(first, Ty::CFunction(_)) => first,
        name => Ty::Foreign(name.into()),
    }
}
