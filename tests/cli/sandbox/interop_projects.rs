//! With the real toolchains under the home folder, a project goes from `init` to a pull request with no setting made by
//! hand, and its agent adds a dependency from a registry on loopback.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sha2::{Digest, Sha256, Sha512};
use shiftwork_testkit::server::{Reply, Server};
use shiftwork_testkit::world::{Machine, World};

use super::setting::Setting;
use super::{does, put, strict};
use crate::support::succeeds;
use crate::world;

macro_rules! with_each_back_end {
    ($($test:ident),*) => {$(
        mod $test {
            crate::sandbox::setting::in_each_setting!(@ $test: bubblewrap_as_root BubblewrapAsRoot, landlock_as_root LandlockAsRoot);
        }
    )*};
}
with_each_back_end!(rust, node, python);

fn tool(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set")).into()
}

/// Mounted, since a copy would take a gigabyte. The mount ends with this test's namespace.
struct Installed(PathBuf);

fn install(world: &World, from: &Path, place: &str) -> Installed {
    let place = world.path(place);
    fs::create_dir_all(&place).unwrap();
    succeeds(Command::new("mount").args(["--bind", "-o", "ro"]).arg(from).arg(&place));
    Installed(place)
}

impl Drop for Installed {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

/// `ORIGIN` in a text stands for the server's own address.
fn registry(files: BTreeMap<String, Vec<u8>>) -> Server {
    Server::start(move |request| {
        let Some(bytes) = files.get(&request.path) else { return Reply::empty(404) };
        let text = String::from_utf8(bytes.clone()).map(|text| text.replace("ORIGIN", &request.origin).into_bytes());
        let kind = if request.path.ends_with('/') { "text/html" } else { "application/json" };
        Reply { body: text.unwrap_or_else(|_| bytes.clone()), ..Reply::empty(200) }.header("Content-Type", kind)
    })
}

/// Packs `files` with a shell command that writes the archive to stdout.
fn archive(files: &[(String, String)], command: &str) -> Vec<u8> {
    let dir = tempfile::tempdir().unwrap();
    for (path, text) in files {
        shiftwork_git::Repo::write_file(&dir.path().join(path), text.as_bytes()).unwrap();
    }
    Command::new("sh").args(["-c", command]).current_dir(dir.path()).output().unwrap().stdout
}

fn on_path<'w>(world: &'w World, folder: &str) -> Machine<'w> {
    strict(world).env("PATH", &format!("{}:{}", world.path(folder).display(), std::env::var("PATH").unwrap()))
}

/// `adds` adds the dependency `second`, and a test that needs it. Gives the log of the item.
fn goes_to_a_pull_request(world: &World, a: &Machine<'_>, adds: &str, manifest: &str) -> String {
    a.git(&["pull", "--quiet"]);
    a.ok(&["init"]).says("[sandbox]\nports = [");
    let doctor = a.ok(&["doctor"]).says("passes on the base");
    assert!(!doctor.stdout.contains("refused"));
    does(world.ready("T-1"), &format!("set -e\n{adds}"));
    let ran = a.sw(&["task-work", "T-1"]);
    let log = a.ok(&["log", "T-1"]).stdout;
    ran.marks("TASK-WORK-COMPLETE");
    assert!(world.file("task/T-1", manifest).unwrap().contains("second"));
    assert!(!log.contains("the sandbox refused"));
    log
}

fn rust(setting: Setting) {
    let world = world();
    let _toolchain = install(&world, &tool("SHIFTWORK_RUST"), "home/.rustup/toolchains/own");
    put(&world, "home/.rustup/settings.toml", "version = '12'\ndefault_toolchain = 'own'\n");
    fs::create_dir_all(world.path("home/.cargo/bin")).unwrap();
    fs::copy(tool("SHIFTWORK_RUSTUP"), world.path("home/.cargo/bin/rustup")).unwrap();
    for proxy in ["cargo", "rustc", "rustdoc"] {
        std::os::unix::fs::symlink("rustup", world.path("home/.cargo/bin").join(proxy)).unwrap();
    }
    let package = |name: &str| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
    let mut files = BTreeMap::from([("/config.json".to_owned(), br#"{"dl":"ORIGIN/crates"}"#.to_vec())]);
    for name in ["first", "second"] {
        let source = [("Cargo.toml", package(name)), ("src/lib.rs", "pub const ONE: u8 = 1;".into())];
        let bytes = archive(&source.map(|(path, text)| (format!("{name}-1.0.0/{path}"), text)), "tar cz *");
        let sum: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
        let entry = json!({"name": name, "vers": "1.0.0", "deps": [], "cksum": sum, "features": {}});
        files.insert(format!("/{}/{}/{name}", &name[..2], &name[2..4]), entry.to_string().into());
        files.insert(format!("/crates/{name}/1.0.0/download"), bytes);
    }
    let registry = registry(files);
    let mirror =
        format!("[source.crates-io]\nreplace-with = 'own'\n[source.own]\nregistry = 'sparse+{}/'\n", registry.url());
    put(&world, "home/.cargo/config.toml", &mirror);
    put(&world, "home/.cargo/credentials.toml", "[registry]\ntoken = 'x'\n");
    let manifest = package("project") + "[dependencies]\nfirst = '1'\n";
    world.push_files([
        ("Cargo.toml", &*manifest),
        ("src/lib.rs", "pub use first::ONE;\n"),
        (".gitignore", "/target\n"),
    ]);
    let adds = "! cat ~/.cargo/credentials.toml 2>/dev/null; cargo add second
        echo '#[test] fn uses_second() { assert_eq!(ONE, second::ONE); }' >>src/lib.rs";
    let log = goes_to_a_pull_request(&world, &on_path(&world, "home/.cargo/bin"), adds, "Cargo.toml");
    assert!(log.contains("test uses_second ... ok"));
    // Once for `init`, and once for the cold run of `doctor`.
    assert_eq!(registry.count("GET /crates/first/**"), 2);
    assert_eq!(log.contains("Compiling first"), setting.is_landlock());
}

fn node(_: Setting) {
    let world = world();
    let prefix = "home/.nvm/versions/node/v24";
    let _toolchain = install(&world, tool("SHIFTWORK_NODE").ancestors().nth(2).unwrap(), prefix);
    let mut files = BTreeMap::new();
    for name in ["first", "second"] {
        let manifest = json!({"name": name, "version": "1.0.0"});
        let source = [
            ("package/package.json".into(), manifest.to_string()),
            ("package/index.js".into(), "module.exports = 1;".into()),
        ];
        let bytes = archive(&source, "tar cz package");
        let integrity = format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest(&bytes)));
        files.insert(format!("/{name}.tgz"), bytes);
        let version = json!({"name": name, "version": "1.0.0", "dist": {"tarball": format!("ORIGIN/{name}.tgz"), "integrity": integrity}});
        let listing = json!({"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}});
        files.insert(format!("/{name}"), listing.to_string().into());
    }
    let registry = registry(files);
    put(&world, "home/.npmrc", &format!("registry={}/\n//elsewhere.invalid/:_authToken=x\n", registry.url()));
    let manifest = json!({"name": "project", "scripts": {"test": "node test.js"}, "dependencies": {"first": "1"}});
    world.push_files([
        ("package.json", &*manifest.to_string()),
        ("test.js", "require('assert').ok(require('first'));\n"),
        (".gitignore", "node_modules\n"),
    ]);
    let a = on_path(&world, &format!("{prefix}/bin"));
    let person = a.inside(world.path("person"));
    succeeds(person.program("npm").args(["install", "--no-audit"]));
    world.push_files([("README.md", "Now with a lock file.\n")]);
    registry.take_log();
    let adds = "[ \"$SHIFTWORK_JOB\" = implement ] || exit 0; npm install second; echo \"console.log('second is', require('second'));\" >>test.js";
    assert!(goes_to_a_pull_request(&world, &a, adds, "package-lock.json").contains("second is 1"));
    assert_eq!(registry.count("GET /first.tgz"), 2);
}

fn python(_: Setting) {
    let world = world();
    let prefix = "home/.pyenv/versions/3";
    let _toolchain = install(&world, &tool("SHIFTWORK_PYTHON"), prefix);
    let mut wheels: Vec<_> = fs::read_dir(tool("SHIFTWORK_WHEELS"))
        .unwrap()
        .flatten()
        .map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap()))
        .collect();
    for name in ["first", "second"] {
        let about = |file: &str, text: String| (format!("{name}-1.0.dist-info/{file}"), text);
        let source = [
            (format!("{name}.py"), "ONE = 1\n".into()),
            about("METADATA", format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")),
            about("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into()),
            about("RECORD", String::new()),
        ];
        wheels.push((
            format!("{name}-1.0-py3-none-any.whl"),
            archive(&source, "python3 -m zipfile -c .wheel * && cat .wheel"),
        ));
    }
    let mut files = BTreeMap::new();
    for (file, bytes) in wheels.into_iter().filter(|(file, _)| file.ends_with(".whl")) {
        let name = file.split('-').next().unwrap().to_lowercase().replace('_', "-");
        files.insert(format!("/simple/{name}/"), format!("<a href=\"/{file}\">{file}</a>").into());
        files.insert(format!("/{file}"), bytes);
    }
    let registry = registry(files);
    put(&world, "home/.config/pip/pip.conf", &format!("[global]\nindex-url = {}/simple\n", registry.url()));
    world.push_files([
        ("requirements.txt", "first\n"),
        ("tests/test_one.py", "import first\ndef test_first(): assert first.ONE\n"),
    ]);
    let adds = "echo second >>requirements.txt; .venv/bin/pip install -r requirements.txt
        printf 'import second\\ndef test_second(): assert second.ONE\\n' >tests/test_two.py";
    let log = goes_to_a_pull_request(&world, &on_path(&world, &format!("{prefix}/bin")), adds, "requirements.txt");
    assert!(log.contains("2 passed"));
    assert_eq!(world.git(&["diff", "--name-only", "main...task/T-1"]), "requirements.txt\ntests/test_two.py");
}
