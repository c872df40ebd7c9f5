//! Closing, filing and editing: one commit on the base, and no other byte changed.

use std::thread;

use shiftwork_core::Config;
use shiftwork_core::item::NewItem;
use shiftwork_core::ports::Tracker;
use shiftwork_core::role::Role;
use shiftwork_testkit::memory::{creating, held};

use super::{Project, READY, front, get, id, tracker, tracker_in, with_files, with_numbered};

fn new(title: &str) -> NewItem {
    NewItem { title: title.into(), ready: true, ..NewItem::default() }
}

#[test]
fn closing_changes_the_status_and_the_note_and_no_other_byte() {
    let note = "completion_note: \"Merged in #3: \\\"it\\\"\"";
    let table = [
        (
            "\u{feff}\r\n---\r\nState :  'Ready'  # mine\r\nx: y \r\n--- \r\nstatus: ready".to_owned(),
            format!("\u{feff}\r\n---\r\nState :  closed/done  # mine\r\nx: y \r\n{note}\r\n--- \r\nstatus: ready"),
        ),
        (
            front("completion_note: |\n  Old\n\n  text\n# Kept\nstatus:ready\nstate:\n  ready"),
            front(&format!("{note}\n# Kept\nstatus: closed/done\nstate: closed/done")),
        ),
        (
            front("  status: blocked\n  completion_note: # later"),
            front(&format!("  status: closed/done\n  {note} # later")),
        ),
    ];
    let (project, tracker) = with_numbered(table.iter().map(|(before, _)| before));
    for (at, (_, after)) in table.iter().enumerate() {
        let item = id(&format!("N-{at}"));
        let path = format!("tasks/N-{at}.md");
        let offered = tracker.closed_file(&item, "Merged in #3:\n\"it\"").unwrap();
        tracker.close(&held(&item), &item, "Merged in #3:\n\"it\"").unwrap();
        assert_eq!(project.on_base(&path), *after);
        assert_eq!(offered, Some((path, after.clone().into_bytes())));
    }
}

#[test]
fn closing_is_one_commit_by_the_user_that_leaves_their_checkout_alone() {
    let (project, tracker) = with_files(&[("tasks/T-1.md", format!("{READY}# Log in\n"))]);
    project.user_writes("README.md", "Half done.");
    let checkout = || (project.user(&["status", "--porcelain"]), project.user(&["rev-parse", "HEAD"]));
    let before = checkout();
    let theirs = project.push_unseen("main", &[("tasks/T-1.md", format!("{READY}# Sign in\n"))]);
    for _ in 0..2 {
        tracker.close(&held(&id("T-1")), &id("T-1"), "Merged").unwrap();
    }
    let log = project.remote(&["log", "-1", "--name-only", "--format=%P %an %s", "main"]);
    assert_eq!(log, format!("{theirs} user Close T-1: Sign in\n\ntasks/T-1.md"));
    assert_eq!(checkout(), before);
}

#[test]
fn a_commit_is_signed_if_the_user_signs_theirs() {
    let project = Project::new();
    let signer = "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2\n\
                  printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nsigned\\n-----END PGP SIGNATURE-----\\n'";
    project.user(&["config", "commit.gpgSign", "true"]);
    project.user(&["config", "gpg.format", "openpgp"]);
    project.user(&["config", "gpg.program", &project.script("sign", "exit 1")]);
    assert!(
        tracker(&project).create(&creating(), &new("Unsigned")).unwrap_err().to_string().contains("commit.gpgSign")
    );
    project.script("sign", signer);
    tracker(&project).create(&creating(), &new("Signed")).unwrap();
    assert!(project.remote(&["cat-file", "commit", "main"]).contains("gpgsig"));
}

#[test]
fn lists_are_edited_in_the_style_that_the_file_uses() {
    let (project, tracker) = with_numbered([
        front("status: ready\nlabels:\n  - old\n  # Kept\n  - keep # too\ndepends_on: [[N-1]] # first"),
        READY.into(),
        READY.into(),
    ]);
    let item = id("N-0");
    let held = held(&id("N-0"));
    tracker.relabel(&held, &item, &["repo:web".into(), "KEEP".into()], &["Old".into()]).unwrap();
    tracker.link(&held, &item, &id("N-1")).unwrap();
    tracker.link(&held, &item, &id("N-2")).unwrap();
    let lists = "labels:\n  # Kept\n  - keep # too\n  - \"repo:web\"\ndepends_on: [\"[[N-1]]\", N-2] # first";
    assert_eq!(project.on_base("tasks/N-0.md"), front(&format!("status: ready\n{lists}")));
}

#[test]
fn a_new_id_is_above_every_one_that_is_still_remembered() {
    let (project, tracker) = with_files(&[("tasks/a.md", front("id: t-9\nstatus: [broken"))]);
    assert_eq!(tracker.create(&creating(), &new("Next")).unwrap().location, "tasks/T-10.md");
    for (lease, next) in [("refs/sdlc/tasks/T-20", "T-21"), ("refs/sdlc/archive/tasks/T-30", "T-31")] {
        project.remote(&["update-ref", lease, "main"]);
        project.sync();
        assert_eq!(tracker.create(&creating(), &new("Next")).unwrap().id, id(next));
    }
}

#[test]
fn racing_adds_each_get_their_own_id() {
    let project = Project::new();
    let racers: Vec<_> =
        (0..4).map(|n| tracker_in(project.another_clone(&format!("racer{n}")), &Config::default())).collect();
    let created: Vec<_> = thread::scope(|scope| {
        let adds: Vec<_> = racers
            .iter()
            .map(|racer| scope.spawn(|| racer.create(&creating(), &new("Same title")).unwrap().id))
            .collect();
        adds.into_iter().map(|add| add.join().unwrap()).collect()
    });
    project.sync();
    let listed: Vec<_> =
        tracker(&project).list(&[Role::Ready]).unwrap().items.into_iter().map(|item| item.id).collect();
    assert_eq!(listed, ["T-1", "T-2", "T-3", "T-4"].map(id));
    assert!(listed.iter().all(|id| created.contains(id)), "{created:?}");
}

#[test]
fn an_add_whose_answer_is_lost_is_not_filed_twice() {
    let project = Project::new();
    // The push lands, someone builds on it, and git hears nothing of either.
    let receive = "git receive-pack \"$1\" | { dd bs=1 count=\"$(git receive-pack --advertise-refs \"$1\" | wc -c)\" 2>/dev/null; cat >/dev/null; }\n\
                   cd \"$1\" && git update-ref refs/heads/main \"$(git -c user.name=colleague -c user.email=colleague@example.com \
                   commit-tree -p main -m Later 'main^{tree}')\"; exit 1";
    project.user(&["config", "remote.origin.receivepack", &project.script("receive", receive)]);
    assert_eq!(tracker(&project).create(&creating(), &new("Once")).unwrap().id, id("T-1"));
    assert_eq!(project.remote(&["log", "--format=%s", "main"]), "Later\nAdd T-1: Once\nStart");
}

#[test]
fn a_title_that_markdown_would_change_survives() {
    let (_project, tracker) = with_files(&[("tasks/T-1.md", READY)]);
    for title in ["Learn C #", "\\*not bold\\*", "true"] {
        let created = tracker.create(&creating(), &NewItem { kind: Some("null".into()), ..new(title) }).unwrap();
        assert_eq!((&*created.title, created.kind.as_deref()), (title, Some("null")));
    }
}

#[test]
fn a_bad_add_is_refused_and_writes_nothing() {
    let (project, tracker) = with_files(&[("tasks/T-1.md", READY)]);
    let before = project.remote(&["rev-parse", "main"]);
    let refused = |item: NewItem, cause: &str| {
        let error = tracker.create(&creating(), &item).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert!(error.hint.is_some(), "{error}");
    };
    refused(new(" \n"), "a title must have");
    refused(NewItem { parent: Some(id("T-8")), ..new("Orphan") }, "`T-8`");
    refused(NewItem { blockers: vec![id("T-1"), id("T-9")], ..new("Waits") }, "`T-9`");
    refused(NewItem { body: "x".repeat(1 << 20), ..new("Huge") }, "larger than 1 MiB");
    project.protect_base();
    refused(new("Fine"), "If `main` is protected");
    assert_eq!(project.remote(&["rev-parse", "main"]), before);
    assert_eq!(get(&tracker, "T-1").role, Role::Ready);
}

#[test]
fn a_dropped_task_keeps_the_reason_in_its_file() {
    let project = Project::new();
    project.push("main", &[("tasks/T-1.md", "---\nstatus: ready\n---\n# A\n")]);
    tracker(&project).close_as_dropped(&held(&id("T-1")), &id("T-1"), "Not needed.").unwrap();
    assert_eq!(
        project.on_base("tasks/T-1.md"),
        "---\nstatus: closed/dropped\ncompletion_note: \"Not needed.\"\n---\n# A\n"
    );
}
