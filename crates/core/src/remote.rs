//! What the address of a git remote says about the repository.

use std::sync::LazyLock;

use crate::config::ForgeKind;
use crate::pattern::Regex;

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(\w[\w+]*)://(?:[^/]*@)?([^/:]+)(:\d+)?/|(?:[^/]*@)?([^/:]+):/?)(.+/)?([^/]+)/([^/]+)$").unwrap()
});

pub const GITLAB_COM: &str = "https://gitlab.com";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hosted {
    pub host: String,
    /// Where the host's web pages start.
    pub web: String,
    pub owner: String,
    pub name: String,
}

fn trimmed(url: &str) -> &str {
    url.trim().trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/')
}

pub fn base_name(url: &str) -> &str {
    trimmed(url).rsplit(['/', ':']).next().unwrap_or_default()
}

/// Whether GitHub itself runs the host, as opposed to an Enterprise Server.
pub fn is_github_cloud(host: &str) -> bool {
    host == "github.com" || host.ends_with(".github.com") || host.ends_with(".ghe.com")
}

impl Hosted {
    /// `None` for a path on this machine.
    pub fn parse(url: &str) -> Option<Self> {
        if url.starts_with("file:") {
            return None;
        }
        let found = ADDRESS.captures(trimmed(url))?;
        let part = |index| found.get(index).map_or("", |part| part.as_str());
        let host = format!("{}{}", part(2), part(4)).to_lowercase();
        let web = match part(1) {
            scheme @ ("http" | "https") => format!("{scheme}://{host}{}/{}", part(3), part(5)),
            _ => format!("https://{host}/{}", part(5)),
        };
        Some(Self { host, web: web.trim_end_matches('/').into(), owner: part(6).into(), name: part(7).into() })
    }

    pub fn is_github_com(&self) -> bool {
        // `github.com-work` is how people name a second SSH identity.
        ["github.com", "www.github.com", "ssh.github.com"].contains(&&*self.host)
            || self.host.starts_with("github.com-")
    }

    /// `None` for github.com, which is the default.
    pub fn github_api_url(&self) -> Option<String> {
        match &self.host {
            _ if self.is_github_com() => None,
            host if host.ends_with(".ghe.com") => Some(format!("https://api.{host}")),
            _ => Some(format!("{}/api/v3", self.web)),
        }
    }

    pub fn is_gitlab_com(&self) -> bool {
        ["gitlab.com", "www.gitlab.com", "altssh.gitlab.com"].contains(&&*self.host)
            || self.host.starts_with("gitlab.com-")
    }

    /// The scheme, the host and the port of its web pages.
    pub fn origin(&self) -> &str {
        self.web.match_indices('/').nth(2).map_or(&self.web, |(at, _)| &self.web[..at])
    }

    /// Its whole path with all groups, on a server whose pages start at `root`. An address for SSH lacks the folder
    /// that the server is installed under.
    pub fn path_under(&self, root: &str) -> String {
        let whole = format!("{}/{}/{}", &self.web[self.origin().len()..], self.owner, self.name);
        let folder = root.splitn(4, '/').nth(3).unwrap_or_default();
        let within = whole.strip_prefix(&format!("/{folder}/")).filter(|rest| rest.contains('/'));
        within.unwrap_or(&whole[1..]).to_owned()
    }

    /// The same repository, under the name that SSH's settings give its host.
    #[must_use]
    pub fn on_host(self, host: &str) -> Self {
        let host = host.to_lowercase();
        Self { web: self.web.replacen(&format!("://{}", self.host), &format!("://{host}"), 1), host, ..self }
    }

    /// The forge that the host's name suggests.
    pub fn forge(&self) -> Option<ForgeKind> {
        let has = |word: &str| self.host.split(['.', '-']).any(|part| part == word);
        if has("github") || is_github_cloud(&self.host) {
            Some(ForgeKind::GitHub)
        } else if has("gitlab") {
            Some(ForgeKind::GitLab)
        } else {
            ["gitea", "forgejo", "codeberg"].into_iter().any(has).then_some(ForgeKind::Gitea)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_address_gives_owner_and_name() {
        for url in [
            "git@github.com:acme/web.git",
            "https://github.com/acme/web",
            "https://user:secret@GitHub.com/acme/web.git/",
            "ssh://git@ssh.github.com:443/acme/web.git",
        ] {
            let hosted = Hosted::parse(url).expect(url);
            assert_eq!((&*hosted.owner, &*hosted.name, hosted.is_github_com()), ("acme", "web", true), "{url}");
        }
        assert_eq!(
            Hosted::parse("http://code.example:3000/git/acme/web.git").unwrap().web,
            "http://code.example:3000/git"
        );
    }

    #[test]
    fn an_ssh_address_keeps_its_upper_groups() {
        assert_eq!(Hosted::parse("git@code.example:group/sub/web.git").unwrap().web, "https://code.example/group");
    }

    #[test]
    fn a_path_has_all_its_groups_and_not_the_folder_of_the_server() {
        for (url, root) in [
            ("git@code.example:acme/tools/web.git", "https://code.example"),
            ("ssh://git@code.example:2222/acme/tools/web.git", "https://code.example/gitlab"),
            ("https://code.example/acme/tools/web.git", "https://code.example"),
            ("http://code.example:8080/gitlab/acme/tools/web", "http://code.example:8080/gitlab"),
        ] {
            assert_eq!(Hosted::parse(url).unwrap().path_under(root), "acme/tools/web", "{url}");
        }
    }

    #[test]
    fn a_local_path_has_only_a_name() {
        for url in ["/srv/git/web.git", "../acme/web", "file:///srv/acme/web.git"] {
            assert_eq!((Hosted::parse(url), base_name(url)), (None, "web"), "{url}");
        }
    }
}
