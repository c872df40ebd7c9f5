//! PRDs in Notion, Confluence and Linear.

use std::sync::Arc;

use shiftwork_core::prd::PrdRole;
use shiftwork_exec::SystemClock;
use shiftwork_testkit::confluence::{self, FakeConfluence};
use shiftwork_testkit::jira::{self, FakeJira};
use shiftwork_testkit::linear::{self, FakeLinear};
use shiftwork_testkit::notion::{self, FakeNotion};

use super::{TEXT, asks, passes, tasks};
use crate::world;

#[test]
fn a_notion_prd_is_questioned_on_its_page_and_ticketed_in_jira() {
    let world = world();
    let notion = FakeNotion::start();
    let jira = FakeJira::start();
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
    assert_eq!(notion.status(&page), "Ticketed");
    assert!(notion.text(&page).contains("Build writer"));
    assert_eq!(world.runs().len(), 4, "two plans, the audit, and the one leaf that nothing blocks");
    a.env("NOTION_API_TOKEN", "not-the-right-token").sw(&["run", "--once"]).exits(1).says("the source of PRDs");
}

#[test]
fn a_confluence_prd_moves_between_its_parents_and_one_that_is_cut_short_is_not_judged() {
    let world = world();
    let wiki = FakeConfluence::start();
    let a = world.env("ATLASSIAN_API_TOKEN", confluence::TOKEN).machine("a");
    let site = format!("[atlassian]\nsite = {:?}\nemail = {:?}\n", wiki.url(), confluence::EMAIL);
    a.write("shiftwork.toml", &format!("source = 'confluence'\n{site}{}", wiki.settings()));
    let page = wiki.write("Invoice export", &TEXT.replace("\n\n", "\n"), PrdRole::Ready);
    let long = wiki.write("Endless", &"Words and more words. ".repeat(10_000), PrdRole::Ready);
    asks(&world);
    a.settle().says("cannot be read in full");
    assert_eq!([wiki.role(&page), wiki.role(&long)], [PrdRole::Blocked, PrdRole::Ready]);
    passes(&world);
    wiki.reply(&page, confluence::Actor::Colleague, "Which month?", "The last full month.");
    a.ok(&["repair-intake", &format!("{}/wiki/spaces/{}", wiki.url(), confluence::SPACE_KEY)]);
    assert_eq!((wiki.role(&page), tasks(&a).len(), world.runs().len()), (PrdRole::Ticketed, 3, 3));
}

#[test]
fn a_linear_project_is_questioned_and_ticketed_in_its_team() {
    let world = world();
    let fake = FakeLinear::start(Arc::new(SystemClock));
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
    assert_eq!(fake.prd_role(&project), PrdRole::Ticketed);
    assert!(fake.prd_text(&project).contains("Build button"));
}
