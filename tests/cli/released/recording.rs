//! Puts a recording of `record.sh` into a world.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use shiftwork_testkit::world::{Machine, World};

use crate::support::{source, succeeds};
use crate::world;

fn recorded(name: &str) -> PathBuf {
    source("tests/cli/released/7784fbc").join(name)
}

fn import(repository: &Machine<'_>, stream: &Path) {
    let stream = File::open(stream).unwrap();
    succeeds(repository.program("git").args(["fast-import", "--quiet", "--force"]).stdin(stream));
}

/// A remote with an item in each state. An item is named after its state, and the fleet is paused.
pub fn queue() -> World {
    let world = world();
    import(&world.person().inside(world.remote()), &recorded("remote.fast-export"));
    world
}

/// Makes the clone `worker`, whose worktrees hold work that is nowhere else, and gives the world its remote.
pub fn worker(world: &World) -> Machine<'_> {
    let worker = world.machine("worker");
    let recorded_id = fs::read_to_string(recorded("clone.id")).unwrap();
    let stream = fs::read_to_string(recorded("clone.fast-export")).unwrap();
    fs::write(world.path("stream"), stream.replace(recorded_id.trim(), &clone_id(&worker))).unwrap();
    world.git(&["init", "--quiet", "--bare", "../recording.git"]);
    let recording = worker.inside(world.path("recording.git"));
    import(&recording, &world.path("stream"));

    world.git(&["fetch", "--quiet", "../recording.git", "+refs/remote/*:refs/*"]);
    worker.git(&["fetch", "--quiet", "--update-head-ok", "../recording.git", "+refs/clone/*:refs/*"]);
    worker.git(&["reset", "--quiet", "--hard"]);
    let read = |path: &str| succeeds(recording.program("git").args(["show", &format!("refs/files:{path}")]));
    let root = worker.dir.parent().unwrap().to_str().unwrap();
    let paths = recording.git(&["ls-tree", "-r", "--name-only", "refs/files"]);
    for path in paths.lines() {
        match path.split_once('/').unwrap() {
            ("checkout", rest) => worker.write(rest, &read(path)),
            ("git", rest) => worker.write(&format!(".git/{rest}"), &read(path).replace("@WORLD@", root)),
            _ => {}
        }
    }
    for id in paths.lines().filter_map(|path| path.strip_prefix("index/")) {
        let tree = worker.inside(format!(".sdlc/worktrees/{id}"));
        tree.write(".git", &format!("gitdir: {}/.git/worktrees/{id}\n", worker.dir.display()));
        fs::write(world.path("index"), read(&format!("index/{id}"))).unwrap();
        let entries = File::open(world.path("index")).unwrap();
        succeeds(tree.program("git").args(["update-index", "--index-info"]).stdin(entries));
        let status = tree.git(&["status", "--porcelain=v2", "--branch"]);
        assert_eq!(status, read(&format!("status/{id}")).trim_end(), "{id} is as the release left it");
    }
    worker
}

/// The id that the release gives this clone. It is worked out here, so that a build that derives another one, and
/// would therefore disown its users' worktrees, fails these tests.
fn clone_id(clone: &Machine<'_>) -> String {
    let git_dir = clone.dir.join(".git");
    let parts = [
        clone.program("uname").arg("-n").output().unwrap().stdout.trim_ascii_end().to_vec(),
        fs::read("/etc/machine-id").unwrap_or_default(),
        git_dir.to_str().unwrap().into(),
        fs::metadata(&git_dir).unwrap().ino().to_string().into(),
    ];
    let mut hash = Sha256::new();
    for part in parts {
        hash.update(part);
        hash.update([0]);
    }
    hash.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
