//! Who did what to an issue.

use std::sync::LazyLock;

use jiff::Timestamp;
use serde::Deserialize;
use shiftwork_core::Result;
use shiftwork_core::item::{Change, Comment, History, Person};
use shiftwork_core::pattern::Regex;
use shiftwork_core::role::{Role, same_name};

use super::Issues;
use super::snapshot::BodyEdits;
use crate::gitea::repository::Repository;
use crate::gitea::wire::{Event, Issue, Label, User, or_empty};
use crate::http::Request;
use crate::hub::names::Address;

/// One request can stamp an issue and its events with different seconds.
const SAME_REQUEST_SECONDS: i64 = 1;

/// The labels that stand for the roles of one kind of issue.
pub(super) struct RoleLabels<'a> {
    pub all: Vec<&'a str>,
    /// Those that give this issue its role.
    pub present: Vec<&'a str>,
    /// Those that come before any work.
    pub initial: Vec<&'a str>,
}

impl Issues {
    pub(super) fn history_of(&self, name: &Address) -> Result<History> {
        let issue = self.present(name, self.summary(name)?)?;
        let roles = match self.role(&issue) {
            Role::Mixed => vec![Role::Ready, Role::Claimed, Role::Review],
            role => vec![role],
        };
        let names = &self.capabilities.names;
        let present = roles.iter().filter_map(|role| names.name(role)).collect();
        self.history_with(name, &issue, &RoleLabels { all: names.all(), present, initial: vec![&names.ready] })
    }

    pub(super) fn history_with(&self, name: &Address, issue: &Issue, roles: &RoleLabels<'_>) -> Result<History> {
        let events = self.timeline(name)?;
        let person = |event: &Event| self.person_on(name, &event.user);
        let change = |event: &Event| Ok(Change { at: event.created_at, by: person(event)? });
        let of_kind = |kind: &'static str| events.iter().filter(move |event| event.kind == kind);

        let moved = role_event(issue, &events, &roles.present);
        let role_change = moved.map(change).transpose()?;
        let mut edits = of_kind("change_title").map(change).collect::<Result<Vec<_>>>()?;
        // Gitea does not say who edited a body. Only its author or a member can, so the author is the one to doubt.
        let author = self.person_on(name, &issue.user)?;
        let times = match self.recorded_edits(name)? {
            BodyEdits::At(times) => times,
            BodyEdits::NotShown if self.trust.trusts(&author) => Vec::from_iter(unexplained_update(issue, &events)),
            BodyEdits::NotShown => Vec::from_iter(self.possible_edit(issue, &events, moved, roles)?),
        };
        edits.extend(times.into_iter().map(|at| Change { at, by: author.clone() }));
        edits.sort_by_key(|edit| edit.at);

        let labels: Vec<_> = events.iter().filter_map(Event::added_label).map(|label| &label.name).collect();
        Ok(History {
            comments: of_kind("comment").map(|event| Ok(comment(event, person(event)?))).collect::<Result<_>>()?,
            role_change,
            filed_in_role: moved.is_some_and(|event| came_with_filing(issue, &events, event, &roles.all)),
            had_role: self.capabilities.names.role_of(&labels) != Role::Other,
            edits,
            // An issue's `ref` says where the fault is, and not where the work is.
            branches: vec![],
            pull_urls: self.closing_pulls(name, &events)?,
        })
    }

    /// A later event would hide an edit, so any update since the approval may be one.
    fn possible_edit(
        &self,
        issue: &Issue,
        events: &[Event],
        moved: Option<&Event>,
        roles: &RoleLabels<'_>,
    ) -> Result<Option<Timestamp>> {
        let us = self.queue.api.account()?.id;
        let among = |names: &[&str], label: &Label| names.iter().any(|name| same_name(name, &label.name));
        let mut our_labels = events.iter().filter(|event| event.user.id == us).filter_map(Event::added_label);
        let has_begun = our_labels.any(|label| among(&roles.all, label) && !among(&roles.initial, label));
        // Our own label approves nothing, and hides an edit just before it. Until work has begun, though, it is that
        // of a person who shares the account.
        if has_begun && moved.is_some_and(|event| event.user.id == us) {
            return Ok(Some(issue.updated_at));
        }
        let approved = moved.map_or(issue.created_at, |event| event.created_at);
        Ok((issue.updated_at > approved).then_some(issue.updated_at))
    }

    /// A member stays one until the issue changes or is read directly, so that watching it costs no request.
    pub(super) fn person_on(&self, name: &Address, user: &User) -> Result<Person> {
        let home = self.home(name);
        if self.cache.lock().details(name).members.contains(&user.id) {
            return home.person_who_is(user, true);
        }
        let person = home.person(user)?;
        if person.member {
            let mut mirror = self.cache.lock();
            mirror.details(name).members.insert(user.id);
            mirror.note_details();
        }
        Ok(person)
    }

    /// Pull requests in which someone trusted wrote that they close the issue.
    fn closing_pulls(&self, name: &Address, events: &[Event]) -> Result<Vec<String>> {
        let mut urls = vec![];
        for event in events.iter().filter(|event| event.ref_action == "closes") {
            if let Some(pull) = event.ref_issue.as_ref().filter(|it| it.pull_request.is_some())
                && !urls.contains(&pull.html_url)
                && self.trust.trusts(&self.person_on(name, &event.user)?)
            {
                urls.push(pull.html_url.clone());
            }
        }
        Ok(urls)
    }

    fn recorded_edits(&self, name: &Address) -> Result<BodyEdits> {
        let mut mirror = self.mirror()?;
        if let Some(known) = &mirror.details(name).body_edits {
            return Ok(known.clone());
        }
        let edits = edit_history(&self.home(name), name.number)?.map_or(BodyEdits::NotShown, BodyEdits::At);
        mirror.details(name).body_edits = Some(edits.clone());
        mirror.note_details();
        Ok(edits)
    }
}

/// The last time that one of the labels `present` was put on.
fn role_event<'a>(issue: &Issue, events: &'a [Event], present: &[&str]) -> Option<&'a Event> {
    let labels = issue.labels.iter().filter(|label| present.iter().any(|name| same_name(name, &label.name)));
    let ids: Vec<_> = labels.map(|label| label.id).collect();
    events.iter().rfind(|event| event.added_label().is_some_and(|label| ids.contains(&label.id)))
}

fn came_with_filing(issue: &Issue, events: &[Event], moved: &Event, roles: &[&str]) -> bool {
    let gives_role =
        |event: &&Event| event.added_label().is_some_and(|it| roles.iter().any(|name| same_name(name, &it.name)));
    events.iter().find(gives_role).is_some_and(|first| first.id == moved.id)
        && moved.user.id == issue.user.id
        && moved.created_at.as_second() - issue.created_at.as_second() <= SAME_REQUEST_SECONDS
}

pub(super) fn comment(event: &Event, author: Person) -> Comment {
    Comment {
        id: event.id.to_string(),
        author,
        body: event.body.clone(),
        created: event.created_at,
        edited: Some(event.updated_at).filter(|updated| *updated > event.created_at),
    }
}

fn unexplained_update(issue: &Issue, events: &[Event]) -> Option<Timestamp> {
    let explained = events.iter().map(|event| event.updated_at).fold(issue.created_at, Timestamp::max);
    Some(issue.updated_at).filter(|updated| updated.as_second() - explained.as_second() > SAME_REQUEST_SECONDS)
}

/// When the body was edited, from the "edited" menu of the issue's web page: the API has no record of it.
///
/// Web pages take no token, so this is `None` unless anyone may read the repository.
fn edit_history(home: &Repository, number: u64) -> Result<Option<Vec<Timestamp>>> {
    static TIME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"<relative-time [^<>]*datetime="([^"]+)""#).unwrap());
    #[derive(Deserialize)]
    struct EditHistory {
        #[serde(deserialize_with = "or_empty")]
        results: Vec<Version>,
    }
    #[derive(Deserialize)]
    struct Version {
        name: String,
    }

    if home.settings()?.private {
        return Ok(None);
    }
    let page = format!("{}{}/issues/{number}/content-history/list", home.api.web, home.name);
    let menu = match home.api.client.send(&Request::get(page).query("comment_id", 0)) {
        Ok(reply) if reply.is_success() => reply.json::<EditHistory>().ok(),
        Err(error) if error.is_transient() => return Err(error),
        // A sign-in page, perhaps on another host.
        _ => None,
    };
    // The newest comes first, and the last is the text as it was filed.
    let time = |version: &Version| TIME.captures(&version.name)?[1].parse().ok();
    Ok(menu.and_then(|menu| menu.results.iter().rev().skip(1).map(time).collect()))
}
