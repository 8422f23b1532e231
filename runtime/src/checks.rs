//! The checks that annotated code makes, and their way to the shim.

use std::{
    ptr,
    sync::atomic::{AtomicPtr, Ordering},
};

use inflight_protocol::annotations::{self, Hooks, Touch};

use crate::probe::Region;

/// A place in an annotated function. See [`annotations::Site`] for the fields.
pub struct Site {
    pub file: &'static str,
    pub line: u32,
    pub column: u32,
    pub body: u32,
    pub reads: &'static str,
    pub writes: &'static str,
    pub binds: &'static str,
}

impl Site {
    pub(crate) fn for_shim(&'static self) -> annotations::Site {
        let Self { file, line, column, body, reads, writes, binds } = *self;
        let [file, reads, writes, binds] = [file, reads, writes, binds].map(Into::into);
        annotations::Site { id: ptr::from_ref(self).addr(), file, line, column, body, reads, writes, binds }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HostUse {
    Read,
    Write,
}

/// The shim, if this is a checked run. Each check tests this one word, and leaves all else to a cold function.
#[derive(Clone, Copy)]
pub struct Checks(pub(crate) Option<&'static Hooks>);

/// Null outside a checked run, and dangling until that is known.
static HOOKS: AtomicPtr<Hooks> = AtomicPtr::new(ptr::dangling_mut());

impl Checks {
    #[inline(always)]
    pub fn current() -> Self {
        if HOOKS.load(Ordering::Relaxed).is_null() {
            Self(None)
        } else {
            Self::look_up()
        }
    }

    #[cold]
    #[allow(unsafe_code)]
    fn look_up() -> Self {
        let mut hooks = HOOKS.load(Ordering::Acquire);
        if hooks == ptr::dangling_mut() {
            hooks = find_hooks().map_or(ptr::null(), ptr::from_ref).cast_mut();
            HOOKS.store(hooks, Ordering::Release);
        }
        // SAFETY: it is null, or comes from a `&'static Hooks`.
        Self(unsafe { hooks.as_ref() })
    }

    /// Puts all that this thread does down to `site`, until the result is dropped.
    #[inline(always)]
    pub fn enter(self, site: &'static Site) -> Entered {
        #[cold]
        extern "C" fn enter(hooks: &Hooks, site: &'static Site) -> usize {
            (hooks.enter)(&site.for_shim())
        }
        match self.0 {
            Some(hooks) => Entered(Some((hooks, enter(hooks, site)))),
            None => Entered(None),
        }
    }

    /// Enters the site of a store, which matters only if the runtime is watching.
    #[inline(always)]
    pub fn enter_store(self, site: &'static Site) -> Entered {
        Self(self.0.filter(|_| self.watching())).enter(site)
    }

    /// Whether a host access could be a race now.
    #[inline(always)]
    pub fn watching(self) -> bool {
        #[cold]
        extern "C" fn watching(hooks: &Hooks) -> bool {
            (hooks.watching)()
        }
        match self.0 {
            Some(hooks) => watching(hooks),
            None => false,
        }
    }

    #[cold]
    pub fn touch(self, site: &'static Site, mode: HostUse, region: Region) {
        if let Some((hooks, bytes)) = self.0.zip(region.bytes()) {
            (hooks.touch)(&site.for_shim(), Touch { bytes, writes: mode == HostUse::Write });
        }
    }

    /// Enters a call such as `copy_from_slice`. Its operands are checked when the result is dropped.
    #[inline(always)]
    pub fn bulk(self, site: &'static Site) -> Bulk {
        Bulk { entered: self.enter(site), site, read: Region::NONE, written: Region::NONE, count: None }
    }

    #[inline(always)]
    pub fn allow(self, file: &'static str, first_line: u32, last_line: u32, rules: &'static str) {
        if let Some(hooks) = self.0 {
            (hooks.allow)(file.into(), first_line, last_line, rules.into());
        }
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn find_hooks() -> Option<&'static Hooks> {
    if cfg!(miri) {
        return None;
    }
    // SAFETY: the name is a C string, and the shim exports it with this type. A null symbol becomes `None`.
    let get: Option<annotations::GetHooks> =
        unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, annotations::HOOKS.as_ptr())) };
    get?()
}

#[cfg(not(target_os = "linux"))]
fn find_hooks() -> Option<&'static Hooks> {
    None
}

/// The shim, and the depth of its stack of sites to go back to.
pub struct Entered(Option<(&'static Hooks, usize)>);

impl Drop for Entered {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some((hooks, depth)) = self.0 {
            (hooks.leave)(depth);
        }
    }
}

pub struct Bulk {
    entered: Entered,
    site: &'static Site,
    read: Region,
    written: Region,
    count: Option<usize>,
}

impl Bulk {
    #[inline(always)]
    pub fn reads(&mut self, region: Region) {
        self.read = region;
    }

    #[inline(always)]
    pub fn writes(&mut self, region: Region) {
        self.written = region;
    }

    /// The operands are pointers to this many elements.
    #[inline(always)]
    pub fn count(&mut self, count: usize) {
        self.count = Some(count);
    }
}

impl Drop for Bulk {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        fn check(checks: Checks, site: &'static Site, regions: [(HostUse, Region); 2], count: Option<usize>) {
            for (mode, region) in regions.into_iter().filter(|_| !std::thread::panicking()) {
                checks.touch(site, mode, count.map_or(region, |count| region.with_len(count)));
            }
        }
        if let Some((hooks, _)) = self.entered.0 {
            check(
                Checks(Some(hooks)),
                self.site,
                [(HostUse::Read, self.read), (HostUse::Write, self.written)],
                self.count,
            );
        }
    }
}
