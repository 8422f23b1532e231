//! Guesses from the source whether a program starts threads. A wrong guess costs a build, or leaves one timeline.

use std::{collections::BTreeSet, fs, path::Path};

use walkdir::{DirEntry, WalkDir};

use super::{Project, Unit, folder, select::is_library};

const SIGNS: [&str; 6] = ["spawn_scoped(", "spawn_blocking(", "rayon::", "tokio::", "ThreadPool", "thread::scope"];

impl Project {
    /// Looks at the units, and at the libraries that they reach by path.
    pub fn starts_threads(&self, units: &[Unit<'_>]) -> bool {
        let mut waiting: Vec<usize> = units.iter().map(|unit| unit.package).collect();
        let mut seen = BTreeSet::new();
        while let Some(index) = waiting.pop() {
            if seen.insert(index) {
                waiting.extend(self.packages[index].dependencies.iter().filter_map(|wanted| self.provider(wanted)));
            }
        }
        seen.into_iter().map(|index| &self.packages[index]).any(|package| {
            let (used, others): (Vec<_>, Vec<_>) = package
                .targets
                .iter()
                .partition(|target| is_library(target) || units.iter().any(|unit| unit.target == *target));
            let is_apart = |entry: &DirEntry| {
                let path = entry.path();
                others.iter().any(|target| target.src_path == path)
                    || path != folder(package) && ["Cargo.toml", "CACHEDIR.TAG"].iter().any(|it| path.join(it).exists())
            };
            let roots: BTreeSet<&Path> = used.iter().filter_map(|it| it.src_path.as_std_path().parent()).collect();
            let entries =
                roots.into_iter().flat_map(|root| WalkDir::new(root).into_iter().filter_entry(|it| !is_apart(it)));
            let mut files = entries.flatten().filter(|entry| entry.path().extension().is_some_and(|it| it == "rs"));
            files.any(|file| fs::read_to_string(file.path()).is_ok_and(|text| has_sign(&text)))
        })
    }
}

/// `Command::spawn` takes no argument.
fn has_sign(text: &str) -> bool {
    SIGNS.iter().any(|sign| text.contains(sign)) || text.split("spawn(").skip(1).any(|rest| !rest.starts_with(')'))
}
