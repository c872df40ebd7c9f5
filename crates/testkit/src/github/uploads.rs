//! Uploaded images, as in a private repository: only the signed address in the rendered text gives the file.

use shiftwork_core::rules::images::shown_in;

use crate::server::{Reply, Request};
use crate::uploads::Uploads;

/// The images alone.
pub(super) fn rendered(markdown: &str) -> String {
    let image = |address: &String| match address.split_once("/user-attachments/assets/") {
        Some((site, id)) => format!(r#"<img src="{site}/storage/user/1/files/{id}?v=1&amp;jwt=signed" alt="">"#),
        None => format!(r#"<img src="https://camo.invalid/0" data-canonical-src="{address}">"#),
    };
    shown_in(markdown).iter().map(image).collect()
}

/// `None` for a request to the API.
pub(super) fn serve(request: &Request, uploads: &Uploads) -> Option<Reply> {
    if request.path.starts_with("/api/") {
        return None;
    }
    assert_eq!(request.header("authorization"), None, "the token was sent for a web page");
    Some(match request.route()[..] {
        ["storage", "user", _, "files", id] if request.param("jwt") == Some("signed") => uploads.redirect(302, id),
        _ => Reply::text(404, "Not Found"),
    })
}
