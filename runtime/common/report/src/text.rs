//! Small pieces of wording that messages share.

use std::{borrow::Cow, path::Path};

/// `1 rank`, `2 ranks`, `2 launches`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count if ["s", "x", "ch", "sh"].iter().any(|ending| noun.ends_with(ending)) => format!("{count} {noun}es"),
        count => format!("{count} {noun}s"),
    }
}

/// `a, b and c`.
pub fn listed(items: &[String]) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// `rank 3`, `ranks 0-3, 8`. A long list is cut; the JSON report has all of it.
pub fn ranks(sorted: &[u32]) -> String {
    const MOST_RANGES: usize = 8;
    let runs: Vec<&[u32]> = sorted.chunk_by(|a, b| a.checked_add(1) == Some(*b)).collect();
    let range = |run: &&[u32]| match run {
        [first, _, .., last] => format!("{first}-{last}"),
        _ => run.iter().map(u32::to_string).collect::<Vec<_>>().join(", "),
    };
    let list = runs.iter().take(MOST_RANGES).map(range).collect::<Vec<_>>().join(", ");
    let rest: usize = runs.iter().skip(MOST_RANGES).map(|run| run.len()).sum();
    let more = if rest > 0 { format!(" and {rest} more") } else { String::new() };
    format!("rank{} {list}{more}", if sorted.len() == 1 { "" } else { "s" })
}

/// Replaces each character that could move a terminal's cursor, start a line or reorder text. The number of characters
/// stays the same, so columns still hold.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_hostile =
        |c: char| c.is_control() && c != '\t' || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if text.contains(is_hostile) { text.replace(is_hostile, "\u{fffd}").into() } else { text.into() }
}

/// `path` relative to `root` if it lies below it, with `/` between its parts on every system.
pub fn relative(path: &Path, root: &Path) -> String {
    let below = path.strip_prefix(root).ok().filter(|rest| !rest.as_os_str().is_empty());
    below.unwrap_or(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// `; did you mean ...?` if one of `known` is close to `wrong`, else nothing.
pub fn did_you_mean<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let wrong: String = wrong.chars().take(64).flat_map(char::to_lowercase).collect();
    let is_close = |&(distance, name): &(usize, &str)| {
        distance <= name.len().div_ceil(3) || wrong.len() >= 4 && name.contains(&wrong)
    };
    let distances = known.into_iter().map(|name| (strsim::damerau_levenshtein(&wrong, name), name));
    distances.filter(is_close).min().map_or_else(String::new, |(_, name)| format!("; did you mean `{name}`?"))
}
