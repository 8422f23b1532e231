//! Doctests, which `cargo test` would run and we cannot.

use std::fs;

use super::{Project, Unit, gated::rust_files};

impl Project {
    /// Whether cargo would run a doctest of these units.
    pub fn selects_doctests(&self, units: &[Unit<'_>]) -> bool {
        let targets = units.iter().flat_map(|unit| &self.packages[unit.package].targets);
        let folders = targets.filter(|target| target.doctest).filter_map(|target| target.src_path.parent());
        self.selection.targets.is_default()
            && folders
                .flat_map(|folder| rust_files(folder.as_ref()))
                .any(|file| fs::read_to_string(file).is_ok_and(|text| has_doctest(&text)))
    }
}

fn has_doctest(text: &str) -> bool {
    let comments =
        text.lines().map(str::trim_start).filter_map(|line| line.strip_prefix("///").or(line.strip_prefix("//!")));
    let fences = comments.filter_map(|comment| comment.trim().strip_prefix("```"));
    let runs = |tag: &str| ["", "rust", "should_panic"].contains(&tag) || tag.starts_with("edition");
    // Every second fence closes a block.
    fences.step_by(2).any(|tags| tags.split([',', ' ']).all(runs))
}

#[cfg(test)]
mod tests {
    use super::has_doctest;

    #[test]
    fn only_a_block_that_runs_is_a_doctest() {
        let block = |tags: &str| format!("/// ```{tags}\n/// solve();\n/// ```\nfn solve() {{}}\n");
        assert_eq!(
            ["", "rust,should_panic", "no_run", "text"].map(|tags| has_doctest(&block(tags))),
            [true, true, false, false]
        );
    }
}
