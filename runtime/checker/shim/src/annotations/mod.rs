//! The shim's side of the `inflight` crate's attributes. See [`inflight_protocol::annotations`].

mod effects;
mod host;
mod sites;

use std::{collections::BTreeSet, ffi::c_void, sync::Mutex};

use inflight_protocol::{
    annotations::{GetHooks, Hooks, Text},
    log::Record,
};

pub use self::{
    host::{note_progress, start_watching},
    sites::{frames, key},
};
use crate::{
    call::library,
    fault::{self, contain},
    lock, log,
};

static HOOKS: Hooks = Hooks {
    enter: sites::enter,
    leave: sites::leave,
    innermost: sites::innermost,
    watching: host::watching,
    touch: host::touch,
    unobserved,
    begin_effects: effects::begin,
    end_effects: effects::end,
    unmodelled,
    allow,
    flush,
};

const _: GetHooks = inflight_annotation_hooks_v1;

#[unsafe(no_mangle)]
extern "C" fn inflight_annotation_hooks_v1() -> Option<&'static Hooks> {
    library(fault::is_checking).then_some(&HOOKS)
}

unsafe extern "C" fn unobserved(action: unsafe extern "C" fn(*mut c_void), data: *mut c_void) {
    // SAFETY: the caller gives a function and the data that it takes.
    library(|| unsafe { action(data) });
}

extern "C" fn unmodelled(name: Text, reason: Text) {
    contain(|| log::unmodelled(name.as_str(), reason.as_str()));
}

extern "C" fn allow(file: Text, first_line: u32, last_line: u32, rules: Text) {
    static LOGGED: Mutex<BTreeSet<(u32, &str, &str)>> = Mutex::new(BTreeSet::new());
    let (file, rules) = (file.as_str(), rules.as_str());
    if lock(&LOGGED).insert((first_line, rules, file)) {
        let rules = rules.split(',').map(Into::into).collect();
        log::defer(Record::Allow { file: file.into(), first_line, last_line, rules });
    }
}

extern "C" fn flush() {
    log::flush();
}
