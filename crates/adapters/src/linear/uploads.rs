//! Linear's file storage, which is on a host of its own and takes the same key as the API.

use std::sync::LazyLock;

use shiftwork_core::Result;
use shiftwork_core::item::Download;
use shiftwork_core::pattern::Regex;
use shiftwork_core::ports::AdapterContext;
use url::Url;

use super::api::Linear;
use crate::http::{Client, Request, TokenSource};

static PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:/[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}){2,3}$").unwrap());

pub(super) struct Uploads(Client);

impl Uploads {
    pub fn new(cx: &AdapterContext, api: &Url) -> Self {
        Self(Client::new(cx, Linear, storage(api), TokenSource::of(super::VENDOR.name, &cx.config)))
    }

    /// Any signature in the address is left off: it may have expired, and the key serves in its place.
    pub fn download(&self, address: &str, max_bytes: usize) -> Result<Download> {
        match Url::parse(address) {
            Ok(url) if url.origin() == self.0.base().origin() && PATH.is_match(url.path()) => {
                self.0.download(Request::get(url.path()), max_bytes)
            }
            _ => Ok(Download::Elsewhere),
        }
    }
}

/// The key is known to be good for a second host only at Linear itself.
fn storage(api: &Url) -> Url {
    let root = if api.authority() == "api.linear.app" { "https://uploads.linear.app/" } else { "/" };
    api.join(root).unwrap_or_else(|_| api.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn images_are_on_a_second_host_only_at_linear_itself() {
        let beside = |api| storage(&Url::parse(api).unwrap()).to_string();
        assert_eq!(beside("https://api.linear.app/graphql"), "https://uploads.linear.app/");
        assert_eq!(beside("https://api.proxy.example/graphql"), "https://api.proxy.example/");
    }
}
