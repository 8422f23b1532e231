//! Finds the features whose `cfg` stands before CUDA or MPI code. It goes by the words in that code: a feature too many
//! costs only time, as the lint also reads the project without it.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use walkdir::WalkDir;

/// Whether the name of a package, a feature or an item speaks of CUDA or MPI.
pub(super) fn is_gpu_name(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    let is_driver_call = name.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    is_driver_call
        || ["cuda", "cublas", "cudnn", "cufft", "nccl", "nvrtc"].iter().any(|part| lower.contains(part))
        || lower.split(['-', '_']).any(|word| ["mpi", "cust", "gpu", "nvidia"].contains(&word))
}

/// Words that mean GPU work in a file that has some.
fn is_work(name: &str) -> bool {
    ["stream", "sync", "memcpy", "launch", "world", "comm"].iter().any(|part| name.to_ascii_lowercase().contains(part))
}

fn mentions_gpu(text: &str) -> bool {
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_')).any(is_gpu_name)
}

pub(super) fn rust_files(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let is_source = |entry: &walkdir::DirEntry| {
        let is_other_tree =
            || ["Cargo.toml", "CACHEDIR.TAG", "HEAD"].iter().any(|name| entry.path().join(name).exists());
        entry.depth() == 0 || !(entry.file_type().is_dir() && is_other_tree())
    };
    let paths = WalkDir::new(dir).into_iter().filter_entry(is_source).flatten().map(walkdir::DirEntry::into_path);
    paths.filter(|path| path.extension().is_some_and(|ending| ending == "rs") && path.is_file())
}

/// Whether a module's file, or one in the module's folder, has such code.
pub(super) fn has_gpu_code(file: &Path) -> bool {
    let folder = if file.ends_with("main.rs") { file.with_file_name("") } else { file.with_extension("") };
    let mut files = Some(file.to_owned()).filter(|file| file.is_file()).into_iter().chain(rust_files(&folder));
    files.any(|file| fs::read_to_string(file).is_ok_and(|text| mentions_gpu(&text)))
}

/// Those of `candidates` that gate such code in the crates with these root files.
pub(super) fn features<'a>(roots: impl Iterator<Item = &'a Path>, mut candidates: BTreeSet<&'a str>) -> Vec<&'a str> {
    let folders: BTreeSet<&Path> = roots.filter_map(Path::parent).collect();
    let mut found = Vec::new();
    for path in folders.into_iter().flat_map(rust_files).collect::<BTreeSet<_>>() {
        // The lint reports a file that cannot be read or parsed.
        let text = fs::read_to_string(&path).unwrap_or_default();
        if candidates.iter().any(|name| text.contains(&format!("\"{name}\""))) {
            let file = File { path: &path, has_gpu_code: mentions_gpu(&text) };
            let gating = file.gating(text.trim_start_matches('\u{feff}').parse().unwrap_or_default());
            found.extend(gating.iter().filter_map(|name| candidates.take(name.as_str())));
        }
    }
    found
}

struct File<'a> {
    path: &'a Path,
    has_gpu_code: bool,
}

impl File<'_> {
    fn gating(&self, tokens: TokenStream) -> Vec<String> {
        let (mut gating, mut streams) = (Vec::new(), vec![tokens]);
        while let Some(stream) = streams.pop() {
            let tokens: Vec<TokenTree> = stream.into_iter().collect();
            for (at, token) in tokens.iter().enumerate() {
                let TokenTree::Group(group) = token else { continue };
                let inside: Vec<TokenTree> = group.stream().into_iter().take(2).collect();
                let (features, is_gpu_code) = match (&tokens[..at], &inside[..]) {
                    ([.., mark], [name, TokenTree::Group(condition)])
                        if is(name, "cfg") && group.delimiter() == Delimiter::Bracket =>
                    {
                        let is_gpu_code = if is(mark, "!") {
                            self.has_gpu_code
                        } else {
                            self.is_gpu_code(gated(&tokens[at + 1..]), &tokens)
                        };
                        (required(condition.stream()), is_gpu_code)
                    }
                    ([.., name, mark], _) if is(name, "cfg") && is(mark, "!") => {
                        (required(group.stream()), self.has_gpu_code)
                    }
                    _ => {
                        streams.push(group.stream());
                        continue;
                    }
                };
                gating.extend(features.into_iter().filter(|name| is_gpu_code || is_gpu_name(name)));
            }
        }
        gating
    }

    /// A statement counts if the block around it does such work, whatever its own words are.
    fn is_gpu_code(&self, code: &[TokenTree], block: &[TokenTree]) -> bool {
        const ITEMS: [&str; 14] = [
            "#", "pub", "use", "mod", "fn", "impl", "struct", "enum", "trait", "type", "const", "static", "extern",
            "async",
        ];
        let is_statement = code.first().is_some_and(|first| !ITEMS.iter().any(|item| is(first, item)))
            && code.last().is_some_and(|last| !is(last, ","))
            && !code.iter().take(4).any(|token| is(token, "!"));
        let speaks_of_gpu = |name: &String| is_gpu_name(name) || self.has_gpu_code && is_work(name);
        names(if is_statement && self.has_gpu_code { block } else { code }).iter().any(speaks_of_gpu)
            || self.is_gpu_module(code)
    }

    fn is_gpu_module(&self, code: &[TokenTree]) -> bool {
        let [.., keyword, name, end] = code else { return false };
        let file = || format!("{}.rs", name.to_string().trim_start_matches("r#"));
        is(keyword, "mod")
            && is(end, ";")
            && [self.path.with_file_name(file()), self.path.with_extension("").join(file())]
                .iter()
                .any(|file| has_gpu_code(file))
    }
}

fn is(token: &TokenTree, text: &str) -> bool {
    match token {
        TokenTree::Ident(name) => name == text,
        TokenTree::Punct(mark) => text.chars().eq([mark.as_char()]),
        _ => false,
    }
}

/// The item, statement or field at the start of these tokens.
fn gated(tokens: &[TokenTree]) -> &[TokenTree] {
    let is_item = tokens.iter().take(8).any(|token| ["fn", "impl", "let"].iter().any(|word| is(token, word)));
    let ends = |token: &TokenTree| match token {
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        _ => is(token, ";") || is(token, ",") && !is_item,
    };
    &tokens[..tokens.iter().position(ends).map_or(tokens.len(), |last| last + 1)]
}

fn names(code: &[TokenTree]) -> Vec<String> {
    let (mut names, mut tokens) = (Vec::new(), code.to_vec());
    while let Some(token) = tokens.pop() {
        match token {
            TokenTree::Group(group) => tokens.extend(group.stream()),
            TokenTree::Ident(name) => names.push(name.to_string()),
            _ => {}
        }
    }
    names
}

/// The features that help a condition to hold: those outside any `not`.
fn required(condition: TokenStream) -> Vec<String> {
    let (mut features, mut streams) = (Vec::new(), vec![condition]);
    while let Some(stream) = streams.pop() {
        let tokens: Vec<TokenTree> = stream.into_iter().collect();
        for at in 0..tokens.len() {
            match &tokens[at..] {
                [key, _, TokenTree::Literal(name), ..] if is(key, "feature") => {
                    features.push(name.to_string().replace('"', ""))
                }
                [operator, TokenTree::Group(group), ..] if !is(operator, "not") => streams.push(group.stream()),
                _ => {}
            }
        }
    }
    features
}
