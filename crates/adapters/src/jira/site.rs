//! Where a site is, and how people name its issues.

use std::sync::LazyLock;

use regex::Regex;
use shiftwork_core::text::one_line;
use shiftwork_core::{Config, Error, Result};
use shiftwork_lease::ItemId;
use url::Url;

use crate::http::{api_url, encode};

const GATEWAY: &str = "https://api.atlassian.com/ex/jira";

static KEY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[A-Za-z][A-Za-z0-9_]*-[0-9]+$").unwrap());

pub(super) struct Site {
    /// For links that people open.
    pub web: Url,
    pub api: Url,
    pub through_gateway: bool,
    pub email: String,
    pub project: Option<String>,
}

pub(super) fn is_key(text: &str) -> bool {
    KEY.is_match(text)
}

fn given(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

impl Site {
    pub fn new(config: &Config) -> Result<Self> {
        let missing = |key: &str, what: &str| {
            Error::misconfigured(format!("the Jira tracker needs `{key}`"))
                .hint(format!("Set it in shiftwork.toml to {what}."))
        };
        let site = given(&config.atlassian.site)
            .ok_or_else(|| missing("atlassian.site", "your site, such as example.atlassian.net"))?;
        let email = given(&config.atlassian.email)
            .ok_or_else(|| missing("atlassian.email", "the address of the account that owns the token"))?;
        let site = if site.contains("://") { site.to_owned() } else { format!("https://{site}") };
        let mut web = api_url("atlassian.site", None, &site)?;
        // People paste the address of a board. A Cloud site has no path of its own.
        if web.host_str().is_some_and(|host| host.ends_with(".atlassian.net")) {
            web.set_path("");
        }
        let (configured, cloud_id) = (given(&config.jira.api_url), given(&config.atlassian.cloud_id));
        let usual = cloud_id.map_or_else(|| web.to_string(), |id| format!("{GATEWAY}/{}", encode(id)));
        let configured = configured.map(|url| url.trim_end_matches('/').trim_end_matches("/rest/api/3"));
        Ok(Self {
            api: api_url("jira.api_url", configured, &usual)?,
            through_gateway: configured.is_none() && cloud_id.is_some(),
            web,
            email: email.into(),
            project: given(&config.jira.project).map(str::to_uppercase),
        })
    }

    pub fn browse(&self, key: &ItemId) -> String {
        format!("{}/browse/{key}", self.web.as_str().trim_end_matches('/'))
    }

    pub fn identify(&self, text: &str) -> Result<ItemId> {
        let text = text.trim();
        let number = text.trim_start_matches('#');
        let key = match (Url::parse(text), &self.project) {
            (Ok(url), _) if url.origin() == self.web.origin() => {
                let selected = url.query_pairs().find(|(name, _)| name == "selectedIssue").map(|(_, key)| key.into());
                selected.or_else(|| url.path().rsplit('/').find(|part| is_key(part)).map(String::from))
            }
            (_, Some(project)) if number.parse::<u64>().is_ok() => Some(format!("{project}-{number}")),
            _ => Some(text.to_owned()),
        };
        key.filter(|key| is_key(key)).and_then(|key| ItemId::new(&key.to_uppercase()).ok()).ok_or_else(|| {
            let example = self.project.as_deref().unwrap_or("ENG");
            Error::misconfigured(format!("`{}` does not name an issue on {}", one_line(text, 200), self.web))
                .hint(format!("Give its key, such as {example}-12, or its address."))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(site: &str, cloud_id: Option<&str>, api_url: Option<&str>) -> Site {
        let mut config = Config::default();
        config.atlassian.site = Some(site.into());
        config.atlassian.email = Some("worker@example.com".into());
        config.atlassian.cloud_id = cloud_id.map(String::from);
        config.jira.api_url = api_url.map(String::from);
        config.jira.project = Some("eng".into());
        Site::new(&config).unwrap()
    }

    #[test]
    fn the_api_is_at_the_setting_or_the_gateway_or_the_site_and_links_always_use_the_site() {
        for (site, api) in [
            (site("example.atlassian.net", None, None), "https://example.atlassian.net/"),
            (site("https://example.atlassian.net/jira/boards/1", None, None), "https://example.atlassian.net/"),
            (site("example.atlassian.net/", Some("a/1"), None), "https://api.atlassian.com/ex/jira/a%2F1"),
            (site("example.atlassian.net", Some("1"), Some("https://p.example/rest/api/3/")), "https://p.example/"),
        ] {
            assert_eq!(site.api.as_str(), api);
            assert_eq!(site.browse(&"ENG-4".parse().unwrap()), "https://example.atlassian.net/browse/ENG-4");
        }
    }

    #[test]
    fn an_issue_is_named_by_key_number_or_an_address_on_this_site() {
        let site = site("example.atlassian.net", None, None);
        let board = "https://example.atlassian.net/jira/software/projects/ENG/boards/1?selectedIssue=ENG-4";
        for text in ["eng-4", "4", "#4", "https://example.atlassian.net/browse/ENG-4?focusedCommentId=1", board] {
            assert_eq!(site.identify(text).unwrap().as_str(), "ENG-4", "{text}");
        }
        for text in ["https://other.atlassian.net/browse/ENG-4", "ENG-4/comment", "ENG"] {
            assert!(site.identify(text).is_err(), "{text}");
        }
    }
}
