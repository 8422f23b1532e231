//! Which packages and targets cargo's flags select.

use anyhow::{Result, bail, ensure};
use cargo_metadata::{Package, Target, TargetKind};
use globset::Glob;
use inflight_report::text::did_you_mean;

use super::{Project, features::Features};

/// What the targets are wanted for, which decides those that no flag has to name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Check,
    Run,
    Test,
    /// Whatever can run, for logs that may be of any of it.
    AnyProgram,
}

/// A target in one configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unit<'p> {
    /// Its place in [`Project::packages`].
    pub package: usize,
    pub target: &'p Target,
    /// Whether `cfg(test)` holds.
    pub test: bool,
}

impl Project {
    /// The selected targets, whichever features they need.
    pub(super) fn candidates(&self, purpose: Purpose) -> Result<Vec<Unit<'_>>> {
        let packages = self.selected_packages(purpose)?;
        self.check_target_names(&packages)?;
        let mut units = Vec::new();
        for &package in &packages {
            for (target, test) in self.packages[package].targets.iter().flat_map(|one| [(one, false), (one, true)]) {
                units.extend(Some(Unit { package, target, test }).filter(|unit| self.selects(unit, purpose)));
            }
        }
        Ok(units)
    }

    /// The selected targets, without those that need a feature which is off.
    pub fn units(&self, purpose: Purpose) -> Result<Vec<Unit<'_>>> {
        let mut units = self.candidates(purpose)?;
        let features = Features::resolve(self, &units)?;
        let lacks = |unit: &Unit<'_>| {
            let mut required = unit.target.required_features.iter();
            required.find(|name| !name.contains('/') && !features.of(unit.package).contains(name)).cloned()
        };
        for unit in units.iter().filter(|unit| self.is_named(unit.target)) {
            if let Some(feature) = lacks(unit) {
                bail!("the target `{}` needs `--features {feature}`", unit.target.name);
            }
        }
        units.retain(|unit| lacks(unit).is_none());
        if purpose == Purpose::Run {
            self.check_programs(&units)?;
        }
        Ok(units)
    }

    /// Whether the units' packages have programs that were not asked for.
    pub fn leaves_out_programs(&self, units: &[Unit<'_>], purpose: Purpose) -> bool {
        let targets = units.iter().flat_map(|unit| &self.packages[unit.package].targets);
        let mut programs = targets.filter(|target| !is_library(target) && !target.is_custom_build());
        let is_whole = purpose == Purpose::Check && self.selection.targets.is_default();
        !is_whole && programs.any(|target| units.iter().all(|unit| unit.target != target))
    }

    /// Whether no flag and no folder narrows a lint to a part of the workspace.
    pub fn checks_everything(&self, purpose: Purpose) -> bool {
        let selection = &self.selection;
        purpose == Purpose::Check
            && (selection.workspace || self.here == self.root && selection.package.is_empty())
            && selection.exclude.is_empty()
    }

    /// Several programs run one after the other, but only if flags ask for that.
    fn check_programs(&self, units: &[Unit<'_>]) -> Result<()> {
        ensure!(
            !self.selection.targets.names_tests(),
            "`run` runs binaries and examples; `test` runs the other targets"
        );
        ensure!(
            !units.is_empty(),
            "there is no binary to run; name an `--example`, or use `test` or `confirm --tests`"
        );
        let names: Vec<&str> = units.iter().map(|unit| unit.target.name.as_str()).collect();
        ensure!(
            names.len() == 1 || !self.selection.targets.is_default(),
            "choose a binary with `--bin NAME`, or all of them with `--bins`\nthe binaries are: {}",
            names.join(", ")
        );
        Ok(())
    }

    /// Cargo's choice, except that a lint at the root of a workspace takes in all of it.
    fn selected_packages(&self, purpose: Purpose) -> Result<Vec<usize>> {
        let (selection, members) = (&self.selection, &self.packages[..self.members]);
        for spec in selection.package.iter().filter(|spec| !self.packages.iter().any(|one| names(spec, one))) {
            let hint = did_you_mean(spec, members.iter().map(|package| package.name.as_str()));
            ensure!(selection.workspace, "the workspace has no package `{spec}`{hint}");
        }
        let named = |specs: &[String], index: usize| specs.iter().any(|spec| names(spec, &self.packages[index]));
        let lints_root = matches!(purpose, Purpose::Check | Purpose::AnyProgram) && self.here == self.root;
        let mut packages: Vec<usize> = if selection.workspace || lints_root && selection.package.is_empty() {
            (0..self.members).collect()
        } else if selection.package.is_empty() {
            self.default_members.clone()
        } else {
            (0..self.packages.len()).filter(|&index| named(&selection.package, index)).collect()
        };
        packages.retain(|&index| !named(&selection.exclude, index));
        Ok(packages)
    }

    fn check_target_names(&self, packages: &[usize]) -> Result<()> {
        let flags = &self.selection.targets;
        for (kind, given) in [
            (TargetKind::Bin, &flags.bin),
            (TargetKind::Example, &flags.example),
            (TargetKind::Test, &flags.test),
            (TargetKind::Bench, &flags.bench),
        ] {
            let targets = packages.iter().flat_map(|&index| &self.packages[index].targets);
            let known: Vec<&str> = targets.filter(|one| one.kind.contains(&kind)).map(|one| &*one.name).collect();
            if let Some(name) = given.iter().find(|pattern| !known.iter().any(|name| fits(pattern, name))) {
                bail!("there is no {kind} target named `{name}`{}", did_you_mean(name, known));
            }
        }
        Ok(())
    }

    pub(super) fn is_named(&self, target: &Target) -> bool {
        self.names_for(target).contains(&target.name)
    }

    /// The names that the flags give for a target's kind.
    fn names_for(&self, target: &Target) -> &[String] {
        let flags = &self.selection.targets;
        match target.kind.first() {
            Some(TargetKind::Bin) => &flags.bin,
            Some(TargetKind::Example) => &flags.example,
            Some(TargetKind::Test) => &flags.test,
            Some(TargetKind::Bench) => &flags.bench,
            _ => &[],
        }
    }

    fn selects(&self, unit: &Unit<'_>, purpose: Purpose) -> bool {
        let (flags, target) = (&self.selection.targets, unit.target);
        let always_test = target.is_test() || target.is_bench();
        if target.is_custom_build() {
            return false;
        }
        if flags.is_default() {
            let default_run = self.packages[unit.package].default_run.as_ref();
            return match purpose {
                Purpose::Check => !unit.test && (target.is_bin() || is_library(target)),
                Purpose::Run => !unit.test && target.is_bin() && default_run.is_none_or(|name| *name == target.name),
                Purpose::Test => unit.test && target.test,
                Purpose::AnyProgram if unit.test => target.test || always_test,
                Purpose::AnyProgram => target.is_bin() || target.is_example(),
            };
        }
        let is_named = self.names_for(target).iter().any(|pattern| fits(pattern, &target.name))
            || flags.all_targets
            || flags.lib && is_library(target)
            || flags.bins && target.is_bin()
            || flags.examples && target.is_example()
            || flags.benches && target.is_bench();
        is_named && unit.test == (always_test || purpose == Purpose::Test)
            || (flags.tests || flags.all_targets) && unit.test && target.test
    }
}

pub(super) fn is_library(target: &Target) -> bool {
    use TargetKind::{CDyLib, DyLib, Lib, RLib, StaticLib};
    target.kind.iter().any(|kind| matches!(kind, Lib | RLib | DyLib | CDyLib | StaticLib))
}

/// Whether a package specification, such as `solver`, `solver@1.2` or `solver-*`, names this package.
fn names(spec: &str, package: &Package) -> bool {
    let (name, version) = spec.split_once('@').unwrap_or((spec, ""));
    spec == package.id.repr || fits(name, &package.name) && package.version.to_string().starts_with(version)
}

fn fits(pattern: &str, name: &str) -> bool {
    pattern == name
        || pattern.contains(['*', '?', '['])
            && Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(name))
}
