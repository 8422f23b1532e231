//! Lists the instructions in PTX files that the machine cannot run.
//!
//! `cargo run -p inflight-machine --example unsupported -- FILE.ptx...`

#[expect(dead_code, reason = "this launches nothing")]
#[path = "../tests/support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::error::Error;

use inflight_machine::Module;

fn main() -> Result<(), Box<dyn Error>> {
    let (mut kernels, mut complete) = (0, 0);
    let mut first_uses = BTreeMap::new();
    for path in std::env::args().skip(1) {
        let text = std::fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?;
        let module = Module::load(&text, &support::Device::default()).map_err(|error| format!("{path}: {error}"))?;
        for kernel in module.kernel_names().filter_map(|name| module.kernel(name)) {
            kernels += 1;
            complete += usize::from(kernel.unsupported().next().is_none());
            for (name, place) in kernel.unsupported() {
                first_uses.entry(name.to_owned()).or_insert_with(|| format!("{path}:{}", place.ptx_line));
            }
        }
    }
    first_uses.iter().for_each(|(name, place)| println!("{place}: {name}"));
    println!("{complete} of {kernels} kernels have only supported instructions");
    Ok(())
}
