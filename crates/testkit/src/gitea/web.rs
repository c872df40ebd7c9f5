//! What Gitea offers in its web pages and not in its API.

use std::collections::BTreeMap;

use super::instance::PASSWORD;
use super::{Project, Who};

impl Project {
    /// The colleague resolves the conversation that starts with this comment on a line.
    pub fn resolve(&self, comment: u64) {
        let mut browser = Browser { project: self, cookies: BTreeMap::new() };
        browser.visit("/user/login", &[("user_name", Who::Colleague.login()), ("password", PASSWORD)]);
        browser.visit("/user/settings", &[]);
        let comment = comment.to_string();
        let csrf = browser.cookies["_csrf"].clone();
        let form = [("origin", "timeline"), ("action", "Resolve"), ("comment_id", &comment), ("_csrf", &csrf)];
        browser.visit(&format!("/{}/{}/issues/resolve_conversation", self.org, self.repo), &form);
    }
}

struct Browser<'a> {
    project: &'a Project,
    cookies: BTreeMap<String, String>,
}

impl Browser<'_> {
    /// Posts the form if there is one.
    fn visit(&mut self, path: &str, form: &[(&str, &str)]) {
        let agent = &self.project.instance.agent;
        let url = format!("{}{path}", self.project.server_url());
        let cookies = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("; ");
        let reply = match form {
            [] => agent.get(url).header("cookie", cookies).call(),
            _ => agent.post(url).header("cookie", cookies).send_form(form.iter().copied()),
        };
        let reply = reply.expect("an answer from Gitea");
        assert!(reply.status().as_u16() < 400, "{path}: {}", reply.status());
        let set = reply.headers().get_all("set-cookie").iter();
        let pairs = set.filter_map(|cookie| cookie.to_str().ok()?.split(';').next()?.split_once('='));
        self.cookies.extend(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
}
