//! Asks the kernel what a piece of memory is.

use std::{
    fs::{self, File},
    ops::Range,
    os::fd::AsRawFd,
    sync::LazyLock,
};

const MAPS: &str = "/proc/self/maps";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mapping {
    /// Readable and writable, and no more.
    Data,
    /// Writable, but its protection is not the guard's to set.
    Special,
    /// A constant, which the host cannot change, or a device's memory, which it cannot reach.
    Unwritable,
}

/// The bits of `procmap_query::vma_flags`.
const READ: u64 = 1;
const WRITE: u64 = 2;
const EXECUTE: u64 = 4;

pub fn of(bytes: Range<u64>) -> Mapping {
    let mut listed = None;
    let mut at = bytes.start;
    while at < bytes.end {
        let found = query(at).or_else(|| find(listed.get_or_insert_with(|| fs::read(MAPS).unwrap_or_default()), at));
        match found {
            Some((end, flags)) if flags == READ | WRITE => at = end,
            Some((_, flags)) if flags & WRITE != 0 => return Mapping::Special,
            _ if at == bytes.start => return Mapping::Unwritable,
            _ => return Mapping::Special,
        }
    }
    Mapping::Data
}

/// The end and the flags of the mapping at `address`. This takes a hundredth of the time of [`find`], from Linux 6.11.
fn query(address: u64) -> Option<(u64, u64)> {
    const PROCMAP_QUERY: libc::Ioctl = 0xC068_6611;
    static FILE: LazyLock<Option<File>> = LazyLock::new(|| File::open(MAPS).ok());
    // A `procmap_query`: its size, flags and the address, and then the answer's start, end and flags.
    let mut words = [0u64; 13];
    (words[0], words[2]) = (size_of_val(&words) as u64, address);
    // SAFETY: the structure has the size that it gives, and asks for no text.
    let status = unsafe { libc::ioctl(FILE.as_ref()?.as_raw_fd(), PROCMAP_QUERY, words.as_mut_ptr()) };
    (status == 0).then_some((words[4], words[5] & (READ | WRITE | EXECUTE)))
}

/// The same from the text of the list.
fn find(maps: &[u8], address: u64) -> Option<(u64, u64)> {
    String::from_utf8_lossy(maps).lines().find_map(|line| {
        let mut fields = line.split([' ', '-']);
        let mut number = || u64::from_str_radix(fields.next()?, 16).ok();
        let range = number()?..number()?;
        let letters = line.split(' ').nth(1)?.bytes().zip([READ, WRITE, EXECUTE]);
        let flags = letters.filter(|&(letter, _)| letter != b'-').map(|(_, flag)| flag).sum();
        range.contains(&address).then_some((range.end, flags))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_tell_data_from_constants_and_from_nothing() {
        static CONSTANT: [u8; 8] = *b"constant";
        let data = Box::new(0u64);
        let (data, constant) = (&raw const *data as u64, CONSTANT.as_ptr() as u64);
        assert_eq!(
            [data, constant, 8].map(|at| of(at..at + 8)),
            [Mapping::Data, Mapping::Unwritable, Mapping::Unwritable]
        );
        let listed = |address| find(&fs::read(MAPS).unwrap(), address).map(|(_, flags)| flags & (READ | WRITE));
        assert_eq!([data, constant, 8].map(listed), [Some(READ | WRITE), Some(READ), None]);
    }
}
