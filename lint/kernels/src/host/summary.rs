//! What one host function does, in terms of its parameters.

use super::value::Value;
use super::{Action, WorkKind};
use crate::source::Span;

/// Past this many steps, only the first and the last of each that are alike are kept.
const MOST_STEPS: usize = 48;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Effect {
    Act(Action<Value>),
    /// `cublasSetStream` and its like.
    Bind {
        handle: Value,
        stream: Value,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Event {
    pub effect: Effect,
    /// How many conditions it stands under.
    pub conditions: usize,
    pub span: Span,
}

#[derive(Default)]
pub(super) struct Summary {
    pub events: Vec<Event>,
    pub returns: Value,
    /// What is stored through a parameter, as a part of that parameter's value.
    pub stores: Vec<(usize, Value)>,
}

impl Effect {
    pub fn given(&self, arguments: &[Value]) -> Self {
        match self {
            Self::Act(action) => Self::Act(action.map(|it| it.given(arguments), |it| vec![it.given(arguments)])),
            Self::Bind { handle, stream } => {
                Self::Bind { handle: handle.given(arguments), stream: stream.given(arguments) }
            }
        }
    }

    /// Drops the uses of memory that the caller cannot name.
    pub fn forget_untraced(&mut self) {
        if let Self::Act(Action::Work { uses, .. }) = self {
            uses.retain(|(memory, _)| memory.is_traced());
        }
    }

    fn work(&self) -> Option<(WorkKind, &Value)> {
        match self {
            Self::Act(Action::Work { kind, on, .. }) => Some((*kind, on)),
            _ => None,
        }
    }

    /// Equal, or work of one kind on one stream, or calls of one function.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Act(Action::Unseen { name, .. }), Self::Act(Action::Unseen { name: other, .. })) => name == other,
            _ => self.work().map_or_else(|| self == other, |work| other.work() == Some(work)),
        }
    }

    /// Whether it is not known to order anything.
    fn is_passive(&self) -> bool {
        match self {
            Self::Act(Action::Work { kind: WorkKind::Copy { is_blocking, .. }, .. }) => !is_blocking,
            Self::Act(action) => matches!(action, Action::Work { .. } | Action::SetDevice(_) | Action::Unseen { .. }),
            Self::Bind { .. } => false,
        }
    }
}

impl Event {
    fn absorb(&mut self, other: Self) {
        self.conditions = self.conditions.min(other.conditions);
        if let (Effect::Act(Action::Unseen { given, .. }), Effect::Act(Action::Unseen { given: more, .. })) =
            (&mut self.effect, &other.effect)
        {
            *given = vec![given.iter().chain(more).cloned().collect()];
        }
        if let (Effect::Act(Action::Work { uses, .. }), Effect::Act(Action::Work { uses: more, .. })) =
            (&mut self.effect, other.effect)
        {
            for (memory, access) in more {
                match uses.iter_mut().find(|known| known.1 == access) {
                    Some(known) => known.0.add(memory),
                    None => uses.push((memory, access)),
                }
            }
        }
    }
}

/// Joins the events that are alike where nothing between them orders anything, and then where there are too many.
pub(super) fn condense(events: Vec<Event>) -> Vec<Event> {
    let mut kept: Vec<Event> = Vec::new();
    for event in events {
        let passive = kept.iter().rev().take_while(|known| known.effect.is_passive()).count();
        let recent = kept.len().saturating_sub(if event.effect.is_passive() { passive } else { 1 });
        let alike = |known: &Event| known.effect.is_like(&event.effect);
        if let Some(known) = kept[recent..].iter_mut().find(|known| alike(known)) {
            known.absorb(event);
        } else if kept.len() >= MOST_STEPS && kept.iter().filter(|known| alike(known)).count() > 1 {
            let mut last = kept.remove(kept.iter().rposition(alike).unwrap_or_default());
            last.absorb(event);
            kept.push(last);
        } else {
            kept.push(event);
        }
    }
    kept
}
