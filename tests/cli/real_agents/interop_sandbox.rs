//! The bubblewrap script exactly as `docs/integrations/agents.md` gives it. It needs `bwrap` on PATH.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use shiftwork_core::config::AgentKind;
use shiftwork_core::ports::{AgentEnd, Entrance, Unwatched, Workspace, Worktree};
use shiftwork_git::{GitStore, GitWorkspace, Remotes, Repo};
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
    let docs = include_str!("../../../docs/integrations/agents.md").split_once("## Sandboxing").unwrap().1;
    let script = fixture.home.join("shiftwork-sandbox");
    put_script(&script, docs.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0);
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
    let remotes = Remotes { code: "origin".into(), authority: "origin".into(), home: "origin".into() };
    let store = Arc::new(GitStore::new(repo.clone(), remotes));
    let workspace = GitWorkspace::new(repo.clone(), store, fixture.runner(), fixture.cx.config.clone());
    let worktree = workspace.lock(&fixture.request.item).unwrap().unwrap();
    let base = repo.resolve("main").unwrap();
    let entrance = Entrance { branch: "task/T-1".into(), base, branch_tip: None, checkpoint: None, ours: false };
    worktree.enter(&entrance, &Unwatched).unwrap();
    fixture.request.place = worktree.place();
    (fixture, workspace, worktree)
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
    let commit = worktree.commit("Greet", &Unwatched).unwrap();
    assert!(commit.passed(), "{commit:?}");
    assert_eq!(fixture.repo.git(["show", "task/T-1:greeting"]).text().unwrap().trim(), "hello");
}

#[test]
#[ignore = "interop: needs bwrap, and SHIFTWORK_AGENT_BIN"]
fn checks_and_hooks_can_commit_and_can_reach_nothing_private() {
    offline(|| {
        let (fixture, workspace, worktree) = sandboxed(AgentKind::Command);
        let passes = |command: &str| worktree.check(command, &Unwatched).unwrap().passed();
        put_script(&fixture.repo.root().join(".git/hooks/pre-commit"), "#!/bin/sh\ntouch hooked\n");
        assert!(passes("touch file && git add file && git commit -m Add && test -e hooked && mktemp"));
        assert!(workspace.run_hook("git log task/T-1 -- file | grep Add", vec![]).unwrap().passed());

        for name in PRIVATE_FILES {
            assert!(passes(&format!("test ! -e ~/{name}")), "{name}");
        }
        let changes = [
            "git config alias.x y",
            "git update-ref refs/heads/main HEAD",
            "touch $SHIFTWORK_ROOT/.git/hooks/pre-push",
            "touch $(git rev-parse --git-dir)/commondir",
            "rm .git",
        ];
        for change in changes {
            assert!(!passes(change), "{change}");
        }
    });
}
