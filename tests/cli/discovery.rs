//! `research`, `project-ideation` and `exploratory-qa`.

use serde_json::{Value, json};
use shiftwork_core::prd::PrdRole;
use shiftwork_testkit::server::Fault;
use shiftwork_testkit::world::{Machine, World, wait_until};

use crate::github::on_github;
use crate::prds::answers;
use crate::world;

fn researcher(world: &World) -> Machine<'_> {
    let prd = json!({
        "title": "Export invoices", "context": "There is no export.", "problem": "Accountants retype.",
        "user_flows": ["Open, export."], "acceptance_criteria": ["Given invoices, when I export, then I get a file."],
        "feasibility": "Easy.", "open_questions": [], "tooling": "cargo test",
    });
    answers(world, "research", prd);
    world.machine("a")
}

fn filed(report: &Value) -> Vec<String> {
    let line = |filed: &Value| {
        format!("{} {}", if filed["reused"] == true { "reused" } else { "new" }, filed["role"].as_str().unwrap())
    };
    report["filed"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn research_twice_with_one_key_makes_one_prd_and_with_no_source_starts_no_agent() {
    let world = world();
    let a = researcher(&world);
    a.sw(&["research", "Export invoices"]).exits(2).says("`source`");
    a.sw(&["project-ideation"]).exits(2).says("`source`");
    assert_eq!(world.runs().len(), 0);
    world.set("source", "files");
    a.write("idea.txt", "People keep asking for CSV.");
    let first = a.json(&["research", "idea.txt", "dedupe_key=export-csv"]);
    let text = world.file("main", first["filed"][0]["location"].as_str().unwrap()).unwrap();
    assert!(text.contains("status: draft"), "{text}");
    assert!(text.contains("## Recommended Tooling for Plan Phase"), "{text}");
    assert!(world.last_prompt().contains("People keep asking for CSV."));
    assert_eq!(
        filed(&world.machine("b").json(&["research", "Other words", "dedupe_key=export-csv"])),
        ["reused draft"]
    );
    assert_eq!(world.runs().len(), 1);
    assert_eq!(filed(&a.json(&["research", "Export", "dedupe_key=export", "prd_ready=true"])), ["new ready"]);
    assert_eq!(
        world.git(&["ls-tree", "--name-only", "main"]),
        "README.md\nprds",
        "nothing that the agent changed is kept"
    );
}

#[test]
fn a_failed_search_is_an_error_and_a_create_whose_reply_is_lost_is_not_repeated() {
    let world = world();
    let github = on_github(&world);
    let a = researcher(world.set("source", "github"));
    github.define_prd_labels();
    let research = ["research", "Export", "marker=[own] export"];
    github.server().inject_when(
        |request| request.path.contains("issues") || request.path.ends_with("graphql"),
        usize::MAX,
        Fault::status(400),
    );
    a.sw(&research).exits(1);
    assert_eq!(world.runs().len(), 0);
    github.server().heal();
    github.server().inject("POST /api/v3/repos/*/*/issues", 1, Fault::LoseReply);
    a.sw(&research);
    assert!(filed(&a.json(&research))[0].starts_with("reused"));
    assert_eq!((github.issues().len(), world.runs().len()), (1, 1));
}

#[test]
fn an_answer_that_is_no_prd_goes_back_once_and_is_never_filed() {
    let world = world();
    answers(world.set("source", "files"), "research", json!({"title": "Only a title"}));
    world.machine("a").sw(&["research", "Export"]).exits(1).says("needs acceptance criteria");
    assert_eq!((world.runs().len(), world.git(&["ls-tree", "--name-only", "main"])), (2, "README.md".into()));
}

#[test]
fn ideation_skips_a_declined_idea_and_adds_no_ready_prd_while_others_wait() {
    let world = world();
    let github = on_github(&world);
    let a = researcher(world.set("source", "github"));
    github.define_prd_labels();
    let idea =
        |key: &str| json!({"key": key, "title": format!("Idea {key}"), "benefit": "Time.", "evidence": "README.md"});
    answers(&world, "ideate", json!({"ideas": [idea("first"), idea("second"), idea("third")]}));
    let ideate = || filed(&a.json(&["project-ideation", "prd_ready=true"]));
    assert_eq!(ideate(), ["new ready"]);
    assert!(github.issue(1).body.contains("[lisa-project-ideation] idea=first"));
    github.member().close_as(1, "not_planned");
    assert_eq!([ideate(), ideate(), ideate()], [vec!["new ready"], vec!["new draft"], vec![]]);
    assert!(world.last_prompt().contains("key first, closed or set aside"));
    assert_eq!((github.issues().len(), github.prd_role(3)), (3, PrdRole::Draft));
}

#[test]
fn qa_uses_the_running_product_files_each_finding_once_and_leaves_no_process() {
    let world = world();
    let a = world.machine("a");
    a.sw(&["exploratory-qa"]).exits(2).says("qa.start");
    a.with("qa.start", "echo no such server; exit 1").sw(&["exploratory-qa"]).exits(1).says("no such server");
    assert_eq!(world.runs().len(), 0);

    let finding = json!({"key": "empty-name", "title": "An empty name crashes", "type": "Bug", "priority": "high", "steps": ["Send none."], "expected": "A message.", "actual": "A crash."});
    answers(&world, "explore", json!({"findings": [finding]}));
    world.set("hooks.setup", "touch built").set("qa.instructions", "Sign in as a guest.");
    world.set("qa.start", r#"test -f built && { perl -e 'open F, ">$ENV{WORLD}/held"; flock F, 2; open U, ">$ENV{WORLD}/signals/up"; sleep 600' & }"#);
    world.agent(r#"await up; perl -e 'open F, "$ENV{WORLD}/held"; exit flock F, 6' && cp $WORLD/explore.json "$SHIFTWORK_RESULT""#);
    assert_eq!(filed(&a.json(&["exploratory-qa", "ready=true"])), ["new ready"]);
    assert!(world.last_prompt().contains("Sign in as a guest."));
    wait_until("the product has ended", || !world.is_held());

    let path = world.git(&["grep", "-lF", "[lisa-exploratory-qa] empty-name", "main"]).replace("main:", "");
    world.push_files([(&path, world.file("main", &path).unwrap().replace("status: ready", "status: closed/wontfix"))]);
    std::fs::remove_file(world.path("signals/up")).unwrap();
    assert_eq!(filed(&world.machine("b").json(&["exploratory-qa", "ready=true"])), ["reused closed"]);
    assert!(world.last_prompt().contains("An empty name crashes"));
}
