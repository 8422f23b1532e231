//! Declares and looks up names.

use std::rc::Rc;

use super::array::Extent;
use super::library::LibraryType;
use super::number::{Number, Taint};
use super::value::{Layout, Place, Pointer, Region, Ty, Value, all_same};
use super::{Block, Scope, Slot, WARP};
use crate::builtin_types::Scalar;
use crate::item::{Item, ItemKind};
use crate::name::Name;
use crate::syntax::{
    Argument, Definition, Expr, ExprKind, Generic, Operator, Path, Stmt, Storage, Template, Type, Variable,
};

impl<'a> Block<'a> {
    pub(super) fn bind(&mut self, name: Name, value: Value<'a>) {
        self.names.push(name);
        self.slots.push(Slot { value, owners: self.active, doubt: self.doubt.id });
    }

    /// Ends the variables from this slot on.
    pub(super) fn drop_slots(&mut self, first: usize) {
        self.names.truncate(first);
        self.slots.truncate(first);
    }

    #[inline]
    pub(super) fn slot(&self, name: Name) -> Option<usize> {
        let find = |start: usize, end: usize| {
            let names = self.names.get(start..end.min(self.names.len()))?;
            Some(start + names.iter().rposition(|known| *known == name)?)
        };
        let captured = || self.frame.scope.captured.iter().rev().find_map(|slots| find(slots.start, slots.end));
        find(self.frame.first_slot, usize::MAX).or_else(captured)
    }

    pub(super) fn declare(&mut self, declaration: &'a Stmt) {
        match declaration {
            Stmt::Variable(variable) => {
                let mut value = self.initial_value(variable);
                if let Value::Pointer(Pointer { region: Region::Shared(array), offset, part, .. }) = &mut value
                    && self.callers.is_empty()
                    && self.loops == 0
                {
                    *part = self.shared.divide(*array, offset).or(*part);
                }
                self.bind(variable.name, value);
            }
            Stmt::Alias(name, ty) => {
                let ty = self.resolve(ty);
                self.bind(*name, Value::Type(ty));
            }
            Stmt::Bindings(names, value) => {
                let value = self.value(value);
                names.iter().enumerate().for_each(|(index, name)| self.bind(*name, value.part(index)));
            }
            Stmt::Enum(constants) => self.enumerate(constants),
            _ => {}
        }
    }

    fn enumerate(&mut self, constants: &'a [(Name, Option<Expr>)]) {
        let mut next = Number::constant(0, Scalar::INT);
        for (name, value) in constants {
            let value = value.as_ref().map_or(next, |value| self.value(value).number());
            next = value.binary(Operator::Add, &Number::constant(1, Scalar::INT));
            self.bind(*name, Value::Number(value));
        }
    }

    fn initial_value(&mut self, variable: &'a Variable) -> Value<'a> {
        if variable.storage != Storage::Plain {
            return Value::Reference(Box::new(Place::Memory(self.shared_variable(variable))));
        }
        if let (Some(value), Type::Reference(_)) = (&variable.value, &variable.ty) {
            return Value::Reference(Box::new(self.place(value)));
        }
        let ty = self.resolve(&variable.ty);
        match &variable.value {
            Some(value) => self.value_as(&ty, value),
            None => self.default_value(&ty, variable.span),
        }
    }

    /// An initializer or the operand of a cast, which may be a constructor's arguments.
    pub(super) fn value_as(&mut self, ty: &Ty<'a>, expr: &'a Expr) -> Value<'a> {
        match (&expr.kind, ty) {
            (ExprKind::List(parts), Ty::Record(_) | Ty::Library(_) | Ty::Scalar(_) | Ty::Pointer(_)) => {
                let operands = self.operands(parts);
                self.construct(ty, operands, expr.span)
            }
            _ => {
                let value = self.value(expr);
                self.initialize(value, ty, expr.span)
            }
        }
    }

    fn shared_variable(&mut self, variable: &'a Variable) -> Pointer<'a> {
        self.in_shared_type = true;
        let ty = self.resolve(&variable.ty);
        self.in_shared_type = false;
        let extent = match (variable.storage, ty.bytes()) {
            (Storage::DynamicShared, _) => Extent::Dynamic,
            (_, Some(bytes)) => Extent::Declared(variable.span, bytes),
            (_, None) => {
                self.lose(variable.span, || format!("the size of `{}` is not known", variable.name));
                return Pointer::somewhere(Region::Unknown, ty);
            }
        };
        let mut level = &ty;
        while let Ty::Array(element, Some(length)) = level {
            self.lengths.extend(u32::try_from(*length));
            level = element;
        }
        Pointer::new(Region::Shared(self.shared.declare(variable.name, extent)), 0, ty)
    }

    /// What a name stands for: a variable, a constant, a function or a type.
    pub(super) fn named(&mut self, path: &'a Path) -> Place<'a> {
        let Some(scope) = &path.scope else {
            return match self.slot(path.name).map(|slot| (slot, &self.slots[slot].value)) {
                Some((_, Value::Reference(place))) => Place::clone(place),
                Some((slot, _)) => Place::Local(slot, Vec::new()),
                None => self.member(path).unwrap_or_else(|| Place::of(self.global(path))),
            };
        };
        match self.nested(|block| block.named(scope)).map(|scope| self.peek(&scope)) {
            Some(Value::Type(Ty::Record(class))) => {
                Place::of(class.member(path.name).cloned().unwrap_or(Value::Unknown))
            }
            Some(Value::Type(Ty::Library(_))) if path.name == "TempStorage" => {
                Place::Temporary(Value::Type(Ty::Library(LibraryType::Storage)))
            }
            _ if !scope.arguments.is_empty() => Place::Temporary(self.library_name(path).unwrap_or(Value::Unknown)),
            _ => match self.slot(path.name).filter(|_| self.slot(scope.name).is_some()) {
                // A constant of a local `enum class`.
                Some(slot) => Place::Local(slot, Vec::new()),
                None => Place::of(self.global(path)),
            },
        }
    }

    /// A name in the class whose method is running.
    fn member(&mut self, path: &Path) -> Option<Place<'a>> {
        let class = self.frame.scope.class.clone()?;
        if class.name == path.name && path.arguments.is_empty() {
            return Some(Place::Temporary(Value::Type(Ty::Record(class))));
        }
        let field = self.frame.scope.this.clone().and_then(|this| self.field(this, path.name));
        field.or_else(|| class.member(path.name).cloned().map(Place::of))
    }

    pub(super) fn class_named(&mut self, path: &'a Path) -> Option<Rc<Layout<'a>>> {
        let place = self.nested(|block| block.named(path))?;
        if let Value::Type(Ty::Record(class)) = self.peek(&place) { Some(class) } else { None }
    }

    /// A template argument or `sizeof` operand that reads as a type may name a value.
    pub(super) fn named_place(&mut self, ty: &'a Type) -> Place<'a> {
        match ty {
            Type::Named(path) => self.nested(|block| block.named(path)).unwrap_or(Place::Temporary(Value::Unknown)),
            _ => Place::Temporary(Value::Type(self.resolve(ty))),
        }
    }

    pub(super) fn argument(&mut self, argument: &'a Argument) -> Value<'a> {
        match argument {
            Argument::Value(expr) => self.value(expr),
            Argument::Type(ty) => {
                let place = self.named_place(ty);
                self.peek(&place)
            }
        }
    }

    pub(super) fn arguments(&mut self, path: &'a Path) -> Vec<Value<'a>> {
        path.arguments.iter().map(|argument| self.argument(argument)).collect()
    }

    fn global(&mut self, path: &'a Path) -> Value<'a> {
        let (name, unit) = (path.name, self.unit);
        let key = (name, path.scope.as_ref().map(|scope| scope.name).or(self.frame.scope.namespace));
        if !path.arguments.is_empty() && unit.named(name).next().is_none() {
            return self.library_name(path).unwrap_or(Value::Unknown);
        }
        let arguments = self.arguments(path);
        if let Some((_, value)) = self.globals.get(&key).into_iter().flatten().find(|it| all_same(&it.0, &arguments)) {
            return value.clone();
        }
        let items = unit.visible(name, key.1, |kind| matches!(kind, ItemKind::Type | ItemKind::Variable));
        let value = match Ty::built_in(&name) {
            _ if name == "warpSize" => Value::integer(WARP as i64),
            // NVRTC has no `stdint.h`, so programs define its types, and some define `half` as a struct.
            Some(ty) if !matches!(&items[..], [only] if only.kind == ItemKind::Variable) => Value::Type(ty),
            _ if !items.is_empty() => {
                // A type that mentions itself finds this.
                self.globals.entry(key).or_default().push((arguments.clone(), Value::Unknown));
                let value = self.instantiate(&items, name, &arguments);
                self.globals.entry(key).or_default().retain(|known| !all_same(&known.0, &arguments));
                value
            }
            _ if unit.named(name).next().is_some() => return Value::Function(name, arguments.into()),
            _ => return self.library_name(path).unwrap_or_else(|| self.undefined(name)),
        };
        self.globals.entry(key).or_default().push((arguments, value.clone()));
        value
    }

    /// A template parameter or a `-D` constant. The first one that sizes a shared array is guessed to be the width.
    fn undefined(&mut self, name: Name) -> Value<'a> {
        if self.in_shared_type {
            self.width_constant.get_or_insert(name);
        }
        match self.width_constant == Some(name) {
            true => Value::integer(self.shape[0].into()).tainted(Taint::GUESS),
            false => Value::Unknown,
        }
    }

    /// Runs the top-level declaration of a name: the first specialization that matches, or else the general one.
    fn instantiate(&mut self, items: &[&'a Item], name: Name, arguments: &[Value<'a>]) -> Value<'a> {
        let unit = self.unit;
        let definition = |item: &&'a Item| match unit.definition(item)? {
            Definition::Declarations(template, declarations) => Some((item.scope, template, &declarations[..])),
            Definition::Function(_) => None,
        };
        let (special, general): (Vec<_>, Vec<_>) =
            items.iter().filter_map(definition).partition(|(_, template, _)| !template.pattern.is_empty());
        for (namespace, template, declarations) in special {
            let value = self.in_template(template, Scope { namespace, ..Scope::default() }, |block| {
                let matches = block.matches(&template.pattern, arguments);
                matches.map_or(Some(Value::Unknown), |matches| matches.then(|| block.declared(declarations, name)))
            });
            if let Some(value) = value {
                return value;
            }
        }
        let is_ambiguous = general.iter().any(|other| other.0 != general[0].0);
        let Some(&(namespace, template, declarations)) = general.last().filter(|_| !is_ambiguous) else {
            return Value::Unknown;
        };
        self.in_template(Template::none(), Scope { namespace, ..Scope::default() }, |block| {
            block.bind_generics(&template.generics, arguments.to_vec());
            block.declared(declarations, name)
        })
    }

    fn declared(&mut self, declarations: &'a [Stmt], name: Name) -> Value<'a> {
        for declaration in declarations {
            match declaration {
                Stmt::Variable(variable) if variable.storage == Storage::Plain && !is_small_constant(variable) => {
                    let address = (1 << 60) + (i64::from(variable.span.start) << 32);
                    let pointer = Pointer::new(Region::Global(None), address, self.resolve(&variable.ty));
                    self.bind(variable.name, Value::Reference(Box::new(Place::Memory(pointer))));
                }
                _ => self.declare(declaration),
            }
        }
        self.slot(name).map_or(Value::Unknown, |slot| self.slots[slot].value.clone())
    }

    /// Binds template parameters to the given arguments, then to their defaults.
    pub(super) fn bind_generics(&mut self, generics: &'a [Generic], arguments: Vec<Value<'a>>) {
        let mut arguments = arguments.into_iter();
        for generic in generics {
            let value = arguments.next().or_else(|| Some(self.argument(generic.default.as_ref()?)));
            self.bind(generic.name, value.unwrap_or(Value::Unknown));
        }
    }
}

/// A long table is as good as input.
fn is_small_constant(variable: &Variable) -> bool {
    const LONGEST_TABLE: usize = 64;
    variable.is_const && variable.value.as_ref().is_some_and(|value| value.operands().len() <= LONGEST_TABLE)
}
