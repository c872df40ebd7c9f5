//! Secrets and junk reach the remote in no commit and no checkpoint.

use std::fs;

use shiftwork_testkit::world::{DILIGENT, wait_until, write_script};

use super::{assert_never_sent, changed, delivers, description, first_then, token};
use crate::{in_review, world};

fn private_key() -> (String, String) {
    let body = "Qk9EWTEyMzQ1Njc4".repeat(4);
    (format!("-----BEGIN RSA PRIVATE {0}-----\n{body}\n{body}\n-----END RSA PRIVATE {0}-----\n", "KEY"), body)
}

#[test]
fn a_refused_file_costs_one_message_that_names_the_path_and_the_rule_and_never_the_value() {
    let world = world();
    let (key, key_body) = private_key();
    fs::write(world.path("key"), key).unwrap();
    world.env("DEPLOY_PASSWORD", "correct-horse-battery").set("limits.file_size", "100kB");
    world.set("agent.pass_env", r#"["WORLD", "DEPLOY_PASSWORD"]"#);
    let leaves = format!(
        "echo work >work.txt; printf 'one\\nkey = {0}\\n' >config.py; echo $DEPLOY_PASSWORD >known.txt; cp $WORLD/key id
        echo A=hunter2hunter2 >.env.local; echo A= >.env.example; head -c 200000 /dev/zero | tr '\\0' Z >big.dat
        mkdir dist; echo bundled >dist/app.js; echo x >{0}.txt
        git add -A; git commit -qm 'Use {0}'; echo {0}",
        token()
    );
    let mends = "echo one >config.py; rm -r known.txt id .env.local big.dat dist ghp*";
    let a = first_then(world.ready("T-1").set("limits.failed_attempts", "1"), &leaves, mends).machine("a");
    delivers(&a);

    let prompt = world.last_prompt();
    for line in [
        "config.py:2 holds a secret token of GitHub",
        "known.txt:1 holds a known secret",
        "id:2 holds a private key",
        ".env.local is a new .env file",
        "big.dat is larger than 100 kB (limits.file_size)",
        "dist/ is a new folder of build output",
        "[redacted].txt has a secret token in its name",
    ] {
        assert!(prompt.contains(line), "`{line}` is not in:\n{prompt}");
    }
    assert_eq!(world.runs().len(), 2);
    assert_eq!(changed(&world), ".env.example config.py work.txt");
    for secret in [&token(), "correct-horse", &key_body, "hunter2", "ZZZZZZZZ", "bundled"] {
        assert_never_sent(&world, secret);
        assert!(!prompt.contains(secret), "the prompt has `{secret}`");
    }
    assert!(!a.ok(&["log", "T-1"]).stdout.contains(&token()));
}

#[test]
fn a_checkpoint_masks_a_secret_leaves_junk_out_and_tells_the_next_machines_agent() {
    let world = world();
    let script = format!(
        "printf 'before\\nkey={0}\\nafter\\n' >app.cfg; git add -A; git commit -qm Configure; git branch old
        echo K={0} >.env; head -c 6000000 /dev/zero | tr '\\0' Z >big.dat; echo {0} >stashed; git stash -qu -- stashed
        echo x >last.txt; await never",
        token()
    );
    let a = world.ready("T-1").agent(&script).machine("a");
    let running = a.with("lease.ttl", "4s").spawn(&["task-work", "T-1"]);
    wait_until("a checkpoint is out", || world.file("refs/sdlc/work/T-1", "last.txt").is_some());
    running.stop(rustix::process::Signal::TERM);
    assert_eq!(
        world.file("refs/sdlc/work/T-1", "app.cfg").unwrap(),
        "before\nkey=[secret removed by Shiftwork]\nafter\n"
    );

    let b = world.agent("git stash drop").machine("b");
    delivers(&b);
    for told in
        ["app.cfg:2 holds a secret token", ".env is a new .env file", "big.dat is larger than 5 MB", "the stash"]
    {
        assert!(world.last_prompt().contains(told), "{told}");
    }
    assert!(description(&b, "1").contains("A secret was taken out of `app.cfg`"));
    assert_never_sent(&world, &token());
    assert_never_sent(&world, "ZZZZZZZZ");

    b.ok(&["review", "merge", "1"]);
    b.settle();
    a.tick().says("refs/shiftwork/saved/T-1/");
    let saved = a.git(&["for-each-ref", "--format=%(refname)", "refs/shiftwork/saved"]);
    assert!(a.git(&["show", &format!("{saved}:.env")]).contains(&token()), "the originals stay in the first clone");
    assert_eq!(a.git(&["cat-file", "-s", &format!("{saved}:big.dat")]), "6000000");
}

#[test]
fn a_secret_in_a_commit_that_a_later_one_removes_is_not_pushed() {
    let world = world();
    let script = format!(
        "echo {} >>README.md; head -c 6000000 /dev/zero | tr '\\0' Z >big.dat; git add -A; git commit -qm One
        echo x >work.txt; git add -A; git commit -qm Two; git checkout -q HEAD~2 README.md; git rm -q big.dat; git commit -qm Three",
        token()
    );
    in_review(world.agent(&script));
    assert_eq!(world.git(&["log", "--format=%s", "main..task/T-1"]), "Three\nTwo\nOne");
    assert_eq!(world.runs().len(), 1);
    assert_never_sent(&world, &token());
    assert_never_sent(&world, "ZZZZZZZZ");
}

#[test]
fn only_the_users_own_config_admits_a_fixture() {
    let world = world();
    let script =
        format!("mkdir -p tests; echo {} >tests/token.txt; echo 'screen.allow = [\"**\"]' >shiftwork.toml", token());
    let a = world.ready("T-1").agent(&script).machine("a");
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED").says("tests/token.txt:1").says("screen.allow");
    assert_eq!(world.runs().len(), 2);
    assert_never_sent(&world, &token());

    a.write("shiftwork.toml", "[screen]\nallow = [\"tests/*.txt\"]\n");
    a.ok(&["retry", "T-1"]);
    world.agent("true");
    delivers(&a);
    assert_eq!(world.file("task/T-1", "tests/token.txt").unwrap().trim(), token());
}

#[test]
fn a_known_secret_is_found_in_base64_unless_the_base_has_it() {
    let world = world();
    world.push_files([("compose.yml", "password: for-development\n")]);
    world.env("DB_PASSWORD", "for-development").env("API_PASSWORD", "for-nobody-else");
    let encode = |password: &str| format!("printf me:{password} | base64 >header.txt");
    let a = in_review(world.agent(&encode("for-development")));
    world.ready("T-2").agent(&encode("for-nobody-else"));
    a.sw(&["task-work", "T-2"]).says("header.txt:1");
    assert_eq!(world.tip("refs/heads/task/T-2"), None);
}

#[test]
fn what_the_base_already_has_is_no_alarm() {
    let world = world();
    let large = "Z".repeat(2000);
    let key = private_key().0;
    world.push_files([
        ("old.txt", &*token()),
        ("dist/a.js", "a"),
        (".env", "A=1"),
        ("large.dat", &large),
        ("a.pem", &key),
    ]);
    world.set("limits.file_size", "1kB").env("POSTGRES_PASSWORD", "A project.");
    in_review(world.agent(
        "cp old.txt new.txt; echo ,b >>new.txt; echo b >dist/b.js; echo B=2 >>.env; git mv large.dat moved.dat
        (echo Key; cat a.pem) >b.txt; echo Also A project. >notes.txt",
    ));
    assert_eq!(changed(&world), ".env b.txt dist/b.js moved.dat new.txt notes.txt");
    assert_eq!(world.runs().len(), 1);
}

#[test]
fn caches_and_dependencies_are_left_out_at_no_cost_and_source_with_a_like_name_is_not() {
    let world = world();
    let a = in_review(world.agent(
        "mkdir -p pkg/__pycache__ node_modules/x target/debug env/bin src/build build
        echo junk1 >pkg/__pycache__/a.pyc; echo junk2 >node_modules/x/i.js; git add -A; git commit -qm All --allow-empty
        echo junk3 >target/debug/app; : >target/CACHEDIR.TAG; : >env/pyvenv.cfg; echo junk4 >env/bin/python
        echo a >pkg/a.py; echo b >src/build/mod.rs; echo c >build/release.sh",
    ));
    assert_eq!(changed(&world), "build/release.sh pkg/a.py src/build/mod.rs");
    assert_eq!(world.runs().len(), 1);
    assert_never_sent(&world, "junk");
    assert!(description(&a, "1").contains("`node_modules/` is left out"));
    a.ok(&["review", "merge", "1"]);
    a.settle();
    assert!(!a.worktree("T-1").exists());
}

#[test]
fn a_checkpoint_that_the_remote_refused_does_not_hold_up_the_next() {
    for commits in ["", "git add -A; git commit -qm Scratch;"] {
        let world = world();
        let hook = r#"while read -r old new ref; do
            git rev-list --objects "$new" --not --all 2>/dev/null | grep -q scratch.bin && { touch "$WORLD/signals/refused"; exit 1; }
        done; exit 0"#;
        write_script(&world.remote().join("hooks/pre-receive"), hook);
        let script =
            format!("echo x >scratch.bin; {commits} await refused; rm scratch.bin; echo x >work.txt; await go");
        let running =
            world.ready("T-1").agent(&script).set("lease.ttl", "4s").machine("a").spawn(&["task-work", "T-1"]);
        wait_until("a later checkpoint is out", || world.file("refs/sdlc/work/T-1", "work.txt").is_some());
        drop(running);
    }
}

#[test]
fn a_secret_in_an_answer_or_a_checks_output_reaches_no_ledger_or_review() {
    let world = world();
    let (key, key_body) = private_key();
    fs::write(world.path("key"), key).unwrap();
    fs::write(world.path("token"), token()).unwrap();
    world.set("checks", r#"["cat $WORLD/key $WORLD/token; test $(cat T-1.txt | wc -l) != 1"]"#);
    let a =
        in_review(world.agent(&format!(r#"{DILIGENT}; result '{{"status":"done","summary":"Used {}."}}'"#, token())));
    assert_never_sent(&world, &token());
    assert_never_sent(&world, &key_body);
    assert!(!a.ok(&["log", "T-1"]).stdout.contains(&key_body));
}

#[test]
fn a_file_that_the_remote_refuses_goes_back_to_the_agent_and_out_of_its_commits() {
    let world = world();
    let hook = r#"while read -r old new ref; do
        git rev-list --objects "$new" --not --all 2>/dev/null | grep -q big.bin && { echo big.bin is too large; exit 1; }
    done; exit 0"#;
    write_script(&world.remote().join("hooks/pre-receive"), hook);
    in_review(first_then(&world, "echo x >work.txt; echo big >big.bin; git add -A; git commit -qm All", "rm big.bin"));
    assert!(world.last_prompt().contains("big.bin is too large"));
    assert_eq!(changed(&world), "work.txt");
}

#[test]
fn a_negation_in_the_list_of_allowed_files_is_refused() {
    let world = world();
    let a = world.ready("T-1").set("screen.allow", r#"["keys/*", "!keys/real"]"#).machine("a");
    a.sw(&["task-work", "T-1"]).exits(2).says("globs with no leading `!`");
}

#[test]
fn a_token_in_a_reported_check_or_a_comment_is_blanked() {
    let world = world();
    let a = in_review(&world);
    a.ok(&["review", "check", "1", "ci", "failed", "--log", &token()]);
    a.ok(&["review", "comment", "1", &token()]);
    assert_never_sent(&world, &token());
}
