//! Writes a hook for each row of `inflight_effects` that a family's `run` function can carry out.

use std::{env, error::Error, fmt::Write, fs, path::PathBuf};

use inflight_effects::{Action, Api, Row, rows};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let libraries = [Api::Blas, Api::Rand, Api::Fft, Api::Solver, Api::Sparse, Api::Dnn, Api::Nccl, Api::OtherLibrary];
    for (file, apis) in [("mpi.rs", &[Api::Mpi][..]), ("driver.rs", &[Api::Driver]), ("libraries.rs", &libraries)] {
        fs::write(out.join(file), hooks(apis.iter().flat_map(|&api| rows(api)).filter(|row| is_generated(row)))?)?;
    }
    Ok(())
}

/// The other rows need no hook, or have one of their own.
fn is_generated(row: &Row) -> bool {
    use Action::*;
    row.parameters.is_some()
        && match row.api {
            Api::Mpi => !matches!(row.action, Rank { .. } | CountRanks { .. } | MakeDatatype { .. }),
            // These are asked for their streams and descriptors.
            Api::Solver | Api::Sparse | Api::Dnn => row.action == Compute,
            Api::Driver => !matches!(row.action, CreateEvent { .. } | Alias { .. }),
            Api::OtherLibrary => row.action == Unmodelled,
            // cuBLAS is asked for the mode.
            _ => !matches!(row.action, SetPointerMode { .. }),
        }
}

/// Exports the hooks, but for those of optional functions, which are listed in `LATE` by their names.
fn hooks<'a>(rows: impl Iterator<Item = &'a Row>) -> Result<String, Box<dyn Error>> {
    let (mut text, mut late) = (String::new(), Vec::new());
    for row in rows {
        let (name, parameters) = (&row.name, row.parameters.as_deref().unwrap_or_default());
        let names = parameters.iter().map(|parameter| parameter.name).collect::<Vec<_>>().join(", ");
        if row.is_optional {
            late.push(format!("Late {{ name: {name:?}, hook: hook!([{name:?}] ({names}) => run) }},\n"));
        } else if row.api == Api::OtherLibrary || parameters.iter().any(|parameter| parameter.float.is_some()) {
            let typed = parameters.iter().map(|it| format!("{}: {}", it.name, it.float.unwrap_or("Word")));
            writeln!(text, "export_typed!({name:?} ({}));", typed.collect::<Vec<_>>().join(", "))?;
        } else {
            // cuBLAS is asked for the stream of a handle.
            let is_passed = row.api == Api::Blas && matches!(row.action, Action::SetStream { .. } | Action::Internal);
            writeln!(text, "export!([{name:?}] ({names}) => {});", if is_passed { "pass" } else { "run" })?;
        }
    }
    if !late.is_empty() {
        late.sort();
        writeln!(text, "const LATE: &[Late] = &[\n{}];", late.concat())?;
    }
    Ok(text)
}
