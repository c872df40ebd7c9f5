//! Whatever state an agent leaves git in, nothing unfinished is delivered and no work is dropped in silence.

use std::fs;

use shiftwork_testkit::world::{DILIGENT, World, write_script};

use super::{changed, delivers, description, first_then};
use crate::{in_review, world};

/// Leaves the branch `side`, and a commit on the task's branch that conflicts with it.
const DIVERGE: &str = "git checkout -qb side; echo side >README.md; git commit -qam Side
    git checkout -q task/T-1; echo one >one.txt; git add .; git commit -qm One; echo ours >README.md; git commit -qam Ours
    echo two >two.txt; git add .; git commit -qm Two";

#[test]
fn an_unfinished_operation_or_a_conflict_goes_back_to_the_agent() {
    let stash = "echo stashed >README.md; git stash -q; echo ours >README.md; git commit -qam Ours; git stash pop";
    for (leaves, told) in [
        (format!("{DIVERGE}; git rebase side"), "`git rebase` is unfinished"),
        (format!("{DIVERGE}; git cherry-pick side"), "`git cherry-pick` is unfinished"),
        (format!("{DIVERGE}; git bisect start HEAD origin/main"), "`git bisect` is unfinished"),
        (format!("{DIVERGE}; git merge side"), "conflicts are not settled"),
        (format!("{DIVERGE}; git merge side; git commit -qam Merge; git branch -D side"), "conflict markers are left"),
        (stash.into(), "conflicts are not settled"),
        (format!("{stash}; git add -A; git stash drop"), "conflict markers are left"),
    ] {
        let world = world();
        let a = world.ready("T-1").set("limits.failed_attempts", "1").agent(&format!("{leaves}; true")).machine("a");
        a.ok(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED").says(told);
        assert_eq!(world.tip("refs/heads/task/T-1"), None, "{leaves}");
    }
}

#[test]
fn half_a_rebase_is_not_taken_for_the_work_on_another_machine() {
    let world = world();
    world.ready("T-1").set("limits.failed_attempts", "1").agent(&format!("{DIVERGE}; git rebase side; true"));
    world.machine("a").ok(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED");
    let b = world.agent("git branch -D side unfinished-rebase").machine("b");
    b.ok(&["retry", "T-1"]);
    delivers(&b);
    assert!(world.last_prompt().contains("the branch unfinished-rebase"));
    assert_eq!(changed(&world), "README.md one.txt two.txt");
}

#[test]
fn text_that_only_shows_conflict_markers_is_delivered() {
    in_review(world().agent("printf '<<<<<<< yours\\na\\n=======\\nb\\n>>>>>>> feature\\n>>> main\\n' >guide.txt"));
}

#[test]
fn a_conflict_that_leaves_no_markers_must_be_settled_too() {
    let unmergeable = |world: &World| {
        world.push_files([("data.bin", "theirs\n")]);
    };
    let deleted = |world: &World| {
        world.person().git(&["rm", "--quiet", "data.bin"]);
        world.push_files([("other.txt", "x")]);
    };
    for change_base in [&unmergeable as &dyn Fn(&World), &deleted] {
        let world = world();
        world.push_files([(".gitattributes", "*.bin -merge\n"), ("data.bin", "base\n")]);
        let a = in_review(world.agent("echo ours >data.bin"));
        let pushed = world.tip("refs/heads/task/T-1");
        change_base(&world);
        world.agent("true");
        a.settle().says("conflicts are not settled");
        assert_eq!(world.tip("refs/heads/task/T-1"), pushed);

        let b = world.machine("b");
        b.ok(&["retry", "T-1"]);
        b.settle().says("conflicts are not settled");
        b.ok(&["retry", "T-1"]);
        world.agent("git add data.bin");
        b.settle();
        b.ok(&["pr-check", "1"]).marks("CLEAN");
        b.ok(&["review", "show", "1"]).says("A conflict in `data.bin` was settled by keeping this branch's side");
    }
}

#[test]
fn the_users_git_settings_change_nothing() {
    let world = world();
    let a = world.push_files([("run.sh", "true\n"), ("deep/notes.txt", "one\n")]).ready("T-1").machine("a");
    a.git(&["sparse-checkout", "set", "tasks"]);
    let settings = "[core]\nignoreStat = true\nsplitIndex = true\nautocrlf = input\nsafecrlf = true\nsparseCheckout = true
        [merge]\nconflictStyle = zdiff3\nautoStash = true\nff = only\n[rerere]\nenabled = true\nautoUpdate = true
        [grep]\npatternType = perl\n[diff]\nnoprefix = true\nrenames = copies\n[status]\nshowUntrackedFiles = no
        [commit]\nverbose = true\ncleanup = strip\n[user]\nuseConfigOnly = true\n[color]\nui = always\n[safe]\nbareRepository = explicit\n";
    a.git(&["config", "core.fileMode", "false"]);
    fs::write(world.path("settings"), settings).unwrap();
    let a = a.env("GIT_CONFIG_GLOBAL", &world.path("settings").to_string_lossy());
    world.agent("echo two >>deep/notes.txt; chmod +x run.sh; printf 'a\\r\\n' >new.txt; git update-index --assume-unchanged README.md; echo x >README.md");
    delivers(&a);
    assert_eq!(changed(&world), "README.md deep/notes.txt new.txt run.sh");
    assert_eq!(world.file("task/T-1", "deep/notes.txt").unwrap(), "one\ntwo\n");

    world.push_files([("README.md", "from main\n")]);
    first_then(&world, "sed -i.bak '/^>>>/d' README.md; rm README.md.bak; git add -A", "echo both >README.md");
    a.settle();
    assert!(world.last_prompt().contains("conflict markers are left"));
    assert_eq!(world.file("task/T-1", "README.md").unwrap(), "both\n");
}

#[test]
fn a_sparse_checkout_by_the_agent_deletes_nothing() {
    let world = world();
    world.push_files([("deep/notes.txt", "one\n")]).set("checks", r#"["grep -q two deep/notes.txt"]"#);
    in_review(world.agent("echo two >>deep/notes.txt; git commit -qam Two; git sparse-checkout set tasks"));
    assert_eq!(changed(&world), "deep/notes.txt");
}

#[test]
fn files_from_rewritten_history_are_delivered_as_a_commit_on_top() {
    for rewrite in ["git rm -q extra.txt; git commit -q --amend --allow-empty -m Amended", "git reset -q --hard HEAD~1"]
    {
        let world = world();
        let a = in_review(world.agent("echo x >work.txt; git add .; git commit -qm Work; echo x >extra.txt"));
        let pushed = world.tip("refs/heads/task/T-1").unwrap();
        a.ok(&["review", "comment", "1", "Remove extra.txt."]);
        world.agent(rewrite).set("checks", r#"["test ! -e extra.txt"]"#);
        a.settle().says("PR-RESPONSE-COMPLETE");
        assert_eq!(changed(&world), "work.txt");
        assert_eq!(world.git(&["rev-parse", "task/T-1^@"]), pushed);
    }
}

#[test]
fn a_reset_to_before_a_merge_of_the_base_undoes_nothing_of_the_base() {
    let world = world();
    let a = in_review(&world);
    world.push_files([("theirs.txt", "x\n")]);
    a.ok(&["review", "comment", "1", "More."]);
    a.ok(&["retry", "T-1"]);
    let person = world.person();
    person.git(&["fetch", "--quiet"]);
    person.git(&["checkout", "--quiet", "task/T-1"]);
    person.git(&["merge", "--quiet", "--no-edit", "origin/main"]);
    person.git(&["push", "--quiet"]);
    world.agent("git reset -q --hard HEAD~1; echo x >more.txt");
    a.settle().says("PR-RESPONSE-COMPLETE");
    assert_eq!(changed(&world), "T-1.txt more.txt");
}

#[test]
fn work_that_is_left_on_a_branch_or_in_a_stash_goes_back_to_the_agent() {
    let commit = "echo x >first.txt; git add .; git commit -qm First";
    for (leaves, told, mends) in [
        (
            format!("{commit}; git checkout -qb feat origin/main"),
            "the branch task/T-1",
            "git merge -q --no-edit task/T-1",
        ),
        ("echo x >first.txt; git stash -qu".into(), "the stash", "git stash pop -q"),
        (
            format!("git checkout -q --detach; {commit}; git checkout -q task/T-1"),
            "the commit",
            "git merge -q 'HEAD@{1}'",
        ),
    ] {
        let world = world();
        in_review(first_then(&world, &format!("{leaves}; echo x >second.txt"), mends));
        assert!(world.last_prompt().contains(told), "{told}");
        assert_eq!(changed(&world), "first.txt second.txt");
    }
}

#[test]
fn files_and_commits_are_kept_when_the_agent_breaks_its_git_folder() {
    for breaks in [
        "rm .git",
        "rm .git; git init -q",
        "rm -rf \"$(git rev-parse --git-dir)\"",
        "rm -rf \"$(git rev-parse --git-dir)/objects\"",
    ] {
        let world = world();
        in_review(world.agent(&format!("echo x >a.txt; git add .; git commit -qm A; echo x >b.txt; {breaks}")));
        assert_eq!(changed(&world), "a.txt b.txt", "{breaks}");
        assert_eq!(world.runs().len(), 1, "{breaks}");
    }
}

#[test]
fn every_pushed_commit_is_signed_and_a_missing_key_costs_no_run() {
    let world = world();
    let a = world.ready("T-1").machine("a");
    a.git(&["config", "commit.gpgSign", "true"]);
    a.git(&["config", "gpg.program", &world.path("sign").to_string_lossy()]);
    write_script(&world.path("sign"), "echo 'No secret key' >&2; exit 2");
    a.sw(&["task-work", "T-1"]).exits(2).says("cannot sign a commit");
    assert_eq!(world.runs(), []);

    // What git asks of gpg: a status line on stderr, and the signature on stdout.
    let signs = r"cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\n\nx\n-----END PGP SIGNATURE-----\n'";
    write_script(&world.path("sign"), signs);
    world.agent("echo 1 >a; git add .; git commit -qm 'Fixes #7'; echo 2 >a; git commit -qam Second; echo 3 >a");
    delivers(&a);
    let commits = world.git(&["log", "--pretty=raw", "main..task/T-1"]);
    assert_eq!(commits.matches("\ngpgsig ").count(), 3, "{commits}");
    assert!(commits.contains("Refs #7"));
}

#[test]
fn a_hook_that_tidies_a_file_and_fails_costs_no_run() {
    let world = world();
    let a = world.ready("T-1").agent("echo 'a  ' >work.txt").machine("a");
    write_script(&a.dir.join(".git/hooks/pre-commit"), "grep -q ' $' work.txt || exit 0; echo a >work.txt; exit 1");
    delivers(&a);
    assert_eq!(world.file("task/T-1", "work.txt").unwrap(), "a\n");
    assert_eq!(world.runs().len(), 1);
}

#[test]
fn a_hook_that_no_agent_can_mend_is_not_sent_to_one() {
    for (hook, reason) in
        [("no-such-linter", "needs a program"), ("echo again >>README.md; exit 1", "changes README.md each time")]
    {
        let world = world();
        let a = world.ready("T-1").agent(DILIGENT).machine("a");
        write_script(&a.dir.join(".git/hooks/pre-commit"), hook);
        a.ok(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED").says(reason);
        assert_eq!(world.runs().len(), 1);

        fs::remove_file(a.dir.join(".git/hooks/pre-commit")).unwrap();
        a.ok(&["retry", "T-1"]);
        delivers(&a);
        assert!(description(&a, "1").contains("Do T-1"));
    }
}

#[test]
fn a_soft_reset_to_a_newer_base_undoes_nothing_of_the_base() {
    for base_gains in [&[("new.txt", "new\n")][..], &[("new.txt", "new\n"), ("T-1.txt", "conflicts\n")]] {
        let world = world();
        let a = in_review(&world);
        a.ok(&["review", "comment", "1", "Squash it."]);
        world.push_files(base_gains.iter().copied());
        let squash = "git merge --abort; git fetch -q; git reset -q --soft origin/main; git commit -qam Squashed";
        first_then(&world, &format!("{squash}; true"), "echo both >T-1.txt");
        a.settle();
        assert_eq!(changed(&world), "T-1.txt");
    }
}

#[test]
fn an_agent_that_resets_away_a_reviewers_commit_is_sent_back_for_it() {
    let world = world();
    let a = in_review(&world);
    let person = world.person();
    person.git(&["fetch", "--quiet"]);
    person.git(&["checkout", "--quiet", "task/T-1"]);
    person.write("reviewers.txt", "theirs\n");
    person.git(&["add", "reviewers.txt"]);
    person.git(&["commit", "--quiet", "-m", "By the reviewer"]);
    person.git(&["push", "--quiet"]);
    a.ok(&["review", "comment", "1", "Do it another way."]);
    first_then(&world, "git reset -q --hard origin/main; echo other >other.txt", "git merge -q origin/task/T-1");
    a.settle();
    assert!(world.last_prompt().contains("HEAD lacks a commit that somebody else pushed"));
    assert_eq!(changed(&world), "T-1.txt other.txt reviewers.txt");
}

#[test]
fn what_the_agent_changes_only_in_its_index_or_its_own_ignore_list_counts() {
    let world = world();
    let a = world.push_files([("dos.txt", "a\r\n")]).ready("T-1").machine("a");
    a.git(&["config", "core.fileMode", "false"]);
    world.agent(
        r#"echo '* text=auto' >.gitattributes; git add --renormalize .; echo x >run; git add --chmod=+x run
        echo x >scratch; echo scratch >>"$(git rev-parse --git-path info/exclude)""#,
    );
    delivers(&a);
    assert_eq!(changed(&world), ".gitattributes dos.txt run");
    assert!(world.git(&["ls-tree", "task/T-1", "run"]).starts_with("100755"));
}

#[test]
fn a_hook_and_a_filter_find_their_own_files_and_settings() {
    let world = world();
    let a = world.push_files([(".gitattributes", "*.txt filter=own\n")]).ready("T-1").machine("a");
    a.write(".git/filter.sh", "tr a-z A-Z");
    a.git(&["config", "filter.own.clean", r#"sh "$(git rev-parse --git-common-dir)/filter.sh""#]);
    a.git(&["config", "filter.own.smudge", "cat"]);
    a.git(&["config", "filter.own.required", "true"]);
    a.git(&["config", "lint.level", "strict"]);
    a.write("lint.sh", "git config lint.level >\"$WORLD/linted\"");
    write_script(&world.path("a/.git/hooks/pre-commit"), r#"sh "$(dirname "$0")/../../lint.sh""#);
    world.agent("echo x >work.txt; git add work.txt");
    delivers(&a);
    assert_eq!(world.file("task/T-1", "work.txt").unwrap(), "X\n");
    assert_eq!(fs::read_to_string(world.path("linted")).unwrap(), "strict\n");
}

#[test]
fn hooks_that_setup_installs_run_again_after_a_person_had_the_worktree() {
    let world = world();
    fs::create_dir(world.path("hooks")).unwrap();
    write_script(&world.path("hooks/pre-commit"), ": >\"$WORLD/hook-ran\"");
    let a = world.ready("T-1").set("hooks.setup", "git config core.hooksPath \"$WORLD/hooks\"").machine("a");
    a.ok(&["take", "T-1"]);
    a.ok(&["retry", "T-1"]);
    world.agent("echo x >work.txt");
    delivers(&a);
    assert!(world.path("hook-ran").exists());
}
