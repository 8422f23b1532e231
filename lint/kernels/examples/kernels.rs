//! Prints what the crate makes of CUDA code: `cargo run -p inflight-kernels --example kernels -- [-v] PATH... [@NAME...]`
//!
//! The files in the folders are read as one program. `-v` lists the kernels, and `@NAME` tells what a C function does.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use inflight_kernels::{Compiler, HostCode, Module, Options, Source};

fn files(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let below = path.read_dir()?.map(|entry| files(&entry?.path())).collect::<Result<Vec<_>, _>>()?;
    let mut all = below.concat();
    all.sort();
    Ok(all)
}

fn main() -> std::io::Result<()> {
    let (options, paths): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word.starts_with(['-', '@']));
    let all = paths.iter().map(|path| files(Path::new(path))).collect::<Result<Vec<_>, _>>()?.concat();
    let compiler = Compiler::new(Options { headers: all.clone(), ..Options::default() });
    let mut modules = Vec::new();
    for path in all.iter().filter(|path| path.extension().is_some_and(|it| it == "cu" || it == "cpp")) {
        let source = Source::default().file(path, std::fs::read_to_string(path)?.into());
        let module = Arc::new(Module::new(source, compiler.clone()));
        for kernel in options.iter().filter(|option| *option == "-v").flat_map(|_| module.kernels()) {
            let parameters = module.parameters(kernel).into_iter().flatten();
            let parameters: Vec<_> = parameters.map(|it| format!("{}: {:?}", it.name, it.access)).collect();
            println!("{kernel}({})", parameters.join(", "));
        }
        modules.push(module);
    }
    let verdict = inflight_kernels::check(&modules.iter().map(Arc::as_ref).collect::<Vec<_>>(), &[]);
    for race in verdict.races {
        println!("race: {} ({})", race.finding.message, race.finding.notes[0]);
        for place in race.finding.locations {
            println!("    {}:{}: {}", place.file.display(), place.line, place.label);
        }
    }
    for (place, reason) in verdict.gaps {
        println!("gap: {}:{}: {reason}", place.file.display(), place.line);
    }
    let host = HostCode::new(modules);
    for name in options.iter().filter_map(|option| option.strip_prefix('@')) {
        let Some(launcher) = host.launcher(name) else { continue };
        println!("{name}: returns {:?}, stores {:?}", launcher.returns, launcher.stores);
        for step in &launcher.steps {
            println!("    {} {:?}", if step.is_certain { "always" } else { "maybe" }, step.action);
        }
    }
    Ok(())
}
