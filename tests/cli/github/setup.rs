//! Getting a project going.

use serde_json::json;
use shiftwork_core::pull::CheckState;
use shiftwork_testkit::github::Merge;

use super::reachable;
use crate::world;

#[test]
fn after_init_labelling_an_issue_is_all_it_takes() {
    let world = world();
    let github = reachable(&world);
    let a = world.machine("a");
    let address = "git@github.com:acme/web.git";
    a.git(&["remote", "set-url", "origin", address]);
    a.git(&["config", &format!("url.{}.insteadOf", world.remote().display()), address]);
    a.ok(&["init"]).says("tracker = \"github\"").says("Label an issue `status:ready`");
    a.ok(&["doctor"]);
    let person = github.member();
    person.file("Retry uploads", "Please.", &["bug", "status:ready"]);
    a.ok(&["intake", "github"]).marks("TASK-WORK-COMPLETE: gh-1");
    assert_eq!(github.issue(1).labels, ["bug", "status:in-progress"]);
    assert!(github.pull(2).body.contains("Refs #1"));

    person.comment_on_line(2, "gh-1.txt", 1, "Say more.");
    person.report_check(2, "test", CheckState::Failed, "assertion failed in upload");
    a.settle();
    assert_eq!(world.jobs()[1..], ["self-review gh-1", "respond gh-1", "self-review gh-1"]);
    for text in ["gh-1.txt:1", "Say more.", "assertion failed in upload"] {
        assert!(world.runs()[2].prompt.contains(text), "{text}");
    }
    assert_eq!(github.pull(2).threads[0].len(), 2, "the reply is in the thread");
    person.merge(2, Merge::Squash);
    a.settle().says("TASK-CLOSE-OUT-DONE task=gh-1 pr=2");
    let issue = github.issue(1);
    assert_eq!(
        (issue.labels, issue.closed.as_deref(), issue.comments.len()),
        (vec!["bug".into(), "status:done".into()], Some("completed"), 1)
    );
    assert_eq!(world.lease_history("gh-1").len(), 8);
}

#[test]
fn setup_github_creates_what_is_missing_and_alters_nothing() {
    let world = world();
    let github = reachable(&world);
    github.member().define_labels(&["Status:Ready"]);
    let before = github.labels();
    let a = world.set("github.org", "acme").set("github.repo", "web").machine("a");
    a.sw(&["intake", "acme/web"]).exits(2).says("setup-github");
    assert_eq!(a.json(&["setup-github"])["created"].as_array().unwrap().len(), 12);
    let labels = github.labels();
    assert!(labels.contains(&before[0]));
    assert!(!labels.iter().any(|label| label.0.contains("code-review")));
    assert!(labels.iter().any(|(name, colour, about)| name == "status:blocked"
        && colour.eq_ignore_ascii_case("D93F0B")
        && !about.is_empty()));
    assert_eq!(a.json(&["setup-github"])["created"], json!([]));
}

#[test]
fn a_lisa_project_runs_as_it_is() {
    let world = world();
    let github = reachable(&world);
    github.member().define_labels(&["go", "status:in-progress", "status:blocked", "status:done"]);
    let done = json!({"dev": "status:done", "staging": "status:done", "production": "status:done"});
    let config = json!({
        "harness": "claude", "tracker": "github", "quality": {"coverage": 80},
        "github": {"org": "acme", "repo": "web", "labels": {"build": {"ready": "status:ready", "done": done}}},
    });
    let a = world.push_files([(".lisa.config.json", config.to_string())]).machine("a");
    a.write(".lisa.config.local.json", r#"{"github": {"labels": {"build": {"ready": "go"}}}}"#);
    let shown = a.ok(&["config"]).says("harness").says("quality.coverage").stdout;
    assert!(
        shown.lines().any(|line| line.contains("build.ready = \"go\"") && line.ends_with(".lisa.config.local.json")),
        "{shown}"
    );
    github.member().file("One", "", &["go"]);
    a.settle();
    github.member().merge(2, Merge::Commit);
    a.settle();
    assert!(github.issue(1).closed.is_some());
}

#[test]
fn an_enterprise_server_gets_its_own_token_and_never_that_of_github_com() {
    let world = world();
    let github = super::on_github(&world);
    let a = world.machine("a").env("GH_TOKEN", "the-token-of-github-com");
    a.env("GH_ENTERPRISE_TOKEN", &github.token()).ok(&["list"]);
    let mut sent = github.server().log().into_iter().map(|call| call.request.header("authorization").map(String::from));
    assert!(sent.all(|token| token.is_some_and(|token| token.ends_with(&github.token()))));
    let far = a.with("github.api_url", "https://code.invalid/api/v3").with("github.token_command", "false");
    far.sw(&["list"]).says("no token for GitHub").says("Set GH_ENTERPRISE_TOKEN or GITHUB_ENTERPRISE_TOKEN");
}

#[test]
fn init_finds_the_api_behind_an_ssh_alias_and_on_ghe_com() {
    for (address, api) in [
        ("work:acme/web", None),
        ("git@github-two:acme/web", None),
        ("acme@acme.ghe.com:acme/web", Some("https://api.acme.ghe.com")),
    ] {
        let world = world();
        let a = world.set("tracker", "files").machine("a");
        shiftwork_git::Repo::write_file(
            &world.path("home/.ssh/config"),
            b"Host work github-two\n  HostName github.com\n",
        )
        .unwrap();
        a.git(&["remote", "set-url", "origin", address]);
        let said = a.ok(&["init", "--dry-run"]).says("forge = \"github\"").stdout;
        assert_eq!(crate::support::found("api_url = \"(.*)\"", &said).first().map(String::as_str), api);
    }
}
