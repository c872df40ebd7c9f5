//! The conventions of a Backlog.md project: its folders, ids, statuses and priorities.

pub mod body;
#[cfg(test)]
mod fuzz;
mod settings;
pub mod write;

use shiftwork_core::config::FileRoles;
use shiftwork_core::item::Priority;
use shiftwork_core::role::{Role, same_name};
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, Result};
use shiftwork_lease::ItemId;

use super::status::Statuses;
pub use settings::PLACES;

/// What a project's config file says, or Backlog.md's defaults.
#[derive(Debug, Clone, PartialEq)]
pub struct Backlog {
    /// The config file, if there is one.
    pub file: Option<String>,
    pub tasks_dir: String,
    pub completed_dir: String,
    /// With its hyphen, in lower case.
    prefix: String,
    /// How many digits a new task's number is padded to.
    digits: usize,
    /// The board's columns. Empty if the project names none.
    statuses: Vec<String>,
    default_status: Option<String>,
    /// Highest first.
    priorities: Vec<String>,
    types: Vec<String>,
}

impl Backlog {
    /// Backlog.md reads no subfolder, and no file whose name lacks the prefix.
    pub fn holds(&self, path: &str) -> bool {
        path.rsplit_once('/').is_some_and(|(dir, name)| {
            (dir == self.tasks_dir || dir == self.completed_dir) && self.after_prefix(name).is_some()
        })
    }

    /// Such a task is finished, whatever its status says.
    pub fn is_completed(&self, path: &str) -> bool {
        path.rsplit_once('/').is_some_and(|(dir, _)| dir == self.completed_dir)
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.statuses.iter().map(String::as_str)
    }

    fn after_prefix<'a>(&self, name: &'a str) -> Option<&'a str> {
        let (prefix, rest) = name.split_at_checked(self.prefix.len())?;
        prefix.eq_ignore_ascii_case(&self.prefix).then_some(rest)
    }

    /// `TASK-007.01` and `7.1` both give 7 and 1.
    fn numbers(&self, name: &str) -> Option<Vec<u64>> {
        let number = |part: &str| if part.starts_with('+') { None } else { part.parse().ok() };
        self.after_prefix(name).unwrap_or(name).split('.').map(number).collect()
    }

    /// The id with its prefix and without padding, unless it is spelt so already or is none of this project's.
    pub fn respelt(&self, id: &ItemId) -> Option<ItemId> {
        if self.after_prefix(id.as_str()).is_some_and(|rest| !rest.split('.').any(|part| part.starts_with('0'))) {
            return None;
        }
        let numbers: Vec<_> = self.numbers(id.as_str())?.iter().map(u64::to_string).collect();
        ItemId::new(&format!("{}{}", self.prefix, numbers.join("."))).ok()
    }

    /// The next id at the top, or under `parent`, that is above all of `taken`.
    pub fn next_id(&self, taken: impl Iterator<Item = String>, parent: Option<&str>) -> String {
        let parent = parent.and_then(|parent| Some((parent, self.numbers(parent)?)));
        let above = parent.as_ref().map_or(&[][..], |(_, numbers)| numbers);
        let number = |name: String| self.numbers(name.split(' ').next()?)?.strip_prefix(above)?.first().copied();
        let next = u128::from(taken.filter_map(number).max().unwrap_or(0)) + 1;
        let prefix = self.prefix.to_uppercase();
        match parent {
            Some((parent, _)) => {
                let parent = self.after_prefix(parent).unwrap_or(parent);
                format!("{prefix}{parent}.{next:0digits$}", digits = if self.digits > 0 { 2 } else { 0 })
            }
            None => format!("{prefix}{next:0digits$}", digits = self.digits),
        }
    }

    /// A role that `roles` leaves open goes to the column that has its usual name.
    pub fn statuses(&self, roles: &FileRoles) -> Result<Statuses> {
        let column = |word: &str| self.statuses.iter().find(|status| is_same_status(status, word));
        let stated =
            [("ready", &roles.ready), ("claimed", &roles.claimed), ("blocked", &roles.blocked), ("done", &roles.done)];
        for (key, word) in stated.into_iter().filter_map(|(key, word)| Some((key, word.as_ref()?))) {
            if let Some(file) = &self.file
                && !self.statuses.is_empty()
                && column(word).is_none()
            {
                let word = one_line(word, 60);
                let all = one_line(&self.statuses.join(", "), 300);
                return Err(Error::misconfigured(format!("files.roles.{key} is `{word}`, which {file} does not list"))
                    .hint(format!("Name one of {all}, or add it to `statuses` there and push that.")));
            }
        }
        let is_free = |word: &&str| {
            let mut taken = stated.iter().map(|(_, word)| *word).chain([&roles.draft]).flatten();
            !taken.any(|taken| is_same_status(taken, word))
        };
        let spelt = |own: &Option<String>, usual: Option<&str>| {
            own.as_deref().or(usual).map(|word| column(word).map_or(word, String::as_str).to_owned())
        };
        // The last column is Backlog.md's end, but some boards put one such as `Won't Do` or `Blocked` after it.
        let usual = Statuses::new(&FileRoles::default());
        let mut columns = self.statuses.iter().map(String::as_str);
        let last = columns.rfind(|status| !matches!(usual.known(status), Some(Role::Dropped | Role::Blocked)));
        let last = last.filter(|last| is_free(last) && usual.known(last) != Some(Role::Claimed));
        let done = spelt(&roles.done, column("Done").map(String::as_str).or(last).or(Some("Done")));
        let is_idle = |word: &&str| is_free(word) && matches!(usual.known(word), None | Some(Role::Other));
        let start = self.default_status.as_deref().filter(|word| is_idle(word) && Some(*word) != last);
        let named = [
            (Role::Ready, spelt(&roles.ready, None)),
            (Role::Claimed, spelt(&roles.claimed, Some("In Progress").filter(is_free))),
            (Role::Blocked, spelt(&roles.blocked, Some("Blocked").filter(is_free))),
            (Role::Closed, done),
            (Role::Other, spelt(&roles.draft, start.or(Some("Draft")))),
        ];
        let mut words: Vec<_> = named.into_iter().filter_map(|(role, word)| Some((role, word?))).collect();
        words.extend(last.map(|last| (Role::Closed, last.to_owned())));
        let others = self.statuses.iter().filter(|status| usual.known(status) != Some(Role::Dropped));
        words.extend(others.map(|status| (Role::Other, status.clone())));
        Ok(Statuses::exactly(&words))
    }

    /// A project's own words rank by their place in its list.
    pub fn priority(&self, word: &str) -> Option<Priority> {
        const LEVELS: [Priority; 5] =
            [Priority::Urgent, Priority::High, Priority::Medium, Priority::Low, Priority::Lowest];
        let last = self.priorities.len().saturating_sub(1).max(1);
        match self.priorities.iter().position(|known| same_name(known, word)) {
            Some(at) if self.priorities.iter().any(|known| known.parse::<Priority>().is_err()) => {
                Some(LEVELS[(at * 4 + last / 2) / last])
            }
            _ => word.parse().ok(),
        }
    }

    /// The project's word that comes nearest.
    fn priority_word(&self, priority: Priority) -> Option<String> {
        let distance = |word: &&String| self.priority(word).map_or(u8::MAX, |own| (own as u8).abs_diff(priority as u8));
        self.priorities.iter().min_by_key(distance).map(|word| word.to_lowercase())
    }
}

/// Backlog.md compares statuses without their case and their spaces.
fn is_same_status(a: &str, b: &str) -> bool {
    same_name(&a.replace(' ', ""), &b.replace(' ', ""))
}
