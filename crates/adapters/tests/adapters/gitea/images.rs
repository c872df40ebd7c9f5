//! Attached images, on a scripted server whose files are in an object store.

use serde_json::json;
use shiftwork_adapters::gitea::Gitea;
use shiftwork_core::item::ImagePlace;
use shiftwork_testkit::server::{Reply, Server};
use shiftwork_testkit::uploads::{Uploads, png};
use tempfile::TempDir;

use super::bad_input::{TOKEN, answer, issue};
use super::{id, surroundings};
use crate::images::{assert_downloads_up_to_the_limit, assert_requests_no_other_address, link};

#[test]
fn an_issues_images_count_as_its_authors_and_come_from_the_configured_server() {
    let uploads = Uploads::start();
    let uuid = uploads.add(&png("shot"));
    let assets = json!([{"uuid": uuid, "name": "Shot.PNG"}, {"uuid": "other", "name": "run.log"}]);
    let server = Server::start(move |request| match request.route()[..] {
        ["attachments", uuid] if request.header("authorization") == Some(&format!("token {TOKEN}")) => {
            uploads.redirect(303, uuid)
        }
        [.., "issues", number @ ("3" | "4")] => {
            let mut issue = issue(number.parse().unwrap());
            issue["assets"] = assets.clone();
            issue["user"] = json!({"id": number.parse::<u64>().unwrap(), "login": format!("user{number}")});
            Reply::json(200, issue)
        }
        [.., "assignees"] => Reply::json(200, json!([{"id": 3, "login": "user3"}])),
        [.., "teams"] => Reply::empty(405),
        _ => answer(request),
    });
    let state = TempDir::new().unwrap();
    let cx = surroundings(&server.url(), "acme", TOKEN, &state);
    let tracker = Gitea::new(&cx).unwrap().tracker();
    let item = |number| tracker.get(&id(number)).unwrap().unwrap();
    for (number, trusted) in [(3, true), (4, false)] {
        let images = tracker.attached_images(&item(number)).unwrap();
        let found: Vec<_> = images.iter().map(|it| cx.config.trust.trusts(it.uploader.as_ref().unwrap())).collect();
        assert_eq!(found, [trusted]);
    }

    let item = item(1);
    server.take_log();
    assert_eq!(tracker.attached_images(&item).unwrap(), []);
    assert_eq!(server.log().len(), 0);
    for start in ["", "/", "https://git.example/acme/app/"] {
        let link = link(&format!("{start}attachments/{uuid}"), ImagePlace::Text);
        assert_downloads_up_to_the_limit(&*tracker, &item, &link, "shot");
    }
    assert_requests_no_other_address(&*tracker, &item, &server, &format!("{}/attachments/{uuid}", server.url()));
}
