//! Attached images.

use shiftwork_core::item::{Download, ImagePlace};
use shiftwork_core::ports::Tracker;
use shiftwork_testkit::jira::Actor;
use shiftwork_testkit::uploads::png;

use super::{Fixture, id};
use crate::images::{assert_downloads_up_to_the_limit, assert_requests_no_other_address, link};

#[test]
fn images_are_listed_with_their_uploaders_and_fetched_only_from_the_list() {
    let fixture = Fixture::new();
    let Fixture { jira, tracker, cx, .. } = &fixture;
    let key = fixture.ready("Work");
    for by in [Some(Actor::Colleague), Some(Actor::Stranger), Some(Actor::Customer), None] {
        jira.attach(&key, by, "shot.png", "image/png", &png(&format!("{by:?}")));
    }
    let item = tracker.get(&id(&key)).unwrap().unwrap();
    let images = tracker.attached_images(&item).unwrap();
    let trusted: Vec<_> = images.iter().map(|it| it.uploader.as_ref().map(|by| cx.config.trust.trusts(by))).collect();
    assert_eq!(trusted, [Some(true), Some(false), Some(false), None]);
    let address = &images[0].address;
    assert_downloads_up_to_the_limit(tracker, &item, &link(address, ImagePlace::Attached), "Some(Colleague)");
    assert_eq!(tracker.download(&item, &link(address, ImagePlace::Text), 100).unwrap(), Download::Elsewhere);
    assert_requests_no_other_address(tracker, &item, &jira.server, &format!("{}/rest/api/3/{address}", jira.url()));
}

#[test]
fn an_issue_without_images_costs_no_request() {
    let fixture = Fixture::new();
    let key = fixture.ready("Work");
    fixture.jira.attach(&key, Some(Actor::Stranger), "run.log", "text/plain", b"A log.");
    let item = fixture.tracker.get(&id(&key)).unwrap().unwrap();
    let before = fixture.jira.requests();
    assert_eq!(fixture.tracker.attached_images(&item).unwrap(), []);
    assert_eq!(fixture.jira.requests(), before);
}
