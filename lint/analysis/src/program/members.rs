//! Finds the methods and associated items of a type.

use std::{borrow::Cow, mem::discriminant};

use super::{Def, FunctionId, Namespace, OwnerId, Program, Ty};
use crate::{
    logic::fingerprint,
    stored::{Stored, storable},
};

/// Each with the block that has it.
pub type Methods = Stored<[(OwnerId, FunctionId)]>;

storable!([(OwnerId, FunctionId)]);

impl Program<'_> {
    /// The items called `name` that `ty` may have, as seen from the crates `viewers`. A type that is only known by
    /// its traits may have several. An item of a trait itself comes with the block that inherits it.
    pub fn members_of(&self, ty: &Ty, name: &str, viewers: &[usize]) -> Vec<(OwnerId, &Def)> {
        let crates = self.seen_by(viewers);
        let mut found: Vec<(OwnerId, &Def)> = Vec::new();
        for (owner, def) in
            self.members_in(&crates, name).filter(|(owner, _)| self[*owner].block.is_some() && self.is_for(*owner, ty))
        {
            found.push((*owner, def));
        }
        for (declarer, def) in self.members_in(&crates, name).filter(|(owner, _)| self[*owner].block.is_none()) {
            let blocks = self.members_in(&crates, &self[*declarer].name).map(|member| member.0);
            let heirs = blocks.filter(|&block| self.implemented(block) == Some(*declarer) && self.is_for(block, ty));
            let heirs: Vec<_> = heirs.filter(|block| found.iter().all(|own| own.0 != *block)).collect();
            found.extend(heirs.into_iter().map(|block| (block, def)));
            if found.is_empty() && matches!(bound_of(ty), Ty::Bounded(traits) if traits.contains(declarer)) {
                found.push((*declarer, def));
            }
        }
        // A block for this very type comes before one for all types, and an inherent one before a trait's.
        let rank = |owner: OwnerId| {
            let is_of_trait = self[owner].block.is_none_or(|block| block.trait_path.is_some());
            (matches!(self.self_type(owner).peeled(), Ty::Parameter(..)), is_of_trait)
        };
        let best = found.iter().map(|member| rank(member.0)).min();
        found.retain(|member| Some(rank(member.0)) == best);
        found
    }

    /// Like [`Self::members_of`], for functions.
    pub fn methods_of(&self, ty: &Ty, name: &str, viewers: &[usize]) -> Methods {
        let find = || {
            let functions = self.members_of(ty, name, viewers).into_iter().filter_map(|(owner, def)| match def {
                Def::Function(id) => Some((owner, *id)),
                _ => None,
            });
            functions.collect()
        };
        if !self.has_member(name) {
            return Methods::default();
        }
        self.methods.get(fingerprint((outline(ty), name, viewers)), find)
    }

    /// The methods called `name` of all the types that a crate can see.
    pub fn functions_named(&self, name: &str, viewer: usize) -> Vec<FunctionId> {
        let crates = self.seen_by(&[viewer]);
        let visible = self.members_in(&crates, name);
        visible.filter_map(|(_, def)| if let Def::Function(id) = def { Some(*id) } else { None }).collect()
    }

    /// The crates that any of `viewers` can see, in order.
    fn seen_by(&self, viewers: &[usize]) -> Cow<'_, [usize]> {
        let sees_all = |own: &&usize| viewers.iter().all(|it| self.crates[**own].in_order.binary_search(it).is_ok());
        if let Some(&widest) = viewers.iter().find(sees_all) {
            return self.crates[widest].in_order.as_slice().into();
        }
        let mut crates: Vec<_> = viewers.iter().flat_map(|&viewer| &self.crates[viewer].visible).copied().collect();
        crates.sort_unstable();
        crates.dedup();
        crates.into()
    }

    /// The items called `name` in `crates`. The search keeps the cost from growing with the rest of the workspace.
    fn members_in<'s>(&'s self, crates: &[usize], name: &str) -> impl Iterator<Item = &'s (OwnerId, Def)> {
        let all = self.members.get(name).map_or(&[][..], Vec::as_slice);
        let crate_of = |member: &(OwnerId, Def)| self[self[member.0].module].krate;
        let start = move |krate: Option<usize>| all.partition_point(|member| Some(crate_of(member)) < krate);
        let near = &all[start(crates.first().copied())..start(crates.last().map(|last| last + 1))];
        near.iter().filter(move |member| crates.binary_search(&crate_of(member)).is_ok())
    }

    /// Whether any type that `viewers` can see has an item of this name.
    pub fn sees_member(&self, name: &str, viewers: &[usize]) -> bool {
        self.members_in(&self.seen_by(viewers), name).next().is_some()
    }

    /// The same for any crate at all. It only serves to rule a name out quickly.
    pub fn has_member(&self, name: &str) -> bool {
        self.members.contains_key(name)
    }

    /// The last word of the trait that a block implements.
    pub fn trait_name(&self, owner: OwnerId) -> Option<&str> {
        Some(self[owner].block?.trait_path.as_ref()?.segments.last()?)
    }

    /// The trait of the program that a block implements.
    pub fn implemented(&self, id: OwnerId) -> Option<OwnerId> {
        *self[id].implemented.get_or_init(|| {
            match self.resolve(self[id].module, &self[id].block?.trait_path.as_ref()?.segments, Namespace::Types).0 {
                Def::Trait(implemented) => Some(implemented),
                _ => None,
            }
        })
    }

    fn is_for(&self, block: OwnerId, ty: &Ty) -> bool {
        match (self.self_type(block).peeled(), bound_of(ty)) {
            (Ty::Bounded(own), Ty::Bounded(traits)) => own.iter().any(|it| traits.contains(it)),
            (_, Ty::Bounded(traits)) => self.implemented(block).is_some_and(|it| self.is_among(it, traits)),
            (Ty::Parameter(_, bound), ty) => self.meets(ty, bound, block),
            (Ty::Adt(own, parameters), Ty::Adt(adt, arguments)) => {
                own == adt && parameters.iter().zip(arguments.iter()).all(|(own, given)| may_be_same(own, given))
            }
            (Ty::Api(own, _), Ty::Api(kind, _)) => own == kind,
            (Ty::Foreign(own), Ty::Foreign(name)) => own == name,
            (own, ty) => discriminant(own) == discriminant(ty) && *ty != Ty::Unknown,
        }
    }

    /// Whether `wanted` is one of `traits` or a trait that they build on.
    fn is_among(&self, wanted: OwnerId, traits: &[OwnerId]) -> bool {
        let builds_on = |id: OwnerId| self[id].supertraits.contains(&self[wanted].name);
        traits.iter().any(|&id| id == wanted || builds_on(id))
    }

    /// Whether a block for all types with `bound` is for `ty`.
    fn meets(&self, ty: &Ty, bound: &Ty, block: OwnerId) -> bool {
        match (bound, ty) {
            (Ty::Api(wanted, _), Ty::Api(kind, _)) => wanted == kind || wanted.is_memory() && kind.is_memory(),
            (Ty::Bounded(traits), _) => traits.iter().all(|&wanted| {
                let blocks = self.members.get(&self[wanted].name).into_iter().flatten().map(|member| member.0);
                let is_plain = |other: &OwnerId| !matches!(self.self_type(*other).peeled(), Ty::Parameter(..));
                blocks.filter(is_plain).any(|other| self.implemented(other) == Some(wanted) && self.is_for(other, ty))
            }),
            // The bounds are other crates' traits, so only a trait of the program makes the name telling enough.
            (Ty::Unknown, _) => self.implemented(block).is_some(),
            _ => false,
        }
    }
}

fn bound_of(ty: &Ty) -> &Ty {
    match ty.peeled() {
        Ty::Parameter(_, bound) => bound,
        ty => ty,
    }
}

/// As much of a type as decides which blocks are for it.
fn outline(ty: &Ty) -> u64 {
    match bound_of(ty) {
        Ty::Adt(adt, arguments) => arguments.iter().fold(fingerprint((0, adt)), |hash, argument| {
            fingerprint((hash, if let Ty::Adt(adt, _) = argument { Some(adt) } else { None }))
        }),
        other => fingerprint(other),
    }
}

fn may_be_same(a: &Ty, b: &Ty) -> bool {
    match (a, b) {
        (Ty::Adt(a, _), Ty::Adt(b, _)) => a == b,
        _ => true,
    }
}
