//! Cargo's own flags, which mean what they mean there.

use std::{ffi::OsString, path::PathBuf};

use clap::Args;

/// Which packages, features and targets a command is about.
#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Cargo's selection")]
pub struct Selection {
    /// The path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    pub manifest_path: Option<PathBuf>,
    /// Only this package
    #[arg(short, long, value_name = "SPEC")]
    pub package: Vec<String>,
    /// Every package of the workspace
    #[arg(long, alias = "all")]
    pub workspace: bool,
    /// All but this package
    #[arg(long, value_name = "SPEC")]
    pub exclude: Vec<String>,
    /// The features to enable, separated by spaces or commas
    #[arg(short = 'F', long)]
    pub features: Vec<String>,
    /// Enable every feature
    #[arg(long)]
    pub all_features: bool,
    /// Do not enable the `default` feature
    #[arg(long)]
    pub no_default_features: bool,
    #[command(flatten)]
    pub targets: Targets,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Args)]
pub struct Targets {
    /// The library
    #[arg(long)]
    pub lib: bool,
    /// This binary
    #[arg(long, value_name = "NAME")]
    pub bin: Vec<String>,
    /// Every binary
    #[arg(long)]
    pub bins: bool,
    /// This example
    #[arg(long, value_name = "NAME")]
    pub example: Vec<String>,
    /// Every example
    #[arg(long)]
    pub examples: bool,
    /// This integration test
    #[arg(long, value_name = "NAME")]
    pub test: Vec<String>,
    /// Every unit and integration test
    #[arg(long)]
    pub tests: bool,
    /// This benchmark
    #[arg(long, value_name = "NAME")]
    pub bench: Vec<String>,
    /// Every benchmark
    #[arg(long)]
    pub benches: bool,
    /// All of these
    #[arg(long)]
    pub all_targets: bool,
}

impl Targets {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// Whether these flags name anything that only `cargo test` can run.
    pub fn names_tests(&self) -> bool {
        self.lib || self.tests || self.benches || self.all_targets || !self.test.is_empty() || !self.bench.is_empty()
    }
}

/// How cargo builds.
#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Cargo's build")]
pub struct BuildFlags {
    /// Build with the release profile
    #[arg(short, long, conflicts_with = "profile")]
    pub release: bool,
    /// Build with this profile
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// Build for this target
    #[arg(long, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// The folder for what is built
    #[arg(long, value_name = "DIR")]
    pub target_dir: Option<PathBuf>,
    /// How many jobs to build with
    #[arg(short, long, value_name = "N", allow_negative_numbers = true)]
    jobs: Option<String>,
    /// Override a setting of cargo's
    #[arg(long, value_name = "KEY=VALUE|PATH")]
    pub config: Vec<String>,
    /// Leave Cargo.lock as it is
    #[arg(long)]
    locked: bool,
    /// Use no network
    #[arg(long)]
    offline: bool,
    /// Both --locked and --offline
    #[arg(long)]
    frozen: bool,
    #[arg(long, hide = true)]
    ignore_rust_version: bool,
    #[arg(long, hide = true)]
    timings: bool,
    #[arg(short = 'Z', hide = true)]
    unstable: Vec<String>,
    /// rust-analyzer passes this.
    #[arg(long, hide = true)]
    keep_going: bool,
    /// Every test runs in any case.
    #[arg(long, hide = true)]
    no_fail_fast: bool,
}

impl Selection {
    pub fn feature_names(&self) -> impl Iterator<Item = &str> {
        self.features.iter().flat_map(|list| list.split([' ', ','])).filter(|name| !name.is_empty())
    }

    /// The flags as cargo takes them.
    pub fn words(&self) -> Vec<OsString> {
        let Targets { lib, bin, bins, example, examples, test, tests, bench, benches, all_targets } = &self.targets;
        let mut words = switches([
            ("--workspace", self.workspace),
            ("--all-features", self.all_features),
            ("--no-default-features", self.no_default_features),
            ("--lib", *lib),
            ("--bins", *bins),
            ("--examples", *examples),
            ("--tests", *tests),
            ("--benches", *benches),
            ("--all-targets", *all_targets),
        ]);
        words.extend(valued("--manifest-path", &self.manifest_path));
        words.extend(valued("--package", &self.package));
        words.extend(valued("--exclude", &self.exclude));
        words.extend(valued("--features", &self.features));
        for (flag, names) in [("--bin", bin), ("--example", example), ("--test", test), ("--bench", bench)] {
            words.extend(valued(flag, names));
        }
        words
    }
}

impl BuildFlags {
    /// The flags as cargo takes them, but for `--config`.
    pub fn words(&self) -> Vec<OsString> {
        let mut words = switches([
            ("--release", self.release),
            ("--locked", self.locked),
            ("--offline", self.offline),
            ("--frozen", self.frozen),
            ("--ignore-rust-version", self.ignore_rust_version),
            ("--timings", self.timings),
        ]);
        for (flag, value) in [("--profile", &self.profile), ("--target", &self.target), ("--jobs", &self.jobs)] {
            words.extend(valued(flag, value));
        }
        words.extend(valued("--target-dir", &self.target_dir));
        words.extend(valued("-Z", &self.unstable));
        words
    }
}

fn switches<const N: usize>(flags: [(&str, bool); N]) -> Vec<OsString> {
    flags.into_iter().filter(|&(_, given)| given).map(|(flag, _)| flag.into()).collect()
}

fn valued(flag: &str, values: impl IntoIterator<Item: Into<OsString>>) -> impl Iterator<Item = OsString> {
    values.into_iter().flat_map(move |value| [flag.into(), value.into()])
}
