//! The PTX that a cubin with line information carries.
//!
//! Its `.loc` directives are blanked. They are put back from two line tables, which give each machine instruction a line
//! of the source and a line of the PTX.

use std::{collections::BTreeMap, fmt::Write};

use gimli::{DebugLine, DebugLineOffset, LittleEndian};
use object::{Object, ObjectSection, read::elf::ElfFile64};

/// The rows of one function: an address, a file and a line.
type Rows = Vec<(u64, u64, u64)>;

pub fn ptx(cubin: &[u8]) -> Option<Vec<u8>> {
    let file = ElfFile64::<object::Endianness>::parse(cubin).ok()?;
    let section = |name| file.sections().find(|it| it.name().is_ok_and(|own| own.starts_with(name)))?.data().ok();
    let text = String::from_utf8_lossy(section(".nv_debug_ptx_txt")?);
    let (source, files) = section(".debug_line").and_then(table).unwrap_or_default();
    let (assembly, _) = section(".nv_debug_line_sass").and_then(table).unwrap_or_default();
    let mut places = BTreeMap::new();
    for (source, assembly) in source.iter().zip(&assembly).filter(|_| source.len() == assembly.len()) {
        // Code that was inlined from a header is placed at the function's own last line.
        let own: Rows = source.iter().copied().filter(|row| row.1 == source[0].1).collect();
        for &(address, _, ptx_line) in assembly {
            let before = own[..own.partition_point(|row| row.0 <= address)].last();
            places.extend(before.map(|&(_, file, line)| (ptx_line, (file, line))));
        }
    }
    let mut restored = String::new();
    for (number, line) in (1..).zip(text.split('\0')) {
        // Only an instruction can follow a `.loc`.
        let is_instruction =
            line.trim_start().starts_with(|c: char| c == '@' || c.is_ascii_lowercase()) && line.ends_with(';');
        if let Some((file, source_line)) = places.get(&number).filter(|_| is_instruction) {
            write!(restored, ".loc {file} {source_line} 0 ").ok()?;
        }
        writeln!(restored, "{line}").ok()?;
    }
    (1..).zip(files).try_for_each(|(number, name)| writeln!(restored, ".file {number} \"{name}\"")).ok()?;
    Some(restored.into_bytes())
}

/// The functions of a line table, and its files.
fn table(bytes: &[u8]) -> Option<(Vec<Rows>, Vec<String>)> {
    let mut rows = DebugLine::new(bytes, LittleEndian).program(DebugLineOffset(0), 8, None, None).ok()?.rows();
    let (mut functions, mut current) = (Vec::new(), Rows::new());
    while let Some((_, row)) = rows.next_row().ok()? {
        if row.end_sequence() {
            functions.push(std::mem::take(&mut current));
        } else {
            current.push((row.address(), row.file_index(), row.line().map_or(0, u64::from)));
        }
    }
    let text = |value| match value {
        gimli::AttributeValue::String(text) => gimli::EndianSlice::to_string_lossy(&text).into_owned(),
        _ => String::new(),
    };
    let header = rows.header();
    let files = header.file_names().iter().map(|file| {
        let folder = std::path::PathBuf::from(file.directory(header).map(text).unwrap_or_default());
        folder.join(text(file.path_name())).to_string_lossy().into_owned()
    });
    Some((functions, files.collect()))
}
