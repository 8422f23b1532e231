mod access;
mod host;
mod limits;
mod races;
mod source;

use std::path::Path;

use inflight_kernels::{Compiler, Module, Options, Source};

fn module(text: &str) -> Module {
    module_at(Path::new("test.cu"), text)
}

fn module_at(path: &Path, text: &str) -> Module {
    Module::new(Source::default().file(path, text.into()), Compiler::new(Options::default()))
}
