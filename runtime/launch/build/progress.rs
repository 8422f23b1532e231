//! Shows what the second cargo compiles, as the first keeps a build script's output to itself.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, IsTerminal, Write},
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
};

/// Runs `cargo`. Its progress also goes to the standard error of the process with this folder in `/proc`.
pub fn run(cargo: &mut Command, outer: Option<PathBuf>) -> io::Result<ExitStatus> {
    let mut screen = outer.and_then(|outer| screen_of(&outer));
    let mut child = cargo.args(["--color", "never"]).stderr(Stdio::piped()).spawn()?;
    for line in child.stderr.take().into_iter().flat_map(|pipe| BufReader::new(pipe).split(b'\n')) {
        let line = String::from_utf8_lossy(&line?).into_owned();
        eprintln!("{line}");
        if let (Some(screen), ["Compiling", name, version, ..]) =
            (&mut screen, &line.split_whitespace().collect::<Vec<_>>()[..])
        {
            // The first cargo's progress bar is on a terminal's last line.
            let erase = if screen.is_terminal() { "\r\x1b[K" } else { "" };
            _ = screen
                .write_all(format!("{erase}   Compiling {name} {version} (for inflight's runtime, once)\n").as_bytes());
        }
    }
    child.wait()
}

/// `None` for a file, which would be written at a position of its own. A pipe that nobody reads must not block.
fn screen_of(process: &Path) -> Option<File> {
    const NONBLOCK: i32 = 0o4000;
    let path = process.join("fd/2");
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, NONBLOCK);
    (!fs::metadata(&path).ok()?.is_file()).then(|| options.write(true).open(path).ok())?
}
