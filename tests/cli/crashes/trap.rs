//! Counts the binary's writes from outside, and kills it at one of them.
//!
//! Pushes pass through a `git` on its `PATH`, and requests through the fakes. Both count in one file.

use std::fs::{self, File};
use std::io::Write;
use std::sync::{Arc, OnceLock};

use rustix::process::{Signal, kill_process};
use shiftwork_testkit::server::{Fault, Request, Server};
use shiftwork_testkit::world::{Machine, Ran, World, wait_until, write_script};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CrashPoint {
    /// The write never arrives.
    Before,
    /// It takes effect, and nobody hears the answer.
    After,
    /// Git outlives its parent. The push lands once the successor has read the remote, just before its first push.
    Late,
}

const GIT: &str = r#"
PATH=${PATH#*:}
case " $* " in *" commit-tree "*)
    # Stands for the hour after which another clone deletes a trial push.
    if [ ! -e "$WORLD/writes" ] && [ ! -e .git/shiftwork/proof ]; then export GIT_COMMITTER_DATE='1700000000 +0000'; fi;;
esac
case " $* " in *" push "*) ;; *) exec git "$@";; esac
await() { while [ ! -e "$WORLD/signals/$1" ]; do [ -d "$WORLD" ] || exit; sleep 0.02; done; }
if [ -e "$WORLD/signals/in-flight" ]; then : >"$WORLD/signals/land"; await landed; fi
printf 'push' >>"$WORLD/writes"
for word; do case $word in --*) ;; *:refs/*) printf ' %s' "${word#*:}";; esac; done >>"$WORLD/writes"
echo >>"$WORLD/writes"
[ "$(wc -l <"$WORLD/writes")" -eq "$nth" ] || exec git "$@"
case $moment in
Before) kill -9 $PPID;;
After) git "$@"; kill -9 $PPID;;
Late) : >"$WORLD/signals/in-flight"; kill -9 $PPID; await land; git "$@" >/dev/null 2>&1; : >"$WORLD/signals/landed";;
esac
"#;

/// What `request` changes, unless it only reads.
fn as_write(request: &Request) -> Option<String> {
    if request.path.ends_with("/graphql") {
        let mutation = request.json["query"].as_str()?.trim_start().strip_prefix("mutation")?;
        return Some(format!("mutation {}", mutation.split(['{', '(']).nth(2).unwrap_or_default().trim()));
    }
    let searches = ["/jql", "/bulkfetch", "/workflows", "/query"].iter().any(|end| request.path.ends_with(end));
    (request.method != "GET" && !searches).then(|| format!("{} {}", request.method, request.path))
}

/// Runs one tick, and kills it at its `nth` write. They count from 1, so 0 lets it finish.
pub fn tick(world: &World, machine: &Machine<'_>, servers: &[&Server], (nth, point): (usize, CrashPoint)) -> Ran {
    write_script(&world.path("bin/git"), &format!("nth={nth} moment={point:?}{GIT}"));
    let victim = Arc::new(OnceLock::new());
    for server in servers {
        let victim = victim.clone();
        let path = world.path("writes");
        let kills = move |request: &Request| {
            let Some(write) = as_write(request) else { return false };
            writeln!(File::options().create(true).append(true).open(&path).unwrap(), "{write}").unwrap();
            fs::read_to_string(&path).unwrap().lines().count() == nth
                && kill_process(*victim.wait(), Signal::KILL).is_ok()
        };
        server.inject_when(kills, 1, if point == CrashPoint::Before { Fault::Drop } else { Fault::LoseReply });
    }
    let running = machine.spawn(&["run", "--once"]);
    victim.set(running.pid()).unwrap();
    let ran = running.wait();
    if nth > 0 && writes(world).get(nth - 1).is_some_and(|write| !is_push(write)) {
        let dealt_with = |server: &&Server| server.log().iter().any(|exchange| exchange.status.is_none());
        wait_until("the fake has dealt with the last request", || servers.iter().any(dealt_with));
    }
    if point != CrashPoint::Late {
        fs::remove_file(world.path("bin/git")).unwrap();
    }
    ran
}

/// Lets a [late](Moment::Late) push land, if the successor has pushed nothing.
pub fn land(world: &World) {
    world.signal("land");
    world.await_signal("landed");
}

pub fn writes(world: &World) -> Vec<String> {
    world.read("writes").lines().map(String::from).collect()
}

pub fn is_push(write: &str) -> bool {
    write.starts_with("push")
}
