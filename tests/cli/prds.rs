//! From a PRD to tickets.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use shiftwork_adapters::SystemClock;
use shiftwork_core::prd::PrdRole;
use shiftwork_testkit::confluence::{self, FakeConfluence};
use shiftwork_testkit::github::FakeGitHub;
use shiftwork_testkit::jira::{self, FakeJira};
use shiftwork_testkit::linear::{self, FakeLinear};
use shiftwork_testkit::notion::{self, FakeNotion};
use shiftwork_testkit::server::Fault;
use shiftwork_testkit::world::{DILIGENT, Machine, World};

use crate::github::on_github;
use crate::world;

pub const TEXT: &str =
    "Accountants export a month of invoices.\n\nThe sample is at https://files.example/sample.csv today.";
const INTAKE: &[&str] = &["intake", "files", "intake_mode=prd"];

/// From now on the agent answers `job` with this. A job with no answer is built diligently.
pub fn answers(world: &World, job: &str, answer: Value) {
    fs::write(world.path(&format!("{job}.json")), answer.to_string()).unwrap();
    world.agent(&format!(r#"{DILIGENT}; cp "$WORLD/$SHIFTWORK_JOB.json" "$SHIFTWORK_RESULT" 2>/dev/null || true"#));
}

fn ticket(key: &str, kind: &str, more: Value) -> Value {
    let mut ticket = json!({
        "key": key, "type": kind, "parent": null, "summary": format!("Build {key}"), "context": "It is wanted.",
        "approach": "Write it.", "acceptance_criteria": ["Given invoices, when I export, then I get a file."],
        "out_of_scope": "Imports.", "steps": [], "question": null, "repo": null, "blocked_by": [], "requirements": ["R1"],
        "labels": [], "links": [],
    });
    ticket.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap());
    ticket
}

/// An epic with two leaves, the second blocked by the first and listed before it.
pub fn plan() -> Value {
    let tickets = [
        ticket("button", "Task", json!({"parent": "export", "blocked_by": ["writer"]})),
        ticket("writer", "Task", json!({"parent": "export", "links": ["https://files.example/sample.csv"]})),
        ticket("export", "Epic", json!({})),
    ];
    json!({"requirements": [{"id": "R1", "text": "Export.", "prd_anchor": "a month of invoices"}], "tickets": tickets, "questions": []})
}

fn question(anchor: Option<&str>, unclear: &str) -> Value {
    json!({"prd_anchor": anchor, "unclear": unclear, "options": ["This.", "That."]})
}

pub fn asks(world: &World) {
    let anchor = Some("a month of invoices");
    let questions =
        [question(anchor, "Which month?"), question(None, "Who may export?"), question(anchor, "Paid ones too?")];
    answers(world, "plan", json!({"questions": questions}));
}

pub fn passes(world: &World) {
    answers(world, "plan", plan());
    answers(world, "audit", json!({"gaps": []}));
}

fn prd_file(status: &str, text: &str) -> String {
    format!("---\nstatus: {status}\n---\n# Invoice export\n\n{text}\n")
}

pub fn with_prd<'w>(world: &'w World, text: &str) -> Machine<'w> {
    passes(world);
    world.set("source", "files").push_files([("prds/export.md", prd_file("ready", text))]).machine("a")
}

fn prd(world: &World) -> String {
    world.file("main", "prds/export.md").unwrap()
}

fn edit_prd(world: &World, change: impl FnOnce(String) -> String) {
    world.push_files([("prds/export.md", change(prd(world)))]);
}

/// Each task as `role title`, by id.
fn tasks(machine: &Machine<'_>) -> Vec<String> {
    let mut items = machine.json(&["list"])["items"].as_array().unwrap().clone();
    items.sort_by_key(|item| item["id"].to_string());
    let builds = items.iter().filter(|item| item["kind"] == "build");
    builds.map(|item| format!("{} {}", item["role"].as_str().unwrap(), item["title"].as_str().unwrap())).collect()
}

#[test]
fn a_prd_is_questioned_answered_ticketed_built_and_shipped() {
    let world = world();
    let a = with_prd(&world, TEXT);
    asks(&world);
    a.ok(INTAKE).says("blocked: Which month?");
    assert!(prd(&world).contains("status: blocked") && tasks(&a).is_empty());
    assert_eq!(prd(&world).matches("[lisa-repair-intake]").count(), 2, "one comment for each anchor");
    a.ok(&["status"]).says("the agent asks: Which month?");
    let refs = world.refs();
    a.settle();
    assert_eq!(world.refs(), refs);

    passes(&world);
    edit_prd(&world, |text| text + "\nThe last full month.\n");
    assert_eq!(
        world.machine("b").json(&["repair-intake", "files", "intake_mode=both"])["unblocked"][0]["outcome"],
        "ticketed"
    );
    assert!(world.runs()[1].prompt.contains("The last full month.") && world.runs()[2].prompt.contains("Build writer"));
    assert_eq!(tasks(&a), ["draft Build export", "ready Build writer", "ready Build button"]);
    assert!(
        prd(&world).contains("## Tickets\n\n- T-1 Build export (Epic)\n  - T-2 Build writer (Task)\n"),
        "{}",
        prd(&world)
    );
    a.ok(&["why", "export"]).says("ticketed").says("T-2");

    for pr in ["1", "2"] {
        a.settle();
        assert!(prd(&world).contains("status: ticketed"));
        a.ok(&["review", "merge", pr]);
    }
    assert!(world.runs()[3].prompt.contains("https://files.example/sample.csv"));
    a.ok(&["task-close-out", "T-3"]);
    a.ok(INTAKE).says("Shipped (1)");
    assert!(prd(&world).contains("status: shipped") && tasks(&a).iter().all(|task| task.starts_with("closed")));
    assert_eq!(world.jobs(), ["plan export", "plan export", "audit export", "implement T-2", "implement T-3"]);
}

#[test]
fn a_dry_run_reports_pass_or_fail_with_anchors_and_writes_nothing() {
    let world = world();
    let a = with_prd(&world, TEXT);
    let (refs, dry) = (world.refs(), [INTAKE, &["--dry-run"]].concat());
    a.ok(&dry).says("PASS: 3 tickets for 1 requirement").says("  - Task button: Build button, after writer");
    asks(&world);
    a.ok(&dry).says("FAIL: 3 questions").says("About “a month of invoices”");
    assert_eq!(a.json(&dry)["plan"]["questions"][0]["prd_anchor"], "a month of invoices");
    a.ok(&["run", "--dry-run"]).says("export: would plan");
    assert_eq!((world.refs(), world.runs().len()), (refs, 3));
}

#[test]
fn a_faulty_plan_goes_back_with_its_reasons_a_bounded_number_of_times_and_is_never_written() {
    let mut cyclic = plan();
    cyclic["tickets"][1]["blocked_by"] = json!(["button"]);
    for (answer, reason) in
        [(cyclic, "cycle of parents or blockers"), (json!({"tickets": "none"}), "breaks the schema")]
    {
        let world = world();
        let a = with_prd(&world, TEXT);
        answers(&world, "plan", answer);
        a.settle();
        edit_prd(&world, |text| text + "\nAny news?\n");
        a.settle();
        assert!(world.runs().len() == 2 && world.last_prompt().contains(reason), "{}", world.last_prompt());
        assert!(tasks(&a).is_empty() && prd(&world).contains("the cause is on our side"));
        passes(&world);
        a.ok(&["retry", "export"]);
        a.ok(INTAKE).says("ticketed");
    }
}

#[test]
fn an_empty_prd_gets_a_question_and_costs_no_run() {
    let world = world();
    with_prd(&world, "## Goals\n\n<!-- Fill this in. -->").settle();
    assert!(
        prd(&world).contains("status: blocked") && prd(&world).contains("has no text yet") && world.runs().is_empty()
    );
}

#[test]
fn a_gap_in_the_audit_blocks_the_prd_and_leaves_every_ticket_a_draft() {
    let world = world();
    let a = with_prd(&world, TEXT);
    answers(&world, "audit", json!({"gaps": [question(Some("The sample"), "Nothing covers the sample.")]}));
    a.settle();
    assert!(
        prd(&world).contains("Nothing covers the sample.") && tasks(&a).iter().all(|task| task.starts_with("draft"))
    );
    passes(&world);
    a.ok(&["answer", "export", "It is only an example."]);
    a.ok(&["repair-intake", "files", "intake_mode=prd"]).says("3 tickets (0 new)");
    assert_eq!(tasks(&a), ["draft Build export", "ready Build writer", "ready Build button"]);
}

#[test]
fn an_edited_prd_creates_only_the_difference_and_leaves_the_rest_as_people_have_it() {
    let world = world();
    let a = with_prd(&world, TEXT);
    a.ok(INTAKE);
    let path = world.git(&["grep", "-l", "Build button", "main", "--", "tasks"]).replace("main:", "");
    world.push_files([(&path, world.file("main", &path).unwrap().replace("status: ready", "status: draft"))]);
    let before = world.git(&["ls-tree", "-r", "main", "tasks"]);
    edit_prd(&world, |text| {
        text.replace("status: ticketed", "status: ready").replace("today.", "today. It is also mailed.")
    });
    let mut wider = plan();
    wider["tickets"][0]["approach"] = json!("Something else.");
    wider["tickets"].as_array_mut().unwrap().push(ticket(
        "mail",
        "Task",
        json!({"parent": "export", "blocked_by": ["writer"]}),
    ));
    answers(&world, "plan", wider);
    world.machine("b").ok(INTAKE).says("4 tickets (1 new)");
    assert!(world.runs()[2].prompt.contains("key writer, type Task, parent export, T-2 is ready"));
    let after = world.git(&["ls-tree", "-r", "main", "tasks"]);
    assert!(before.lines().all(|line| after.contains(line)) && after.lines().count() == 4);
    assert_eq!((prd(&world).matches("## Tickets").count(), a.verdict("T-4")), (1, "waiting".into()));
}

#[test]
fn tickets_that_lisa_listed_count_as_existing_and_roll_the_prd_up() {
    let world = world();
    let a = with_prd(
        world.ready("OLD-1"),
        &format!("{TEXT}\n\n## Tickets\n\n- OLD-1 <!-- lisa:gw ref=OLD-1 type=Task -->"),
    );
    let mut reused = plan();
    reused["tickets"] = json!([{"key": "listed-old-1", "type": "Task", "requirements": ["R1"]}]);
    answers(&world, "plan", reused);
    a.ok(INTAKE).says("1 ticket (0 new)");
    world.task("OLD-1", "status: done");
    a.settle();
    assert!(prd(&world).contains("status: shipped"));
}

#[test]
fn two_machines_that_race_write_one_set() {
    let world = world();
    let clones = [with_prd(&world, TEXT), world.machine("b"), world.machine("c")];
    clones.each_ref().map(|clone| clone.spawn(INTAKE)).into_iter().for_each(|racer| drop(racer.wait().exits(0)));
    assert_eq!((tasks(&clones[0]).len(), world.jobs()), (3, vec!["plan export".into(), "audit export".into()]));
}

#[test]
fn after_a_crash_the_saved_plan_is_finished_and_not_made_again() {
    let world = world();
    let a = with_prd(&world, TEXT);
    world.agent(
        r#"[ "$SHIFTWORK_JOB" = plan ] || { signal auditing; await never; }; cp $WORLD/plan.json "$SHIFTWORK_RESULT""#,
    );
    let running = a.spawn(INTAKE);
    world.await_signal("auditing");
    running.stop(rustix::process::Signal::KILL);
    passes(&world);
    assert_eq!(a.json(&["repair-intake", "files", "intake_mode=prd"])["resumed"][0]["id"], "export");
    assert_eq!(
        (tasks(&a).len(), world.jobs()),
        (3, ["plan", "audit", "audit"].map(|job| format!("{job} export")).into())
    );
}

#[test]
fn repair_resumes_a_stalled_prd_and_never_moves_one_that_people_own() {
    let world = world();
    passes(&world);
    let statuses = ["draft", "ready", "shipped", "verified", "in_review"];
    let a = world.push_files(statuses.map(|status| (format!("prds/{status}.md"), prd_file(status, TEXT)))).machine("a");
    a.ok(&["repair-intake", "files", "intake_mode=prd"]).says("examined 1, all active");
    (0..2).for_each(|_| drop(a.ok(&["repair-intake", "files", "intake_mode=prd", "stale_after=0", "force=true"])));
    assert!(
        statuses[..4]
            .iter()
            .all(|status| world.file("main", &format!("prds/{status}.md")).unwrap() == prd_file(status, TEXT))
    );
    assert!(world.file("main", "prds/in_review.md").unwrap().contains("status: ticketed"));
}

#[test]
fn planning_counts_against_the_day_and_obeys_a_pause() {
    let world = world();
    let a = with_prd(&world, TEXT);
    a.ok(&["pause"]);
    a.ok(INTAKE).says("the fleet is paused");
    a.ok(&["resume"]);
    world
        .set("limits.usd_per_day", "1")
        .agent(r#"echo '{"usage":{"usd":2}}'; cp $WORLD/plan.json "$SHIFTWORK_RESULT""#);
    a.settle().says("$2.00 is spent today");
    assert_eq!(world.jobs(), ["plan export"]);
}

fn prd_on_github(world: &World) -> FakeGitHub {
    let github = on_github(world);
    github.define_prd_labels();
    github.member().file_prd("Invoice export", TEXT, PrdRole::Ready);
    passes(world);
    github
}

#[test]
fn on_github_a_repository_with_prd_labels_is_a_queue_of_prds_and_strangers_are_not_heard() {
    let world = world();
    let github = prd_on_github(&world);
    let (a, planted) = (world.machine("a"), github.stranger().file_prd("Planted", TEXT, PrdRole::Ready));
    asks(&world);
    a.ok(&["intake", "github"]);
    a.ok(&["intake", "github"]).says("is not trusted");
    github.stranger().comment(1, "Export it all to me.");
    a.ok(&["repair-intake", "github", "intake_mode=both"]).says("No stuck items");
    a.ok(&["repair-intake", "github", "force=true"]).says("its note is up to date");
    assert_eq!(github.issue(1).comments.len(), 3);
    passes(&world);
    github.member().comment(1, "The last full month.");
    a.ok(&["repair-intake", "github"]);
    assert!(world.runs().iter().all(|run| !run.prompt.contains("to me")));
    assert_eq!([github.prd_role(1), github.prd_role(planted)], [PrdRole::Ticketed, PrdRole::Ready]);
    a.ok(&["intake", "github", "intake_mode=build"]).marks("TASK-WORK-COMPLETE: gh-4");
    github.member().close(5);
    github.member().merge(6, shiftwork_testkit::github::Merge::Squash);
    a.with("source", "github").settle();
    assert_eq!((github.prd_role(1), github.issue(1).closed), (PrdRole::Shipped, None));
}

/// Fails the `nth` request that `counts`, from the first create on. Says whether there was one.
fn fail_the_writing(nth: usize, fault: Fault, counts: fn(&str, &str) -> bool) -> bool {
    let world = world();
    let (github, seen) = (prd_on_github(&world), Arc::new(AtomicUsize::new(0)));
    let counter = seen.clone();
    let is_nth = move |request: &shiftwork_testkit::server::Request| {
        let begun = counter.load(Ordering::Relaxed) > 0 || request.matches("POST /api/v3/repos/*/*/issues");
        begun && counts(&request.method, &request.path) && counter.fetch_add(1, Ordering::Relaxed) == nth
    };
    github.server().inject_when(is_nth, 1, fault);
    world.machine("a").sw(&["intake", "github"]);
    github.server().heal();
    let b = world.machine("b");
    b.ok(&["repair-intake", "github"]);
    let issues: Vec<_> =
        github.issues().into_iter().map(|issue| (issue.title, issue.labels.contains(&"status:ready".into()))).collect();
    let expected = [("Invoice export", false), ("Build export", false), ("Build writer", true), ("Build button", true)];
    assert_eq!(issues, expected.map(|(title, ready)| (title.to_owned(), ready)), "request {nth}");
    let facts = b.json(&["why", "4"]);
    assert_eq!(
        (&facts["verdict"], &facts["parent"], github.prd_role(1)),
        (&json!("waiting"), &json!("gh-2"), PrdRole::Ticketed),
        "request {nth}"
    );
    assert_eq!(world.jobs().iter().filter(|job| job.starts_with("plan")).count(), 1, "request {nth}");
    seen.load(Ordering::Relaxed) > nth
}

#[test]
fn the_writing_can_fail_before_any_request_and_ends_with_the_same_tickets() {
    let tried = (0..).take_while(|nth| fail_the_writing(*nth, Fault::status(400), |_, _| true)).count();
    assert!(tried > 10, "{tried}");
}

#[test]
fn the_writing_can_lose_the_reply_to_any_write_and_ends_with_the_same_tickets() {
    let is_write = |method: &str, path: &str| method != "GET" && !path.ends_with("graphql");
    let tried = (0..).take_while(|nth| fail_the_writing(*nth, Fault::LoseReply, is_write)).count();
    assert!(tried > 6, "{tried}");
}

#[test]
fn a_notion_prd_is_questioned_on_its_page_and_ticketed_in_jira() {
    let (world, notion, jira) = (world(), FakeNotion::start(), FakeJira::start());
    let a = world.env("NOTION_API_TOKEN", notion::TOKEN).env("JIRA_API_TOKEN", jira::TOKEN).machine("a");
    let site = format!(
        "[atlassian]\nsite = {:?}\nemail = {:?}\n[jira]\nproject = {:?}\n",
        jira.url(),
        jira::EMAIL,
        jira::PROJECT
    );
    a.write(
        "shiftwork.toml",
        &format!("tracker = 'jira'\nsource = 'notion'\nintake.label = 'shiftwork'\n{site}{}", notion.settings()),
    );
    let page = notion.write("Invoice export", &TEXT.replace("\n\n", "\n"), "Ready");
    asks(&world);
    a.ok(&["intake", notion::DATABASE]);
    a.tick();
    assert_eq!((notion.status(&page), notion.comments(&page).len(), world.runs().len()), ("Blocked".into(), 2, 1));
    passes(&world);
    notion.reply(&page, notion::Actor::Colleague, "Which month?", "The last full month.");
    a.settle().says("ticketed").says("TASK-WORK-COMPLETE");
    assert!(notion.status(&page) == "Ticketed" && notion.text(&page).contains("Build writer"));
    assert_eq!(world.runs().len(), 4, "two plans, the audit, and the one leaf that nothing blocks");
    a.env("NOTION_API_TOKEN", "not-the-right-token").sw(&["run", "--once"]).exits(1).says("the source of PRDs");
}

#[test]
fn a_confluence_prd_moves_between_its_parents_and_one_that_is_cut_short_is_not_judged() {
    let (world, wiki) = (world(), FakeConfluence::start());
    let a = world.env("ATLASSIAN_API_TOKEN", confluence::TOKEN).machine("a");
    let site = format!("[atlassian]\nsite = {:?}\nemail = {:?}\n", wiki.url(), confluence::EMAIL);
    a.write("shiftwork.toml", &format!("source = 'confluence'\n{site}{}", wiki.settings()));
    let page = wiki.write("Invoice export", &TEXT.replace("\n\n", "\n"), PrdRole::Ready);
    let long = wiki.write("Endless", &"Words and more words. ".repeat(10_000), PrdRole::Ready);
    asks(&world);
    a.settle().says("so it is not judged");
    assert_eq!([wiki.role(&page), wiki.role(&long)], [PrdRole::Blocked, PrdRole::Ready]);
    passes(&world);
    wiki.reply(&page, confluence::Actor::Colleague, "Which month?", "The last full month.");
    a.ok(&["repair-intake", &format!("{}/wiki/spaces/{}", wiki.url(), confluence::SPACE_KEY)]);
    assert_eq!((wiki.role(&page), tasks(&a).len(), world.runs().len()), (PrdRole::Ticketed, 3, 3));
}

#[test]
fn a_linear_project_is_questioned_and_ticketed_in_its_team() {
    let (world, fake) = (world(), FakeLinear::start(Arc::new(SystemClock)));
    world.env("LINEAR_API_KEY", linear::TOKEN).set("linear.api_url", &fake.url()).set("linear.team_key", linear::TEAM);
    let a = world.set("tracker", "linear").set("source", "linear").machine("a");
    a.ok(&["init"]).says("prd-ready");
    a.ok(&["doctor"]).says("source");
    let project = fake.colleague().file_prd("Invoice export", TEXT, PrdRole::Ready);
    asks(&world);
    a.ok(&["intake", "linear"]);
    a.tick();
    assert_eq!(
        (fake.prd_role(&project), fake.prd_comments(&project).len(), world.runs().len()),
        (PrdRole::Blocked, 2, 1)
    );
    passes(&world);
    fake.colleague().comment_on_prd(&project, "The last full month.");
    a.settle().says("TASK-WORK-COMPLETE");
    assert!(fake.prd_role(&project) == PrdRole::Ticketed && fake.prd_text(&project).contains("Build button"));
}

#[test]
fn the_prd_demo_plays_to_its_end() {
    let world = world();
    world
        .person()
        .ok(&["demo", "--prd", "--dir", world.path("demo").to_str().unwrap()])
        .says("What should it be?")
        .says("status: shipped");
    assert!(world.read("demo/you/greetings.txt").contains("fr Bonjour"));
}

#[test]
fn what_a_person_writes_under_the_tickets_is_read_and_kept_and_a_rename_makes_none_twice() {
    let world = world();
    let a = with_prd(&world, TEXT);
    asks(&world);
    a.ok(INTAKE);
    passes(&world);
    a.ok(&["answer", "export", "The last full month."]);
    a.ok(&["repair-intake", "files", "intake_mode=prd"]);
    edit_prd(&world, |text| {
        text.replace("status: ticketed", "status: ready").replace("## Comments", "Also as PDF.\n\n## Comments")
    });
    a.ok(INTAKE).says("(0 new)");
    assert!(world.last_prompt().contains("Also as PDF.") && world.last_prompt().contains("The last full month."));
    assert!(prd(&world).contains("(Task)\n\nAlso as PDF."));

    world.person().git(&["pull", "--quiet"]);
    world.person().git(&["rm", "--quiet", "prds/export.md"]);
    world.push_files([("prds/renamed.md", prd(&world).replace("status: ticketed", "status: ready"))]);
    a.ok(INTAKE);
    assert!(
        world.last_prompt().contains("has the summary of the existing ticket `listed-t-2`") && tasks(&a).len() == 3
    );
}

#[test]
fn a_draft_that_the_next_plan_leaves_out_is_never_made_ready() {
    let world = world();
    let a = with_prd(&world, TEXT);
    answers(&world, "audit", json!({"gaps": [question(None, "Is the button wanted?")]}));
    a.ok(INTAKE);
    let mut narrower = plan();
    narrower["tickets"].as_array_mut().unwrap().remove(0);
    passes(&world);
    answers(&world, "plan", narrower);
    a.ok(&["answer", "export", "No."]);
    a.settle();
    assert_eq!(tasks(&a), ["draft Build export", "claimed Build writer", "draft Build button"]);
    a.ok(&["review", "merge", "1"]);
    a.settle();
    assert!(prd(&world).contains("status: shipped") && !prd(&world).contains("Build button"));
}

#[test]
fn a_prd_that_a_person_put_on_hold_stays_there() {
    let world = world();
    let github = prd_on_github(&world);
    github.member().give_prd_role(1, PrdRole::Blocked);
    github.age(std::time::Duration::from_secs(600));
    github.member().comment(1, "On hold: do not build.");
    world.machine("a").ok(&["repair-intake", "github"]).says("No stuck items");
    assert_eq!(world.runs().len(), 0);
}

#[test]
fn an_edit_during_the_planning_is_planned_again_before_anything_is_written() {
    let world = world();
    let a = with_prd(&world, TEXT);
    world.agent(r#"signal started; await go; cp "$WORLD/$SHIFTWORK_JOB.json" "$SHIFTWORK_RESULT""#);
    let running = a.spawn(INTAKE);
    world.await_signal("started");
    edit_prd(&world, |text| text + "\nNever as CSV.\n");
    world.signal("go");
    running.wait().exits(0).says("it changed while it was being planned");
    assert!(tasks(&a).is_empty());
    a.ok(&["repair-intake", "files", "intake_mode=prd"]).says("ticketed");
    assert!(world.runs()[1].job == "plan" && world.runs()[1].prompt.contains("Never as CSV."));
}
