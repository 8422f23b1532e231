//! Which findings count, and how much: allows, levels, excludes and the baseline.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobMatcher};
use inflight_report::{Finding, Level, Report, Role, Rule, allow::Allows, baseline::Baseline, silence};

use crate::{
    args::{Common, LevelName},
    config::Configs,
    files,
};

/// Files to leave out: those that match a glob, and those in a folder that does.
#[derive(Clone, Debug)]
pub struct Exclude {
    base: PathBuf,
    glob: GlobMatcher,
}

impl Exclude {
    /// `pattern` starts from the folder `dir`.
    pub fn new(dir: &Path, pattern: &str) -> Result<Self> {
        let (folders, rest) = match pattern.find(['*', '?', '[', '{']) {
            Some(wildcard) => pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1)),
            None => (pattern, ""),
        };
        // As in .gitignore, a wildcard without a folder matches at any depth.
        let rest = if pattern.contains('/') || rest.is_empty() { rest.to_owned() } else { format!("**/{rest}") };
        let glob = GlobBuilder::new(rest.trim_end_matches('/')).literal_separator(true).build();
        let glob = glob.with_context(|| format!("cannot exclude `{pattern}`"))?.compile_matcher();
        Ok(Self { base: files::absolute(&dir.join(folders))?, glob })
    }

    fn covers(&self, file: &Path) -> bool {
        file.strip_prefix(&self.base).is_ok_and(|rest| rest.ancestors().any(|part| self.glob.is_match(part)))
    }
}

#[derive(Debug)]
pub struct Policy {
    pub configs: Configs,
    pub allows: Allows,
    /// From the flags, which win over every manifest.
    levels: Vec<(LevelName, Level)>,
    excludes: Vec<Exclude>,
    /// With the folder that its paths start from.
    baseline: Option<(Baseline, PathBuf)>,
}

impl Policy {
    pub fn new(flags: &Common) -> Self {
        Self {
            configs: Configs::default(),
            allows: Allows::default(),
            levels: flags.levels.0.clone(),
            excludes: flags.exclude_path.clone(),
            baseline: None,
        }
    }

    pub fn read_baseline(&mut self, file: &Path) -> Result<()> {
        let shown = file.display();
        let text = fs::read_to_string(file).with_context(|| {
            format!("cannot read the baseline `{shown}`, which `cargo inflight --write-baseline {shown}` creates")
        })?;
        let baseline = Baseline::parse(&text).with_context(|| format!("cannot use `{shown}`"))?;
        self.baseline = Some((baseline, folder_of(file)?));
        Ok(())
    }

    /// Accepts these findings from now on, and in later commands that name the file.
    pub fn write_baseline(&mut self, file: &Path, findings: &[Finding]) -> Result<()> {
        let folder = folder_of(file)?;
        let baseline = Baseline::of(findings, &folder);
        files::write(file, &baseline.to_json())?;
        self.baseline = Some((baseline, folder));
        Ok(())
    }

    /// Whether a finding of this rule at `path` would be shown.
    pub fn reports(&mut self, rule: Rule, path: &Path) -> Result<bool> {
        Ok(self.level(rule, false, path)? > Level::Allow)
    }

    /// Gives each finding its level, and drops those that are allowed or excluded. `home` has the settings for a gap that
    /// is in no file.
    pub fn apply(&mut self, report: &mut Report, home: &Path) -> Result<()> {
        self.allows.apply(&mut report.findings);
        let mut error = None;
        silence(&mut report.findings, |finding| self.drops(finding).map_err(|cause| error = Some(cause)) == Ok(true));
        error.map_or(Ok(()), Err)?;

        for gap in std::mem::take(&mut report.unmodelled).entries() {
            // A call of a run is named once, at the first of all the places that it was met at.
            let is_call = gap.place.is_some() && !gap.is_place();
            if is_call || !self.excludes_file(gap.file())? {
                let path = if gap.file().is_absolute() { gap.file() } else { home };
                report.unmodelled_denied |=
                    !gap.is_unchecked && self.last(&[LevelName::Warnings], path)? == Some(Level::Deny);
                report.unmodelled.insert(gap);
            }
        }
        Ok(())
    }

    /// Gives a finding its level, and says whether it is to be left out.
    fn drops(&mut self, finding: &mut Finding) -> Result<bool> {
        let is_guess = finding.level < Level::default_for(finding.rule);
        let file = finding.locations.first().map(|place| place.file.clone()).unwrap_or_default();
        finding.level = self.level(finding.rule, is_guess, &file)?;
        Ok(finding.level == Level::Allow || self.excludes_finding(finding)?)
    }

    /// Drops the findings that the baseline accepts, and returns their number.
    pub fn apply_baseline(&self, findings: &mut Vec<Finding>) -> usize {
        self.baseline.as_ref().map_or(0, |(baseline, folder)| baseline.apply(findings, folder))
    }

    fn level(&mut self, rule: Rule, is_guess: bool, path: &Path) -> Result<Level> {
        let level = self.last(&[LevelName::Rule(rule), LevelName::All], path)?.unwrap_or(Level::default_for(rule));
        Ok(match if is_guess { level.min(Level::Warn) } else { level } {
            Level::Warn => self.last(&[LevelName::Warnings], path)?.unwrap_or(Level::Warn),
            level => level,
        })
    }

    /// The level that the last setting for one of these names gives.
    fn last(&mut self, names: &[LevelName], path: &Path) -> Result<Option<Level>> {
        let mut settings = self.configs.at(path)?.levels.iter().chain(&self.levels);
        Ok(settings.rfind(|(name, _)| names.contains(name)).map(|&(_, level)| level))
    }

    /// A race between excluded code and the user's own is still the user's. One inside excluded code is not, whoever
    /// called it.
    fn excludes_finding(&mut self, finding: &Finding) -> Result<bool> {
        for place in finding.locations.iter().filter(|place| matches!(place.role, Role::Primary | Role::Other)) {
            if !self.excludes_file(&place.file)? {
                return Ok(false);
            }
        }
        Ok(!finding.locations.is_empty())
    }

    fn excludes_file(&mut self, file: &Path) -> Result<bool> {
        if file.is_relative() {
            return Ok(false);
        }
        Ok(self.configs.at(file)?.excludes.iter().chain(&self.excludes).any(|exclude| exclude.covers(file)))
    }
}

fn folder_of(file: &Path) -> Result<PathBuf> {
    Ok(files::absolute(file)?.parent().map(Path::to_owned).unwrap_or_default())
}
