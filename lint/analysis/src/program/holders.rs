//! Which types may lead to a value of another, judged by the names in their fields.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Def, Program};
use crate::{source::scan::Mention, syntax::Type};

/// For the name of each type, those of the structs, enums and aliases that name it.
#[derive(Default)]
pub(super) struct Holders(FxHashMap<Mention, Vec<Mention>>);

impl Holders {
    pub fn new(program: &Program) -> Self {
        let mut holders = Self::default();
        for adt in &program.adts {
            let fields = adt.syntax.variants.iter().flat_map(|variant| &variant.fields);
            fields.for_each(|(_, ty)| holders.add(Mention::plain(adt.name), ty));
        }
        for (alias, def) in program.modules.iter().flat_map(|module| &module.types) {
            if let Def::Alias(id) = def {
                holders.add(Mention::plain(alias), program[*id].ty);
            }
        }
        holders
    }

    fn add(&mut self, holder: Mention, ty: &Type) {
        let paths = match ty {
            Type::Path(path) => std::slice::from_ref(path),
            Type::Bounded(traits) => traits,
            Type::Reference { target, .. } | Type::Pointer { target, .. } | Type::Sequence(target) => {
                return self.add(holder, target);
            }
            Type::Tuple(parts) => return parts.iter().for_each(|part| self.add(holder, part)),
            Type::Literal(_) | Type::CFunction(..) | Type::Other => return,
        };
        for path in paths {
            path.segments
                .last()
                .into_iter()
                .for_each(|name| self.0.entry(Mention::plain(name)).or_default().push(holder));
            path.arguments.iter().for_each(|argument| self.add(holder, argument));
        }
    }

    /// These types, and all that lead to them.
    pub fn around(&self, types: impl IntoIterator<Item = Mention>) -> FxHashSet<Mention> {
        let mut open = Vec::from_iter(types);
        let mut found = FxHashSet::from_iter(open.iter().copied());
        while let Some(held) = open.pop() {
            open.extend(self.0.get(&held).into_iter().flatten().filter(|holder| found.insert(**holder)));
        }
        found
    }
}
