//! Signals reach the program as they would without the tool, and what it detaches lives on.

use std::{
    fs,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use crate::{
    harness::{Folder, TOOL},
    runs::solver,
};

/// Notes each signal, and goes on to a correct program once `go` exists.
const JOB: &str = r#"
for signal in USR1 TERM; do trap "echo $signal >> got.$INFLIGHT_RANK" $signal; done
touch ready.$INFLIGHT_RANK
until [ -e go ]; do sleep 0.05; done
exec "$1"
"#;

struct Job {
    folder: Folder,
    leader: Child,
}

impl Job {
    /// `TOOL` stands for the tool in `words`.
    fn start(words: &str, ranks: u32) -> Self {
        let folder = Folder::with(&[("job.sh", JOB)]);
        let mut words = words.split(' ').map(|word| if word == "TOOL" { TOOL } else { word });
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(["--", "sh", "job.sh", &solver()]).env("INFLIGHT_DEVICE", "sim");
        command.current_dir(&folder.path).process_group(0).stdin(Stdio::null());
        let job = Self { leader: command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap(), folder };
        (0..ranks).for_each(|rank| await_file(&job.folder, &format!("ready.{rank}")));
        job
    }

    /// `to` is `-` for the leader's whole group.
    fn send(&self, signal: &str, to: &str) {
        let kill = format!("kill -s {signal} -- {to}{}", self.leader.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    #[track_caller]
    fn finish(self, code: i32) -> Folder {
        self.folder.write("go", "");
        let output = self.leader.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{}", String::from_utf8_lossy(&output.stderr));
        self.folder
    }
}

fn await_file(folder: &Folder, name: &str) {
    let started = Instant::now();
    while !folder.path.join(name).exists() {
        assert!(started.elapsed() < Duration::from_secs(120), "`{name}` never came");
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn nohup_holds() {
    let job = Job::start("nohup TOOL exec", 1);
    job.send("HUP", "-");
    job.finish(0);
}

#[test]
fn a_signal_arrives_once_and_the_program_decides_when_to_end() {
    for to in ["", "-"] {
        let job = Job::start("TOOL exec", 1);
        job.send("TERM", to);
        await_file(&job.folder, "got.0");
        // Long enough for a second one to come.
        thread::sleep(Duration::from_millis(500));
        assert_eq!(job.finish(0).read("got.0"), "TERM\n");
    }
}

#[test]
fn sigusr1_reaches_every_rank() {
    for words in ["TOOL exec -n 2", "mpirun.openmpi --allow-run-as-root --oversubscribe -n 2 TOOL exec"] {
        let job = Job::start(words, 2);
        job.send("USR1", "");
        ["got.0", "got.1"].iter().for_each(|name| await_file(&job.folder, name));
        assert_eq!(job.finish(0).read("got.1"), "USR1\n", "{words}");
    }
}

#[test]
fn a_signal_that_ends_the_program_is_told() {
    // The tests themselves may run under `nohup`.
    let job = Job::start("env --default-signal=HUP TOOL exec", 1);
    job.send("HUP", "");
    let output = job.leader.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(129) && said.contains("interrupted by signal 1"), "{said}");
}

#[test]
fn a_detached_child_lives_on() {
    let child = "touch started; until [ -e go ] || [ ! -e job.sh ]; do sleep 0.05; done; touch archived";
    let job =
        format!("setsid sh -c '{child}' >/dev/null 2>&1 &\nuntil [ -e started ]; do sleep 0.05; done\n{}", solver());
    let folder = Folder::with(&[("job.sh", &job)]);
    folder.call("exec -n 1 -- sh job.sh").ends(0, "");
    fs::write(folder.path.join("go"), "").unwrap();
    await_file(&folder, "archived");
}
