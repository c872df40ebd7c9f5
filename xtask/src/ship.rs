//! Takes the working tree through git and `cargo package` to an installed release binary, packs that, and runs the demo from each package.
//! Each step gets only what the one before passed on, so a single build finds a file that either leaves out.

use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::{env, fs};

use crate::{Result, VERSION, at, cargo, dist, root, run, target};

const LIBRARIES: [&str; 7] = [
    "shiftwork-lease",
    "shiftwork-core",
    "shiftwork-engine",
    "shiftwork-git",
    "shiftwork-exec",
    "shiftwork-agents",
    "shiftwork-adapters",
];

pub fn check() -> Result {
    let home = env::temp_dir().join(format!("shiftwork-ship-{}", process::id()));
    fs::create_dir_all(&home).map_err(at(&home))?;
    let result = install(&home).and_then(|()| try_packages(&home));
    result.and(fs::remove_dir_all(&home).map_err(at(&home)))
}

fn try_packages(home: &Path) -> Result {
    let out = home.join("dist");
    let packages = dist::pack(&home.join("bin/shiftwork"), &dist::host()?, &out)?;
    run(Command::new("sh").args(["-c", "cd \"$0\" && shasum --check -- *.sha256"]).arg(&out))?;
    let unpacked = home.join("archive");
    fs::create_dir(&unpacked).map_err(at(&unpacked))?;
    run(Command::new("tar").arg("-xzf").arg(packages.archive).arg("-C").arg(&unpacked).arg("--strip-components=1"))?;
    demo(&unpacked)?;
    let Some(deb) = packages.deb else { return Ok(()) };
    run(Command::new("dpkg-deb").arg("--extract").arg(deb).arg(home.join("deb")))?;
    demo(&home.join("deb/usr"))
}

/// Leaves `bin/shiftwork` in `home`, and none of the sources.
fn install(home: &Path) -> Result {
    let sources = home.join("sources");
    let checkout = clone_working_tree(&sources)?;
    let package = pack_and_unpack(&checkout, &sources)?;
    // The workspace's target folder keeps the dependencies for the next time.
    run(cargo()
        .args(["install", "--locked", "--path"])
        .arg(package)
        .arg("--target-dir")
        .arg(target())
        .arg("--root")
        .arg(home))?;
    fs::remove_dir_all(&sources).map_err(at(&sources))
}

/// What `cargo install --git` would get if the working tree were committed.
fn clone_working_tree(sources: &Path) -> Result<PathBuf> {
    let repository = sources.join("repository");
    let checkout = sources.join("checkout");
    let git = |args: &[&str]| {
        let mut git = Command::new("git");
        git.env("GIT_DIR", repository.join(".git")).env("GIT_WORK_TREE", root()).env("GIT_CONFIG_GLOBAL", "/dev/null");
        run(git.args(["-c", "user.name=Ship", "-c", "user.email=ship@example.invalid"]).args(args))
    };
    run(Command::new("git").args(["init", "--quiet"]).arg(&repository))?;
    git(&["add", "--all"])?;
    git(&["commit", "--quiet", "--message", "The working tree"])?;
    run(Command::new("git").args(["clone", "--quiet"]).arg(&repository).arg(&checkout))?;
    Ok(checkout)
}

/// Returns the folder of the binary's package.
fn pack_and_unpack(checkout: &Path, sources: &Path) -> Result<PathBuf> {
    let packages = [&["shiftwork"][..], &LIBRARIES].concat();
    let mut pack = cargo();
    pack.args(["package", "--quiet", "--locked", "--no-verify", "--manifest-path"]).arg(checkout.join("Cargo.toml"));
    pack.arg("--target-dir").arg(sources.join("target"));
    run(pack.args(packages.iter().flat_map(|name| ["--package", name])))?;
    for name in packages {
        // The archive's times are fixed, and cargo would take an earlier build for a current one.
        let archive = sources.join(format!("target/package/{name}-{VERSION}.crate"));
        run(Command::new("tar").arg("-xmzf").arg(archive).arg("-C").arg(sources))?;
    }
    // No registry has the libraries, so the unpacked ones stand in. Every other version stays as the package locks it.
    let binary = sources.join(format!("shiftwork-{VERSION}"));
    let manifest = binary.join("Cargo.toml");
    let patches = LIBRARIES.map(|name| format!("{name} = {{ path = \"../{name}-{VERSION}\" }}\n")).concat();
    let text = fs::read_to_string(&manifest).map_err(at(&manifest))?;
    fs::write(&manifest, format!("{text}\n[patch.crates-io]\n{patches}")).map_err(at(&manifest))?;
    run(cargo().args(["update", "--quiet", "--manifest-path"]).arg(&manifest).args(LIBRARIES))?;
    Ok(binary)
}

/// With an empty home, and nothing of this environment but `PATH`.
fn demo(home: &Path) -> Result {
    let mut demo = Command::new(home.join("bin/shiftwork"));
    demo.args(["demo", "--dir", "demo"]).current_dir(home).stdin(Stdio::null()).env_clear();
    let output =
        demo.env("PATH", env::var_os("PATH").unwrap_or_default()).env("HOME", home).output().map_err(at(home))?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let task = fs::read_to_string(home.join("demo/you/tasks/T-1.md")).unwrap_or_default();
    if !(output.status.success() && task.contains("status: closed/done")) {
        return Err(format!("the demo in {} ended with {}, or left T-1 open:\n{said}", home.display(), output.status));
    }
    eprintln!("The binary installed in {} ran the demo.", home.display());
    Ok(())
}
