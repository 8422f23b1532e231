//! The lines of source that a finding and its timeline point to, each with an anchor.

use std::{
    collections::BTreeSet,
    fmt::{self, Write},
    path::Path,
    rc::Rc,
};

use super::{Prose, Text};
use crate::{
    Finding, Location, Role,
    source::{SourceCache, SourceFile},
    text::relative,
    timeline::{Place, Timeline},
};

/// Lines shown on each side of a finding's location.
const CONTEXT: u32 = 2;
/// Generated code can have lines of any length.
const LONGEST_LINE: usize = 400;

pub struct Excerpts<'a> {
    /// The finding's number, which keeps its anchors apart from those of the others.
    number: usize,
    files: Vec<File<'a>>,
}

struct File<'a> {
    path: &'a Path,
    name: String,
    source: Option<Rc<SourceFile>>,
    lines: BTreeSet<u32>,
    locations: Vec<&'a Location>,
}

impl<'a> Excerpts<'a> {
    pub fn new(
        number: usize,
        finding: &'a Finding,
        timeline: Option<&'a Timeline>,
        root: &Path,
        sources: &mut SourceCache,
    ) -> Self {
        let mut excerpts = Self { number, files: Vec::new() };
        for location in &finding.locations {
            let file = excerpts.file(&location.file, root, sources);
            file.lines.extend(location.line.saturating_sub(CONTEXT)..=location.line.saturating_add(CONTEXT));
            file.locations.push(location);
        }
        let steps = timeline.iter().flat_map(|timeline| &timeline.steps).map(|step| &step.place);
        let peer = timeline.and_then(|timeline| timeline.peer.as_ref()).map(|peer| &peer.place);
        for place in steps.chain(peer).flatten() {
            excerpts.file(&place.file, root, sources).lines.insert(place.line);
        }
        excerpts
    }

    fn file(&mut self, path: &'a Path, root: &Path, sources: &mut SourceCache) -> &mut File<'a> {
        let index = self.files.iter().position(|file| file.path == path).unwrap_or_else(|| {
            let (name, source) = (relative(path, root), sources.get(path));
            self.files.push(File { path, name, source, lines: BTreeSet::new(), locations: Vec::new() });
            self.files.len() - 1
        });
        &mut self.files[index]
    }

    fn anchor(&self, file: usize, line: u32) -> String {
        format!("source-{}-{file}-{line}", self.number)
    }

    /// A place by its file's name, as a link to its line if the source is at hand.
    pub fn link(&self, place: &Place) -> String {
        let name = place.file.file_name().unwrap_or_default().to_string_lossy();
        let label = format!(r#"<span class="place">{}:{}</span>"#, Text(&name), place.line);
        let mut files = self.files.iter().enumerate().filter(|(_, file)| file.path == place.file);
        match files.find_map(|(index, file)| Some((index, file.line(place.line)?))) {
            Some((index, code)) => {
                format!(
                    r##"<a href="#{}">{label} <code>{}</code></a>"##,
                    self.anchor(index, place.line),
                    Text(code.trim())
                )
            }
            None => label,
        }
    }

    pub fn write(&self, out: &mut String) -> fmt::Result {
        for (index, file) in self.files.iter().enumerate() {
            writeln!(out, r#"<div class="source"><h3>{}</h3><div class="lines">"#, Text(&file.name))?;
            let mut last = None;
            for &number in &file.lines {
                let here: Vec<&Location> =
                    file.locations.iter().copied().filter(|place| place.line == number).collect();
                let missing = (!here.is_empty()).then_some("(source not found)");
                let Some(code) = file.line(number).or(missing) else { continue };
                let gap = if last.replace(number).is_some_and(|last| last + 1 != number) { " gap" } else { "" };
                let role = here.iter().map(|place| place.role).min().map_or("", class);
                let anchor = self.anchor(index, number);
                writeln!(
                    out,
                    r#"<div id="{anchor}" class="line {role}{gap}"><i>{number}</i><code>{}</code></div>"#,
                    Text(code)
                )?;
                for place in here.iter().filter(|place| !place.label.is_empty()) {
                    writeln!(out, r#"<div class="label {}">{}</div>"#, class(place.role), Prose(&place.label))?;
                }
            }
            writeln!(out, "</div></div>")?;
        }
        Ok(())
    }
}

impl File<'_> {
    fn line(&self, number: u32) -> Option<&str> {
        let line = self.source.as_ref()?.line(number)?;
        Some(line.char_indices().nth(LONGEST_LINE).map_or(line, |(end, _)| &line[..end]))
    }
}

fn class(role: Role) -> &'static str {
    match role {
        Role::Primary | Role::PrimaryCaller => "later",
        Role::Other | Role::OtherCaller => "earlier",
        Role::Related | Role::Peer => "related",
    }
}
