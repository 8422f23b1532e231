//! Chooses the CUDA texts to check.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::{
    Kernels, file_text,
    package::{HEADERS, Strays},
};
use crate::{
    input::Input,
    program::Tree,
    source::{Piece, Span, Text, is_cuda_file, real_path, walk},
};

/// Tells apart the places that texts come from.
fn origin(piece: &Piece) -> Piece {
    match piece {
        Piece::Format(span, _) => Piece::Literal(*span),
        Piece::File(path) => Piece::File(real_path(path).into()),
        other => other.clone(),
    }
}

impl Kernels<'_> {
    /// Reads the `.cu` files of the packages ahead, which needs nothing of the Rust code's meaning.
    pub fn read_files(&self, input: &Input) {
        let texts = self.cuda_files(input).par_iter().map(|path| file_text(path));
        texts.filter(|text| self.home_of(text).is_some()).for_each(|text| _ = self.module(&text, None).headers());
    }

    /// Those that the program was seen to compile, then the other literals and `.cu` files.
    pub(super) fn texts(&self, input: &Input, strays: Vec<PathBuf>) -> Vec<Text> {
        let mut texts: Vec<_> = self.launched.entries().into_iter().map(|(text, ())| text).collect();
        texts.sort_by_cached_key(|text| text.iter().map(|piece| self.order_of(piece)).collect::<Vec<_>>());
        let mut seen: FxHashSet<_> = texts.iter().flat_map(|text| text.iter().map(origin)).collect();
        let literals = self.selected_trees(input).into_iter().flat_map(|tree| &tree.file.kernels);
        let mut literals: Vec<_> = literals.map(|span| self.standalone(*span)).collect();
        literals.sort_by_cached_key(|piece| self.order_of(piece));
        let files = self.cuda_files(input).iter().cloned().chain(strays);
        let pieces = literals.into_iter().chain(files.map(|path| Piece::File(path.into())));
        texts.extend(pieces.filter(|piece| seen.insert(origin(piece))).map(|piece| [piece].into()));
        texts
    }

    /// The `.cuh` files with a kernel that none of `texts` is or includes.
    pub(super) fn lone_headers(&self, input: &Input, texts: &[Text]) -> Vec<Text> {
        let mut headers = self.files(input, "cuh");
        if !headers.is_empty() {
            let modules: Vec<_> = texts.iter().map(|text| self.module(text, None)).collect();
            let included: FxHashSet<_> = modules.iter().flat_map(|module| module.headers()).collect();
            let included = included.into_iter().map(|path| Piece::File(real_path(path).into()));
            let seen: FxHashSet<_> = texts.iter().flat_map(|text| text.iter().map(origin)).chain(included).collect();
            headers.retain(|path| !seen.contains(&Piece::File(real_path(path).into())));
            headers.retain(|path| self.sources.load(path).is_some_and(|file| file.text.contains("__global__")));
        }
        headers.iter().map(|path| file_text(path)).collect()
    }

    /// An order that is the same in each run.
    fn order_of(&self, piece: &Piece) -> (PathBuf, u32) {
        match piece {
            Piece::Plain(text) => (text.as_str().into(), 0),
            Piece::Literal(span) | Piece::Format(span, _) => (self.sources.file(span.file).path.clone(), span.start),
            Piece::File(path) => (path.to_path_buf(), 0),
        }
    }

    /// The selected crates that cargo has described, and not the paths.
    fn whole_crates(&self, input: &Input) -> impl Iterator<Item = usize> {
        (0..input.crates.len()).filter(|&krate| self.forest.crates[krate].selected)
    }

    fn selected_trees(&self, input: &Input) -> Vec<&Tree> {
        let crates = self.forest.trees.iter().enumerate().filter(|(krate, _)| self.forest.crates[*krate].selected);
        let trees = crates.flat_map(|(krate, root)| root.iter().flat_map(Tree::all).map(move |tree| (krate, tree)));
        let mut seen = FxHashSet::default();
        let is_checked = |&(krate, tree): &(usize, &Tree)| {
            (krate < input.crates.len() || self.forest.listed.contains(&tree.id)) && seen.insert(tree.id)
        };
        trees.filter(is_checked).map(|(_, tree)| tree).collect()
    }

    fn cuda_files(&self, input: &Input) -> &[PathBuf] {
        self.cuda_files.get_or_init(|| self.files(input, "cu"))
    }

    /// The files with an extension that the paths name or hold, and those of the selected packages.
    fn files(&self, input: &Input, extension: &str) -> Vec<PathBuf> {
        let named = |path: &PathBuf| match path.is_dir() {
            true => walk(path, &[extension]),
            false => Vec::from_iter((extension == "cu" && is_cuda_file(path)).then(|| path.clone())),
        };
        let mut files: Vec<_> = input.paths.iter().flat_map(named).collect();
        let (mut folders, trees) = (FxHashSet::default(), self.selected_trees(input));
        for package in self.whole_crates(input).map(|krate| self.package(krate)).filter(|it| folders.insert(it.folder))
        {
            let is_wanted = |path: &&PathBuf| !input.skips_unnamed_kernels || self.is_named(&trees, path);
            files.extend(package.files(&[extension]).filter(is_wanted).cloned());
        }
        files
    }

    fn is_named(&self, trees: &[&Tree], file: &Path) -> bool {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let spellings = [format!("\"{name}\""), format!("/{name}\"")];
        let names = |tree: &&Tree| spellings.iter().any(|text| self.sources.file(tree.id).text.contains(text));
        trees.iter().any(names)
    }

    /// The `.cu` files that lie in the workspace but in none of its members, and the headers that they may use.
    ///
    /// One in no package counts if a string of the selected code has its name: a script builds it, and the program loads the
    /// result.
    pub(super) fn files_of_workspace(&self, input: &Input) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let Some(krate) = self.whole_crates(input).next() else { return Default::default() };
        let Strays { root, mut files, packages } = Strays::around(self.package(krate).folder);
        if !files.is_empty() {
            let texts: Vec<_> =
                self.selected_trees(input).iter().map(|it| self.sources.file(it.id).text.clone()).collect();
            let strings = texts.iter().flat_map(|text| text.split('"')).filter(|part| !part.contains([' ', '\n']));
            let words: FxHashSet<_> = strings.flat_map(|string| string.split(['/', '.'])).collect();
            files.retain(|path| {
                path.file_stem().and_then(|stem| stem.to_str()).is_some_and(|stem| words.contains(stem))
            });
        }
        let is_member = |folder: PathBuf| self.packages.values().any(|package| package.real_folder() == folder);
        let unlisted = packages.iter().filter(|folder| input.is_whole_workspace && !is_member(real_path(folder)));
        files.extend(unlisted.flat_map(|folder| walk(folder, &["cu"])));
        let headers = if files.is_empty() { Vec::new() } else { walk(&root, HEADERS) };
        (files, headers)
    }

    /// A literal that doubles its braces is a template.
    fn standalone(&self, span: Span) -> Piece {
        let file = self.sources.file(span.file);
        let text = file.text.get(span.range()).unwrap_or_default();
        if text.contains(") {{") || text.contains(")\n{{") {
            Piece::Format(span, Vec::new())
        } else {
            Piece::Literal(span)
        }
    }
}
