//! Uploaded images. In a private repository the address in the Markdown needs a browser's session, and the rendered
//! text has a signed one that needs nothing. So no download carries the token.

use std::sync::LazyLock;

use shiftwork_core::Result;
use shiftwork_core::item::{Download, ImageLink, ImagePlace, Item};
use shiftwork_core::json::{list, text};
use shiftwork_core::pattern::Regex;
use shiftwork_core::rules::images::shown_in_html;
use url::Url;

use super::Issues;
use crate::github::dialect::web_host;
use crate::github::graphql::Connection;
use crate::http::Request;

const ID: &str = "([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})";
/// Those of github.com.
const CONTENT_HOSTS: [&str; 2] = ["private-user-images.githubusercontent.com", "user-images.githubusercontent.com"];

/// The present form, the one before it, and Enterprise Server's.
static ON_SITE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"^/(?:user-attachments/assets|[^/]+/[^/]+/assets/\d+|(?:storage/)?user/\d+/files)/{ID}$"))
        .unwrap()
});
static ON_CONTENT_HOST: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!(r"^/\d+/\d+-{ID}\.\w+$")).unwrap());

/// The id of the upload at `address`, if that is on the GitHub whose API is at `base`.
fn upload_id(base: &Url, address: &str) -> Option<String> {
    let url = Url::parse(address).ok()?;
    let site = web_host(base).unwrap_or(base.authority());
    let host = url.authority();
    let form = if url.scheme() != base.scheme() {
        return None;
    } else if host == site || host.strip_prefix("media.") == Some(site) {
        &ON_SITE
    } else if site == "github.com" && CONTENT_HOSTS.contains(&host) {
        &ON_CONTENT_HOST
    } else {
        return None;
    };
    Some(form.captures(url.path())?[1].to_owned())
}

impl Issues {
    pub(super) fn download_image(&self, item: &Item, link: &ImageLink, max_bytes: usize) -> Result<Download> {
        let client = &self.api.client;
        let Some(id) = upload_id(client.base(), &link.address) else { return Ok(Download::Elsewhere) };
        let mut rendered = shown_in_html(&self.rendered(item, &link.place)?).into_iter();
        let signed = rendered.find(|address| upload_id(client.base(), address).as_ref() == Some(&id));
        // Spelt as it was checked: a request takes anything that does not start with a plain scheme for an API path.
        let Ok(url) = Url::parse(signed.as_ref().unwrap_or(&link.address)) else { return Ok(Download::Elsewhere) };
        client.download(Request::get(url).anonymous(), max_bytes)
    }

    /// Read for each image, since a signature lasts only minutes.
    fn rendered(&self, item: &Item, place: &ImagePlace) -> Result<String> {
        let issue = self.current(&item.id)?;
        let read = |fields: &str| -> Result<_> {
            Ok(self.api.nodes(&[&issue.node_id], &format!("... on Issue {{ {fields} }}"))?.pop().unwrap_or_default())
        };
        let ImagePlace::Comment(id) = place else { return Ok(text(&read("bodyHTML")?["bodyHTML"]).into()) };
        let comments = Connection::new("comments", "fullDatabaseId bodyHTML");
        let mut node = read(&comments.first_page())?;
        self.api.complete(&mut node, &comments)?;
        let comment = list(&node["comments"]["nodes"]).iter().find(|comment| comment["fullDatabaseId"] == *id);
        Ok(comment.map(|comment| text(&comment["bodyHTML"]).into()).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn images_come_only_from_the_upload_addresses_of_the_configured_github() {
        let id = "0a1b2c3d-0000-4000-8000-000000000001";
        let hosted = "https://api.github.com";
        let own = "https://git.example/api/v3";
        for (base, address, is_upload) in [
            (hosted, "https://github.com/user-attachments/assets/ID", true),
            (hosted, "https://github.com/acme/web/assets/7/ID", true),
            (hosted, "https://private-user-images.githubusercontent.com/7/8-ID.png?jwt=x", true),
            (hosted, "https://user-images.githubusercontent.com/7/8-ID.png", true),
            (hosted, "https://github.com/acme/web/raw/main/ID", false),
            (hosted, "http://github.com/user-attachments/assets/ID", false),
            (hosted, "https://github.com@other.example/user-attachments/assets/ID", false),
            (hosted, "https://github.com.other.example/user-attachments/assets/ID", false),
            (own, "https://git.example/storage/user/5/files/ID", true),
            (own, "https://media.git.example/user/5/files/ID?token=x", true),
            (own, "https://github.com/user-attachments/assets/ID", false),
            (own, "https://user-images.githubusercontent.com/7/8-ID.png", false),
        ] {
            let found = upload_id(&Url::parse(base).unwrap(), &address.replace("ID", id));
            assert_eq!(found.as_deref(), is_upload.then_some(id), "{address} beside {base}");
        }
    }
}
