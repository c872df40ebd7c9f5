//! Blockers, parents and children.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use shiftwork_core::Result;
use shiftwork_core::item::Relative;
use shiftwork_core::written_blockers::{Mention, Statements, Written};

use super::Issues;
use super::history::comment;
use crate::gitea::wire::{Event, Issue};
use crate::hub::blockers::{Target, check_count, cleared_if, hidden, target, unreadable};
use crate::hub::forms;
use crate::hub::names::Address;

impl Issues {
    pub(super) fn blockers_of(&self, address: &Address) -> Result<Vec<Relative>> {
        let issue = self.present(address, self.summary(address)?)?;
        let linked = self.dependencies(address)?;
        let events = self.references(address)?;
        let Written { blockers, resolved } = self.written(address, &issue, &events)?;
        let mut targets: BTreeSet<_> = linked.iter().flatten().cloned().map(Ok).chain(blockers).collect();
        targets.extend(self.declared(address, &events)?.into_iter().map(Ok));
        check_count(address, targets.len())?;
        let mut all = vec![];
        for target in &targets {
            let blocker = match target {
                Ok(other) => self.relative(other, self.summary(other)?.as_deref()),
                Err(written) => unreadable(written, "it is not on this Gitea"),
            };
            all.push(cleared_if(resolved.contains(target), blocker));
        }
        all.extend(linked.contains(&None).then(|| hidden(address)));
        Ok(all)
    }

    /// What the body and the trusted comments say.
    fn written(&self, address: &Address, issue: &Issue, events: &[Event]) -> Result<Written<Target>> {
        let mut comments = vec![];
        for event in events.iter().filter(|event| event.kind == "comment") {
            let comment = comment(event, self.person_on(address, &event.user)?);
            if self.trust.can_name_blockers(&comment) {
                comments.push(Statements::read(&comment.body));
            }
        }
        Ok(Written::gather(&Statements::read(&issue.body), &comments, |it| self.mentioned(it, address, issue)))
    }

    /// The issues where someone trusted wrote that they block this one.
    fn declared(&self, address: &Address, events: &[Event]) -> Result<Vec<Address>> {
        let home = self.home(address);
        let mut found = vec![];
        let names_it = |text: &str, at: &Address, issue: &Issue| {
            Statements::read(text).blocks.iter().any(|it| self.mentioned(it, at, issue).as_ref() == Ok(address))
        };
        for (event, source) in events.iter().filter_map(|event| Some((event, event.ref_issue.as_ref()?))) {
            let Some(at) = home.address_of(source)? else { continue };
            let declares = match &event.ref_comment {
                Some(comment) => names_it(&comment.body, &at, source) && self.trusts(&home, &comment.user)?,
                None => {
                    self.trusts(&home, &source.user)?
                        && self
                            .mentioning(&at, names_it(&source.body, &at, source))?
                            .is_some_and(|now| names_it(&now.body, &at, &now))
                }
            };
            found.extend(declares.then_some(at));
        }
        Ok(found)
    }

    /// A `Parent:` line is a mention, so Gitea notes it in the parent's timeline.
    pub(super) fn children_of(&self, address: &Address) -> Result<Vec<Relative>> {
        let home = self.home(address);
        let mut children = BTreeMap::new();
        for event in self.references(address)?.iter().filter(|event| event.kind == "issue_ref") {
            if let Some(source) = &event.ref_issue
                && self.trusts(&home, &source.user)?
                && let Some(at) = home.address_of(source)?
                && let Some(child) = self.mentioning(&at, forms::parent(&source.body).is_some())?
                && child.pull_request.is_none()
                && self.parent(&at, &child)?.as_ref() == Some(address)
            {
                children.insert(at.clone(), self.relative(&at, Some(&child)));
            }
        }
        Ok(children.into_values().collect())
    }

    /// An issue that mentions another, as it is now: editing it does not change the other's timeline. It is worth a
    /// request only if the mention `mattered` when the timeline was read.
    fn mentioning(&self, address: &Address, mattered: bool) -> Result<Option<Arc<Issue>>> {
        if mattered { self.summary(address) } else { Ok(self.mirror()?.known(address).flatten()) }
    }

    /// The line counts only if the issue's author is trusted where the parent is: anyone can file an issue.
    pub(super) fn parent(&self, address: &Address, issue: &Issue) -> Result<Option<Address>> {
        let named = forms::parent(&issue.body).and_then(Mention::parse);
        let parent = named.and_then(|it| self.mentioned(&it, address, issue).ok()).filter(|parent| parent != address);
        let Some(parent) = parent else { return Ok(None) };
        match self.trusts(&self.home(&parent), &issue.user) {
            Ok(trusted) => Ok(trusted.then_some(parent)),
            Err(error) if parent.repo != address.repo && !error.is_transient() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The server's public address may differ from the one that Shiftwork reaches it by, and people write the first.
    fn mentioned(&self, mention: &Mention, within: &Address, issue: &Issue) -> Target {
        let public = Mention::parse(&issue.html_url).and_then(|page| page.host).unwrap_or_default();
        target(mention, &within.repo, &public).or_else(|_| target(mention, &within.repo, self.queue.api.site()))
    }

    fn relative(&self, address: &Address, issue: Option<&Issue>) -> Relative {
        Relative {
            id: self.id(address),
            role: issue.map(|it| self.role(it)).ok_or_else(|| "it was deleted, or the token may not see it".into()),
            closed_at: issue.filter(|issue| issue.is_closed()).and_then(|issue| issue.closed_at),
        }
    }

    fn dependencies(&self, address: &Address) -> Result<Vec<Option<Address>>> {
        let mut mirror = self.mirror()?;
        if let Some(known) = &mirror.details(address).dependencies {
            return Ok(known.clone());
        }
        let mut all = vec![];
        for (at, issue) in self.read_dependencies(address)? {
            if let Some(at) = &at {
                mirror.put(at, Some(Arc::new(issue)));
            }
            all.push(at);
        }
        mirror.details(address).dependencies = Some(all.clone());
        mirror.note_details();
        Ok(all)
    }

    pub(super) fn read_dependencies(&self, address: &Address) -> Result<Vec<(Option<Address>, Issue)>> {
        if !self.has_dependencies(address)? {
            return Ok(vec![]);
        }
        let home = self.home(address);
        let issues: Vec<Issue> = home.api.list(&home.get(&format!("/issues/{}/dependencies", address.number)))?;
        issues.into_iter().map(|issue| Ok((home.address_of(&issue)?, issue))).collect()
    }

    pub(super) fn has_dependencies(&self, address: &Address) -> Result<bool> {
        Ok(self.home(address).settings()?.internal_tracker.as_ref().is_some_and(|it| it.enable_issue_dependencies))
    }
}
