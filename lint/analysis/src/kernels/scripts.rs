//! Learns nvcc's and NVRTC's options from the text of build scripts, CMake lists and makefiles. None of them is run.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use toml::Value;

use crate::source::read_table;

/// How far above a package its scripts may reach with a bare folder name, as after `.parent()`.
const MOST_LEVELS_UP: usize = 3;

/// What the scripts of one package say.
#[derive(Debug, Default, PartialEq)]
pub struct Settings {
    /// Every folder that they name. Any of them may be searched for headers.
    pub folders: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    pub per_thread_stream: bool,
}

impl Settings {
    /// Adds what a script says. The paths in it are taken from `folder`.
    pub fn read(&mut self, text: &str, is_rust: bool, folder: &Path) {
        let code = text.lines().map(str::trim).filter(|line| !line.starts_with(if is_rust { "//" } else { "#" }));
        let lines: Vec<_> = code.collect();
        let says = |word: &str| lines.iter().any(|line| line.contains(word));
        self.per_thread_stream |= says("per-thread") && says("default-stream") || says("API_PER_THREAD_DEFAULT_STREAM");
        let is_top = |folder: &PathBuf| folder.join("Cargo.lock").is_file() || folder.join(".git").exists();
        let bases = std::iter::successors(Some(folder.to_owned()), |base| (!is_top(base)).then(|| base.join("..")));
        let bases: Vec<_> = bases.take(1 + MOST_LEVELS_UP).collect();
        let (mut conditions, mut seen) = (Conditions::default(), FxHashSet::default());
        for line in &lines {
            let is_conditional = conditions.enter(line, is_rust);
            let parts: Vec<_> = if is_rust { line.split('"').skip(1).step_by(2).collect() } else { vec![line] };
            for word in parts.iter().flat_map(|part| part.split([' ', '\t', '"', '(', ')'])) {
                match word.strip_prefix("-D") {
                    Some(define) => self.define(define, is_conditional),
                    None if seen.insert(word) => self.add_folder(word, &bases),
                    None => {}
                }
            }
            match parts[..] {
                [name] if line.contains(".define(") && line.contains("None") => self.define(name, is_conditional),
                [name, value] if line.contains(".define(") => self.define(&format!("{name}={value}"), is_conditional),
                _ => {}
            }
        }
    }

    /// Only a definition that always holds, with one fixed value, is kept.
    fn define(&mut self, define: &str, is_conditional: bool) {
        let name = |define: &str| define.split('=').next().unwrap_or_default().to_owned();
        let is_fixed = !define.is_empty() && define.chars().all(|c| c.is_ascii_alphanumeric() || "_=.".contains(c));
        let before = self.defines.len();
        self.defines.retain(|known| name(known) != name(define) || known == define);
        let is_new = before == self.defines.len() && !self.defines.iter().any(|known| known == define);
        if is_fixed && is_new && !is_conditional && !define.ends_with('=') {
            self.defines.push(define.to_owned());
        }
    }

    fn add_folder(&mut self, word: &str, bases: &[PathBuf]) {
        let word = word.rsplit('=').next().unwrap_or(word);
        let word = word.strip_prefix("-I").unwrap_or(word);
        // A placeholder in front stands for the script's folder, and a file or a pattern at the end for its own.
        let word = word.rsplit_once('}').map_or(word, |(_, rest)| rest).trim_start_matches('/');
        let is_file = |part: &&str| part.contains('*') || part.trim_start_matches('.').contains('.');
        let path: PathBuf = word.split('/').take_while(|part| !is_file(part)).collect();
        if path.as_os_str().is_empty() || !word.chars().all(|c| c.is_alphanumeric() || "/._-*".contains(c)) {
            return;
        }
        let found = bases.iter().map(|base| base.join(&path)).find(|folder| folder.is_dir());
        self.folders.extend(found.filter(|folder| !self.folders.contains(folder)));
    }
}

/// Tells which lines of a script stand under a condition.
#[derive(Default)]
struct Conditions(Vec<bool>);

impl Conditions {
    fn enter(&mut self, line: &str, is_rust: bool) -> bool {
        let words = || line.split(|c: char| !c.is_alphanumeric() && c != '_');
        let tests = words().any(|word| matches!(word, "if" | "else" | "match" | "ifeq" | "ifneq" | "ifdef" | "ifndef"));
        let is_conditional = tests || self.0.contains(&true);
        if is_rust {
            for c in line.split('"').step_by(2).flat_map(str::chars) {
                match c {
                    '{' => self.0.push(tests),
                    '}' => drop(self.0.pop()),
                    _ => {}
                }
            }
        } else if line.starts_with("if") {
            self.0.push(true);
        } else if line.starts_with("endif") {
            self.0.pop();
        }
        is_conditional
    }
}

/// A package's build script, and the roots of the build dependencies that lie beside it.
pub fn build_scripts(package: &Path) -> Vec<PathBuf> {
    let manifest = |folder: &Path| read_table(&folder.join("Cargo.toml"));
    let Some(own) = manifest(package) else { return Vec::new() };
    let named = own.get("package").and_then(|package| package.get("build")?.as_str());
    let script = package.join(named.unwrap_or("build.rs"));
    if !script.is_file() {
        return Vec::new();
    }
    let inherited = |name: &str| {
        let above = std::iter::successors(Some(package.to_owned()), |folder| Some(folder.join("..")));
        above.take(1 + MOST_LEVELS_UP).find_map(|root| {
            Some(root.join(manifest(&root)?.get("workspace")?.get("dependencies")?.get(name)?.get("path")?.as_str()?))
        })
    };
    let folder = |(name, entry): (&String, &Value)| match entry.get("path") {
        Some(path) => Some(package.join(path.as_str()?)),
        None => entry.get("workspace").and_then(|_| inherited(name)),
    };
    let helpers = own.get("build-dependencies").and_then(Value::as_table).into_iter().flatten().filter_map(folder);
    std::iter::once(script).chain(helpers.map(|folder| folder.join("src/lib.rs"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(text: &str, is_rust: bool) -> (Vec<String>, Settings) {
        let (folder, mut settings) = (Path::new(env!("CARGO_MANIFEST_DIR")), Settings::default());
        settings.read(text, is_rust, folder);
        let relative = |path: &PathBuf| path.strip_prefix(folder).unwrap().display().to_string();
        (settings.folders.iter().map(relative).collect(), settings)
    }

    #[test]
    fn a_build_script_gives_folders_and_what_always_holds() {
        let script = r#"
            build.include("src/kernels").flag("-I../kernels").file("src/flow/a.cu").include("/usr/local/cuda");
            build.define("TILE", "16");
            nvcc.args(["-DFAST", "--default-stream", "per-thread", &format!("-DARCH={arch}")]);
            if debug {
                nvcc.arg("-DCHECKS");
            }
            // nvcc.arg("-DOLD");
        "#;
        let (folders, settings) = settings(script, true);
        assert_eq!(folders, ["src/kernels", "../kernels", "src/flow"]);
        assert_eq!((settings.defines, settings.per_thread_stream), (vec!["TILE=16".into(), "FAST".into()], true));
    }

    #[test]
    fn a_cmake_list_does_too() {
        let list = "include_directories(${CMAKE_SOURCE_DIR}/src)\nif(X)\nadd_definitions(-DA)\nendif()\nadd_definitions(-DB=2)";
        let (folders, settings) = settings(list, false);
        assert_eq!(
            (folders, settings.defines, settings.per_thread_stream),
            (vec!["src".into()], vec!["B=2".into()], false)
        );
    }
}
