//! Makes small projects, and calls the tool in them.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

pub const TOOL: &str = env!("CARGO_BIN_EXE_cargo-inflight");

/// A program with one `unsynced_mpi_buffer`, whose MPI call is on line 12.
pub const RACY: &str = "\
use cudarc::driver::{CudaContext, DevicePtr};
use mpi::traits::*;

pub fn main() -> Result<(), Box<dyn std::error::Error>> {
    let universe = mpi::initialize().unwrap();
    let stream = CudaContext::new(0)?.new_stream()?;
    let (field, mut face) = (stream.alloc_zeros::<f32>(64)?, stream.alloc_zeros::<f32>(64)?);
    stream.synchronize()?;
    let (address, _) = face.device_ptr(&stream);
    let cells = unsafe { std::slice::from_raw_parts(address as *const f32, 64) };
    stream.memcpy_dtod(&field, &mut face)?;
    universe.world().process_at_rank(1).send(cells);
    stream.memcpy_dtod(&face, &mut field.clone())?;
    Ok(())
}
";

pub const RULE: &str = "unsynced_mpi_buffer";

/// A package's manifest, with `rest` after its dependencies.
pub fn manifest(name: &str, rest: &str) -> String {
    format!(
        "[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n\n\
         [dependencies]\ncudarc = \"0.19\"\nmpi = \"0.8\"\n{rest}\n"
    )
}

/// A folder to call the tool in.
pub struct Folder {
    pub path: PathBuf,
    _temporary: Option<TempDir>,
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let dir = tempfile::Builder::new().prefix("a project ").tempdir().unwrap();
        let folder = Self { path: dir.path().canonicalize().unwrap(), _temporary: Some(dir) };
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    /// A package whose binary is [`RACY`], with `rest` at the end of its manifest.
    pub fn racy(rest: &str) -> Self {
        Self::with(&[("Cargo.toml", &manifest("solver", rest)), ("src/main.rs", RACY)])
    }

    pub fn at(path: impl AsRef<Path>) -> Self {
        Self { path: path.as_ref().to_owned(), _temporary: None }
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path.join(name)).unwrap()
    }

    /// The tool with these arguments, clear of the settings that the tests themselves run under.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(TOOL);
        command.arg("inflight").args(arguments.split_whitespace()).current_dir(&self.path);
        for name in ["CARGO_TERM_COLOR", "NO_COLOR", "CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"] {
            command.env_remove(name);
        }
        command.env("INFLIGHT_DEVICE", "sim");
        command
    }

    pub fn call(&self, arguments: &str) -> Call {
        Call::of(&mut self.command(arguments))
    }

    /// The same with `--report` before the other arguments.
    pub fn report(&self, arguments: &str) -> (Call, Value) {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("report.json");
        let call = self.call(&format!("--report {} {arguments}", file.display()));
        let text = fs::read_to_string(file).unwrap_or_else(|_| panic!("no report from {call:#?}"));
        (call, serde_json::from_str(&text).unwrap())
    }

    /// `level file` for each finding, in order.
    pub fn findings(&self, arguments: &str) -> Vec<String> {
        let (call, report) = self.report(arguments);
        assert!(call.code < 2, "{call:#?}");
        each(&report, |finding| format!("{} {}", text(&finding["level"]), text(&finding["locations"][0]["file"])))
    }
}

#[derive(Debug)]
pub struct Call {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Call {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Asserts the exit code, and that stderr has this text.
    #[track_caller]
    pub fn ends(&self, code: i32, text: &str) -> &Self {
        assert!(self.code == code && self.stderr.contains(text), "expected {code} and `{text}`: {}", self.shown());
        self
    }

    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "expected `{text}` on stdout: {}", self.shown());
        self
    }

    /// Asserts the exit code, and that the last line of stderr has this text.
    #[track_caller]
    pub fn closes(&self, code: i32, text: &str) -> &Self {
        let last = self.stderr.lines().last().unwrap_or_default();
        assert!(self.code == code && last.contains(text), "expected {code} and `{text}` last: {}", self.shown());
        self
    }

    fn shown(&self) -> String {
        format!("exit {}\n{}{}", self.code, self.stdout, self.stderr)
    }
}

pub fn each<T>(report: &Value, describe: impl Fn(&Value) -> T) -> Vec<T> {
    report["findings"].as_array().unwrap().iter().map(describe).collect()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}
