//! What the tests of each vendor's images share. Every fake redirects a download to a store that fails the test if it
//! sees a token.

use shiftwork_core::item::{Download, ImageLink, ImagePlace, Item};
use shiftwork_core::ports::Tracker;
use shiftwork_testkit::server::{Reply, Server};
use shiftwork_testkit::uploads::png;
use url::Url;

pub fn link(address: &str, place: ImagePlace) -> ImageLink {
    ImageLink { address: address.into(), place }
}

/// `link` is that of `png(rest)`.
#[track_caller]
pub fn assert_downloads_up_to_the_limit(tracker: &dyn Tracker, item: &Item, link: &ImageLink, rest: &str) {
    let bytes = png(rest);
    assert_eq!(tracker.download(item, link, bytes.len() - 1).unwrap(), Download::TooLarge);
    assert_eq!(tracker.download(item, link, bytes.len()).unwrap(), Download::Bytes(bytes));
}

/// Neither the path of `upload` on another server, nor another path on `own`.
#[track_caller]
pub fn assert_requests_no_other_address(tracker: &dyn Tracker, item: &Item, own: &Server, upload: &str) {
    let other = Server::start(|_| Reply::empty(200));
    let path = Url::parse(upload).unwrap().path().to_owned();
    own.take_log();
    for address in [
        format!("{}{path}", other.url()),
        format!("{}{path}", other.url().trim_start_matches("http:")),
        format!("{}/api/v1/user", own.url()),
        format!("{upload}/../../user"),
        "data:image/png;base64,AAAA".into(),
    ] {
        let download = tracker.download(item, &link(&address, ImagePlace::Text), 100).unwrap();
        assert_eq!(download, Download::Elsewhere, "{address}");
    }
    assert_eq!(other.log().len(), 0);
    assert_eq!(own.log().len(), 0);
}
