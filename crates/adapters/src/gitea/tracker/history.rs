//! Who did what to an issue.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use serde::Deserialize;
use shiftwork_core::Result;
use shiftwork_core::item::{Change, Comment, History};
use shiftwork_core::role::{Role, same_name};

use super::Issues;
use crate::gitea::repository::Repository;
use crate::gitea::wire::{Event, Issue, or_empty};
use crate::http::Request;
use crate::hub::names::Address;

/// One request can stamp an issue and its events with different seconds.
const SAME_REQUEST_SECONDS: i64 = 1;

impl Issues {
    pub(super) fn history_of(&self, name: &Address) -> Result<History> {
        let issue = self.present(name, self.summary(name)?)?;
        let events = self.timeline(name)?;
        let home = self.home(name);
        let change = |event: &Event| Ok(Change { at: event.created_at, by: home.person(&event.user)? });
        let of_kind = |kind: &'static str| events.iter().filter(move |event| event.kind == kind);

        let moved = self.role_event(&issue, &events);
        let mut edits = of_kind("change_title").map(change).collect::<Result<Vec<_>>>()?;
        // Gitea does not say who edited a body. Only its author or a member can, so the author is the one to doubt.
        let author = home.person(&issue.user)?;
        let times = match self.recorded_edits(name)? {
            Some(times) => times,
            None if self.trust.trusts(&author) => Vec::from_iter(unexplained_update(&issue, &events)),
            // A later event would hide an edit, so any update since the approval may be one.
            None => {
                let approved = moved.map_or(issue.created_at, |event| event.created_at);
                Vec::from_iter(Some(issue.updated_at).filter(|updated| *updated > approved))
            }
        };
        edits.extend(times.into_iter().map(|at| Change { at, by: author.clone() }));
        edits.sort_by_key(|edit| edit.at);

        let labels: Vec<_> = events.iter().filter_map(Event::added_label).map(|label| &label.name).collect();
        Ok(History {
            comments: of_kind("comment").map(|event| comment(&home, event)).collect::<Result<_>>()?,
            role_change: moved.map(change).transpose()?,
            filed_in_role: moved.is_some_and(|event| self.came_with_filing(&issue, &events, event)),
            had_role: self.capabilities.names.role_of(&labels) != Role::Other,
            edits,
            // An issue's `ref` says where the fault is, and not where the work is.
            branches: vec![],
            pull_urls: self.closing_pulls(&home, &events)?,
        })
    }

    /// The last time that the label of the present role was put on.
    fn role_event<'a>(&self, issue: &Issue, events: &'a [Event]) -> Option<&'a Event> {
        let roles = match self.role(issue) {
            Role::Mixed => vec![Role::Ready, Role::Claimed, Role::Review],
            role => vec![role],
        };
        let names: Vec<_> = roles.iter().filter_map(|role| self.capabilities.names.name(role)).collect();
        let labels = issue.labels.iter().filter(|label| names.iter().any(|name| same_name(name, &label.name)));
        let ids: Vec<_> = labels.map(|label| label.id).collect();
        events.iter().rfind(|event| event.added_label().is_some_and(|label| ids.contains(&label.id)))
    }

    fn came_with_filing(&self, issue: &Issue, events: &[Event], moved: &Event) -> bool {
        let names = self.capabilities.names.all();
        let gives_role =
            |event: &&Event| event.added_label().is_some_and(|it| names.iter().any(|name| same_name(name, &it.name)));
        events.iter().find(gives_role).is_some_and(|first| first.id == moved.id)
            && moved.user.id == issue.user.id
            && moved.created_at.as_second() - issue.created_at.as_second() <= SAME_REQUEST_SECONDS
    }

    /// Pull requests in which someone trusted wrote that they close the issue.
    fn closing_pulls(&self, home: &Repository, events: &[Event]) -> Result<Vec<String>> {
        let mut urls = vec![];
        for event in events.iter().filter(|event| event.ref_action == "closes") {
            if let Some(pull) = event.ref_issue.as_ref().filter(|it| it.pull_request.is_some())
                && !urls.contains(&pull.html_url)
                && self.trusts(home, &event.user)?
            {
                urls.push(pull.html_url.clone());
            }
        }
        Ok(urls)
    }

    fn recorded_edits(&self, name: &Address) -> Result<Option<Vec<Timestamp>>> {
        let mut mirror = self.mirror()?;
        if let Some(known) = &mirror.details(name).body_edits {
            return Ok(known.clone());
        }
        let times = edit_history(&self.home(name), name.number)?;
        Ok(mirror.details(name).body_edits.insert(times).clone())
    }
}

pub(super) fn comment(home: &Repository, event: &Event) -> Result<Comment> {
    Ok(Comment {
        id: event.id.to_string(),
        author: home.person(&event.user)?,
        body: event.body.clone(),
        created: event.created_at,
        edited: Some(event.updated_at).filter(|updated| *updated > event.created_at),
    })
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
