//! Uploaded images.

use shiftwork_core::item::ImagePlace;
use shiftwork_testkit::uploads::png;

use super::Site;
use crate::images::{assert_downloads_up_to_the_limit, assert_requests_no_other_address, link};

#[test]
fn an_image_comes_from_the_signed_address_of_the_text_that_shows_it() {
    let site = Site::new();
    let in_text = site.upload(&png("text"));
    let in_comment = site.upload(&png("comment"));
    let number = site.ready(&format!("![a]({in_text})"));
    (0..100).for_each(|_| _ = site.stranger().comment(number, "Me too."));
    let comment =
        ImagePlace::Comment(site.member().comment(number, &format!("<img src=\"{in_comment}\">")).to_string());
    let item = site.item(number);
    assert_downloads_up_to_the_limit(&*site.tracker, &item, &link(&in_text, ImagePlace::Text), "text");
    assert_downloads_up_to_the_limit(&*site.tracker, &item, &link(&in_comment, comment), "comment");
    let unsigned = site.tracker.download(&item, &link(&in_comment, ImagePlace::Text), 100).unwrap_err();
    assert!(unsigned.message.contains("HTTP 404"), "{unsigned}");
    assert_requests_no_other_address(&*site.tracker, &item, site.server(), &in_text);
}
