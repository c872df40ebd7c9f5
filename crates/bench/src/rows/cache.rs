//! A Rust project's second item beside its first, which has to fill the cache.

use std::fs;
use std::process::Command;
use std::time::Duration;

use crate::Result;
use crate::figure::Figure;
use crate::measure::{output, timed};
use crate::site::{Site, task};

const ROUNDS: usize = 3;
const MANIFEST: &str = "[package]\nname = 'project'\nedition = '2024'\n[dependencies]\nregex = '1'\nserde_json = '1'\n";
const CONFIG: &str =
    "checks = ['cargo test']\nagent.command = ['sh', '-c', 'echo \"#[test] fn more() {}\" >>src/lib.rs']\n";

pub fn run() -> Result<Vec<Figure>> {
    // The dependencies are on the disk, so that no network is measured.
    let vendored = tempfile::tempdir()?;
    fs::create_dir(vendored.path().join("src"))?;
    fs::write(vendored.path().join("src/lib.rs"), "")?;
    fs::write(vendored.path().join("Cargo.toml"), MANIFEST)?;
    output(Command::new("cargo").args(["vendor", "--quiet"]).current_dir(vendored.path()))?;
    let lock = fs::read_to_string(vendored.path().join("Cargo.lock"))?;
    let mirror = format!(
        "[source.crates-io]\nreplace-with = 'own'\n[source.own]\ndirectory = {:?}\n",
        vendored.path().join("vendor")
    );
    let toolchains = output(Command::new("rustup").args(["show", "home"]))?;

    let mut times: [Vec<Duration>; 2] = Default::default();
    for _ in 0..ROUNDS {
        let files = [
            ("Cargo.toml", MANIFEST),
            ("Cargo.lock", &lock),
            ("src/lib.rs", ""),
            (".gitignore", "/target\n"),
            ("shiftwork.toml", CONFIG),
        ];
        let site = Site::new(
            files
                .map(|(path, text)| (path.into(), text.into()))
                .into_iter()
                .chain([task(1, "ready"), task(2, "ready")]),
        )?;
        fs::create_dir(site.path(".cargo"))?;
        fs::write(site.path(".cargo/config.toml"), &mirror)?;
        for (id, times) in ["T-1", "T-2"].into_iter().zip(&mut times) {
            let mut work = site.shiftwork(&["task-work", id])?;
            work.env("RUSTUP_HOME", &toolchains);
            let is_delivered =
                |said: String| if said.contains("TASK-WORK-COMPLETE") { Ok(()) } else { Err(said.into()) };
            times.push(timed(|| output(&mut work).and_then(is_delivered))?);
        }
    }
    let [first, second] = times.map(|mut times| {
        times.sort();
        times[ROUNDS / 2]
    });
    Ok(vec![Figure::ratio(
        "a Rust project's second item, with its set-up and checks",
        second,
        ("its first", first),
        None,
    )])
}
