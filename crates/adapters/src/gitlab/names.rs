//! Projects, issues, and their ids.

use std::fmt;

use serde::{Deserialize, Serialize};
use shiftwork_core::written_blockers::Mention;
use shiftwork_lease::ItemId;
use url::{Position, Url};

/// Such as `acme/tools/web`, in lower case.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProjectPath(String);

impl ProjectPath {
    pub fn parse(text: &str) -> Option<Self> {
        let is_name = |part: &str| {
            !part.trim_matches('.').is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let path = Self(text.to_lowercase());
        let fits_in_an_id = ItemId::new(&path.spell_id(u64::MAX)).is_ok();
        (text.contains('/') && text.split('/').all(is_name) && fits_in_an_id).then_some(path)
    }

    pub fn issue(&self, number: u64) -> Address {
        Address { project: self.clone(), number }
    }

    /// A slash is spelt as a dot, and a dot as a plus, which no path holds.
    fn spell_id(&self, number: u64) -> String {
        format!("gl-{}-{number}", self.0.replace('.', "+").replace('/', "."))
    }

    /// The project that `mention` is in, if that is on the server whose pages start at `web`. `self` holds the text.
    pub fn of_mention(&self, mention: &Mention, web: &Url) -> Option<Self> {
        let (Some(host), Some(path)) = (&mention.host, &mention.repo) else {
            return mention.repo.as_deref().map_or(Some(self.clone()), Self::parse);
        };
        let root = web[Position::BeforeHost..].to_lowercase();
        let whole = format!("{host}/{path}");
        Self::parse(whole.trim_start_matches("www.").strip_prefix(root.trim_start_matches("www."))?)
    }
}

impl fmt::Display for ProjectPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Where an issue is. `number` is the one that people see, which the API calls `iid`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address {
    pub project: ProjectPath,
    pub number: u64,
}

impl Address {
    pub fn from_id(id: &ItemId, code: &ProjectPath) -> Option<Self> {
        let id = id.as_str().to_lowercase();
        let rest = id.strip_prefix("gl-")?;
        let (project, digits) = match rest.rsplit_once('-') {
            Some((path, digits)) => (ProjectPath::parse(&path.replace('.', "/").replace('+', "."))?, digits),
            None => (code.clone(), rest),
        };
        Some(project.issue(digits.parse::<i32>().ok()?.try_into().ok()?))
    }

    /// From a reference as GitLab itself writes one in the project `home`.
    pub fn from_reference(text: &str, home: &ProjectPath) -> Option<Self> {
        let (path, number) = text.split_once('#')?;
        let project = if path.is_empty() { home.clone() } else { ProjectPath::parse(path)? };
        Some(project.issue(number.parse().ok()?))
    }

    pub fn id(&self, code: &ProjectPath) -> ItemId {
        if self.project == *code {
            ItemId::new(&format!("gl-{}", self.number)).expect("a number is plain")
        } else {
            self.full_id()
        }
    }

    /// Its id as every other project spells it.
    pub fn full_id(&self) -> ItemId {
        ItemId::new(&self.project.spell_id(self.number)).expect("a path is checked for this")
    }

    /// As it is written in the project `from`.
    pub fn reference(&self, from: &ProjectPath) -> String {
        if self.project == *from { format!("#{}", self.number) } else { self.to_string() }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.project, self.number)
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
        let project = text.split_once('#').and_then(|(path, _)| ProjectPath::parse(path));
        project.and_then(|project| Self::from_reference(&text, &project)).ok_or("expected group/project#number")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> ProjectPath {
        ProjectPath::parse(text).unwrap()
    }

    #[test]
    fn an_id_leads_back_to_its_project_whatever_the_path_holds() {
        let code = path("acme/web");
        for text in ["acme/web", "acme/tools/web-2", "a.b/c_.d/e__f", "acme.tools/web"] {
            let address = path(text).issue(7);
            assert_eq!(Address::from_id(&address.id(&code), &code), Some(address), "{text}");
        }
    }

    #[test]
    fn what_could_change_an_address_is_no_path() {
        for text in ["web", "acme/..", "acme//web", "acme/web?x", "acme/w b", &format!("acme/{}", "w".repeat(200))] {
            assert_eq!(ProjectPath::parse(text), None, "{text}");
        }
    }

    #[test]
    fn an_address_is_ours_only_under_the_servers_own_folder() {
        let web = Url::parse("https://code.example/git/").unwrap();
        let project = |text| path("acme/web").of_mention(&Mention::parse(text).unwrap(), &web);
        assert_eq!(project("https://code.example/git/acme/tools/api/-/work_items/3"), Some(path("acme/tools/api")));
        assert_eq!(project("https://code.example/git/acme/api/issues/3"), Some(path("acme/api")));
        assert_eq!(project("acme/tools/api#3"), Some(path("acme/tools/api")));
        assert_eq!(project("https://code.example/acme/api/-/issues/3"), None);
        assert_eq!(project("https://elsewhere.example/git/acme/api/-/issues/3"), None);
    }
}
