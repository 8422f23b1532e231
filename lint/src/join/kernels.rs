//! Joins a warning inside a kernel with the launches of that kernel.

use std::{collections::BTreeSet, path::Path};

use inflight_launch::{KernelLaunch, Merged, Reached};
use inflight_report::{Finding, Location, Role, Rule, source::SourceCache};

/// The kernels among those that ran in which the lint suspects a race.
pub fn kernels_of(warnings: &[Finding], reached: &Reached) -> BTreeSet<String> {
    let mut sources = SourceCache::new(Path::new(""));
    let suspects: Vec<Suspect> = warnings.iter().filter_map(|warning| Suspect::new(warning, &mut sources)).collect();
    let launches = reached.kernels.iter().filter(|launch| suspects.iter().any(|suspect| suspect.is_in(launch)));
    launches.map(|launch| launch.name.clone()).collect()
}

/// The code of a warning of a race between a kernel's threads.
pub struct Suspect {
    is_in_global_memory: bool,
    places: Vec<Location>,
    /// The kernel that it stands in or is called from; `None` in a device function that no known kernel calls.
    kernel: Option<String>,
    /// The racing line, as [`words`] has it.
    line: String,
}

impl Suspect {
    pub fn new(warning: &Finding, sources: &mut SourceCache) -> Option<Self> {
        let is_in_global_memory = warning.rule == Rule::GlobalMemoryRace;
        let first =
            warning.locations.first().filter(|_| is_in_global_memory || warning.rule == Rule::SharedMemoryRace)?;
        let line = sources.get(&first.file).and_then(|file| file.line(first.line).map(words)).unwrap_or_default();
        let kernel = warning.primary_chain().into_iter().find_map(|place| {
            let file = sources.get(&place.file)?;
            enclosing_kernel(&file.text()[..file.span(place)?.start])
        });
        let places = warning.locations.iter().filter(|place| matches!(place.role, Role::Primary | Role::Other));
        Some(Self { is_in_global_memory, places: places.cloned().collect(), kernel, line })
    }

    /// How many lines a race shares with this warning, if it is in the same kernel. One missing barrier makes many
    /// pairs of lines race, and lint and run need not pick the same.
    pub fn shared_lines(&self, race: &Finding, merged: &Merged) -> Option<usize> {
        let has = |place: &&Location| {
            race.locations.iter().any(|theirs| theirs.file == place.file && place.lines().contains(&theirs.line))
        };
        let is_launched_at = |launch: &KernelLaunch| {
            let here = |site: &inflight_launch::CallSite| {
                race.locations.iter().any(|at| at.file == site.file && at.line == site.line)
            };
            launch.chain.iter().all(here) && race.message.contains(&format!("`{}`", launch.name))
        };
        let shared = self.places.iter().filter(has).count();
        (shared > 0 || self.launches(merged).any(is_launched_at)).then_some(shared)
    }

    /// Whether it ran where its shared memory was watched.
    pub fn was_checked(&self, reached: &Reached) -> bool {
        reached.kernels.iter().any(|launch| launch.racechecked && self.is_in(launch))
    }

    pub fn why_unchecked(&self, merged: &Merged) -> Option<String> {
        let is_unchecked = self.launches(merged).next().is_some() && self.launches(merged).all(|one| !one.racechecked);
        let reason = match self.is_in_global_memory {
            true => "the kernel ran, but only the simulator sees races in global memory",
            false => "the kernel ran, but on a GPU only a pass with `--racecheck` sees shared memory",
        };
        is_unchecked.then(|| reason.into())
    }

    fn launches<'a>(&'a self, merged: &'a Merged) -> impl Iterator<Item = &'a KernelLaunch> {
        merged.reached.values().flat_map(|reached| &reached.kernels).filter(|launch| self.is_in(launch))
    }

    fn is_in(&self, launch: &KernelLaunch) -> bool {
        match &self.kernel {
            // C++ puts a name's length before it.
            Some(name) if launch.name.starts_with("_Z") => launch.name.contains(&format!("{}{name}", name.len())),
            Some(name) => launch.name == *name,
            None => launch.source.as_deref().is_some_and(|source| words(source).contains(&self.line)),
        }
    }
}

/// Without spacing, and the punctuation that a string literal adds to a line.
fn words(code: &str) -> String {
    code.chars().filter(|c| c.is_alphanumeric()).collect()
}

/// The name of the kernel whose body `before` ends in. A name that `format!` or a macro puts together is unknown.
fn enclosing_kernel(before: &str) -> Option<String> {
    let (_, definition) = before.rsplit_once("__global__")?;
    if definition.contains("__device__") {
        return None;
    }
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let names = definition.split('(').map(|text| text.split_whitespace().last().unwrap_or_default());
    let name = names.into_iter().find(|name| !name.starts_with("__"))?;
    name.chars().all(is_name).then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::enclosing_kernel;

    #[test]
    fn a_kernel_is_named_by_its_definition() {
        let name = |text| enclosing_kernel(text).unwrap_or_default();
        assert_eq!(name("__global__ void a() {}\nextern \"C\" __global__ void sum (float *x) { f("), "sum");
        assert_eq!(name("__global__ void __launch_bounds__(256) scan(int n) {"), "scan");
        assert_eq!(name("__global__ void a() {} __device__ void helper() {"), "");
        assert_eq!(name("__global__ void sum_{suffix}(float *x) {{"), "");
    }
}
