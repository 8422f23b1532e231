//! Times the lint against baselines in the same run. Each measurement is a process of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use inflight_analysis::Input;

use crate::{crates, history};

/// The command by which this program measures itself.
pub const CHILD: &str = "measure";
const ROUNDS: usize = 15;
const COPIES: usize = 10;

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    /// The CPU seconds and the peak megabytes, if it is one process that has measured itself.
    usage: Option<(f64, f64)>,
}

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2} s", self.seconds)?;
        self.usage.iter().try_for_each(|(cpu, megabytes)| write!(f, ", {cpu:.2} s of CPU, {megabytes:.0} MB"))
    }
}

struct Runs {
    median: Cost,
    fastest: f64,
}

impl Runs {
    /// The medians count. On a shared machine, a task that needs one quiet core has its best case far more often than one
    /// that needs two.
    fn against(&self, other: &Self) -> String {
        let ratios = [self.median.seconds / other.median.seconds, self.fastest / other.fastest];
        format!("{:.2} ({:.2} for the fastest runs)", ratios[0], ratios[1])
    }
}

pub fn on_corpus() -> Result<()> {
    let folders: Vec<_> = crates::first_group()?.into_iter().map(|krate| krate.folder).collect();
    let [parse, lint] = in_turns(ROUNDS, [&|| measure("parse", &folders), &|| measure("lint", &folders)])?;
    println!("syn alone, one thread: {}\nthe lint: {}\nratio: {}", parse.median, lint.median, lint.against(&parse));

    let scratch = tempfile::tempdir()?;
    let mut copies = Vec::new();
    for folder in folders.iter().cycle().take(COPIES * folders.len()) {
        copies.push(scratch.path().join(copies.len().to_string()));
        crates::copy(folder, &copies[copies.len() - 1])?;
    }
    // A short run can fall into a quiet moment, and a long one cannot. So both sides do the same amount of work.
    let one_by_one = || {
        let runs = copies.chunks(folders.len()).map(|copy| measure("lint", copy)).collect::<Result<Vec<_>>>()?;
        Ok(Cost { seconds: runs.iter().map(|run| run.seconds).sum::<f64>() / COPIES as f64, usage: None })
    };
    let [small, large] = in_turns(3, [&one_by_one, &|| measure("lint", &copies)])?;
    println!("one copy, on average: {}", small.median);
    println!("{COPIES} times the code: {}\nratio: {}", large.median, large.against(&small));
    Ok(())
}

/// The whole command, `cargo metadata` and the CUDA C++ included, against parsing the Rust files.
pub fn on_repositories(clones: &Path) -> Result<()> {
    for head in history::heads()? {
        let tree = head.tree(clones, "")?;
        let command = || {
            let start = Instant::now();
            tree.check()?.output()?;
            Ok(Cost { seconds: start.elapsed().as_secs_f64(), usage: None })
        };
        let parse = || measure("parse", std::slice::from_ref(&tree.checked));
        let [parse, lint] = in_turns(ROUNDS, [&parse, &command])?;
        let ratio = lint.against(&parse);
        println!(
            "{}: syn alone {:.2} s, the lint {}, ratio {ratio}",
            head.repository, parse.median.seconds, lint.median
        );
    }
    Ok(())
}

pub fn against_clippy() -> Result<()> {
    let (examples, target) = (crates::workspace().join("examples"), tempfile::tempdir()?);
    let clippy = || -> Result<f64> {
        let mut command = crates::cargo();
        command.args(["clippy", "--quiet", "--all-targets"]).current_dir(&examples);
        command.env("CARGO_TARGET_DIR", target.path()).env("RUSTC_WRAPPER", "");
        let start = Instant::now();
        ensure!(command.status()?.success(), "`cargo clippy` failed");
        Ok(start.elapsed().as_secs_f64())
    };
    let cold = clippy()?;
    // Warm is as after an edit: the dependencies are built, and the package is checked again.
    let mut clean = crates::cargo();
    clean.args(["clean", "--quiet", "--package", "inflight-examples"]).current_dir(&examples);
    ensure!(clean.env("CARGO_TARGET_DIR", target.path()).status()?.success(), "`cargo clean` failed");
    let warm = clippy()?;
    let [lint] = in_turns(ROUNDS, [&|| measure("lint", std::slice::from_ref(&examples))])?.map(|it| it.median.seconds);
    println!("the lint: {lint:.3} s");
    println!(
        "cold clippy: {cold:.1} s, {:.0} times as long\nwarm clippy: {warm:.2} s, {:.0} times as long",
        cold / lint,
        warm / lint
    );
    Ok(())
}

/// The tasks take turns, which spreads any drift of the machine over all.
fn in_turns<const N: usize>(rounds: usize, tasks: [&dyn Fn() -> Result<Cost>; N]) -> Result<[Runs; N]> {
    let mut costs = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (costs, task) in costs.iter_mut().zip(tasks) {
            costs.push(task()?);
        }
    }
    Ok(costs.map(|mut costs| {
        costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        Runs { median: costs[rounds / 2], fastest: costs[0].seconds }
    }))
}

fn measure(task: &str, folders: &[PathBuf]) -> Result<Cost> {
    let start = Instant::now();
    let output =
        Command::new(std::env::current_exe()?).args([CHILD, task]).args(folders).stderr(Stdio::inherit()).output()?;
    let seconds = start.elapsed().as_secs_f64();
    let report = String::from_utf8(output.stdout)?;
    let (ticks, kilobytes) = report.trim().split_once(' ').with_context(|| format!("`{task}` failed"))?;
    Ok(Cost { seconds, usage: Some((ticks.parse::<f64>()? / 100.0, kilobytes.parse::<f64>()? / 1000.0)) })
}

/// Does a task, then prints the CPU time in ticks and the peak memory in kB, as Linux counts them.
pub fn child(task: &str, folders: &[&str]) -> Result<()> {
    let paths: Vec<_> = folders.iter().map(PathBuf::from).collect();
    if task == "lint" {
        inflight_analysis::check(&Input { paths, ..Input::default() });
    } else {
        for folder in paths {
            for file in crates::files_of_kind(&folder, &["rs"])? {
                drop(syn::parse_file(&fs::read_to_string(file)?));
                proc_macro2::extra::invalidate_current_thread_spans();
            }
        }
    }
    let (stat, status) = (fs::read_to_string("/proc/self/stat")?, fs::read_to_string("/proc/self/status")?);
    let times = stat.rsplit(") ").next().into_iter().flat_map(|fields| fields.split(' ').skip(11).take(2));
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    println!(
        "{} {}",
        times.map(str::parse::<u64>).sum::<Result<u64, _>>()?,
        peak.context("no peak memory is reported")?
    );
    Ok(())
}
