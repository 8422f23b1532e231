//! Finds a line of a kernel in the user's files.
//!
//! NVRTC is handed a string, so its line numbers are those of the string. That string may have been a literal, an
//! included file, or several pieces put together, so the line is looked for by its text and that of its neighbours.

use std::path::{Path, PathBuf};

use inflight_protocol::log::KernelPlace;
use inflight_report::source::{SourceCache, SourceFile};
use walkdir::WalkDir;

use super::CallSite;

const ENDINGS: [&str; 9] = ["rs", "cu", "cuh", "h", "hpp", "c", "cpp", "inc", "py"];

/// The root may be a home folder, which is not worth searching to the end.
const MOST_ENTRIES: usize = 20_000;

/// `named` is where the file that the PTX names would be here, and `launch` the chain that launched the kernel.
pub(super) fn locate(
    place: &KernelPlace,
    named: &Path,
    launch: &[CallSite],
    root: &Path,
    cache: &mut SourceCache,
) -> Option<CallSite> {
    let site = |file: PathBuf, line, column| CallSite { file, line, column, address: None };
    if place.line == 0 {
        return None;
    }
    // A header, or a file that nvcc compiled. NVRTC's own name for the string can be that of an unrelated file.
    if (place.source.is_none() || named.is_absolute()) && cache.get(named).is_some() {
        return Some(site(root.join(named), place.line, place.column));
    }
    let lines: Vec<&str> = place.source.as_deref()?.lines().collect();
    let index = place.line as usize - 1;
    let wanted = lines.get(index).filter(|line| !line.trim().is_empty())?;

    let package = launch.iter().find_map(|site| site.file.ancestors().find(|dir| dir.join("Cargo.toml").is_file()));
    let package = package.filter(|dir| dir.is_absolute() && !dir.starts_with(root));
    let files =
        launch.iter().map(|site| site.file.clone()).chain(package.into_iter().chain([root]).flat_map(files_below));
    let squeezed: Vec<String> = lines.iter().map(|line| squeeze(line)).collect();
    let mut best: Option<(usize, CallSite)> = None;
    for path in files {
        let Some(file) = SourceFile::read(&path) else { continue };
        if !squeeze(file.text()).contains(&squeezed[index]) {
            continue;
        }
        let (agreeing, (line, column)) = match best_line(file.text(), &squeezed, index) {
            Some((agreeing, line)) => {
                (agreeing, (line, column_in(file.line(line).unwrap_or_default(), wanted, place.column)))
            }
            None => (1, file.position(offset_in_continued(file.text(), wanted, place.column))),
        };
        if best.as_ref().is_none_or(|(most, _)| agreeing > *most) {
            best = Some((agreeing, site(path, line, column)));
        }
        if agreeing == lines.len() {
            break;
        }
    }
    // A line such as `}` or `i++;` alone proves nothing.
    best.filter(|(agreeing, _)| *agreeing >= lines.len().min(2) || wanted.trim().len() > 20).map(|(_, site)| site)
}

/// The line of `text` that stands for `kernel[index]`, and how many of the kernel's lines agree around it.
fn best_line(text: &str, kernel: &[String], index: usize) -> Option<(usize, u32)> {
    let lines: Vec<String> = text.lines().map(squeeze).collect();
    let agreeing = |at: usize| {
        let here = |offset: usize| lines.get((at + offset).checked_sub(index)?);
        kernel
            .iter()
            .enumerate()
            .filter(|(offset, line)| here(*offset).is_some_and(|here| here.contains(*line)))
            .count()
    };
    let candidates = (0..lines.len()).rev().filter(|&at| lines[at].contains(&kernel[index]));
    candidates.map(|at| (agreeing(at), at as u32 + 1)).max_by_key(|&(agreeing, _)| agreeing)
}

/// Without what a literal or `format!` adds to a line: indentation, backslashes and doubled braces.
fn squeeze(text: &str) -> String {
    text.chars().filter(|&c| survives_squeeze(c)).collect()
}

fn survives_squeeze(c: char) -> bool {
    !c.is_whitespace() && !matches!(c, '\\' | '{' | '}')
}

/// Where a column of the kernel's line is in a literal that spreads this line over several with `\`.
fn offset_in_continued(text: &str, kernel_line: &str, column: u32) -> usize {
    let squeezed = squeeze(text);
    let start = squeezed.find(&squeeze(kernel_line)).unwrap_or_default();
    let within = squeeze(kernel_line.get(..column.saturating_sub(1) as usize).unwrap_or_default());
    let before = squeezed[..start].chars().count() + within.chars().count();
    text.char_indices().filter(|&(_, c)| survives_squeeze(c)).nth(before).map_or(0, |(at, _)| at)
}

/// The compiler counts bytes in the kernel's line, and a location counts characters in the file's.
fn column_in(file_line: &str, kernel_line: &str, column: u32) -> u32 {
    let indent = kernel_line.len() - kernel_line.trim_start().len();
    let within = (column as usize).saturating_sub(1 + indent).min(kernel_line.trim().len());
    let before = file_line.find(kernel_line.trim()).and_then(|start| file_line.get(..start + within));
    before.map_or(1, |before| before.chars().count() as u32 + 1)
}

fn files_below(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let is_searched = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || entry.file_name().to_str().is_some_and(|name| name != "target" && !name.starts_with('.'))
    };
    let entries = WalkDir::new(dir).sort_by_file_name().into_iter().filter_entry(is_searched).take(MOST_ENTRIES);
    let paths = entries.flatten().map(walkdir::DirEntry::into_path);
    paths.filter(|path| path.extension().is_some_and(|ending| ENDINGS.iter().any(|known| ending == *known)))
}
