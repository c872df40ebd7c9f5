//! The board in a real browser.

use serde_json::json;
use shiftwork_testkit::world::{Machine, World, task_file};

use super::browser::Browser;
use super::{address, serve, sign_in_link};
use crate::{ASKS, in_review, world};

const SLUG: &str = "move-the-billing-export-to-the-new-storage-bucket-before-the-audit";
const CODE: &str = r#"use std::time::Duration;

/// Waits longer after each failure.
pub fn pause(attempt: u32) -> Duration {
    let seconds = 2u64.pow(attempt).min(60);
    println!("waiting {seconds} s before attempt number {attempt}, because the server has not taken the upload yet");
    Duration::from_secs(seconds)
}
"#;

/// A merged change, a stack of two with a thread, a question, and titles that are hard to lay out.
fn after_a_night(world: &World) -> Machine<'_> {
    let task = |id: &str, more: &str, title: &str| {
        let criteria =
            "## Acceptance criteria\n\n- [ ] A failed upload is tried again\n- [ ] The pause is at most `60` s\n";
        (
            format!("tasks/{id}.md"),
            format!("---\nstatus: ready\n{more}\n---\n# {title}\n\nUploads fail at night.\n\n{criteria}"),
        )
    };
    std::fs::write(world.path("code.rs"), CODE).unwrap();
    world.set("stack.depth", "1").set("checks", r#"["true"]"#).set("limits.jobs", "1");
    world.agent(&format!(
        r#"case $SHIFTWORK_ITEM in T-*) echo Working.; cat "$WORLD/code.rs" >>$SHIFTWORK_ITEM.rs;; *) {ASKS};; esac"#
    ));
    let a = world.push_files([task("T-1", "", "Log each failed upload")]).machine("a");
    a.settle();
    a.ok(&["review", "merge", "1"]);
    world.push_files([
        task("T-2", "depends_on: T-1", "Retry failed uploads"),
        task("T-3", "depends_on: T-2", "Show the retries in the status bar"),
        task("T-4", "depends_on: T-3", &"W".repeat(250)),
        task("T-5", "depends_on: T-3", "שלום Shiftwork עולם 🎉🎉"),
        task(SLUG, "", "Move the billing export"),
    ]);
    a.settle();
    a.ok(&["review", "comment", "2", "--file", "T-2.rs", "--line", "5", "Does `pow` overflow here?"]);
    a.settle();
    a.ok(&["review", "approve", "2"]);
    a
}

#[test]
#[ignore = "interop: needs chromium and chromedriver"]
fn every_page_fits_meets_wcag_aa_in_both_themes_and_loads_nothing_from_elsewhere() {
    let world = world();
    let board = serve(&after_a_night(&world));
    let url = address(&board);
    let browser = Browser::start(&world);
    browser.open(&sign_in_link(&board), 1400, "light");
    browser.until("location.search === ''");
    let pages =
        [("", "1 merged"), ("items", "T-5"), ("item/T-3", "Log"), ("review/2", "overflow"), ("report", "By agent")];
    for (page, text) in pages {
        let backgrounds = [(1400, "light"), (375, "dark"), (1400, "dark"), (375, "light")].map(|(width, scheme)| {
            browser.open(&format!("{url}{page}"), width, scheme);
            browser.sees(text);
            browser.screenshot(&format!("{}-{width}-{scheme}", page.split('/').next().unwrap()));
            let place = format!("/{page} at {width} in {scheme}");
            assert!(browser.eval("document.documentElement.scrollWidth").as_u64().unwrap() <= width.into(), "{place}");
            let loaded = "performance.getEntriesByType('resource').every(entry => entry.name.startsWith(location.origin))";
            assert_eq!(browser.eval(loaded), true, "{place}");
            let overflowing = "[...document.querySelectorAll('.card, .row')].filter(box => box.scrollWidth > box.clientWidth + 1).length";
            assert_eq!(browser.eval(overflowing), 0, "{place}");
            browser.eval("document.querySelectorAll('details').forEach(details => details.open = true)");
            assert_eq!(browser.violations(), json!([]), "{place}");
            browser.eval("getComputedStyle(document.body).backgroundColor")
        });
        assert_eq!(backgrounds[..2], ["rgb(244, 245, 247)", "rgb(15, 18, 23)"]);
    }
    browser.open(&url, 375, "light");
    let height =
        browser.eval(&format!("document.querySelector('#inbox [href$=\"{SLUG}\"]').getBoundingClientRect().height"));
    assert!(height.as_f64().unwrap() < 100.0, "a long id takes a few lines, and not one for each letter");
}

#[test]
#[ignore = "interop: needs chromium and chromedriver"]
fn an_update_keeps_the_scroll_the_selection_the_focus_and_what_is_typed() {
    let world = world();
    let a = world.ready("T-1").agent("seq 300; await more; echo later; await never").machine("a");
    let _worker = a.spawn(&["task-work", "T-1"]);
    let board = serve(&a);
    let browser = Browser::start(&world);
    browser.open(&sign_in_link(&board).replace("/?", "/item/T-1?"), 1400, "light");
    browser.sees("300");
    browser.type_into("#standing textarea", "Half a thou");
    browser.click("#editor summary");
    browser.eval(
        "(log => { log.focus(); log.scrollTop = 500; getSelection().selectAllChildren(log.children[40]) })(document.querySelector('.log'))",
    );
    let place = "[document.querySelector('.log').scrollTop, `${getSelection()}`, document.activeElement.className,
        document.querySelector('#standing textarea').value, document.querySelector('#editor').open]";
    let before = browser.eval(place);
    assert_eq!(before[0], 500);
    world.task("T-2", "status: ready\ndepends_on: T-1").signal("more");
    browser.sees("Do T-2");
    browser.sees("later");
    assert_eq!(browser.eval(place), before);

    std::fs::rename(world.remote(), world.path("away.git")).unwrap();
    browser.sees("cannot be read just now");
    browser.sees("Do T-1");
    std::fs::rename(world.path("away.git"), world.remote()).unwrap();
    browser.until("document.querySelector('#banner').innerText === ''");
}

#[test]
#[ignore = "interop: needs chromium and chromedriver"]
fn a_review_is_read_commented_on_and_merged_and_new_commits_are_never_merged_unseen() {
    let world = world();
    let a = in_review(&world);
    let board = serve(&a);
    let browser = Browser::start(&world);
    browser.open(&sign_in_link(&board), 1400, "light");
    browser.sees("Review #1");
    browser.press("j\u{e007}");
    browser.click("i[data-line='1']");
    browser.type_into(".on-line textarea", "Say more.");
    world.push_to("task/T-1", [("late.txt", "x")]);
    browser.sees("There are new commits");
    assert_eq!(browser.eval("document.querySelector('#files').innerText.includes('late.txt')"), false);
    browser.click("#merge button");
    browser.sees("Nothing was done");
    assert_eq!(a.json(&["review", "show", "1"])["state"], "open");

    browser.click("#news a");
    browser.sees("late.txt");
    browser.click("#files a[href='/review/1']");
    browser.until("document.querySelector('.on-line textarea')?.value === 'Say more.'");
    browser.eval("(button => { button.click(); button.click() })(document.querySelector('.on-line button'))");
    browser.until("document.querySelector('.thread .comment')?.innerText.includes('Say more.')");
    browser.until("!document.querySelector('.on-line')");
    assert_eq!(a.json(&["review", "show", "1"])["comments"].as_array().unwrap().len(), 1);
    browser.click("#merge button");
    browser.sees("Merged pull request #1");
}

#[test]
#[ignore = "interop: needs chromium and chromedriver"]
fn an_answer_outlasts_a_refusal_and_a_search_is_held_in_the_address() {
    let world = world();
    let a = world.ready("T-1").agent(ASKS).machine("a");
    a.settle();
    let board = serve(&a);
    let browser = Browser::start(&world);
    browser.open(&sign_in_link(&board), 375, "dark");
    browser.type_into("#inbox textarea", "Blue.");
    a.ok(&["retry", "T-1"]);
    world.agent(&ASKS.replace("colour", "size"));
    a.settle();
    browser.sees("Which size?");
    browser.click("#inbox button");
    browser.sees("Nothing was done");
    assert_eq!(browser.eval("document.querySelector('#inbox textarea').value"), "Blue.");
    shiftwork_testkit::world::wait_until("the answer is taken", || {
        browser.eval("document.querySelector('#inbox button')?.click()");
        world.ledger("T-1", "answered").iter().any(|answer| answer["text"] == "Blue.")
    });

    world.push_files([task_file("T-2", "status: ready")]);
    browser.press("/t-2\u{e007}");
    browser.until("location.search === '?q=t-2'");
    browser.sees("Do T-2");
}

#[test]
#[ignore = "interop: needs chromium and chromedriver"]
fn an_edit_never_overwrites_anothers_and_a_new_item_outlasts_a_reload() {
    let world = world();
    let board = serve(&world.task("T-1", "status: draft").machine("a"));
    let url = address(&board);
    let browser = Browser::start(&world);
    browser.open(&sign_in_link(&board).replace("/?", "/item/T-1?"), 1400, "light");
    browser.click("#editor summary");
    browser.type_into("#editor textarea", "Mine.");
    world.task("T-1", "status: draft\npriority: high");
    browser.sees("priority high");
    for _ in 0..2 {
        browser.click("#editor button");
        browser.sees("Nothing was done");
        browser.click(".toast button");
    }
    assert!(!world.file("main", "tasks/T-1.md").unwrap().contains("Mine."));
    browser.click("[data-discard]");
    browser.until("document.querySelector('#editor textarea').value.includes('priority: high')");

    browser.open(&url, 1400, "light");
    browser.click("#new-item summary");
    browser.type_into("#add [name=name]", "Later");
    browser.click("#add [name=draft]");
    browser.open(&url, 1400, "light");
    browser.click("#add button");
    browser.sees("Added T-2");
    assert!(world.file("main", "tasks/T-2.md").unwrap().contains("draft"));
}
