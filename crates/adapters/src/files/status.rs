//! The words that a task file's `status` may hold.

use shiftwork_core::config::FileRoles;
use shiftwork_core::role::{Done, Role, RoleNames};
use shiftwork_core::text::nearest;

const DROPPED: [&str; 10] = [
    "dropped",
    "cancelled",
    "canceled",
    "wontfix",
    "wont-fix",
    "wont-do",
    "not-planned",
    "duplicate",
    "superseded",
    "obsolete",
];

pub struct Statuses {
    /// A role's first spelling is the one that Shiftwork writes. `x/*` stands for anything under `x/`.
    spellings: Vec<(Role, Vec<String>)>,
}

impl Statuses {
    pub fn new(roles: &FileRoles) -> Self {
        let spelled = |role, own: &Option<String>, built_in: &[&str]| {
            (role, own.clone().map_or_else(|| built_in.iter().map(|word| word.to_string()).collect(), |own| vec![own]))
        };
        let spellings = vec![
            spelled(Role::Ready, &roles.ready, &["ready", "open/ready"]),
            spelled(Role::Blocked, &roles.blocked, &["blocked", "in-progress/blocked", "open/blocked"]),
            spelled(Role::Claimed, &roles.claimed, &["in-progress", "in-progress/*"]),
            spelled(Role::Closed, &roles.done, &["closed/done", "done", "closed", "closed/*"]),
            spelled(Role::Other, &roles.draft, &["draft", "planning/*"]),
        ];
        Self { spellings }
    }

    pub fn written(&self, role: &Role) -> &str {
        self.spellings.iter().find(|(known, _)| known == role).map_or("", |(_, words)| &words[0])
    }

    pub fn names(&self) -> RoleNames {
        RoleNames {
            ready: self.written(&Role::Ready).into(),
            claimed: self.written(&Role::Claimed).into(),
            review: None,
            blocked: self.written(&Role::Blocked).into(),
            done: Done::One(self.written(&Role::Closed).into()),
        }
    }

    /// A word that would not be read back as the role that it is written for.
    pub fn clash(&self) -> Option<&str> {
        let clashes = |(role, words): &&(Role, Vec<String>)| {
            words[0].trim().is_empty() || self.known(&words[0]).as_ref() != Some(role)
        };
        self.spellings.iter().find(clashes).map(|(_, words)| &*words[0])
    }

    pub fn known(&self, status: &str) -> Option<Role> {
        let status = plain(status);
        let exact = self.words().find(|(_, word)| plain(word) == status).map(|(role, _)| role.clone());
        let dropped = || DROPPED.contains(&status.strip_prefix("closed/").unwrap_or(&status)).then_some(Role::Dropped);
        let under = |word: &str| word.strip_suffix('*').is_some_and(|prefix| status.starts_with(prefix));
        exact.or_else(dropped).or_else(|| self.words().find(|(_, word)| under(word)).map(|(role, _)| role.clone()))
    }

    /// Any other word is a state that people own, unless it looks like a slip. The error is what was likely meant.
    pub fn role(&self, status: &str) -> Result<Role, String> {
        if let Some(role) = self.known(status) {
            return Ok(role);
        }
        let status = plain(status);
        let meant =
            self.words().filter(|(role, word)| **role != Role::Other && !word.ends_with('*')).find(|(_, word)| {
                let word = plain(word);
                // `open/review` is no slip for `open/ready`, whatever their first halves share.
                let (typed, known) = match (status.split_once('/'), word.split_once('/')) {
                    (Some((a, typed)), Some((b, known))) if a == b => (typed, known),
                    _ => (&*status, &*word),
                };
                nearest(typed, [known]).is_some()
            });
        meant.map_or(Ok(Role::Other), |(_, word)| Err(word.into()))
    }

    fn words(&self) -> impl Iterator<Item = (&Role, &str)> {
        self.spellings.iter().flat_map(|(role, words)| words.iter().map(move |word| (role, word.as_str())))
    }
}

/// `In Progress / Blocked` is `in-progress/blocked`.
fn plain(status: &str) -> String {
    let status = status.to_lowercase().replace(['\'', '’'], "");
    let part = |part: &str| {
        let words = part.split(|c: char| c.is_whitespace() || "-_–‑".contains(c));
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
    };
    status.split('/').map(part).collect::<Vec<_>>().join("/")
}
