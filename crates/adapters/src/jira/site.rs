//! Where a site is, and how people name its issues.

use std::sync::LazyLock;

use shiftwork_core::pattern::Regex;
use shiftwork_core::text::one_line;
use shiftwork_core::{Config, Error, Result};
use shiftwork_lease::ItemId;
use url::Url;

use crate::atlassian::{self, Product};
use crate::setting::given;

const JIRA: Product = Product { name: "Jira", serves_as: "tracker", api_paths: &["/rest/api/3"] };

static KEY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[A-Za-z][A-Za-z0-9_]*-[0-9]+$").unwrap());

pub(super) struct Site {
    pub address: atlassian::Site,
    pub project: Option<String>,
}

pub(super) fn is_key(text: &str) -> bool {
    KEY.is_match(text)
}

impl Site {
    pub fn new(config: &Config) -> Result<Self> {
        Ok(Self {
            address: atlassian::Site::new(&config.atlassian, JIRA, &config.jira.api_url)?,
            project: given(&config.jira.project).map(str::to_uppercase),
        })
    }

    pub fn browse(&self, key: &ItemId) -> String {
        self.address.link(&format!("/browse/{key}"))
    }

    pub fn identify(&self, text: &str) -> Result<ItemId> {
        let text = text.trim();
        let number = text.trim_start_matches('#');
        let key = match (Url::parse(text), &self.project) {
            (Ok(url), _) if url.origin() == self.address.web.origin() => {
                let selected = url.query_pairs().find(|(name, _)| name == "selectedIssue").map(|(_, key)| key.into());
                selected.or_else(|| url.path().rsplit('/').find(|part| is_key(part)).map(String::from))
            }
            (_, Some(project)) if number.parse::<u64>().is_ok() => Some(format!("{project}-{number}")),
            _ => Some(text.to_owned()),
        };
        key.filter(|key| is_key(key)).and_then(|key| ItemId::new(&key.to_uppercase()).ok()).ok_or_else(|| {
            let example = self.project.as_deref().unwrap_or("ENG");
            Error::misconfigured(format!("`{}` does not name an issue on {}", one_line(text, 200), self.address.web))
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
            assert_eq!(site.address.api.as_str(), api);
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
