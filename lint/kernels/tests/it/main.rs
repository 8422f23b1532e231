mod access;
mod gaps;
mod global;
mod host;
mod limits;
mod races;
mod signature;
mod source;

use std::path::Path;

use inflight_kernels::{Compiler, KernelRace, KnownLaunch, Launch, Module, Options, Source};

fn races_of(module: &Module, launches: &dyn Fn(&str) -> Vec<Launch>) -> Vec<KernelRace> {
    let of_kernel = |kernel| launches(kernel).into_iter().map(move |facts| KnownLaunch { module: 0, kernel, facts });
    inflight_kernels::check(&[module], &module.kernels().into_iter().flat_map(of_kernel).collect::<Vec<_>>()).races
}

fn module(text: &str) -> Module {
    module_at(Path::new("test.cu"), text)
}

fn module_at(path: &Path, text: &str) -> Module {
    Module::new(Source::default().file(path, text.into()), Compiler::new(Options::default()))
}
