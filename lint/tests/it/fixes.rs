//! `--fix` and `--diff` as they touch files. What the edits say is tested with the lint.

use std::process::Command;

use crate::harness::{Folder, RULE};

/// One `unsynced_mpi_buffer`, in `share`.
const RACY: &str = "\
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, DevicePtr};
use mpi::{collective::SystemOperation, traits::*};

fn share(stream: &Arc<CudaStream>) -> Result<(), Box<dyn std::error::Error>> {
    let (field, mut face) = (stream.alloc_zeros::<i32>(4).unwrap(), stream.alloc_zeros::<i32>(4).unwrap());
    stream.synchronize().unwrap();
    let cells = unsafe { std::slice::from_raw_parts(face.device_ptr(stream).0 as *const i32, 4) };
    stream.memcpy_dtod(&field, &mut face).unwrap();
    mpi::initialize().unwrap().world().all_reduce_into(cells, &mut [0; 4], SystemOperation::sum());
    Ok(())
}

fn main() {
    share(&CudaContext::new(0).unwrap().new_stream().unwrap()).unwrap();
}
";

/// A package that compiles in a moment, on the fixture's stand-ins for cudarc and rsmpi.
fn solver(main: &str) -> Folder {
    let stand_ins = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixture/stand-ins");
    let manifest = format!(
        "[package]\nname = 'solver'\nedition = '2021'\n\n\
         [dependencies]\ncudarc.path = '{stand_ins}/cudarc'\nmpi.path = '{stand_ins}/mpi'\n"
    );
    Folder::with(&[("Cargo.toml", &manifest), ("src/main.rs", main), (".gitignore", "target")])
}

fn assert_compiles(folder: &Folder) {
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo.args(["check", "--target-dir", "target"]).current_dir(&folder.path).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn an_edit_that_does_not_compile_gives_way_to_one_that_does() {
    // This error type only looks as if it took any error.
    let other_error =
        RACY.replace("Box<dyn std::error::Error>", "DriverError") + "#[derive(Debug)] struct DriverError;";
    let folder = solver(&other_error);
    assert!(!folder.call("--fix").ends(0, "Fixed").stderr.contains("unverified"));
    assert!(folder.read("src/main.rs").contains("stream.synchronize().expect("));
    assert_compiles(&folder);

    // The stream has a name next to the MPI call, but there its type has no methods.
    let generic = RACY.replace(
        "    mpi::init",
        "    send(stream, cells);\n    Ok(())\n}\nfn send<S>(stream: &S, cells: &[i32]) {\n    mpi::init",
    );
    folder.write("src/main.rs", generic.replace("sum());\n    Ok(())", "sum());"));
    folder.call("check src/main.rs --fix").ends(0, "Fixed");
    assert!(folder.read("src/main.rs").contains("stream.synchronize()?;\n    send("));
    assert_compiles(&folder);
}

#[test]
fn a_module_outside_the_folder_of_its_root_is_compiled_with_its_edits() {
    let folder = solver("#[path = \"../steps/halo.rs\"]\nmod halo;\nfn main() { halo::main() }");
    folder.write("steps/halo.rs", RACY.replace("fn main", "pub fn main"));
    assert!(!folder.call("--fix").ends(0, "Fixed steps/halo.rs").stderr.contains("unverified"));
    assert_compiles(&folder);
}

#[test]
fn edits_that_cannot_be_compiled_are_called_unverified() {
    let folder = solver(&format!("{RACY}const WRONG: u8 = \"\";"));
    folder.call("--fix").ends(0, "`src/main.rs` are unverified, as it does not compile as it is: mismatched types");
    let loose = Folder::with(&[("a.rs", RACY)]);
    loose.call("check a.rs --diff").ends(1, "unverified, as it belongs to no cargo package").prints("+    stream.sync");
}

fn git(folder: &Folder, arguments: &str) {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]);
    let output = git.args(arguments.split(' ')).current_dir(&folder.path).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn the_diff_is_what_the_fix_does() {
    let (previewed, fixed, text) = (solver(RACY), solver(RACY), RACY.replace('\n', "\r\n"));
    [&previewed, &fixed].iter().for_each(|folder| folder.write("src/main.rs", &text));
    previewed.write("fix.diff", &previewed.call("--diff").ends(1, "").stdout);
    assert_eq!(previewed.read("src/main.rs"), text);
    git(&previewed, "apply fix.diff");

    fixed.call("--fix").ends(0, "Fixed src/main.rs");
    let result = fixed.read("src/main.rs");
    assert_eq!(result, previewed.read("src/main.rs"));
    assert_eq!(result.matches('\n').count(), result.matches("\r\n").count());
    fixed.call("--fix").ends(0, "no findings");
    assert_eq!(fixed.read("src/main.rs"), result);
}

#[test]
fn a_dirty_tree_is_refused() {
    let folder = solver(RACY);
    git(&folder, "init");
    folder.call("--fix").ends(2, "?? src/main.rs");
    git(&folder, "add .");
    git(&folder, "commit -m start");
    folder.write("Cargo.toml", folder.read("Cargo.toml") + "# edited\n");
    folder.call("--fix").ends(2, "--allow-dirty");
    assert_eq!(folder.read("src/main.rs"), RACY);
    folder.call("--fix --allow-dirty").ends(0, "Fixed");

    git(&folder, "checkout .");
    folder.write("notes.txt", "an untracked file that no fix touches");
    folder.call("--fix").ends(0, "Fixed");
}

#[test]
fn an_allowed_finding_is_not_fixed() {
    let folder = solver(RACY);
    folder.call(&format!("--fix -A {RULE}")).ends(0, "no findings");
    assert_eq!(folder.read("src/main.rs"), RACY);
}

#[cfg(unix)]
#[test]
fn links_and_permissions_are_kept() {
    use std::{fs, os::unix::fs::*};

    let folder = Folder::with(&[("real/script.rs", RACY)]);
    let (real, link) = (folder.path.join("real/script.rs"), folder.path.join("link.rs"));
    symlink(&real, &link).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o750)).unwrap();
    // Only root can give a file away; for others the owner stays their own.
    let _ = chown(&real, Some(1000), Some(1000));
    let owner = fs::metadata(&real).unwrap().uid();
    folder.call("check link.rs --fix").ends(0, "Fixed");
    assert_eq!(fs::metadata(&real).unwrap().uid(), owner);
    assert!(link.is_symlink() && folder.read("real/script.rs") != RACY);
    assert_eq!(fs::metadata(&real).unwrap().mode() & 0o777, 0o750);
    assert_eq!(fs::read_dir(folder.path.join("real")).unwrap().count(), 1);

    folder.write("real/script.rs", RACY);
    fs::hard_link(&real, folder.path.join("twin")).unwrap();
    folder.call("check link.rs --fix").ends(0, "Fixed");
    assert!(folder.read("twin") != RACY && folder.read("twin") == folder.read("link.rs"));
}

#[cfg(unix)]
#[test]
fn a_diff_applies_to_a_path_with_a_line_break() {
    let folder = Folder::with(&[("a\n\"b.rs", RACY)]);
    folder.write("fix.diff", &folder.call("check . --diff").stdout);
    git(&folder, "apply fix.diff");
    assert!(folder.read("a\n\"b.rs") != RACY);
}
