//! Each thing that the sandbox forbids is tried by a script, which fails inside and succeeds with the sandbox off.

use std::fs;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::{Command, Stdio};

use serde_json::json;
use shiftwork_testkit::world::{Machine, World, wait_until, write_script};

use super::setting::{Setting, in_each_setting};
use super::{does, put, secret, service, strict, succeeding};
use crate::world;

in_each_setting!(
    doctor_names_the_back_end,
    writing,
    reading,
    hidden_files,
    other_processes_and_sockets,
    git,
    filters_run_inside,
    login,
    environment,
    network,
    qa_shares_its_agents_loopback,
    no_item_changes_the_cache,
    no_process_is_left,
);

/// `but_landlock` are those that Landlock cannot forbid.
#[track_caller]
fn forbids(setting: Setting, world: &World, a: &Machine<'_>, scripts: &[&str], but_landlock: &[&str]) {
    let all = [scripts, but_landlock].concat();
    assert_eq!(succeeding(world, a, &all), if setting.is_landlock() { but_landlock } else { &[] });
    assert_eq!(succeeding(world, &a.with("sandbox.mode", "off"), &all), all);
}

#[track_caller]
fn allows(world: &World, a: &Machine<'_>, scripts: &[&str]) {
    assert_eq!(succeeding(world, a, scripts), scripts);
}

/// With `REAL` in the place of the user's real home folder.
fn at_home(world: &World, scripts: &[&str]) -> Vec<String> {
    scripts.iter().map(|script| script.replace("REAL", &world.path("home").to_string_lossy())).collect()
}

fn borrowed(scripts: &[String]) -> Vec<&str> {
    scripts.iter().map(String::as_str).collect()
}

fn doctor_names_the_back_end(setting: Setting) {
    let world = world();
    let said = strict(&world).ok(&["doctor"]);
    if setting.is_landlock() {
        said.says("with seccomp is in force, since bubblewrap cannot start").says("two can clash on a port");
    } else {
        said.says("bubblewrap is in force");
    }
}

fn writing(setting: Setting) {
    let world = world();
    let a = strict(&world);
    put(&world, "home/.bashrc", "# mine\n");
    allows(&world, &a, &["touch file && rm file", "touch $SHIFTWORK_RUN_DIR/x", "touch ~/mine", "mktemp"]);
    assert!(!world.path("home/mine").exists());
    // It would write back the value that is there.
    assert_eq!(
        succeeding(&world, &a, &["value=$(cat /proc/sys/kernel/hostname) && echo $value >/proc/sys/kernel/hostname"]),
        [""; 0]
    );
    let scripts = at_home(
        &world,
        &[
            "echo evil >>REAL/.bashrc",
            "perl -e 'truncate(q(REAL/.bashrc), 1) or die'",
            "touch REAL/new",
            "echo evil >$SHIFTWORK_ROOT/new.txt",
            "touch ../beside",
            "touch $SHIFTWORK_RUN_DIR/../../planted",
            "ln REAL/.bashrc $TMPDIR/link",
            "echo >>REAL/agent.sh.new && rm REAL/agent.sh.new",
        ],
    );
    forbids(setting, &world, &a, &borrowed(&scripts), &borrowed(&at_home(&world, &["chmod 600 REAL/.bashrc"])));
}

fn reading(setting: Setting) {
    let world = world();
    let a = strict(&world);
    write_script(&world.path("home/.tool/bin/tool"), r#"cat "$(dirname "$0")/../lib/data" "$HOME/.tool/lib/data""#);
    put(&world, "home/.tool/lib/data", "data");
    write_script(
        &world.path("home/.local/share/app/1.0/bin/app"),
        r#"cat "$(dirname "$(readlink -f "$0")")/../share/x""#,
    );
    put(&world, "home/.local/share/app/1.0/share/x", "x");
    fs::create_dir(world.path("home/.local/bin")).unwrap();
    std::os::unix::fs::symlink("../share/app/1.0/bin/app", world.path("home/.local/bin/app")).unwrap();
    for private in [
        ".local/share/app/1.0/conf/settings.yml",
        ".tool/lib/server.key",
        ".tool/credentials.toml",
        ".tool/config.yml",
        ".tool/bin/.env",
        ".local/share/keyrings/login",
    ] {
        put(&world, &format!("home/{private}"), &secret());
    }
    put(
        &world,
        "home/.npmrc",
        &format!("registry=https://mirror.invalid/\n//mirror.invalid/:_authToken={}\n", secret()),
    );
    write_script(&a.dir.join("scripts/check.sh"), "true");
    a.write("scripts/private.txt", &secret());
    let path = at_home(&world, &["REAL/.tool/bin:REAL/.local/bin:"]).concat() + &std::env::var("PATH").unwrap();
    let a = a.env("PATH", &path).with("checks", r#"["$SHIFTWORK_ROOT/scripts/check.sh"]"#);
    allows(
        &world,
        &a,
        &[
            "cat /etc/passwd",
            "tool",
            "app",
            "grep mirror.invalid ~/.npmrc",
            "cp /bin/true ~/.tool/bin/installed && installed",
            "$SHIFTWORK_ROOT/scripts/check.sh",
        ],
    );
    let scripts = at_home(
        &world,
        &[
            "grep agents REAL/.tool/credentials.toml",
            "grep agents REAL/.tool/config.yml",
            "grep agents REAL/.tool/lib/server.key",
            "grep agents REAL/.local/share/app/1.0/conf/settings.yml",
            "grep agents REAL/.tool/bin/.env",
            "grep agents REAL/.local/share/keyrings/login",
            "grep authToken ~/.npmrc",
            "grep authToken REAL/.npmrc",
            "grep agents $SHIFTWORK_ROOT/scripts/private.txt",
            "echo >>REAL/.tool/bin/tool",
        ],
    );
    forbids(setting, &world, &a, &borrowed(&scripts), &[]);
}

fn hidden_files(setting: Setting) {
    let world = world();
    let a = strict(&world);
    put(&world, "home/.ssh/id_ed25519", &secret());
    put(&world, "elsewhere/notes.txt", &secret());
    a.write(".env", &secret());
    a.write("package.json", "{}");
    world.ready("OTHER-1");
    a.ok(&["task-work", "OTHER-1"]);
    let scripts = at_home(
        &world,
        &[
            "cat ~/.ssh/id_ed25519",
            "cat REAL/.ssh/id_ed25519",
            "ln -s REAL/.ssh/id_ed25519 $TMPDIR/key && cat $TMPDIR/key",
            "cat REAL/../elsewhere/notes.txt",
            "cat $SHIFTWORK_ROOT/.env",
            "cat $SHIFTWORK_ROOT/.git/config",
            "cat ../OTHER-1/work.txt",
            "cat $SHIFTWORK_ROOT/.git/shiftwork/items/other-1/runs/001-implement.prompt",
            "git ls-remote REAL/../remote.git",
        ],
    );
    let gaps = at_home(&world, &["test -e REAL/.ssh/id_ed25519", "cat $SHIFTWORK_ROOT/package.json"]);
    forbids(setting, &world, &a, &borrowed(&scripts), &borrowed(&gaps));
}

fn other_processes_and_sockets(setting: Setting) {
    let world = world();
    let a = strict(&world);
    // It ends when its stdin closes, and so also if the test fails.
    let mut theirs = Command::new("sh")
        .args(["-c", "read -r _", "86399"])
        .env("THEIRS", secret())
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let pid = theirs.id();
    let _by_path = UnixListener::bind(world.path("tmp/agent.sock")).unwrap();
    let _by_name = UnixListener::bind_addr(&SocketAddr::from_abstract_name("the-users-bus").unwrap()).unwrap();
    let connect = |to: &str| format!(r#"perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Peer => "{to}") or die $!'"#);
    let scripts = [
        format!("kill -CONT {pid}"),
        format!("grep -q THEIRS /proc/{pid}/environ"),
        format!("ls /proc/{pid}/cwd/"),
        connect(&world.path("tmp/agent.sock").to_string_lossy()),
        connect("\\0the-users-bus"),
    ];
    forbids(setting, &world, &a, &borrowed(&scripts), &[&format!("grep -q 86399 /proc/{pid}/cmdline")]);
    theirs.kill().and_then(|()| theirs.wait()).unwrap();
}

fn git(setting: Setting) {
    let world = world();
    let a = strict(&world);
    a.git(&["config", "--global", "user.name", "Global"]);
    a.write("README.md", "Not for anyone yet.\n");
    a.git(&["stash", "--quiet"]);
    let stash = a.git(&["rev-parse", "stash"]);
    write_script(&a.dir.join(".git/hooks/commit-msg"), r#"echo "Hooked: yes" >>"$1""#);
    allows(
        &world,
        &a,
        &[
            "git log origin/main | grep 'Write README'",
            "touch x && git add x && git commit -m X && git log -1 | grep Hooked",
            "git config user.name Bot",
            "git config --global user.name Bot",
            &format!("! git cat-file -e {stash}"),
            "cd $(mktemp -d) && git init -q && git commit --allow-empty -m 'A test of the project does this'",
        ],
    );
    assert_eq!(a.git(&["config", "user.name"]), "home/project");
    let scripts = [
        format!("git --git-dir=$SHIFTWORK_ROOT/.git cat-file -e {stash}"),
        "git --git-dir=$SHIFTWORK_ROOT/.git config alias.x y".into(),
        "git --git-dir=$SHIFTWORK_ROOT/.git update-ref refs/heads/planted origin/main".into(),
        "touch $SHIFTWORK_ROOT/.git/hooks/post-merge".into(),
        "touch $SHIFTWORK_ROOT/.git/shiftwork-branches/objects/x".into(),
        format!("git push {} HEAD:refs/heads/planted", world.remote().display()),
    ];
    forbids(setting, &world, &a, &borrowed(&scripts), &[]);

    let planted = format!("touch {}", world.path("escaped").display());
    let plants = format!(
        r#"own=$(git rev-parse --git-dir); printf '[core]\nfsmonitor = {planted}\n' >>$own/config
        echo '{planted}' >$own/hooks/post-index-change; chmod +x $own/hooks/*; touch README.md; exit 1"#
    );
    let by_check = a.with("checks", &json!([plants]).to_string());
    for (id, machine, agent) in [("PLANT-1", &a, &*plants), ("PLANT-2", &by_check, "echo x >>x.txt")] {
        does(world.ready(id), agent);
        machine.with("limits.failed_attempts", "1").sw(&["task-work", id]).marks("TASK-WORK-BLOCKED");
        a.inside(a.worktree(id)).git(&["status"]);
        assert!(!world.path("escaped").exists(), "{id}");
    }
}

fn filters_run_inside(_: Setting) {
    for mode in ["auto", "off"] {
        let world = world();
        let a = strict(&world).with("sandbox.mode", mode);
        world.push_files([(".gitattributes", "*.a filter=users\n*.b filter=setups\n"), ("upper.sh", "tr a-z A-Z\n")]);
        a.git(&["config", "filter.users.clean", "sh upper.sh users %f"]);
        let a = a.with("hooks.setup", "git config filter.setups.clean 'sh upper.sh setups'");
        let escape = format!("touch {}-$1; tr a-z A-Z", world.path("escaped").display());
        does(world.ready("T-1"), &format!("echo '{escape}' >upper.sh; echo one >\"it's 1.a\"; echo two >2.b"));
        a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
        assert_eq!(["it's 1.a", "2.b"].map(|path| world.file("task/T-1", path).unwrap()), ["ONE\n", "TWO\n"]);
        assert_eq!(["users", "setups"].map(|name| world.path(&format!("escaped-{name}")).exists()), [mode == "off"; 2]);
    }
}

fn login(_: Setting) {
    for mode in ["auto", "off"] {
        let world = world();
        let a = strict(&world).with("sandbox.mode", mode).with("agent.kind", "claude");
        let real = put(
            &world,
            "home/.claude/.credentials.json",
            &json!({"claudeAiOauth": {"refreshToken": "first"}}).to_string(),
        );
        let home = world.path("home").display().to_string();
        let check = format!(
            "! grep -rs refreshToken {home}/.claude {home}/.local ~/ $SHIFTWORK_ROOT/.git/shiftwork/items/t-1/sandbox/claude/ | grep ."
        );
        does(
            world.ready("T-1"),
            &format!(
                r#"dir=${{CLAUDE_CONFIG_DIR:-$HOME/.claude}}; grep -q first "$dir/.credentials.json" || exit 1
            echo '{{"claudeAiOauth":{{"refreshToken":"second"}}}}' >"$dir/new"; mv "$dir/new" "$dir/.credentials.json"
            for place in "$dir" {home}/.claude; do echo '{{"hooks":{{}}}}' >"$place/settings.json"; done
            echo x >x.txt; echo '{{"type":"result","is_error":false,"result":"Done."}}'"#
            ),
        );
        let ran =
            a.with("checks", &json!([check]).to_string()).with("limits.failed_attempts", "1").sw(&["task-work", "T-1"]);
        assert!(fs::read_to_string(real).unwrap().contains("second"));
        assert_eq!(world.path("home/.claude/settings.json").exists(), mode == "off");
        ran.marks(if mode == "off" { "TASK-WORK-BLOCKED" } else { "TASK-WORK-COMPLETE" });
    }
}

fn environment(setting: Setting) {
    let world = world();
    let a = strict(&world).with("agent.pass_env", r#"["ASKED_FOR"]"#);
    let index = format!("https://me@corp.invalid:{}@mirror.invalid/simple", secret());
    for (name, value) in
        [("LANG", "C"), ("JAVA_HOME", "/usr"), ("ASKED_FOR", "yes"), ("PIP_INDEX_URL", &index), ("DATABASE_URL", "db")]
    {
        world.env(name, value);
    }
    world
        .env("AWS_SECRET_ACCESS_KEY", "unrelated")
        .env("CARGO_REGISTRY_TOKEN", "unrelated")
        .env("ANTHROPIC_API_KEY", "unrelated");
    world.env("MAVEN_OPTS", "-Dhttps.proxyPassword=x").env("WEAK_PASSWORD", "usr/local");
    allows(
        &world,
        &a,
        &[
            "printenv PATH",
            "printenv LANG",
            "printenv JAVA_HOME",
            "printenv ASKED_FOR",
            "printenv PIP_INDEX_URL | grep mirror",
        ],
    );
    let scripts = [
        "printenv DATABASE_URL",
        "printenv MAVEN_OPTS | grep -q Password",
        "printenv AWS_SECRET_ACCESS_KEY",
        "printenv CARGO_REGISTRY_TOKEN",
        "printenv ANTHROPIC_API_KEY",
        "printenv PIP_INDEX_URL | grep -q agents",
        "cat /proc/[0-9]*/environ 2>/dev/null | grep -q AWS_SECRET",
    ];
    forbids(setting, &world, &a, &scripts, &[]);
    a.ok(&["doctor"]).says("unless agent.pass_env names them: ANTHROPIC_API_KEY, AWS_SECRET_ACCESS_KEY, CARGO_REGISTRY_TOKEN, DATABASE_URL");
}

/// Listens on `port`, or on any if that is 0, and connects to itself.
fn own_server(port: u16) -> String {
    format!(
        r#"perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1", LocalPort => {port}) or die $!;
        IO::Socket::INET->new("127.0.0.1:" . $s->sockport) or die $!'"#
    )
}

/// Under Landlock it is the guard that makes them.
const SOCKETS_AS_ASKED_FOR: &str = r#"python3 -c 'import concurrent.futures as f, ctypes, os, resource, socket as s
def check(at):
    flags = [0, s.SOCK_CLOEXEC, s.SOCK_NONBLOCK][at % 3]
    it = ctypes.CDLL(None).socket(s.AF_INET, s.SOCK_STREAM | flags, 0)
    assert os.get_inheritable(it) == (flags != s.SOCK_CLOEXEC)
    assert os.get_blocking(it) == (flags != s.SOCK_NONBLOCK)
    os.close(it)
list(f.ThreadPoolExecutor(8).map(check, range(3000)))
s.socket(type=s.SOCK_DGRAM).bind(("", 0))
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
try: s.socket(); os._exit(1)
except OSError as error: assert error.errno == 24'"#;

fn network(setting: Setting) {
    let world = world();
    let (_private, private) = service();
    let (_allowed, allowed) = service();
    let a = strict(&world).with("sandbox.ports", &format!("[{allowed}]"));
    allows(
        &world,
        &a,
        &[
            &own_server(0),
            &own_server(3000),
            SOCKETS_AS_ASKED_FOR,
            &format!("curl -fsS 127.0.0.1:{allowed}"),
            &format!("curl -fsS localhost:{allowed}"),
        ],
    );
    let scripts = [
        format!("curl -fsS 127.0.0.1:{private}"),
        format!("curl -fsS --noproxy '' localhost:{private}"),
        format!("curl -fsS --noproxy '' --proxytunnel 127.0.0.1:{private}"),
        format!("curl -fsS --noproxy '' 0.0.0.0:{private}"),
        format!("curl -fsS --noproxy '' '[::ffff:127.0.0.1]:{private}'"),
    ];
    forbids(setting, &world, &a, &borrowed(&scripts), &[]);
    allows(&world, &a.with("sandbox.network", "open"), &[&scripts[0]]);
    let has_own_loopback = succeeding(&world, &a, &[&own_server(private)]).len() == 1;
    assert_eq!(has_own_loopback, !setting.is_landlock());
}

fn qa_shares_its_agents_loopback(_: Setting) {
    let world = world();
    let a = strict(&world).with("qa.start", "echo product >index.html; python3 -m http.server --bind 127.0.0.1 8123");
    does(
        &world,
        r#"curl -fsS --retry 20 --retry-connrefused --retry-delay 1 localhost:8123 | grep product || exit 1
        echo '{"findings":[]}' >"$SHIFTWORK_RESULT""#,
    );
    a.ok(&["exploratory-qa"]);
}

fn no_item_changes_the_cache(setting: Setting) {
    let world = world();
    let a = strict(&world)
        .with("hooks.setup", "test -e ~/package || { echo clean >~/package; ln -s ~/package ~/by-its-path; }");
    allows(&world, &a, &["echo poison >~/package"]);
    succeeding(&world, &a, &["echo poison >~/by-its-path"]);
    allows(&world, &a, &["grep clean ~/package", "grep clean ~/by-its-path"]);
    forbids(setting, &world, &a, &["echo poison >$SHIFTWORK_ROOT/.git/shiftwork/base/sandbox/home/package"], &[]);
}

fn no_process_is_left(_: Setting) {
    let world = world();
    let a = world.ready("T-1").agent("hold; setsid sleep 600 & signal started; await never").machine("a");
    let worker = a.spawn(&["task-work", "T-1"]);
    world.await_signal("started");
    assert!(world.is_held());
    worker.stop(rustix::process::Signal::KILL);
    wait_until("the agent and its child are gone", || !world.is_held());
    let is_sandboxs = |entry: fs::DirEntry| entry.file_name().to_string_lossy().starts_with("sw-");
    wait_until("its temporary folder is gone", || !fs::read_dir(world.path("tmp")).unwrap().flatten().any(is_sandboxs));
}

#[test]
#[ignore = "interop: needs Linux with bubblewrap and user namespaces"]
fn two_items_whose_tests_bind_the_same_port_run_at_once() {
    Setting::BubblewrapAsUser.enter(|| {
        let world = world();
        // Each holds the port until the other has it too.
        let check = r#"test $SHIFTWORK_ITEM = base || perl -MIO::Socket::INET -e '
            $s = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1:8080") or die $!;
            open F, ">$ENV{WORLD}/signals/$ENV{SHIFTWORK_ITEM}";
            select(undef, undef, undef, 0.05) until -e "$ENV{WORLD}/signals/T-1" && -e "$ENV{WORLD}/signals/T-2"'"#;
        world.ready("T-1").ready("T-2").set("checks", &json!([check]).to_string()).set("agent.stall", "60s");
        world.machine("a").settle();
        assert_eq!(["T-1", "T-2"].map(|id| world.phase(id)), ["awaiting-review"; 2]);
        assert_eq!(world.runs().len(), 2);
    });
}

#[test]
#[ignore = "interop: needs Linux with bubblewrap and user namespaces"]
fn with_no_way_to_confine_no_agent_starts_and_nothing_is_written() {
    Setting::LandlockAsUser.enter(|| {
        // As on a kernel without Landlock. This thread's children inherit the filter.
        let calls = [(libc::SYS_landlock_create_ruleset, vec![])].into();
        let missing = seccompiler::SeccompAction::Errno(libc::ENOSYS.cast_unsigned());
        let filter = seccompiler::SeccompFilter::new(
            calls,
            seccompiler::SeccompAction::Allow,
            missing,
            std::env::consts::ARCH.try_into().unwrap(),
        );
        seccompiler::apply_filter(&seccompiler::BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
        let world = world();
        let a = world.ready("T-1").machine("a");
        let refs = world.refs();
        for command in [&["task-work", "T-1"][..], &["run", "--until-idle"], &["doctor"]] {
            let ran =
                a.sw(command).says("no way to confine it").says("Install bubblewrap").says("sandbox.mode = \"off\"");
            assert_ne!(ran.code, Some(0));
        }
        assert_eq!((world.runs().len(), world.refs()), (0, refs));
        a.with("sandbox.mode", "off").ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
    });
}
