//! Where a site and its API are.

use shiftwork_core::config::AtlassianConfig;
use shiftwork_core::{Error, Result};
use url::Url;

use crate::http::{api_url, encode};
use crate::setting::given;

const GATEWAY: &str = "https://api.atlassian.com/ex";

#[derive(Clone, Copy)]
pub(crate) struct Product {
    pub name: &'static str,
    /// `tracker` or `source`.
    pub serves_as: &'static str,
    /// What people may leave at the end of its `api_url`.
    pub api_paths: &'static [&'static str],
}

pub(crate) struct Site {
    pub product: Product,
    /// For links that people open.
    pub web: Url,
    pub api: Url,
    pub through_gateway: bool,
    pub email: String,
}

impl Site {
    /// `configured` is the product's `api_url`.
    pub fn new(config: &AtlassianConfig, product: Product, configured: &Option<String>) -> Result<Self> {
        let missing = |key: &str, what: &str| {
            Error::misconfigured(format!("the {} {} needs `{key}`", product.name, product.serves_as))
                .hint(format!("Set it in shiftwork.toml to {what}."))
        };
        let site =
            given(&config.site).ok_or_else(|| missing("atlassian.site", "your site, such as example.atlassian.net"))?;
        let email = given(&config.email)
            .ok_or_else(|| missing("atlassian.email", "the address of the account that owns the token"))?;
        let site = if site.contains("://") { site.to_owned() } else { format!("https://{site}") };
        let mut web = api_url("atlassian.site", None, &site)?;
        // People paste the address of a board. A Cloud site has no path of its own.
        if web.host_str().is_some_and(|host| host.ends_with(".atlassian.net")) {
            web.set_path("");
        }
        let key = product.name.to_lowercase();
        let cloud_id = given(&config.cloud_id);
        let usual = cloud_id.map_or_else(|| web.to_string(), |id| format!("{GATEWAY}/{key}/{}", encode(id)));
        let configured = given(configured).map(|url| {
            product.api_paths.iter().fold(url.trim_end_matches('/'), |url, path| url.trim_end_matches(path))
        });
        Ok(Self {
            product,
            api: api_url(&format!("{key}.api_url"), configured, &usual)?,
            through_gateway: configured.is_none() && cloud_id.is_some(),
            web,
            email: email.into(),
        })
    }

    /// `path` starts with a slash.
    pub fn link(&self, path: &str) -> String {
        format!("{}{path}", self.web.as_str().trim_end_matches('/'))
    }
}
