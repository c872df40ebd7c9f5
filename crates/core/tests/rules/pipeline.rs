//! What comes after each stage, and what the pull request says of the change.

use shiftwork_core::change::{
    Candidate, Finding, Next, Obstacle, PipelineState, Rule, Setback, Stage, StageResult, describe, markers,
    next_stage, replace_description,
};
use shiftwork_core::job::WorkAnswer;
use shiftwork_lease::Oid;

type Outcome = StageResult<()>;

/// What follows each of `results`, in a word.
fn after(results: impl IntoIterator<Item = Outcome>) -> String {
    let mut state = PipelineState::default();
    let word = |result| match next_stage(&mut state, result) {
        Next::Go(Stage::Prepare) => "prepare",
        Next::Go(Stage::Author) => "author",
        Next::Go(Stage::Seal) => "seal",
        Next::Go(Stage::Verify(_)) => "verify",
        Next::Go(Stage::Publish(())) => "publish",
        Next::Go(Stage::Present) => "present",
        Next::Retry { failed: true, .. } => "fail",
        Next::Retry { failed: false, .. } => "retry",
        Next::Block(_) => "block",
        Next::GiveWay => "give-way",
    };
    results.into_iter().map(word).collect::<Vec<_>>().join(" ")
}

fn prepared(needs_author: bool) -> Outcome {
    Outcome::Prepared { needs_author }
}

fn sealed() -> Outcome {
    Outcome::Sealed(Candidate { commit: Oid::new("c"), tree: Oid::new("t"), remarks: vec![], left_out: vec![] })
}

fn screened(path: &str) -> Obstacle {
    Obstacle::Screened(vec![Finding { path: path.into(), rule: Rule::EnvFile, line: None }])
}

fn refused(path: &str) -> Outcome {
    Outcome::Refused(vec![screened(path)])
}

fn edited_by(check: &str) -> Outcome {
    Outcome::CheckChanged { check: check.into(), paths: vec!["a".into()] }
}

fn commit_failed(output: &str) -> Outcome {
    Outcome::CommitFailed(Setback { what: "`git commit` exited with status 1".into(), output: output.into() })
}

#[test]
fn each_result_leads_to_its_stage() {
    let conflict = |commit: &str| Outcome::Conflicted(Oid::new(commit));
    let hook = || Outcome::HookChanged(vec!["a".into()]);
    let in_submodule = || Outcome::Refused(vec![Obstacle::Submodules { paths: vec!["lib".into()], saved: None }]);
    let table = [
        (
            "a first attempt",
            vec![prepared(true), Outcome::Authored, sealed(), Outcome::Verified(()), Outcome::Published],
            "author seal verify publish present",
        ),
        ("a clean merge", vec![prepared(false), sealed()], "seal verify"),
        ("a failed check", vec![Outcome::Failed(Setback::new("no"))], "fail"),
        ("the reviewer's findings", vec![Outcome::Objected(Setback::new("a"))], "retry"),
        ("two conflicts", vec![conflict("a"), conflict("b")], "author author"),
        ("a merge that is undone", vec![conflict("a"), conflict("a")], "author fail"),
        ("a refused file that stays", vec![refused(".env"), refused(".env")], "retry block"),
        ("another refused file", vec![refused(".env"), refused("a.env")], "retry fail"),
        (
            "a refused file beside a conflict",
            vec![Outcome::Refused(vec![Obstacle::Markers(vec![]), screened(".env")]), refused(".env")],
            "fail block",
        ),
        ("an edit in a submodule that stays", vec![in_submodule(), in_submodule()], "retry block"),
        ("a submodule that is missing", vec![Outcome::Refused(vec![Obstacle::MissingSubmodules(vec![])])], "block"),
        ("an unfinished rebase", vec![Outcome::Refused(vec![Obstacle::Unfinished("rebase")])], "fail"),
        ("one check edits twice", vec![edited_by("fmt"), sealed(), edited_by("fmt")], "seal verify block"),
        ("two checks edit once", vec![edited_by("fmt"), edited_by("gen")], "seal seal"),
        ("a check edits new work", vec![edited_by("fmt"), prepared(false), edited_by("fmt")], "seal seal seal"),
        ("a hook never settles", vec![hook(), hook(), hook()], "seal seal block"),
        ("a hook edits each candidate", vec![hook(), hook(), sealed(), hook()], "seal seal verify seal"),
        ("a branch keeps moving", vec![Outcome::MergeDue; 6], "prepare prepare prepare prepare prepare give-way"),
    ];
    for (name, results, expected) in table {
        assert_eq!(after(results), expected, "{name}");
    }
}

#[test]
fn a_hook_goes_to_a_person_only_if_it_lacks_a_program() {
    for (output, expected) in [
        ("hooks/pre-commit: 2: eslint: not found", "block"),
        ("hooks/pre-commit: line 2: eslint: command not found", "block"),
        ("/usr/bin/env: 'node': No such file or directory", "block"),
        ("fatal: cannot exec '.git/hooks/pre-commit': No such file or directory", "block"),
        ("hooks/pre-commit: 2: ./scripts/lint.sh: not found", "fail"),
        ("error: module left pad: not found", "fail"),
        ("src/a.py:1: unused import", "fail"),
    ] {
        assert_eq!(after([commit_failed(output)]), expected, "{output}");
    }
}

#[test]
fn markers_count_if_git_could_have_written_them() {
    let marked =
        |path, text: &str, conflicted| !markers::lines(path, text, conflicted, |name| name == "side").is_empty();
    let conflict = |length: usize, label: &str| {
        format!("{} HEAD\na\n{}\nb\n{} {label}\n", "<".repeat(length), "=".repeat(length), ">".repeat(length))
    };
    for label in ["side", "side~2", "Stashed changes", "stash@{0}", "1a2b3c4 (A subject)", "parent of 1a2b3c4 (A)"] {
        assert!(marked("a.txt", &conflict(7, label), false), "{label}");
        assert!(marked("a.txt", &conflict(32, label).replace('\n', "\r\n"), false), "{label}");
        assert!(marked("a.txt", &conflict(3, label), false), "{label}");
    }
    assert!(!marked("guide.txt", &conflict(7, "your-branch"), false));
    assert!(!marked("doctest.py", ">>> side\n", false));
    assert!(marked("a.txt", "a\n=======\nb\n", true));
    assert!(!marked("a.md", "Heading\n=======\n", true));
}

#[test]
fn the_description_covers_every_run_that_changed_something() {
    let answer = |summary: &str, whole: Option<&str>| WorkAnswer {
        summary: Some(summary.into()),
        description: whole.map(String::from),
        ..WorkAnswer::default()
    };
    assert_eq!(describe("", &answer("One.", None), true), "One.");
    assert_eq!(describe("One.", &answer("Two.", Some(" ")), true), "One.\n\nTwo.");
    assert_eq!(describe("One.", &answer("One.", None), true), "One.");
    assert_eq!(describe("One.", &answer("Nothing left to do.", None), false), "One.");
    assert_eq!(describe("One.", &answer("Nothing left to do.", Some("All.")), false), "All.");
}

#[test]
fn a_new_description_replaces_only_what_shiftwork_wrote() {
    assert_eq!(
        replace_description("Hold on!\r\n\r\nA\r\nB\r\n\r\nRefs", "A\nB", "C").unwrap(),
        "Hold on!\n\nC\n\nRefs"
    );
    assert_eq!(replace_description("A person's own words", "Ours", "New"), None);
    assert_eq!(replace_description("Ours and more\n\nRefs", "Ours", "Ours and more"), None);
    assert_eq!(replace_description("Ours and more\n\nRefs", "Ours and more", "Ours").unwrap(), "Ours\n\nRefs");
}
