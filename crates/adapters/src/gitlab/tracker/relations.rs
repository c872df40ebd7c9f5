//! Blockers, parents and children. The REST API shows which tasks an issue has only in GitLab's own notes.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use jiff::Timestamp;
use serde::Deserialize;
use shiftwork_core::item::Relative;
use shiftwork_core::pattern::Regex;
use shiftwork_core::role::Role;
use shiftwork_core::written_blockers::{Mention, Statements, Written};
use shiftwork_core::{ErrorKind, Result};
use url::Url;

use super::wire::{Issue, Link};
use super::{Issues, present};
use crate::gitlab::names::{Address, ProjectPath};
use crate::hub::blockers::{check_count, cleared_if, unreadable};
use crate::hub::forms;

static MENTIONED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^mentioned in [a-z ]*(#\d+)$").unwrap());
static HIERARCHY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:added (?<added>\S+) as (?<as>child|parent) .*|removed (?<was>child|parent) .* (?<removed>\S+))$")
        .unwrap()
});

const UNSEEN: &str = "it was deleted, or the token may not see it";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    Issue(Address),
    MergeRequest(Address),
    /// On another server, as it was written.
    Elsewhere(String),
}

impl Target {
    pub fn issue(self) -> Option<Address> {
        if let Self::Issue(address) = self { Some(address) } else { None }
    }
}

impl Issues {
    /// The server's public address may differ from the one that Shiftwork reaches it by, and people write the first.
    pub(super) fn mentioned(&self, mention: &Mention, within: &ProjectPath) -> Target {
        let public = || {
            let settings = self.queue.settings().ok()?;
            within.of_mention(mention, &Url::parse(settings.web_url.strip_suffix(&settings.path_with_namespace)?).ok()?)
        };
        match within.of_mention(mention, &self.queue.api.web).or_else(public) {
            Some(project) if mention.is_merge_request => Target::MergeRequest(project.issue(mention.number)),
            Some(project) => Target::Issue(project.issue(mention.number)),
            None => Target::Elsewhere(mention.to_string()),
        }
    }

    pub(super) fn blockers_of(&self, name: &Address) -> Result<Vec<Relative>> {
        let issue = present(name, self.summary(name)?)?;
        let Written { blockers, resolved } = self.written(name, &issue)?;
        let mut targets = BTreeSet::from_iter(blockers);
        targets.extend(self.linked_blockers(name, &issue)?);
        for (other, source) in self.naming(name)? {
            if self.says_it_blocks(&other, &source, name)? {
                targets.insert(Target::Issue(other));
            }
        }
        check_count(name, targets.len())?;
        let mut all = vec![];
        for target in &targets {
            let blocker = match target {
                Target::Issue(other) => self.relative(other, self.visible(other)?.as_ref()),
                Target::MergeRequest(other) => self.merge_request(other)?,
                Target::Elsewhere(written) => unreadable(written, "it is not on this GitLab"),
            };
            all.push(cleared_if(resolved.contains(target), blocker));
        }
        Ok(all)
    }

    pub(super) fn linked_blockers(&self, name: &Address, issue: &Issue) -> Result<Vec<Target>> {
        if issue.blocking_issues_count.is_none() {
            return Ok(vec![]);
        }
        let own = self.home(name).settings()?.id;
        let links = self.detail(name, "/links", |details| &mut details.links)?;
        let blocking = links.into_iter().filter(|link| link.link_type == "is_blocked_by");
        let target = |link: Link| match link.project_id {
            // The project keeps its configured path if it is renamed.
            Some(id) if id == own => Target::Issue(name.project.issue(link.iid)),
            _ => Address::from_reference(&link.references.full, &name.project)
                .map_or(Target::Elsewhere(link.references.full), Target::Issue),
        };
        Ok(blocking.map(target).collect())
    }

    /// What the description and the trusted comments say.
    pub(super) fn written(&self, name: &Address, issue: &Issue) -> Result<Written<Target>> {
        let comments = self.said_in_comments(name, issue)?;
        Ok(Written::gather(&Statements::read(&issue.description), &comments, |it| self.mentioned(it, &name.project)))
    }

    fn said_in_comments(&self, name: &Address, issue: &Issue) -> Result<Vec<Statements>> {
        if issue.user_notes_count == 0 {
            return Ok(vec![]);
        }
        let comments = self.comments(name, |_| true)?.into_iter().filter(|it| self.trust.can_name_blockers(it));
        Ok(comments.map(|comment| Statements::read(&comment.body)).collect())
    }

    fn says_it_blocks(&self, name: &Address, issue: &Issue, blocked: &Address) -> Result<bool> {
        let names_it = |said: &Statements| {
            said.blocks.iter().any(|it| self.mentioned(it, &name.project).issue().as_ref() == Some(blocked))
        };
        if names_it(&Statements::read(&issue.description)) && self.trust.trusts(&self.home(name).person(&issue.author)?)
        {
            return Ok(true);
        }
        Ok(self.said_in_comments(name, issue)?.iter().any(names_it))
    }

    /// The issues of its project that may say something about it. GitLab notes a mention only after a while, and the
    /// copy of the queue lacks closed issues, so it takes both.
    fn naming(&self, name: &Address) -> Result<Vec<(Address, Issue)>> {
        let notes = self.notes(name)?;
        let mentions = notes.iter().filter(|note| note.system).filter_map(|note| MENTIONED.captures(&note.body));
        let mut names: BTreeSet<_> = mentions.filter_map(|it| Address::from_reference(&it[1], &name.project)).collect();
        let mut mirror = self.mirror()?;
        if mirror.named_by.is_none() {
            let mut index: HashMap<_, BTreeSet<_>> = HashMap::new();
            for (source, issue) in mirror.issues(&self.queue) {
                let parent = forms::parent(&issue.description).and_then(Mention::parse);
                let named = Statements::read(&issue.description).blocks.into_iter().chain(parent);
                for target in named.filter_map(|it| self.mentioned(&it, &source.project).issue()) {
                    index.entry(target).or_default().insert(source.clone());
                }
            }
            mirror.named_by = Some(index);
        }
        names.extend(mirror.named_by.iter().filter_map(|index| index.get(name)).flatten().cloned());
        drop(mirror);
        names.remove(name);
        let mut found = vec![];
        for other in names {
            found.extend(self.visible(&other)?.map(|issue| (other, issue)));
        }
        Ok(found)
    }

    pub(super) fn children_of(&self, name: &Address) -> Result<Vec<Relative>> {
        let mut children = vec![];
        let tasks = self.hierarchy(name, "child")?;
        for task in &tasks {
            children.extend(self.visible(task)?.map(|issue| self.relative(task, Some(&issue))));
        }
        for (other, issue) in self.naming(name)? {
            if !tasks.contains(&other) && self.parent(&other, &issue)?.as_ref() == Some(name) {
                children.push(self.relative(&other, Some(&issue)));
            }
        }
        Ok(children)
    }

    /// A `Parent:` line counts only if the issue's author is trusted: anyone can file an issue.
    pub(super) fn parent(&self, name: &Address, issue: &Issue) -> Result<Option<Address>> {
        if issue.issue_type == "task"
            && let Some(parent) = self.hierarchy(name, "parent")?.pop()
        {
            return Ok(Some(parent));
        }
        let named = forms::parent(&issue.description).and_then(Mention::parse);
        let parent = named.and_then(|it| self.mentioned(&it, &name.project).issue());
        match parent.filter(|parent| parent != name && parent.project == name.project) {
            Some(parent) if self.trust.trusts(&self.home(name).person(&issue.author)?) => Ok(Some(parent)),
            _ => Ok(None),
        }
    }

    /// Those that are its `relation`, which is `child` or `parent`, in the order in which they became so.
    fn hierarchy(&self, name: &Address, relation: &str) -> Result<Vec<Address>> {
        let mut related = vec![];
        for note in self.notes(name)?.iter().filter(|note| note.system) {
            let Some(found) = HIERARCHY.captures(&note.body) else { continue };
            let part = |names: [&str; 2]| names.iter().find_map(|it| found.name(it)).map_or("", |it| it.as_str());
            if part(["as", "was"]) == relation
                && let Some(other) = Address::from_reference(part(["added", "removed"]), &name.project)
            {
                related.retain(|known| *known != other);
                related.extend(found.name("added").map(|_| other));
            }
        }
        Ok(related)
    }

    /// As [`Issues::summary`], for an issue that may be in a project which the token may not see.
    fn visible(&self, name: &Address) -> Result<Option<Issue>> {
        self.unless_hidden(name, || self.summary(name))
    }

    fn unless_hidden<T>(&self, name: &Address, read: impl FnOnce() -> Result<Option<T>>) -> Result<Option<T>> {
        if name.project == self.queue.path {
            return read();
        } else if self.home(name).settings_if_visible()?.is_none() {
            return Ok(None);
        }
        match read() {
            // A token that is refused altogether has been refused for the queue too.
            Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Auth) => Ok(None),
            outcome => outcome,
        }
    }

    fn relative(&self, name: &Address, issue: Option<&Issue>) -> Relative {
        Relative {
            id: self.id(name),
            role: issue.map(|issue| self.role(issue)).ok_or_else(|| UNSEEN.into()),
            closed_at: issue.filter(|issue| issue.is_closed()).and_then(|issue| issue.closed_at),
        }
    }

    fn merge_request(&self, name: &Address) -> Result<Relative> {
        #[derive(Deserialize)]
        struct State {
            state: String,
            merged_at: Option<Timestamp>,
        }
        let home = self.home(name);
        let mut mirror = self.mirror()?;
        if !mirror.merge_requests.contains_key(name) {
            let read = || home.api.optional::<State>(&home.get(&format!("merge_requests/{}", name.number))?);
            let found = self.unless_hidden(name, read)?;
            mirror.merge_requests.insert(name.clone(), found.map(|it| (it.state, it.merged_at)));
        }
        let unseen = unreadable(&name.reference(&self.code.path).replace('#', "!"), UNSEEN);
        let Some((state, merged_at)) = &mirror.merge_requests[name] else { return Ok(unseen) };
        let role = match state.as_str() {
            "merged" => Role::Closed,
            "closed" => Role::Dropped,
            _ => Role::Other,
        };
        Ok(Relative { role: Ok(role), closed_at: *merged_at, ..unseen })
    }
}
