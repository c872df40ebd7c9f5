//! Attached images.

use std::sync::LazyLock;

use shiftwork_core::Result;
use shiftwork_core::item::{Attachment, Download, ImageLink, Item};
use shiftwork_core::pattern::Regex;
use url::Url;

use super::Issues;
use crate::gitea::wire::{Asset, Issue};
use crate::http::Request;
use crate::hub::names::Address;

static PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"/attachments/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$").unwrap());
static IMAGE_NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i)\.(?:png|jpe?g|gif|webp)$").unwrap());

fn images(issue: &Issue) -> impl Iterator<Item = &Asset> {
    issue.assets.iter().filter(|asset| IMAGE_NAME.is_match(&asset.name))
}

impl Issues {
    pub(super) fn images_on(&self, name: &Address) -> Result<Vec<Attachment>> {
        let known = self.cache.lock().known(name);
        if known.flatten().is_some_and(|issue| images(&issue).next().is_none()) {
            return Ok(vec![]);
        }
        // The copy may be from a list, and only a direct read is known to leave out the files of comments.
        let issue = self.present(name, self.fetch(name)?)?;
        // Only its author or someone who may change issues can attach to one, so the author is the one to doubt.
        let attachment = |asset: &Asset| {
            Ok(Attachment {
                address: format!("attachments/{}", asset.uuid),
                name: asset.name.clone(),
                uploader: Some(self.person_on(name, &issue.user)?),
            })
        };
        images(&issue).map(attachment).collect()
    }

    /// Of the address only the id is used. The request goes to the configured server, whose public name may be another.
    pub(super) fn download_image(&self, item: &Item, link: &ImageLink, max_bytes: usize) -> Result<Download> {
        let api = &self.queue.api;
        let Ok(url) = api.web.join(&link.address) else { return Ok(Download::Elsewhere) };
        let is_ours = url.origin() == api.web.origin()
            || Url::parse(&item.location).is_ok_and(|page| page.origin() == url.origin());
        match PATH.captures(url.path()) {
            Some(found) if is_ours => {
                api.client.download(Request::get(format!("{}attachments/{}", api.web, &found[1])), max_bytes)
            }
            _ => Ok(Download::Elsewhere),
        }
    }
}
