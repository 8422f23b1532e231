//! Small programs that the runtime is tested and measured on. One launch runs many, as starting ranks is slow.
//!
//! ```text
//! scenarios racy|ordered GROUP...    each race is marked with its rule, and `ordered` cures them all
//! scenarios random SEED [FIRST] END  random programs of streams, events and messages
//! scenarios end HOW                  a race, and then a bad end
//! scenarios load NAME STEPS SIZE     the benchmarks' workloads
//! ```

mod endings;
mod groups;
mod loads;
mod random;
mod rig;

use self::rig::{Result, Rig};

fn main() -> Result {
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Multiple).ok_or("MPI has already started")?;
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let rig = Rig::new(arguments.first() == Some(&"ordered"))?;
    match arguments[..] {
        ["racy" | "ordered", ref names @ ..] => names.iter().try_for_each(|name| groups::run(&rig, name))?,
        ["random", seed, count] => random::run(&rig, seed.parse()?, 0..count.parse()?)?,
        ["random", seed, first, end] => random::run(&rig, seed.parse()?, first.parse()?..end.parse()?)?,
        ["end", how] => endings::run(&rig, how)?,
        ["load", name, steps, size] => loads::run(&rig, name, steps.parse()?, size.parse()?)?,
        _ => return Err("the commands are listed at the top of main.rs".into()),
    }
    drop((rig, universe));
    Ok(())
}
