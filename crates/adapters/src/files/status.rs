//! The words that a file's `status` may hold.

use std::borrow::Cow;
use std::sync::LazyLock;

use shiftwork_core::config::FileRoles;
use shiftwork_core::prd::PrdRole;
use shiftwork_core::role::{Done, Role, RoleNames};
use shiftwork_core::text::nearest;

/// The spellings of each role that a typo is compared with. The first is the one that Shiftwork writes.
const READY: &[&str] = &["ready", "open/ready"];
const BLOCKED: &[&str] = &["blocked", "in-progress/blocked", "open/blocked"];
const CLAIMED: &[&str] = &["in-progress", "in-progress/*"];
const DONE: &[&str] = &["closed/done", "done", "closed", "closed/*", "completed"];
const DRAFT: &[&str] = &["draft", "planning/*"];

/// Other words that people use. None stands for a role in which an agent could get the task: a wrong guess costs money.
const ALSO_DONE: &str = "complete finished resolved fixed merged shipped released delivered implemented";
const ALSO_DRAFT: &str = "backlog idea proposed planning planned triage someday later icebox deferred postponed on-hold \
    paused waiting review in-review needs-review ready-for-review testing in-testing qa stuck impeded inprogress \
    in-process in-development in-dev doing wip work-in-progress started underway ongoing";
const DROPPED: &str = "dropped cancelled canceled wontfix wont-fix wontdo wont-do not-planned duplicate superseded \
    obsolete abandoned rejected declined discarded invalid";
/// Some mean by these that a task may start, and some that it is only written down.
const TO_DO: &str = "todo to-do open pending new not-started queued next up-next ready-for-dev ready-for-development \
    ready-for-work ready-for-agent ready-to-start ready-to-go";

fn has(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

pub fn is_to_do(status: &str) -> bool {
    has(TO_DO, &plain(status))
}

/// Whether the word speaks of work that is still to be done, whatever this project's own words are.
pub fn is_usual_work(status: &str) -> bool {
    static USUAL: LazyLock<Statuses> = LazyLock::new(|| Statuses::new(&FileRoles::default()));
    is_to_do(status) || USUAL.known(status).is_some_and(|role| role.is_working())
}

#[derive(Debug, PartialEq)]
pub struct Statuses {
    /// A role's first spelling is the one that Shiftwork writes.
    spellings: Vec<Spelling>,
    /// Each with its words, between spaces. They count only where no spelling fits.
    synonyms: Vec<(Role, &'static str)>,
    /// A word that would not be read back as the role that it is written for.
    pub clash: Option<String>,
    pub of_prds: bool,
}

#[derive(Debug, PartialEq)]
struct Spelling {
    role: Role,
    /// `x/*` stands for anything under `x/`.
    word: String,
    plain: String,
}

impl Statuses {
    pub fn new(roles: &FileRoles) -> Self {
        let table = [
            (Role::Ready, &roles.ready, READY, ""),
            (Role::Blocked, &roles.blocked, BLOCKED, ""),
            (Role::Claimed, &roles.claimed, CLAIMED, ""),
            (Role::Closed, &roles.done, DONE, ALSO_DONE),
            (Role::Other, &roles.draft, DRAFT, ALSO_DRAFT),
        ];
        let mut statuses = Self { spellings: vec![], synonyms: vec![], clash: None, of_prds: false };
        for (role, own, built_in, synonyms) in &table {
            let words = own.as_deref().map_or_else(|| built_in.to_vec(), |own| vec![own]);
            let spelling = |word: &str| Spelling { role: role.clone(), word: word.into(), plain: plain(word) };
            statuses.spellings.extend(words.into_iter().map(spelling));
            statuses.synonyms.extend(own.is_none().then(|| (role.clone(), *synonyms)));
        }
        // A word of the user's takes over from a built-in one.
        statuses
            .spellings
            .sort_by_key(|spelling| table.iter().any(|(role, own, ..)| *role == spelling.role && own.is_none()));
        statuses.with_clash(&table.map(|(role, ..)| role))
    }

    /// These words and no built-in ones, with or without their spaces. The first to name a word has it.
    pub fn exactly(words: &[(Role, String)]) -> Self {
        let spellings = |(role, word): &(Role, String)| {
            [plain(word), plain(&word.replace(' ', ""))].map(|plain| Spelling {
                role: role.clone(),
                word: word.clone(),
                plain,
            })
        };
        let statuses = Self {
            spellings: words.iter().flat_map(spellings).collect(),
            synonyms: vec![],
            clash: None,
            of_prds: false,
        };
        statuses.with_clash(&words.iter().map(|(role, _)| role.clone()).collect::<Vec<_>>())
    }

    fn with_clash(self, roles: &[Role]) -> Self {
        let clashes = |(role, word): &(&Role, &str)| plain(word).is_empty() || self.known(word).as_ref() != Some(role);
        let clash = roles.iter().map(|role| (role, self.written(role))).find(clashes).map(|(_, word)| word.into());
        Self { clash, ..self }
    }

    pub fn of_prds() -> Self {
        let spelling =
            |role: PrdRole| Spelling { role: stand_in(role), word: role.to_string(), plain: plain(role.as_str()) };
        Self { spellings: PrdRole::NAMED.map(spelling).into(), synonyms: vec![], clash: None, of_prds: true }
    }

    pub fn noun(&self) -> &'static str {
        if self.of_prds { "PRD" } else { "task" }
    }

    pub fn written(&self, role: &Role) -> &str {
        self.spellings.iter().find(|spelling| spelling.role == *role).map_or("", |spelling| &spelling.word)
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

    pub fn known(&self, status: &str) -> Option<Role> {
        let status = match self.spellings.iter().find(|spelling| spelling.word == status) {
            Some(spelling) => Cow::Borrowed(&*spelling.plain),
            None => plain(status).into(),
        };
        let role = |fits: &dyn Fn(&str) -> bool| {
            self.spellings.iter().find(|spelling| fits(&spelling.plain)).map(|spelling| spelling.role.clone())
        };
        role(&|word| word == status)
            .or_else(|| has(DROPPED, status.strip_prefix("closed/").unwrap_or(&status)).then_some(Role::Dropped))
            .or_else(|| role(&|word| word.strip_suffix('*').is_some_and(|prefix| status.starts_with(prefix))))
            .or_else(|| self.synonyms.iter().find(|(_, words)| has(words, &status)).map(|(role, _)| role.clone()))
            .or_else(|| self.known(without_emoji(&status)?))
    }

    /// Any other word is a state that people own, unless it looks like a slip. The error is what was likely meant.
    pub fn role(&self, status: &str) -> Result<Role, &str> {
        if let Some(role) = self.known(status) {
            return Ok(role);
        }
        if is_to_do(status) {
            return Ok(Role::Other);
        }
        let status = plain(status);
        let candidates = self.spellings.iter().filter(|known| known.role != Role::Other && !known.word.ends_with('*'));
        let close = candidates.filter(|known| match (status.split_once('/'), known.plain.split_once('/')) {
            // `open/review` is no slip for `open/ready`, whatever their first halves share.
            (Some((a, typed)), Some((b, known))) if a == b => nearest(typed, [known]).is_some(),
            _ => true,
        });
        let meant = nearest(&status, close.map(|known| known.plain.as_str()));
        let meant = self.spellings.iter().find(|known| Some(&*known.plain) == meant);
        meant.map_or(Ok(Role::Other), |known| Err(&known.word))
    }
}

/// The words of a status such as `✅-done`. `None` if that is all of it, or if it has none.
fn without_emoji(status: &str) -> Option<&str> {
    let words = status.trim_matches(|c: char| c == '-' || !(c.is_ascii() || c.is_alphanumeric()));
    (!words.is_empty() && words != status).then_some(words)
}

/// PRD files are read as task files are. A role that tasks do not share is carried as a name.
pub fn stand_in(role: PrdRole) -> Role {
    match role {
        PrdRole::Ready => Role::Ready,
        PrdRole::Other => Role::Other,
        _ => Role::Done(role.to_string()),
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
