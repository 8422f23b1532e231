//! Puts hooks that the shim must not export in the place of a library's functions.
//!
//! Programs such as mpi4py import newer MPI functions weakly and call them if they exist. Exporting a hook would make
//! them exist under an MPI that lacks them, so these hooks are installed at run time, for the functions that are there.

use std::{
    ffi::{CStr, c_char, c_int, c_void},
    ops::Range,
    slice,
};

const DT_PLTRELSZ: u64 = 2;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_JMPREL: u64 = 23;
const DT_GNU_HASH: u64 = 0x6fff_fef5;

/// The relocations that store a function's address: `GLOB_DAT` and `JUMP_SLOT`.
const IMPORTS: [u32; 2] = if cfg!(target_arch = "aarch64") { [1025, 1026] } else { [6, 7] };

#[repr(C)]
struct Relocation {
    offset: u64,
    info: u64,
    addend: i64,
}

/// The executable or a library, while the loader's lock keeps it mapped.
pub struct Object<'a>(&'a libc::dl_phdr_info);

pub fn for_each_object<F: FnMut(Object)>(mut visit: F) {
    unsafe extern "C" fn step<F: FnMut(Object)>(info: *mut libc::dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `visit` is the closure below.
        unsafe { (*visit.cast::<F>())(Object(&*info)) };
        0
    }
    // SAFETY: `step` matches the closure's type.
    unsafe { libc::dl_iterate_phdr(Some(step::<F>), (&raw mut visit).cast()) };
}

/// How many objects the loader has loaded so far, and how many it has unloaded.
pub fn loads_and_unloads() -> (u64, u64) {
    unsafe extern "C" fn first(info: *mut libc::dl_phdr_info, _: usize, counts: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `counts` is the pair below.
        unsafe { *counts.cast() = ((*info).dlpi_adds, (*info).dlpi_subs) };
        1
    }
    let mut counts = (0u64, 0u64);
    // SAFETY: `first` stores such a pair.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut counts).cast()) };
    counts
}

/// Redirects each import for which `replacement` gives an address. `replacement` must not use the loader.
pub fn rebind_imports(replacement: impl Fn(&CStr) -> Option<*const c_void>) {
    for_each_object(|object| {
        for (name, slot) in object.imports() {
            if let Some(hook) = replacement(name) {
                object.store(slot, hook as u64);
            }
        }
    });
}

impl Object<'_> {
    pub fn path(&self) -> &CStr {
        // SAFETY: the loader gives every object a name, if only an empty one.
        unsafe { CStr::from_ptr(self.0.dlpi_name) }
    }

    pub fn holds(&self, address: *const c_void) -> bool {
        self.segments(libc::PT_LOAD).any(|segment| segment.contains(&(address as u64)))
    }

    /// What is added to the addresses in the object's own tables.
    pub fn base(&self) -> u64 {
        self.0.dlpi_addr
    }

    fn headers(&self, kind: u32) -> impl Iterator<Item = &libc::Elf64_Phdr> {
        // SAFETY: the loader's own array and its length.
        let headers = unsafe { slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) };
        headers.iter().filter(move |header| header.p_type == kind)
    }

    pub fn segments(&self, kind: u32) -> impl Iterator<Item = Range<u64>> {
        self.headers(kind).map(|header| {
            let start = self.0.dlpi_addr.wrapping_add(header.p_vaddr);
            start..start + header.p_memsz
        })
    }

    fn dynamic_entry(&self, tag: u64) -> Option<u64> {
        let section = self.segments(libc::PT_DYNAMIC).next()?;
        // SAFETY: the dynamic section is a mapped array of tag and value pairs.
        let entries = unsafe { slice::from_raw_parts(section.start as *const [u64; 2], section.count() / 16) };
        entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// A table's address. The loader relocates these entries in some objects and not in others.
    fn table(&self, tag: u64) -> Option<u64> {
        let value = self.dynamic_entry(tag)?;
        [value, value.wrapping_add(self.0.dlpi_addr)].into_iter().find(|&address| self.holds(address as _))
    }

    fn relocations(&self, table: u64, size: u64) -> &[Relocation] {
        let Some((start, bytes)) = self.table(table).zip(self.dynamic_entry(size)) else { return &[] };
        // SAFETY: the dynamic section says that this table is mapped.
        unsafe { slice::from_raw_parts(start as *const Relocation, bytes as usize / size_of::<Relocation>()) }
    }

    /// The names that the object takes from others, each with the address of its slot.
    fn imports(&self) -> impl Iterator<Item = (&CStr, u64)> {
        let tables = self.table(DT_SYMTAB).zip(self.table(DT_STRTAB));
        let relocations = self.relocations(DT_RELA, DT_RELASZ).iter().chain(self.relocations(DT_JMPREL, DT_PLTRELSZ));
        relocations.filter(|relocation| IMPORTS.contains(&(relocation.info as u32))).filter_map(move |relocation| {
            let (symbols, strings) = tables?;
            // SAFETY: a relocation's index is within the symbol table, and a symbol's name within the string table.
            let (symbol, name) = unsafe {
                let symbol = &*(symbols as *const libc::Elf64_Sym).add((relocation.info >> 32) as usize);
                (symbol, CStr::from_ptr((strings as *const c_char).add(symbol.st_name as usize)))
            };
            (symbol.st_shndx == 0).then_some((name, self.0.dlpi_addr.wrapping_add(relocation.offset)))
        })
    }

    /// How many entries the symbol table has, which only its hash table tells.
    fn symbol_count(&self) -> Option<usize> {
        // SAFETY: the loader reads the same words of these tables.
        let word = |table: u64, index: usize| unsafe { (table as *const u32).add(index).read() } as usize;
        let Some(table) = self.table(DT_GNU_HASH) else { return Some(word(self.table(DT_HASH)?, 1)) };
        let (buckets, first_hashed, first_bucket) = (word(table, 0), word(table, 1), 4 + 2 * word(table, 2));
        let last_chain = (0..buckets).map(|index| word(table, first_bucket + index)).max()?;
        let ends_chain = |symbol: &usize| word(table, first_bucket + buckets + symbol - first_hashed) & 1 == 1;
        if last_chain < first_hashed {
            Some(first_hashed)
        } else {
            (last_chain..).find(ends_chain).map(|last| last + 1)
        }
    }

    /// Changes the object's own symbol table, so that the loader gives a hook to every object that is bound from now on.
    ///
    /// `replacement` is given each definition with its address, and must not use the loader. Returns false if the table
    /// could not be written.
    pub fn redefine(&self, mut replacement: impl FnMut(&CStr, *mut c_void) -> Option<*const c_void>) -> bool {
        let (Some(symbols), Some(strings)) = (self.table(DT_SYMTAB), self.table(DT_STRTAB)) else { return true };
        (0..self.symbol_count().unwrap_or(0)).fold(true, |is_written, index| {
            let entry = (symbols as *const libc::Elf64_Sym).wrapping_add(index);
            // SAFETY: the index is within the symbol table, and a symbol's name within the string table.
            let (symbol, name) =
                unsafe { (entry.read(), CStr::from_ptr((strings as *const c_char).add((*entry).st_name as usize))) };
            let address = self.base().wrapping_add(symbol.st_value) as *mut c_void;
            let is_own = symbol.st_shndx != 0 && self.holds(address);
            let Some(hook) = is_own.then(|| replacement(name, address)).flatten() else { return is_written };
            let value = entry as u64 + std::mem::offset_of!(libc::Elf64_Sym, st_value) as u64;
            self.store(value, (hook as u64).wrapping_sub(self.base())) && is_written
        })
    }

    /// The protection that the loader has given to the page at `address`.
    fn protection(&self, address: u64, page_end: u64) -> c_int {
        // The loader protects every page that this segment reaches to the end of.
        if self.segments(libc::PT_GNU_RELRO).any(|pages| pages.start <= address && page_end <= pages.end) {
            return libc::PROT_READ;
        }
        let mut loaded = self.headers(libc::PT_LOAD).zip(self.segments(libc::PT_LOAD));
        let flags = loaded.find(|(_, segment)| segment.contains(&address)).map_or(0, |(header, _)| header.p_flags);
        let rights = [(libc::PF_W, libc::PROT_WRITE), (libc::PF_X, libc::PROT_EXEC)];
        rights.into_iter().filter(|(flag, _)| flags & flag != 0).fold(libc::PROT_READ, |all, (_, right)| all | right)
    }

    /// Writes a word of one of the object's tables. Returns false if its page cannot be made writable.
    fn store(&self, slot: u64, value: u64) -> bool {
        let page_size = crate::guard::page_size();
        let page = slot / page_size * page_size;
        let protection = self.protection(slot, page + page_size);
        let is_protected = protection & libc::PROT_WRITE == 0;
        // SAFETY: the page is the object's, loses no right meanwhile, and gets its protection back.
        let protect = |flags| unsafe { libc::mprotect(page as *mut c_void, page_size as usize, flags) } == 0;
        if is_protected && !protect(protection | libc::PROT_WRITE) {
            return false;
        }
        // SAFETY: the slot is writable, and the hook has the signature of the function that it replaces.
        unsafe { (slot as *mut u64).write_volatile(value) };
        if is_protected {
            protect(protection);
        }
        true
    }
}
