//! Attached images. One that a description or a comment shows is in the issue's list too, with its uploader.
//!
//! A `media` node names its file by an id that the list does not have, and by a name that anyone can give to another
//! file. So the list alone says what there is.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shiftwork_core::Result;
use shiftwork_core::item::{Attachment, Download, ImageLink, ImagePlace};
use shiftwork_core::json::text;

use super::JiraTracker;
use super::api::path;
use super::issue::Issue;
use crate::atlassian::User;
use crate::http::Request;

const CONTENT: &str = "attachment/content/";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Image {
    id: u64,
    name: String,
    author: Option<User>,
}

impl Image {
    /// `None` for any other attachment.
    pub fn parse(value: &Value) -> Option<Self> {
        if !text(&value["mimeType"]).starts_with("image/") {
            return None;
        }
        // The id is text in an issue, and a number elsewhere.
        let id = value["id"].as_u64().or_else(|| text(&value["id"]).parse().ok())?;
        Some(Self { id, name: text(&value["filename"]).into(), author: User::parse(&value["author"]) })
    }
}

impl JiraTracker {
    pub(super) fn images_on(&self, issue: &Issue) -> Result<Vec<Attachment>> {
        let uploader = |user: &User| -> Result<_> {
            Ok(self.person(Some(user), self.is_member(user, issue.project())?, &self.api.me()?))
        };
        let attachment = |image: &Image| {
            Ok(Attachment {
                address: format!("{CONTENT}{}", image.id),
                name: image.name.clone(),
                uploader: image.author.as_ref().map(uploader).transpose()?,
            })
        };
        issue.images.iter().map(attachment).collect()
    }

    /// Ids count upwards across the site, so an address that a text names could be any issue's file.
    pub(super) fn download_image(&self, link: &ImageLink, max_bytes: usize) -> Result<Download> {
        match link.address.strip_prefix(CONTENT).and_then(|id| id.parse::<u64>().ok()) {
            Some(id) if link.place == ImagePlace::Attached => {
                self.api.connection.signed_in().download(Request::get(path(&format!("{CONTENT}{id}"))), max_bytes)
            }
            _ => Ok(Download::Elsewhere),
        }
    }
}
