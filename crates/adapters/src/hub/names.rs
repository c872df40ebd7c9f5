//! Repositories, issues, and their ids.

use std::fmt;

use serde::{Deserialize, Serialize};
use shiftwork_core::Error;
use shiftwork_core::text::one_line;
use shiftwork_core::written_blockers::Mention;
use shiftwork_lease::ItemId;

/// How an id spells a dot in an owner's name, which Gitea allows. No owner's name holds this.
const DOT: &str = "__";

/// `owner/name` in lower case. It is safe in a path, in a GraphQL string and in an id.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Repo(String);

impl Repo {
    pub fn parse(text: &str) -> Option<Self> {
        let fits = |part: &str, most: usize, others: &str| {
            part.len() <= most && part.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        let (owner, name) = text.split_once('/')?;
        let spelt =
            |part: &str| !part.is_empty() && !part.contains(DOT) && !part.starts_with('_') && !part.ends_with('_');
        let named = owner.split('.').all(spelt) && !matches!(name, "" | "." | "..");
        (named && fits(owner, 60, "-_.") && fits(name, 100, "-_.")).then(|| Self(text.to_lowercase()))
    }

    /// From an API address that ends in `owner/name`.
    pub fn from_url(url: &str) -> Option<Self> {
        Self::parse(&url[url.rmatch_indices('/').nth(1)?.0 + 1..])
    }

    fn from_id_part(text: &str) -> Option<Self> {
        let (owner, name) = text.split_once('.')?;
        Self::parse(&format!("{}/{name}", owner.replace(DOT, ".")))
    }

    pub fn parts(&self) -> (&str, &str) {
        self.0.split_once('/').unwrap_or_default()
    }

    pub fn path(&self, rest: &str) -> String {
        format!("/repos/{self}{rest}")
    }

    /// The GraphQL field that selects it.
    pub fn field(&self) -> String {
        let (owner, name) = self.parts();
        format!(r#"repository(owner: "{owner}", name: "{name}")"#)
    }

    pub fn issue(&self, number: u64) -> Address {
        Address { repo: self.clone(), number }
    }
}

impl fmt::Display for Repo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Where an issue or a pull request is.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address {
    pub repo: Repo,
    pub number: u64,
}

impl Address {
    pub fn from_id(id: &ItemId, code: &Repo) -> Option<Self> {
        let id = id.as_str().to_lowercase();
        let rest = id.strip_prefix("gh-")?;
        let (repo, digits) = match rest.rsplit_once('-') {
            Some((repo, digits)) => (Repo::from_id_part(repo)?, digits),
            None => (code.clone(), rest),
        };
        Some(repo.issue(digits.parse::<i32>().ok()?.try_into().ok()?))
    }

    /// From a web address that GitHub gave.
    pub fn from_url(url: &str) -> Option<Self> {
        let (repo, number) = url.rsplit_once("/issues/").or(url.rsplit_once("/pull/"))?;
        Some(Repo::from_url(repo)?.issue(number.parse().ok()?))
    }

    /// `home` is the repository that holds the text, and `host` serves its pages.
    pub fn from_mention(mention: &Mention, home: &Repo, host: &str) -> Option<Self> {
        let repo = mention.repo.as_deref().map_or(Some(home.clone()), Repo::parse)?;
        let is_here = mention.host.as_ref().is_none_or(|named| named.eq_ignore_ascii_case(host));
        (is_here && !mention.is_merge_request).then(|| repo.issue(mention.number))
    }

    pub fn id(&self, code: &Repo) -> ItemId {
        if self.repo == *code {
            ItemId::new(&format!("gh-{}", self.number)).expect("a number is plain")
        } else {
            self.full_id()
        }
    }

    /// Its id as every other repository spells it.
    pub fn full_id(&self) -> ItemId {
        let (owner, name) = self.repo.parts();
        ItemId::new(&format!("gh-{}.{name}-{}", owner.replace('.', DOT), self.number))
            .expect("a repository's name is short and plain")
    }

    /// As it is written in the repository `from`.
    pub fn reference(&self, from: &Repo) -> String {
        if self.repo == *from { format!("#{}", self.number) } else { self.to_string() }
    }

    pub fn path(&self, rest: &str) -> String {
        self.repo.path(&format!("/issues/{}{rest}", self.number))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.repo, self.number)
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

impl TryFrom<String> for Address {
    type Error = &'static str;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let read = |(repo, number): (&str, &str)| Some(Repo::parse(repo)?.issue(number.parse().ok()?));
        text.split_once('#').and_then(read).ok_or("expected owner/name#number")
    }
}

/// An issue as someone names it on the command line, where a bare number will do.
pub fn typed(text: &str) -> Option<Mention> {
    Mention::parse(text).or_else(|| Mention::parse(&format!("#{text}")))
}

pub fn not_an_issue(vendor: &str, text: &str) -> Error {
    Error::misconfigured(format!("`{}` does not name an issue on this {vendor}", one_line(text, 200)))
        .hint("Give its number, its id such as gh-12, owner/repo#12, or its address.")
}

/// The host in a web address.
pub fn host_of(url: &str) -> &str {
    url.split('/').nth(2).unwrap_or_default()
}
