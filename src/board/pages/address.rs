//! A page's path and query, which hold all of its state.

use percent_encoding::{CONTROLS, percent_decode_str, utf8_percent_encode};
use url::form_urlencoded;

#[derive(Debug, Clone)]
pub struct Address {
    path: String,
    query: Vec<(String, String)>,
}

impl Address {
    pub fn parse(text: &str) -> Self {
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        // With two slashes, a link to it would lead to another site. A browser ignores a tab between them.
        let path = format!("/{}", utf8_percent_encode(path.trim_start_matches(['/', '\\']), CONTROLS));
        Self { path, query: form_urlencoded::parse(query.as_bytes()).into_owned().collect() }
    }

    pub fn path(&self) -> String {
        percent_decode_str(&self.path).decode_utf8_lossy().into_owned()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn without(&self, names: &[&str]) -> Self {
        let query = self.query.iter().filter(|(key, _)| !names.contains(&key.as_str())).cloned().collect();
        Self { path: self.path.clone(), query }
    }

    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut address = self.without(&[name]);
        address.query.push((name.into(), value.to_string()));
        address
    }

    pub fn link(&self) -> String {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        if query.is_empty() { self.path.clone() } else { format!("{}?{query}", self.path) }
    }
}

#[cfg(test)]
mod fuzz {
    use proptest::prelude::*;
    use shiftwork_testkit::fuzz::{config, text};

    use super::*;

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn a_link_never_leads_to_another_site(typed in text(&["/", "\\", "\t", "\n", " ", "?", "#", "%2f", ":", "@", "a.example"])) {
            let board = url::Url::parse("http://board.example/").unwrap();
            let followed = board.join(&Address::parse(&typed).with("a", &typed).link());
            prop_assert_eq!(followed.map(|url| url.origin()), Ok(board.origin()));
        }
    }
}
