//! The packages of a release: an archive, on Linux a `.deb`, and their checksums.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::{Result, VERSION, at, cargo, printed, root, run, target};

const SUMMARY: &str = "Takes tickets through a coding agent to merged pull requests";
const DOCUMENTS: [&str; 5] = ["CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "README.md", "SECURITY.md"];
/// Each shell, and where a package puts its completions.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/shiftwork"),
    ("fish", "share/fish/vendor_completions.d/shiftwork.fish"),
    ("zsh", "share/zsh/vendor-completions/_shiftwork"),
];

pub struct Packages {
    pub archive: PathBuf,
    pub deb: Option<PathBuf>,
}

/// Builds for musl if that target is installed, which gives a static binary, and otherwise for this machine.
pub fn build() -> Result {
    let host = host()?;
    let musl = host.replace("-linux-gnu", "-linux-musl");
    let is_static =
        musl != host && Path::new(&printed("rustc --print sysroot")?).join("lib/rustlib").join(&musl).is_dir();
    let mut build = cargo();
    build.args(["build", "--release", "--locked", "--package", "shiftwork"]);
    let (platform, built) = if is_static {
        build.args(["--target", &musl]);
        (&musl, target().join(&musl))
    } else {
        (&host, target())
    };
    run(&mut build)?;
    let out = target().join("dist");
    if out.exists() {
        fs::remove_dir_all(&out).map_err(at(&out))?;
    }
    pack(&built.join("release/shiftwork"), platform, &out).map(drop)
}

pub fn host() -> Result<String> {
    printed("rustc --print host-tuple")
}

/// `out` must not exist yet.
pub fn pack(binary: &Path, platform: &str, out: &Path) -> Result<Packages> {
    let glibc = oldest_glibc(&fs::read(binary).map_err(at(binary))?);
    let needs = glibc.as_ref().map(|version| format!("-glibc{version}")).unwrap_or_default();
    let name = format!("shiftwork-{VERSION}-{platform}{needs}");
    let staging = out.join("staging");
    let prefix = staging.join(&name);
    install_into(&prefix, binary)?;
    let archive = out.join(format!("{name}.tar.gz"));
    run(Command::new("tar").arg("-czf").arg(&archive).arg("-C").arg(&staging).arg(&name))?;
    let deb = (env::consts::OS == "linux").then(|| deb(&prefix, glibc.as_deref(), out)).transpose()?;
    fs::remove_dir_all(&staging).map_err(at(&staging))?;

    // A name of its own, so that the packages of several platforms can lie in one folder.
    let sums = format!(
        "cd \"$0\" && shasum --algorithm 256 -- *.tar.gz {} >{name}.sha256",
        if deb.is_some() { "*.deb" } else { "" }
    );
    run(Command::new("sh").args(["-c", &sums]).arg(out))?;
    eprintln!("The packages are in {}.", out.display());
    Ok(Packages { archive, deb })
}

/// The files as they lie under `/usr` or `~/.local`.
fn install_into(prefix: &Path, binary: &Path) -> Result {
    let write = |path: &str, bytes: &[u8]| {
        let path = prefix.join(path);
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, bytes)).map_err(at(&path))
    };
    write("bin/shiftwork", &fs::read(binary).map_err(at(binary))?)?;
    let program = prefix.join("bin/shiftwork");
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).map_err(at(&program))?;
    run(Command::new(&program).arg("man").arg(prefix.join("share/man/man1")))?;
    for (shell, path) in COMPLETIONS {
        let output = Command::new(&program).args(["completions", shell]).output().map_err(at(&program))?;
        if !output.status.success() {
            return Err(format!("`shiftwork completions {shell}` ended with {}", output.status));
        }
        write(path, &output.stdout)?;
    }
    for name in DOCUMENTS {
        write(&format!("share/doc/shiftwork/{name}"), &fs::read(root().join(name)).map_err(at(Path::new(name)))?)?;
    }
    run(Command::new("cp").args(["-R", "docs"]).arg(prefix.join("share/doc/shiftwork")))?;
    run(Command::new("chmod").args(["-R", "u+w,go-w,a+rX"]).arg(prefix))
}

/// It takes the files out of `prefix`.
fn deb(prefix: &Path, glibc: Option<&str>, out: &Path) -> Result<PathBuf> {
    let tree = prefix.with_file_name("deb");
    fs::create_dir_all(tree.join("DEBIAN")).and_then(|()| fs::rename(prefix, tree.join("usr"))).map_err(at(&tree))?;
    let docs = tree.join("usr/share/doc/shiftwork");
    fs::copy(docs.join("LICENSE"), docs.join("copyright")).map_err(at(&docs))?;
    run(Command::new("gzip").args(["-9", "--no-name", "--recursive"]).arg(tree.join("usr/share/man")))?;
    let architecture = printed("dpkg --print-architecture")?;
    let libraries = glibc.map(|version| format!(", libc6 (>= {version}), libgcc-s1")).unwrap_or_default();
    let control = format!(
        "Package: shiftwork\nVersion: {VERSION}\nArchitecture: {architecture}\nMaintainer: The Shiftwork project\n\
         Section: devel\nPriority: optional\nDepends: git (>= 1:2.38), ca-certificates{libraries}\n\
         Recommends: bubblewrap\nSuggests: git-lfs\nDescription: {SUMMARY}\n \
         Shiftwork has a coding agent do the work that is marked ready in a tracker.\n \
         It opens the pull request, answers review, and closes the ticket.\n"
    );
    fs::write(tree.join("DEBIAN/control"), control).map_err(at(&tree))?;
    run(Command::new("chmod").args(["-R", "go-w,a+rX"]).arg(&tree))?;
    let deb = out.join(format!("shiftwork_{VERSION}_{architecture}.deb"));
    run(Command::new("dpkg-deb").args(["--root-owner-group", "--build"]).arg(&tree).arg(&deb))?;
    Ok(deb)
}

/// The newest version that the binary names for a symbol of glibc. `None` if it needs no glibc.
fn oldest_glibc(binary: &[u8]) -> Option<String> {
    let names = binary.split(|byte| *byte == 0).filter_map(|name| str::from_utf8(name.strip_prefix(b"GLIBC_2.")?).ok());
    let minor = names.filter_map(|version| version.split('.').next()?.parse::<u32>().ok()).max()?;
    Some(format!("2.{minor}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_glibc_that_runs_a_binary_is_the_newest_that_it_names() {
        assert_eq!(oldest_glibc(b"\0GLIBC_2.2.5\0GLIBC_2.34\0GLIBC_2.9\0GLIBC_PRIVATE\0").as_deref(), Some("2.34"));
        assert_eq!(oldest_glibc(b"\0static\0"), None);
    }
}
