//! Uploaded images.

use shiftwork_core::item::ImagePlace;
use shiftwork_core::ports::Tracker;
use shiftwork_core::rules::images::shown_in;
use shiftwork_testkit::linear::Actor;
use shiftwork_testkit::uploads::png;

use super::{Fixture, READY, id};
use crate::images::{assert_downloads_up_to_the_limit, assert_requests_no_other_address, link};

#[test]
fn an_upload_is_fetched_with_the_key_and_a_guests_is_told_from_a_members() {
    let Fixture { tracker, fake, cx, .. } = &Fixture::labels();
    let ours = fake.upload(&png("ours"));
    let key = fake.colleague().file("Work", "", "Todo", &[READY]);
    fake.colleague().comment(&key, &format!("![a]({ours})"));
    fake.by(Actor::User("guest")).comment(&key, &format!("![a]({})", fake.upload(&png("theirs"))));
    let item = tracker.get(&id(&key)).unwrap().unwrap();
    let comments = tracker.history(&item).unwrap().comments;
    let trusted = comments.iter().filter(|comment| cx.config.trust.trusts(&comment.author));
    assert_eq!(trusted.flat_map(|comment| shown_in(&comment.body)).collect::<Vec<_>>(), [ours.as_str()]);
    assert_downloads_up_to_the_limit(tracker, &item, &link(&ours, ImagePlace::Text), "ours");
    assert_requests_no_other_address(tracker, &item, &fake.server, &ours);
}
