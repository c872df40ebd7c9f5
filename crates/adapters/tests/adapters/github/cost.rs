//! What a tick costs, by the fake's count.

use std::time::Duration;

use shiftwork_core::pull::CheckState;
use shiftwork_core::role::Role;
use shiftwork_lease::PrNumber;

use super::{HOME, OTHER, Site};

#[derive(Debug)]
struct Cost {
    counted: usize,
    requests: usize,
    points: u64,
}

/// Asks for everything that the rules could.
fn tick(site: &Site, pulls: &[PrNumber]) -> Cost {
    let counted = site.counted();
    let points = site.points();
    let _ = site.server().take_log();
    let items = site.listed();
    site.tracker.labels().unwrap();
    site.forge.refresh(pulls).unwrap();
    for (n, pull) in pulls.iter().enumerate() {
        assert!(site.forge.snapshot(*pull).unwrap().is_some());
        assert_eq!(site.forge.find(&format!("task/{n}")).unwrap().unwrap().number, *pull);
    }
    assert!(site.forge.find("task/none").unwrap().is_none());
    assert!(site.forge.find("adopted").unwrap().is_some());
    for item in &items {
        site.tracker.blockers(item).unwrap();
        site.tracker.children(item).unwrap();
        assert!(site.tracker.history(item).unwrap().role_change.is_some());
    }
    assert_eq!(items.iter().filter(|item| item.role == Role::Ready).count(), 1000);
    let cost =
        Cost { counted: site.counted() - counted, requests: site.server().log().len(), points: site.points() - points };
    println!("{cost:?}");
    cost
}

#[test]
fn a_thousand_issues_and_twenty_pull_requests_cost_at_most_three_requests_a_tick() {
    let mut site = Site::with_code();
    let member = site.member();
    let pulls = (0..20).map(|n| {
        site.push(&format!("task/{n}"), &format!("{n}.txt"), "text\n");
        let pull = member.open_pull("Change", "", &format!("task/{n}"), "main");
        member.file("In review", "", &["status:in-progress"]);
        member.comment_on_line(pull, "README.md", 1, "Why?");
        site.bot().report_check(pull, "test", CheckState::Pending, "");
        PrNumber(pull)
    });
    let pulls: Vec<_> = pulls.collect();
    site.push("adopted", "a.txt", "text\n");
    member.open_pull("Under no lease", "", "adopted", "main");
    let mut last = site.ready("Blocked by #99999");
    for n in 1..1000 {
        let body = match n % 10 {
            0 => format!("Blocked by {OTHER}#{}", site.member().at(OTHER).file("Abroad", "", &[])),
            1 => format!("Blocked by #{}", member.file("Not queued", "", &[])),
            _ => String::new(),
        };
        let number = site.ready(&body);
        match n % 10 {
            2 => member.block(number, HOME, last),
            3 => member.add_child(number, HOME, last),
            4 => _ = site.stranger().comment(number, "Any news?"),
            _ => {}
        }
        last = number;
    }
    site.age(Duration::from_secs(3600));

    let first = tick(&site, &pulls);
    assert!(first.counted <= 100, "{first:?}");
    assert!(first.points <= 150, "{first:?}");
    let assert_idle = |cost: Cost| {
        assert!(cost.counted <= 3, "{cost:?}");
        assert!(cost.requests <= 25, "{cost:?}");
        assert!(cost.points <= 10, "{cost:?}");
    };
    assert_idle(tick(&site, &pulls));
    site.restart(|_| {});
    assert_idle(tick(&site, &pulls));
    // By now the details are due to be read again, one batch a tick.
    site.clock.advance(Duration::from_secs(900));
    assert_idle(tick(&site, &pulls));

    site.member().comment(last, "One change");
    site.bot().report_check(pulls[0].0, "test", CheckState::Failed, "");
    let changed = tick(&site, &pulls);
    assert!(changed.counted <= 8, "{changed:?}");
    assert_eq!(site.forge.snapshot(pulls[0]).unwrap().unwrap().failed_checks().count(), 1);
}

#[test]
fn a_burst_of_changes_past_the_first_page_of_the_feed_is_seen_whole() {
    for burst in [120, 600] {
        let site = Site::new();
        let blocker = site.member().file("First", "", &[]);
        let number = site.ready("Blocked by #1");
        (0..60).for_each(|_| _ = site.member().file("Earlier", "", &[]));
        assert_eq!(site.blockers(number), ["gh-1 draft"]);
        site.member().close(blocker);
        (0..burst).for_each(|_| _ = site.member().file("Later", "", &[]));
        assert_eq!(site.blockers(number), ["gh-1 closed"]);
    }
}

#[test]
fn an_issue_behind_a_full_and_unchanged_page_is_listed() {
    let site = Site::new();
    (0..100).for_each(|_| _ = site.ready(""));
    assert_eq!([site.listed().len(), site.listed().len()], [100; 2]);
    site.ready("");
    assert_eq!(site.listed().len(), 101);
    let before = site.counted();
    assert_eq!((site.listed().len(), site.counted()), (101, before));
}

#[test]
fn the_open_pull_requests_of_many_authors_cost_an_idle_tick_one_free_request() {
    let mut site = Site::with_code();
    for n in 0..12 {
        site.person(&format!("author{}", n % 6)).open_from_fork("", &format!("change-{n}"), "main");
    }
    site.age(Duration::from_secs(60));
    // All requests, those that are counted, and how many of the pull requests are by members.
    let tick = |site: &Site| {
        let counted = site.counted();
        let _ = site.server().take_log();
        site.forge.refresh(&[]).unwrap();
        assert_eq!(site.server().log().len(), 0);
        let open = site.forge.open_pulls().unwrap();
        assert_eq!(site.forge.open_pulls().unwrap(), open);
        (site.server().log().len(), site.counted() - counted, open.iter().filter(|pull| pull.author.member).count())
    };
    assert_eq!(tick(&site), (8, 8, 0));
    site.set(|it| it.writers.extend(["author0", "author1"].map(String::from)));
    site.clock.advance(Duration::from_secs(3600));
    site.restart(|_| {});
    assert_eq!(tick(&site), (1, 0, 0));
    site.member().comment(1, "A change to one of author0's");
    assert_eq!(tick(&site), (3, 2, 2));
    site.clock.advance(Duration::from_secs(24 * 3600));
    assert_eq!(tick(&site).2, 4);
}
