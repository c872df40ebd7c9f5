//! The fake's state, and the changes to issues that people and the API both make.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use regex::Regex;
use shiftwork_core::pull::PullState;
use shiftwork_core::role::same_name;

use super::checks::{Check, Reruns, WorkflowRun};
use super::pulls::{Merge, Pull};
use super::{ACCOUNT, MEMBER};
use crate::bare::Bare;

static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"([A-Za-z0-9_-]+/[A-Za-z0-9_.-]+)?(?:#|/issues/)([0-9]{1,9})").expect("a valid pattern")
});

/// What a test may change about the service.
#[derive(Debug, Clone)]
pub struct Settings {
    pub token: String,
    /// The logins with write permission.
    pub writers: BTreeSet<String>,
    /// What is left of the hourly 5,000 for REST, and for GraphQL.
    pub rest_left: u64,
    pub graphql_left: u64,
    /// Repositories, as `owner/name`, that the token may not see.
    pub hidden: BTreeSet<String>,
    /// A former name of the repository, which redirects.
    pub former_name: Option<String>,
    pub has_issues: bool,
    /// False for an Enterprise Server with neither sub-issues nor dependencies.
    pub has_links: bool,
    /// The base demands that a branch be up to date.
    pub strict_base: bool,
    /// Mergeability has not been computed yet.
    pub merge_unknown: bool,
    /// As for a fine-grained token on a private repository.
    pub hide_check_runs: bool,
    /// The checks that branch protection demands, and those that a ruleset does.
    pub required_checks: Vec<String>,
    pub ruleset_checks: Vec<String>,
    /// The logins that may write to every fork, as each one's owner may.
    pub fork_writers: BTreeSet<String>,
    /// The logins with the Triage role.
    pub triagers: BTreeSet<String>,
    /// Those of a classic token, such as `repo, workflow`. A fine-grained one has none.
    pub scopes: Option<String>,
    /// The permissions, such as `pull_requests`, under which the token may not write.
    pub read_only: BTreeSet<String>,
    /// An invalid request gets its 422 whatever the token may do, so a missing permission shows only in a real write.
    pub validates_first: bool,
    /// Repositories whose organisation has not authorised the token for single sign-on.
    pub needs_sso: BTreeSet<String>,
    pub archived: bool,
    pub has_pull_requests: bool,
    /// Only collaborators may open pull requests.
    pub collaborators_only: bool,
    /// False for a private repository on the free plan.
    pub has_drafts: bool,
    /// How many writers must approve before a merge.
    pub required_approvals: usize,
    /// The slugs of the owner's teams that have access.
    pub teams: BTreeSet<String>,
    /// Every base has a merge queue.
    pub merge_queue: bool,
    /// Those that the API may merge by.
    pub merge_methods: Vec<Merge>,
}

/// Sorts in the order of events, though the API shows whole seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment(u64, Timestamp);

#[derive(Clone)]
pub(super) struct Text {
    pub id: u64,
    pub author: String,
    pub body: String,
    pub at: Moment,
    pub edits: Vec<(String, Moment)>,
}

impl Text {
    pub fn updated(&self) -> Moment {
        self.edits.last().map_or(self.at, |(_, at)| *at)
    }
}

pub(super) fn said(texts: &[Text]) -> Vec<(String, String)> {
    texts.iter().map(|text| (text.author.clone(), text.body.clone())).collect()
}

#[derive(Clone)]
pub(super) enum Event {
    Labeled(String),
    Unlabeled(String),
    Renamed,
    MentionedBy(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Here,
    Deleted,
    MovedTo(usize),
}

/// An issue or a pull request. Others refer to it by its place in [`Hub::issues`].
#[derive(Clone)]
pub(super) struct Issue {
    pub repo: String,
    pub number: u64,
    pub title: String,
    pub text: Text,
    pub updated: Moment,
    pub closed: Option<(String, Moment)>,
    pub kind: Option<String>,
    pub labels: Vec<String>,
    pub assignees: Vec<String>,
    pub comments: Vec<Text>,
    pub events: Vec<(Event, String, Moment)>,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub blockers: Vec<usize>,
    pub branches: Vec<String>,
    pub linked_pulls: Vec<usize>,
    pub fate: Fate,
    pub locked: bool,
    pub pull: Option<Pull>,
}

impl Issue {
    pub fn pull_state(&self) -> PullState {
        match &self.closed {
            None => PullState::Open,
            Some((reason, _)) if reason == "merged" => PullState::Merged,
            Some(_) => PullState::Closed,
        }
    }
}

pub(super) struct Label {
    pub repo: String,
    pub name: String,
    pub colour: String,
    pub description: String,
}

pub(super) struct Hub {
    pub home: String,
    pub git: Bare,
    pub forks: BTreeMap<String, Bare>,
    pub logs_url: String,
    pub settings: Settings,
    pub labels: Vec<Label>,
    pub issues: Vec<Issue>,
    pub lagged: Option<Vec<Issue>>,
    pub checks: Vec<Check>,
    pub workflow_runs: Vec<WorkflowRun>,
    pub reruns: Reruns,
    pub counted: usize,
    pub points: u64,
    pub aged: Duration,
    serial: u64,
}

impl Hub {
    pub fn new(home: String, bare: &Path) -> Self {
        let settings = Settings {
            token: "ghp_fake0user0token".into(),
            writers: [ACCOUNT, MEMBER].map(String::from).into(),
            rest_left: 5000,
            graphql_left: 5000,
            hidden: BTreeSet::new(),
            former_name: None,
            has_issues: true,
            has_links: true,
            strict_base: false,
            merge_unknown: false,
            hide_check_runs: false,
            required_checks: vec![],
            ruleset_checks: vec![],
            fork_writers: BTreeSet::new(),
            triagers: BTreeSet::new(),
            scopes: Some("repo, workflow".into()),
            read_only: BTreeSet::new(),
            validates_first: false,
            needs_sso: BTreeSet::new(),
            archived: false,
            has_pull_requests: true,
            collaborators_only: false,
            has_drafts: true,
            required_approvals: 0,
            teams: BTreeSet::new(),
            merge_queue: false,
            merge_methods: vec![Merge::Commit, Merge::Squash, Merge::Rebase],
        };
        Self {
            home,
            git: Bare::new(bare.into()),
            forks: BTreeMap::new(),
            logs_url: String::new(),
            settings,
            labels: vec![],
            issues: vec![],
            lagged: None,
            checks: vec![],
            workflow_runs: vec![],
            reruns: Reruns::default(),
            counted: 0,
            points: 0,
            aged: Duration::ZERO,
            serial: 0,
        }
    }

    pub fn next_id(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn now(&mut self) -> Moment {
        Moment(self.next_id(), Timestamp::now() + self.aged)
    }

    pub fn time(&self, at: Moment) -> String {
        (at.1 - self.aged).strftime("%FT%TZ").to_string()
    }

    /// Ids are past 32 bits, as GitHub's are.
    pub fn text(&mut self, author: &str, body: &str) -> Text {
        Text { id: (1 << 32) + self.next_id(), author: author.into(), body: body.into(), at: self.now(), edits: vec![] }
    }

    pub fn find(&self, repo: &str, number: u64) -> Option<usize> {
        self.issues.iter().position(|issue| issue.number == number && issue.repo.eq_ignore_ascii_case(repo))
    }

    /// The repository's own spelling of its name, if the token may see it.
    pub fn visible_repo(&self, name: &str) -> Option<String> {
        let repos = self.labels.iter().map(|label| &label.repo).chain(self.issues.iter().map(|issue| &issue.repo));
        let repo = std::iter::once(&self.home)
            .chain(self.forks.keys())
            .chain(repos)
            .find(|repo| repo.eq_ignore_ascii_case(name))?;
        (!self.settings.hidden.contains(repo)).then(|| repo.clone())
    }

    pub fn is_visible(&self, at: usize) -> bool {
        self.issues[at].fate == Fate::Here && !self.settings.hidden.contains(&self.issues[at].repo)
    }

    pub fn touch(&mut self, at: usize) -> Moment {
        self.issues[at].updated = self.now();
        self.issues[at].updated
    }

    pub fn record(&mut self, at: usize, by: &str, event: Event) {
        let now = self.touch(at);
        self.issues[at].events.push((event, by.into(), now));
    }

    pub fn next_number(&self, repo: &str) -> u64 {
        self.issues.iter().rfind(|issue| issue.repo == repo).map_or(1, |issue| issue.number + 1)
    }

    pub fn file(&mut self, repo: &str, by: &str, title: &str, body: &str) -> usize {
        let text = self.text(by, body);
        self.issues.push(Issue {
            repo: repo.into(),
            number: self.next_number(repo),
            title: title.into(),
            updated: text.at,
            text,
            closed: None,
            kind: None,
            labels: vec![],
            assignees: vec![],
            comments: vec![],
            events: vec![],
            parent: None,
            children: vec![],
            blockers: vec![],
            branches: vec![],
            linked_pulls: vec![],
            fate: Fate::Here,
            locked: false,
            pull: None,
        });
        self.note_mentions(self.issues.len() - 1, by, body);
        self.issues.len() - 1
    }

    /// A mention shows in the other issue's timeline, and does not move its `updated_at`.
    fn note_mentions(&mut self, source: usize, by: &str, text: &str) {
        for found in MENTION.captures_iter(text) {
            let repo = found.get(1).map_or(self.issues[source].repo.as_str(), |repo| repo.as_str());
            if let Some(target) = self.find(repo, found[2].parse().expect("digits")).filter(|at| *at != source) {
                let now = self.now();
                self.issues[target].events.push((Event::MentionedBy(source), by.into(), now));
            }
        }
    }

    pub fn defined(&self, repo: &str, name: &str) -> Option<&Label> {
        self.labels.iter().find(|label| label.repo == repo && same_name(&label.name, name))
    }

    /// Gives the label's own spelling.
    pub fn define(&mut self, repo: &str, name: &str, colour: &str, description: &str) -> String {
        self.defined(repo, name).map(|label| label.name.clone()).unwrap_or_else(|| {
            let [repo, colour, description] = [repo, colour, description].map(String::from);
            self.labels.push(Label { repo, name: name.into(), colour, description });
            name.into()
        })
    }

    pub fn label(&mut self, at: usize, by: &str, name: &str) {
        let name = self.define(&self.issues[at].repo.clone(), name, "ededed", "");
        if !self.issues[at].labels.contains(&name) {
            self.issues[at].labels.push(name.clone());
            self.record(at, by, Event::Labeled(name));
        }
    }

    pub fn unlabel(&mut self, at: usize, by: &str, name: &str) -> bool {
        let Some(place) = self.issues[at].labels.iter().position(|label| same_name(label, name)) else { return false };
        let name = self.issues[at].labels.remove(place);
        self.record(at, by, Event::Unlabeled(name));
        true
    }

    pub fn assign(&mut self, at: usize, login: &str) {
        self.issues[at].assignees.retain(|known| known != login);
        self.issues[at].assignees.push(login.into());
        self.touch(at);
    }

    pub fn comment(&mut self, at: usize, by: &str, body: &str) -> Text {
        let text = self.text(by, body);
        self.issues[at].comments.push(text.clone());
        self.touch(at);
        self.note_mentions(at, by, body);
        text
    }

    /// Does not move the issue's `updated_at`: GitHub does not promise that it would.
    pub fn edit_comment(&mut self, id: u64, by: &str, body: &str) -> Option<(usize, Text)> {
        let now = self.now();
        let (at, text) = self.issues.iter_mut().enumerate().find_map(|(at, issue)| {
            let inline = issue.pull.iter_mut().flat_map(|pull| &mut pull.threads).flat_map(|it| &mut it.comments);
            Some((at, issue.comments.iter_mut().chain(inline).find(|comment| comment.id == id)?))
        })?;
        text.body = body.into();
        text.edits.push((by.into(), now));
        let text = text.clone();
        self.note_mentions(at, by, body);
        Some((at, text))
    }

    pub fn edit(&mut self, at: usize, by: &str, body: &str) {
        let now = self.touch(at);
        self.issues[at].text.body = body.into();
        self.issues[at].text.edits.push((by.into(), now));
        self.note_mentions(at, by, body);
    }

    /// The reason is ignored unless the state changes.
    pub fn close(&mut self, at: usize, reason: &str) {
        if self.issues[at].closed.is_none() {
            self.issues[at].closed = Some((reason.into(), self.touch(at)));
        }
    }

    /// Links move no `updated_at`.
    pub fn block(&mut self, at: usize, blocker: usize) -> bool {
        let allowed =
            at != blocker && !self.issues[at].blockers.contains(&blocker) && self.issues[blocker].pull.is_none();
        self.issues[at].blockers.extend(allowed.then_some(blocker));
        allowed
    }

    pub fn adopt(&mut self, parent: usize, child: usize) -> bool {
        let allowed = parent != child && self.issues[child].parent.is_none();
        if allowed {
            self.issues[child].parent = Some(parent);
            self.issues[parent].children.push(child);
        }
        allowed
    }
}
