//! Installs the working tree as a user would, from its packages and from a git URL, and runs the demo with each.

use std::path::Path;
use std::process::{self, Command, Stdio};
use std::{env, fs, io};

use crate::{Result, cargo, micromamba, root, run, target};

const DENY: &str = "cargo-deny=0.19.0";
const VERSION: &str = env!("CARGO_PKG_VERSION");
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
    run(Command::new(micromamba(&[DENY])?.join("bin/cargo-deny")).args(["--locked", "check", "licenses", "sources"]))?;
    let scratch = env::temp_dir().join(format!("shiftwork-ship-{}", process::id()));
    let result =
        [("package", from_packages as fn(&Path) -> _), ("git", from_git)].into_iter().try_for_each(|(name, source)| {
            let (sources, home) = (scratch.join(name).join("sources"), scratch.join(name));
            fs::create_dir_all(&sources).map_err(at(&sources))?;
            // The workspace's own target folder has most of the dependencies built.
            let mut install = source(&sources)?;
            run(install.args(["--debug", "--locked", "--target-dir"]).arg(target()).arg("--root").arg(&home))?;
            fs::remove_dir_all(&sources).map_err(at(&sources))?;
            demo(&home)
        });
    result.and(fs::remove_dir_all(&scratch).map_err(at(&scratch)))
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> String {
    move |error| format!("{}: {error}", path.display())
}

/// Only what `cargo package` packs is there, so a file that a package leaves out fails the build.
fn from_packages(sources: &Path) -> Result<Command> {
    let packages = [&["shiftwork"][..], &LIBRARIES].concat();
    let chosen = packages.iter().flat_map(|name| ["--package", name]);
    run(cargo().args(["package", "--quiet", "--locked", "--no-verify", "--allow-dirty"]).args(chosen))?;
    for name in packages {
        // The archive's times are fixed, and cargo would take an earlier build for a current one.
        let archive = target().join(format!("package/{name}-{VERSION}.crate"));
        run(Command::new("tar").arg("-xmzf").arg(archive).arg("-C").arg(sources))?;
    }
    // No registry has the libraries, so the unpacked ones stand in. Every other version stays as the package locks it.
    let binary = sources.join(format!("shiftwork-{VERSION}"));
    let manifest = binary.join("Cargo.toml");
    let patches = LIBRARIES.map(|name| format!("{name} = {{ path = \"../{name}-{VERSION}\" }}\n")).concat();
    let text = fs::read_to_string(&manifest).map_err(at(&manifest))?;
    fs::write(&manifest, format!("{text}\n[patch.crates-io]\n{patches}")).map_err(at(&manifest))?;
    run(cargo().args(["update", "--quiet", "--manifest-path"]).arg(&manifest).args(LIBRARIES))?;
    let mut install = cargo();
    install.args(["install", "--path"]).arg(binary);
    Ok(install)
}

/// The repository holds the working tree, so that a change is checked before it is committed.
fn from_git(sources: &Path) -> Result<Command> {
    let git = |args: &[&str]| {
        let mut git = Command::new("git");
        git.env("GIT_DIR", sources.join(".git")).env("GIT_WORK_TREE", root()).env("GIT_CONFIG_GLOBAL", "/dev/null");
        run(git.args(["-c", "user.name=Ship", "-c", "user.email=ship@example.invalid"]).args(args))
    };
    run(Command::new("git").args(["init", "--quiet"]).arg(sources))?;
    git(&["add", "--all"])?;
    git(&["commit", "--quiet", "--message", "The working tree"])?;
    let mut install = cargo();
    install.args(["install", "--git", &format!("file://{}", sources.display()), "shiftwork"]);
    Ok(install)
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
