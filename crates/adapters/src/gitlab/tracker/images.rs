//! Images that were uploaded into an issue's text.

use std::sync::LazyLock;

use shiftwork_core::Result;
use shiftwork_core::item::{Download, ImageLink};
use shiftwork_core::pattern::Regex;
use url::Url;

use super::Issues;
use crate::gitlab::names::Address;

static UPLOAD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"/uploads/([0-9a-f]{32}/[^/]+)$").unwrap());

impl Issues {
    /// Of the address only the upload's name is used, and that is looked for in the issue's own project. The web
    /// address of an upload takes no token.
    pub(super) fn download_image(&self, name: &Address, link: &ImageLink, max_bytes: usize) -> Result<Download> {
        let home = self.home(name);
        let Ok(url) = home.api.web.join(&link.address) else { return Ok(Download::Elsewhere) };
        let Some(found) = UPLOAD.captures(url.path()) else { return Ok(Download::Elsewhere) };
        let is_public_address = Url::parse(&home.settings()?.web_url).is_ok_and(|page| page.origin() == url.origin());
        if url.origin() != home.api.web.origin() && !is_public_address {
            return Ok(Download::Elsewhere);
        }
        home.api.client.download(home.get(&format!("uploads/{}", &found[1]))?, max_bytes)
    }
}
