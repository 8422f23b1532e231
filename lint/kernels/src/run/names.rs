//! Declares and looks up names.

use super::number::{Number, Taint};
use super::value::{Place, Pointer, Region, Ty, Value};
use super::{Block, Frame, Slot, WARP};
use crate::builtin_types::Scalar;
use crate::name::Name;
use crate::syntax::{Argument, Definition, Expr, Generic, Operator, Path, Stmt, Storage, Type, Variable};
use crate::unit::{Item, ItemKind};

impl<'a> Block<'a> {
    pub(super) fn bind(&mut self, name: Name, value: Value<'a>) {
        self.slots.push(Slot { name, value, owners: self.active, doubt: self.doubt.id });
    }

    pub(super) fn slot(&self, name: Name) -> Option<usize> {
        let captured = self.frame.captured.start..self.frame.captured.end.min(self.slots.len());
        captured.chain(self.frame.first_slot..self.slots.len()).rfind(|&slot| self.slots[slot].name == name)
    }

    pub(super) fn declare(&mut self, declaration: &'a Stmt) {
        match declaration {
            Stmt::Variable(variable) => {
                let value = self.initial_value(variable);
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
        let ty = self.resolve(&variable.ty);
        match (&variable.value, &variable.ty) {
            (Some(value), Type::Reference(_)) => Value::Reference(Box::new(self.place(value))),
            (Some(value), _) => {
                let initializer = self.value(value);
                self.initialize(initializer, &ty, value.span)
            }
            (None, _) => Value::unknown(&ty, Taint::OPAQUE),
        }
    }

    fn shared_variable(&mut self, variable: &'a Variable) -> Pointer<'a> {
        self.in_shared_type = true;
        let ty = self.resolve(&variable.ty);
        self.in_shared_type = false;
        let declaration = match (variable.storage, ty.bytes()) {
            (Storage::DynamicShared, _) => None,
            (_, Some(bytes)) => Some((variable.span, bytes)),
            (_, None) => return Pointer::somewhere(Region::Unknown, ty),
        };
        let mut level = &ty;
        while let Ty::Array(element, Some(length)) = level {
            self.lengths.extend(u32::try_from(*length));
            level = element;
        }
        let array = self.shared.declare(variable.name, declaration, ty.scalar_bytes().0);
        Pointer::new(Region::Shared(array), 0, ty)
    }

    /// What a name stands for: a variable, a constant or a type.
    pub(super) fn named(&mut self, path: &'a Path) -> Place<'a> {
        let name = path.name;
        if let Some(scope) = &path.scope {
            match self.nested(|block| block.named(scope)).map(|scope| self.peek(&scope)) {
                Some(Value::Type(Ty::Record(layout))) => {
                    let member = layout.statics.iter().find(|member| member.0 == name);
                    return Place::of(member.map_or(Value::Unknown, |member| member.1.clone()));
                }
                _ if !scope.arguments.is_empty() => return Place::Temporary(Value::Unknown),
                _ => {}
            }
        } else if let Some(slot) = self.slot(name) {
            return match &self.slots[slot].value {
                Value::Reference(place) => Place::clone(place),
                _ => Place::Local(slot, Vec::new()),
            };
        }
        let member = self.frame.this.clone().and_then(|this| self.field(this, &name));
        member.unwrap_or_else(|| Place::of(self.global(path)))
    }

    /// A template argument or `sizeof` operand that reads as a type may name a value.
    pub(super) fn named_place(&mut self, ty: &'a Type) -> Place<'a> {
        match ty {
            Type::Named(path) => self.named(path),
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

    fn global(&mut self, path: &'a Path) -> Value<'a> {
        let name = path.name;
        if let Some(value) = self.globals.get(&name) {
            return value.clone();
        }
        let mut items = self.unit.named(name).filter(|item| matches!(item.kind, ItemKind::Type | ItemKind::Variable));
        let value = match (items.next(), items.next()) {
            _ if name == "warpSize" => Value::Number(Number::constant(WARP as i64, Scalar::INT)),
            (Some(item), None) => self.instantiate(item, path),
            (None, _) => match Ty::built_in(&name) {
                Some(ty) => Value::Type(ty),
                None => return self.undefined(name),
            },
            _ => Ty::built_in(&name).map_or(Value::Unknown, Value::Type),
        };
        if path.arguments.is_empty() {
            self.globals.insert(name, value.clone());
        }
        value
    }

    /// A template parameter or a `-D` constant. The first one that sizes a shared array is guessed to be the width.
    fn undefined(&mut self, name: Name) -> Value<'a> {
        if self.in_shared_type {
            self.width_constant.get_or_insert(name);
        }
        match self.width_constant == Some(name) {
            true => Value::Number(Number::constant(self.scenario.block[0].into(), Scalar::INT).tainted(Taint::GUESS)),
            false => Value::Unknown,
        }
    }

    /// Runs a top-level declaration in a scope of its own.
    fn instantiate(&mut self, item: &'a Item, path: &'a Path) -> Value<'a> {
        let Some(Definition::Declarations(template, declarations)) = self.unit.definition(item) else {
            return Value::Unknown;
        };
        let arguments: Vec<_> = path.arguments.iter().map(|argument| self.argument(argument)).collect();
        // A type that mentions itself finds this.
        let outer = self.globals.insert(path.name, Value::Unknown);
        let first_slot = self.slots.len();
        let frame = std::mem::replace(&mut self.frame, Frame { first_slot, ..Frame::default() });
        self.bind_generics(&template.generics, arguments);
        for declaration in declarations {
            match declaration {
                Stmt::Variable(variable) if variable.storage == Storage::Plain && !variable.is_constant() => {
                    let address = (1 << 60) + (i64::from(variable.span.start) << 32);
                    let pointer = Pointer::new(Region::Global(None), address, self.resolve(&variable.ty));
                    self.bind(variable.name, Value::Reference(Box::new(Place::Memory(pointer))));
                }
                _ => self.declare(declaration),
            }
        }
        let value = self.slot(path.name).map_or(Value::Unknown, |slot| self.slots[slot].value.clone());
        self.slots.truncate(first_slot);
        self.frame = frame;
        if outer.is_none() {
            self.globals.remove(&path.name);
        }
        value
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
