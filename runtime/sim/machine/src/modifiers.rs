//! The modifiers of an instruction. Decoding takes those that it knows, and refuses the instruction if any is left.

use inflight_ptx::{Space, Type};

pub struct Modifiers<'a>(Vec<&'a str>);

impl<'a> Modifiers<'a> {
    /// Splits an instruction's name into its opcode and its modifiers.
    pub fn split(name: &'a str) -> (&'a str, Self) {
        let mut parts = name.split('.');
        (parts.next().unwrap_or_default(), Self(parts.collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes the first modifier that `meaning` knows.
    pub fn take<T>(&mut self, meaning: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, found) = self.0.iter().enumerate().find_map(|(index, name)| Some((index, meaning(name)?)))?;
        self.0.remove(index);
        Some(found)
    }

    pub fn one_of(&mut self, names: &[&str]) -> Option<&'a str> {
        self.take(|name| names.contains(&name).then_some(name))
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        self.0.iter().any(|name| names.contains(name))
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    pub fn ty(&mut self) -> Option<Type> {
        self.take(Type::from_name)
    }

    pub fn space(&mut self) -> Option<Space> {
        self.take(Space::from_name)
    }

    /// Drops modifiers that change nothing here, such as cache hints.
    pub fn ignore(&mut self, is_idle: impl Fn(&str) -> bool) {
        self.0.retain(|name| !is_idle(name));
    }
}
