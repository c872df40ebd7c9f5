//! Scheduled jobs on this machine. The schedulers' programs are stand-ins, and the home folder is the scenario's.

mod entries;
mod interop;
mod jobs;
mod status;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use regex::Regex;
use serde_json::Value;
use shiftwork_testkit::world::{Machine, Ran, World, write_script};

use crate::support::{files_in, found};

const NATIVE: [&str; 3] = ["systemd", "launchd", "cron"];
const TICKETS: &str = "lisa-auto-acme-web-intake-tickets";
/// What a shell, cron, systemd or XML would make something of.
const ODD: &str = r#"it's "100%" %h \%d \\ $HOME ${X} $(touch ran) & <é> # ;"#;

/// Each keeps what is switched on as files in `on`, and refuses what the real program would.
const STAND_INS: [(&str, &str); 3] = [
    (
        "systemctl",
        r#"[ "$1" = --user ] || exit 64
shift; [ "$2" != --now ] || set -- "$1" "$3"
case $1 in
show-environment | reset-failed) ;;
daemon-reload) ls "$HOME/.config/systemd/user" >"$WORLD/loaded" ;;
enable | restart) grep -qx "$2" "$WORLD/loaded" && : >"$WORLD/on/$2" ;;
disable) [ -e "$HOME/.config/systemd/user/$2" ] && rm -f "$WORLD/on/$2" ;;
is-enabled) [ -e "$WORLD/on/$2" ] ;;
is-active) echo active ;;
*) exit 64 ;;
esac"#,
    ),
    (
        "launchctl",
        r#"case "$1 $2" in
"print gui/"*/*) [ -e "$WORLD/on/${2##*/}" ] ;;
"print gui/"* | "enable gui/"*/*) ;;
"bootout gui/"*/*) rm "$WORLD/on/${2##*/}" ;;
"bootstrap gui/"*) on=$WORLD/on/$(basename "$3" .plist); [ -e "$3" ] && [ ! -e "$on" ] && : >"$on" ;;
*) exit 64 ;;
esac"#,
    ),
    (
        "crontab",
        r#"case $1 in
-l) cat "$WORLD/crontab" 2>/dev/null || { echo "no crontab for you" >&2; exit 1; } ;;
-) cat >"$WORLD/crontab" ;;
*) exit 64 ;;
esac"#,
    ),
];

pub fn with_stand_ins() -> World {
    let world = crate::world();
    fs::create_dir(world.path("on")).unwrap();
    STAND_INS.iter().for_each(|(name, script)| write_script(&world.path("bin").join(name), script));
    world
}

/// The same, where the project is `acme/web`.
fn world() -> World {
    let world = with_stand_ins();
    world.set("github.org", "acme").set("github.repo", "web").set("agent.pass_env", "['WORLD']");
    world.push_files([("shiftwork.toml", "")]);
    world
}

fn every_job(world: &World) -> &World {
    world.set("source", "files").set("qa.start", "echo started")
}

/// A clone whose folder, binary and state all have [`ODD`] in their paths.
fn in_odd_places(world: &World) -> Machine<'_> {
    let odd = world.path(ODD);
    fs::create_dir(&odd).unwrap();
    symlink(env!("CARGO_BIN_EXE_shiftwork"), odd.join("shiftwork")).unwrap();
    fs::rename(world.machine("a").dir, odd.join("web")).unwrap();
    let path = format!("{}:{}:{}", world.path("bin").display(), odd.display(), std::env::var("PATH").unwrap());
    Machine::at(world, "a", odd.join("web"))
        .env("PATH", &path)
        .env("XDG_STATE_HOME", odd.join("state").to_str().unwrap())
}

#[track_caller]
fn set_up(machine: &Machine<'_>, scheduler: &str, more: &[&str]) -> Ran {
    machine.ok(&[&["setup-automations", "--scheduler", scheduler], more].concat())
}

fn folder(scheduler: &str) -> &'static str {
    if scheduler == "systemd" { "home/.config/systemd/user" } else { "home/Library/LaunchAgents" }
}

fn files(world: &World, folder: &str) -> BTreeMap<String, String> {
    files_in(&world.path(folder))
}

/// All that the scheduler holds, and what it has switched on.
fn schedule(world: &World, scheduler: &str) -> String {
    match scheduler {
        "cron" => world.read("crontab"),
        _ => format!("{:?} {:?}", files(world, folder(scheduler)), files(world, "on").keys()),
    }
}

/// The job's command line, read back by the scheduler's rules, with no variables at all.
fn job(world: &World, scheduler: &str, job: &str) -> Command {
    let name = format!("lisa-auto-acme-web-{job}");
    let file = |extension: &str| world.read(&format!("{}/{name}.{extension}", folder(scheduler)));
    // An escape stands for its last character. Anything else that the pattern finds would have been expanded.
    let unescape = |pattern: &str, text: &str| {
        let last =
            |found: &regex::Captures<'_>| found[0].get(1..).filter(|rest| !rest.is_empty()).expect(text).to_owned();
        Regex::new(pattern).unwrap().replace_all(text, last).into_owned()
    };
    let argv = match scheduler {
        "systemd" => shlex::split(&unescape(r"%%?|\$\$?", &found("ExecStart=(.*)", &file("service"))[0])).unwrap(),
        "launchd" => (found("    <string>([^<]*)</string>", &file("plist")).iter())
            .map(|word| word.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"))
            .collect(),
        _ => {
            let line = found(&format!(r"(?m)^(?:\S+ ){{5}}(.* # {name} .*)"), &world.read("crontab")).remove(0);
            vec!["/bin/sh".into(), "-c".into(), format!("exec {}", unescape(r"\\[%\\]|%", &line))]
        }
    };
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).env_clear().current_dir(world.path("tmp")).stdin(Stdio::null());
    command.stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Runs a job of cron's to its end, and says whether it succeeded.
fn turn(world: &World, name: &str) -> bool {
    job(world, "cron", name).status().unwrap().success()
}

/// What `automation-status` says of one job.
fn finding(machine: &Machine<'_>, job: &str) -> Value {
    let report = machine.sw(&["automation-status", "--json"]).json();
    let is_it = |found: &&Value| found["name"].as_str().unwrap().ends_with(job);
    report["jobs"].as_array().unwrap().iter().find(is_it).expect(job).clone()
}
