//! Reading issues into the mirror.

use serde::Deserialize;
use serde_json::json;
use shiftwork_core::item::{Listing, Problem};
use shiftwork_core::role::{Role, same_name};
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::ItemId;

use super::Session;
use super::model::{
    Actor, Attachment, Comment, Detail, Entry, ExternalUser, Issue, IssueStatus, Label, Page, Relation, blockers,
};
use super::queries::{self, BATCH};
use super::site::Nodes;
use crate::cache::is_cached_role;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct IssueWithDetails {
    #[serde(flatten)]
    issue: Issue,
    #[serde(flatten)]
    creator: Actor,
    asks_external_user_requester: Option<ExternalUser>,
    inverse_relations: Page<Relation>,
    children: Page<IssueStatus>,
    comments: Page<Comment>,
    history: Page<Entry>,
    attachments: Page<Attachment>,
}

impl Session<'_> {
    pub fn store_label(&mut self, label: Label) {
        self.mirror.mark_changed();
        self.mirror.audit.labels.saw(&label.id);
        self.mirror.site.labels.insert(label.id.clone(), label);
    }

    /// Keeps those that are queued, or all with `keep`.
    pub fn store_issues(&mut self, issues: Vec<Issue>, keep: bool) -> Result<()> {
        self.learn_labels_on(&issues)?;
        for issue in issues {
            let keep = keep || self.view().is_queued(&issue);
            self.mirror.insert_if_newer(issue, keep);
        }
        Ok(())
    }

    fn learn_labels_on(&mut self, issues: &[Issue]) -> Result<()> {
        let unknown = self.mirror.unknown_labels(issues);
        if unknown.is_empty() {
            Ok(())
        } else {
            self.mirror.site.learn_labels(self.api, json!({"id": {"in": unknown}}))
        }
    }

    /// A direct read, by Linear's id or by any identifier that the issue has had. Its details will be read afresh too.
    pub fn read(&mut self, id: &str) -> Result<Option<Issue>> {
        #[derive(Deserialize)]
        struct Reply {
            issue: Issue,
        }
        // The schema does not promise that an identifier outlives a move. Linear's id does.
        let known = self.mirror.ids.get(&id.to_uppercase()).cloned();
        for id in [id].into_iter().chain(known.as_deref()) {
            match self.api.query(&queries::issue(), json!({"id": id})) {
                Ok(Reply { issue }) => {
                    self.store_issues(vec![issue.clone()], true)?;
                    self.mirror.drop_details(issue.id());
                    return Ok(Some(issue));
                }
                Err(error) if error.kind == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        self.mirror.forget(known.as_deref().unwrap_or(id));
        Ok(None)
    }

    pub fn existing(&mut self, id: &ItemId) -> Result<Issue> {
        self.read(id.as_str())?.filter(|issue| !issue.status.is_trashed()).ok_or_else(|| {
            Error::not_found(format!("Linear has no issue {id}"))
                .hint("Check that it was not deleted, and that the key may see its team.")
        })
    }

    pub fn list(&mut self, roles: &[Role]) -> Result<Listing> {
        let filter = self.view().queue_filter();
        if self.mirror.listed_with.as_ref() != Some(&filter) {
            let issues = self.api.all(&queries::issues(), json!({"filter": filter}))?;
            self.store_issues(issues, true)?;
            self.mirror.listed_with = Some(filter);
            self.mirror.mark_changed();
        }
        let team = self.mirror.site.team.id.clone();
        // The mirror is complete only for the working and the done roles.
        let mut others: Vec<Issue> = vec![];
        if !roles.iter().all(is_cached_role) {
            others = self.api.all(&queries::issues(), json!({"filter": {"team": {"id": {"eq": team}}}}))?;
            self.learn_labels_on(&others)?;
            others.retain(|issue| !self.mirror.issues.contains_key(issue.id()));
        }
        let view = self.view();
        let mut listing = Listing::default();
        let issues = self.mirror.issues.values().chain(&others).filter(|issue| issue.team.id == team);
        for issue in
            issues.filter(|issue| issue.status.archived_at.is_none() && view.role(&issue.status).is_among(roles))
        {
            match view.item(issue) {
                Ok(item) => listing.items.push(item),
                Err(error) => listing.problems.push(Problem { name: issue.url.clone(), error }),
            }
        }
        listing.items.sort_by_key(|item| item.queue_order());
        Ok(listing)
    }

    pub fn detailed(&mut self, id: &ItemId) -> Result<(Issue, Detail)> {
        let known = self.mirror.by_identifier(id.as_str());
        if let Some(issue) = known
            && let Some(detail) = self.mirror.details.get(issue.id())
        {
            return Ok((issue.clone(), detail.clone()));
        }
        let others = known.map(|issue| self.next_wanted(issue)).unwrap_or_default();
        let id = self.mirror.ids.get(&id.as_str().to_uppercase()).cloned().unwrap_or_else(|| id.to_string());
        match self.read_details(&id, &others) {
            // The fault may lie with one of the others.
            Err(error) if !others.is_empty() && !error.is_transient() => self.read_details(&id, &[]),
            outcome => outcome,
        }
    }

    /// Queued issues like this one, which the rules are likely to ask about next.
    fn next_wanted(&self, asked: &Issue) -> Vec<String> {
        let view = self.view();
        let likeness = |issue: &Issue| {
            let opt_in = view.config.intake.label.as_deref();
            let labelled = opt_in.map(|name| view.label_names(&issue.status).iter().any(|it| same_name(it, name)));
            (view.role(&issue.status), labelled)
        };
        let unread = |issue: &&Issue| issue.id() != asked.id() && !self.mirror.details.contains_key(issue.id());
        let wanted = likeness(asked);
        let alike =
            self.mirror.issues.values().filter(unread).filter(|it| view.is_queued(it) && likeness(it) == wanted);
        alike.take(BATCH - 1).map(|issue| issue.id().to_owned()).collect()
    }

    fn read_details(&mut self, id: &str, others: &[String]) -> Result<(Issue, Detail)> {
        #[derive(Deserialize)]
        struct Reply {
            issue: IssueWithDetails,
            issues: Option<Nodes<IssueWithDetails>>,
        }
        let variables = if others.is_empty() { json!({"id": id}) } else { json!({"id": id, "others": others}) };
        let reply: Reply = self.api.query(&queries::details(others.len()), variables)?;
        for other in reply.issues.into_iter().flat_map(|page| page.nodes) {
            self.complete(other)?;
        }
        self.complete(reply.issue)
    }

    fn complete(&mut self, whole: IssueWithDetails) -> Result<(Issue, Detail)> {
        let IssueWithDetails { issue, mut creator, asks_external_user_requester, .. } = whole;
        creator.external_user = creator.external_user.or(asks_external_user_requester);
        let api = self.api;
        let id = || json!({"id": issue.id()});
        let mut detail = Detail {
            creator,
            blockers: blockers(api.rest(whole.inverse_relations, &queries::relations().of("issue"), id())?),
            children: api.rest(whole.children, &queries::children().of("issue"), id())?,
            comments: api.rest(whole.comments, &queries::comments().of("issue"), id())?,
            history: api.rest(whole.history, &queries::history().of("issue"), id())?,
            attachments: api.rest(whole.attachments, &queries::attachments().of("issue"), id())?,
        };
        detail.children.sort_by(|a, b| a.id.cmp(&b.id));
        detail.comments.sort_by_key(|comment| comment.created_at);
        detail.history.sort_by_key(|entry| entry.updated_at);
        self.store_issues(vec![issue.clone()], true)?;
        if self.mirror.issues.get(issue.id()) == Some(&issue) {
            self.mirror.details.insert(issue.id().into(), detail.clone());
            self.mirror.mark_changed();
        }
        Ok((issue, detail))
    }
}
