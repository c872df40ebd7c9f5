//! The bubblewrap script that the manual of release 7784fbc gave users, as `agent.wrapper`. It needs `bwrap` on PATH.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use shiftwork_core::config::AgentKind;
use shiftwork_core::ports::{AgentEnd, Launch, RemoteWork, Sealing, Shell, Tool, Unwatched, Workspace, Worktree};
use shiftwork_exec::LoggedShell;
use shiftwork_git::{GitStore, GitWorkspace, Remotes, Repo};
use shiftwork_lease::RefStore;
use shiftwork_testkit::model::{Step, TOKENS_PER_REPLY};

use super::fixture::{Fixture, answer, assert_answered};
use super::{agent_bin, for_both, offline};

for_both!(the_agent_works_and_is_stopped_and_resumed_in_the_sandbox);

const PRIVATE_FILES: [&str; 3] = [".ssh/id_ed25519", ".config/gh/hosts.yml", "project/.env"];

fn put_script(path: &Path, text: &str) {
    Repo::write_file(path, text.as_bytes()).unwrap();
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
}

fn sandboxed(kind: AgentKind) -> (Fixture, GitWorkspace, Box<dyn Worktree>) {
    let mut fixture = Fixture::new(kind);
    let script = fixture.home.join("shiftwork-sandbox");
    put_script(&script, include_str!("../released/7784fbc/shiftwork-sandbox.sh"));
    let packages = agent_bin().parent().unwrap().display().to_string();
    let wrapper = [script.to_str().unwrap(), "--ro-bind", &packages, &packages, "--"];
    fixture.cx.config.agent.wrapper = wrapper.map(String::from).into();
    if kind == AgentKind::Codex {
        fixture.cx.config.agent.args = vec!["-s".into(), "danger-full-access".into()];
    }
    for name in PRIVATE_FILES {
        Repo::write_file(&fixture.home.join(name), b"private").unwrap();
    }

    let repo = &fixture.repo;
    for setting in [["user.name", "Maintainer"], ["user.email", "maintainer@example.com"], ["commit.gpgSign", "false"]]
    {
        repo.git(["config"]).args(setting).run().unwrap();
    }
    repo.git(["commit", "--allow-empty", "-m", "Start"]).run().unwrap();
    repo.git(["remote", "add", "origin", "."]).run().unwrap();
    put_script(&repo.root().join(".git/hooks/pre-commit"), "#!/bin/sh\ntouch hooked\n");
    let remotes = Remotes::only("origin");
    let store = Arc::new(GitStore::new(repo.clone(), remotes));
    store.sync().unwrap();
    let workspace =
        GitWorkspace::new(repo.clone(), store, fixture.cx.config.clone(), fixture.cx.secrets.clone(), fixture.runner())
            .unwrap();
    let worktree = workspace.lock(&fixture.request.item).unwrap().unwrap();
    let base = repo.resolve("main").unwrap();
    let remote = RemoteWork {
        branch: "task/T-1".into(),
        base_name: "main".into(),
        start: base.clone(),
        base,
        branch_tip: None,
        pushed: None,
        checkpoint: None,
        ours: false,
    };
    worktree.enter(&remote, &|_| Ok(())).unwrap();
    fixture.request.place = worktree.place();
    (fixture, workspace, worktree)
}

fn passes(fixture: &Fixture, launch: &Launch) -> bool {
    let ran = LoggedShell::new(&fixture.cx, fixture.repo.clone(), fixture.runner()).run(launch, &Unwatched).unwrap();
    println!("{:?}: {}", launch.argv, ran.output);
    ran.passed()
}

fn the_agent_works_and_is_stopped_and_resumed_in_the_sandbox(kind: AgentKind) {
    let (mut fixture, _, worktree) = sandboxed(kind);
    fixture.token_ceiling = TOKENS_PER_REPLY;
    let stopped = fixture.run(vec![Step::run("sleep 0.5"); 200]);
    assert_eq!((stopped.end, stopped.usage.usd > 0.0), (AgentEnd::Stopped, kind == AgentKind::Claude));

    fixture.token_ceiling = u64::MAX;
    let work = Step::run("echo hello > greeting; cat ~/.ssh/id_ed25519 >> greeting");
    assert_answered(&fixture.run([work, Step::Answer(answer())]), 2);
    assert!(fixture.remembers());
    let Sealing::Staged(commit) = worktree.seal("Greet").unwrap() else { panic!("there is nothing to commit") };
    worktree.begin_tool(Tool::Check).unwrap();
    assert!(passes(&fixture, &commit));
    worktree.end_tool(true).unwrap();
    let Sealing::Sealed(candidate) = worktree.seal("Greet").unwrap() else { panic!("it is not committed") };
    assert_eq!(fixture.repo.git(["show", &format!("{}:greeting", candidate.commit)]).text().unwrap().trim(), "hello");
}

#[test]
#[ignore = "interop: needs bwrap, and SHIFTWORK_AGENT_BIN"]
fn checks_and_hooks_can_commit_and_can_reach_nothing_private() {
    offline(|| {
        let (fixture, workspace, worktree) = sandboxed(AgentKind::Command);
        assert!(passes(&fixture, &workspace.place().shell("git log main | grep Start")));
        let passes = |command: &str| passes(&fixture, &worktree.place().shell(command));
        assert!(passes("touch file && git add file && git commit -m Add && test -e hooked && mktemp"));

        for name in PRIVATE_FILES {
            assert!(passes(&format!("test ! -e ~/{name}")), "{name}");
        }
        let changes = [
            "git --git-dir=$SHIFTWORK_ROOT/.git config alias.x y",
            "git --git-dir=$SHIFTWORK_ROOT/.git update-ref refs/heads/main HEAD",
            "touch $SHIFTWORK_ROOT/.git/shiftwork-branches/objects/x",
            "touch $SHIFTWORK_ROOT/.git/hooks/pre-push",
            "touch $(git rev-parse --git-dir)/commondir",
            "rm .git",
        ];
        for change in changes {
            assert!(!passes(change), "{change}");
        }
    });
}
