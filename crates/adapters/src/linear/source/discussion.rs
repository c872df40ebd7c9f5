//! What was said about a project, wherever it was said, and who changed it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};
use shiftwork_core::Result;
use shiftwork_core::item::{Change, Comment, History};
use shiftwork_core::prd::PrdRole;
use shiftwork_core::rules::notes::is_ours;
use shiftwork_core::text::one_line;

use super::queries::{self, Project, ProjectComment, Snapshot};
use super::{LASTS, Session};
use crate::linear::api::parse;
use crate::linear::model::{Actor, Page, User};

const FEEDBACK_LABEL: &str = "prd-intake-feedback";
const MAX_QUOTE_CHARS: usize = 1000;

/// It holds while the project stays as it is and no comment is written on any PRD. A deleted comment leaves no trace,
/// so it also expires.
pub(super) struct CachedHistory {
    project: Project,
    newest_comment: Vec<Value>,
    read_at: Timestamp,
    history: History,
}

fn feedback_issue() -> Value {
    json!({"labels": {"some": {"name": {"eqIgnoreCase": FEEDBACK_LABEL}}}})
}

impl Session<'_> {
    pub fn history(&mut self, project: &Project) -> Result<History> {
        // First, so that a comment which comes during the reads after it is news.
        let newest_comment = self.newest_comment()?;
        let holds = |kept: &&CachedHistory| {
            kept.project == *project && kept.newest_comment == newest_comment && !self.is_older(kept.read_at, LASTS)
        };
        if let Some(kept) = self.cache.histories.get(&project.id).filter(holds) {
            return Ok(kept.history.clone());
        }
        let edits = self.edits(project)?;
        // Linear does not say who put a label on a project.
        let creator = Actor { user: project.creator.clone(), bot_actor: None, external_user: None };
        let by = edits.last().map_or_else(|| self.site.people().person(&creator), |edit| edit.by.clone());
        let history = History {
            comments: self.comments(project)?,
            role_change: Some(Change { at: project.updated_at, by }),
            edits,
            ..History::default()
        };
        let kept =
            CachedHistory { project: project.clone(), newest_comment, read_at: self.now, history: history.clone() };
        self.cache.histories.insert(project.id.clone(), kept);
        Ok(history)
    }

    /// One request a tick, however many PRDs there are.
    fn newest_comment(&mut self) -> Result<Vec<Value>> {
        if let Some(known) = &self.cache.newest_comment {
            return Ok(known.clone());
        }
        let prd = json!({"project": self.site.in_roles(&PrdRole::NAMED)});
        let filter = json!({"or": [prd, {"documentContent": prd}, {"issue": prd}, {"issue": feedback_issue()}]});
        let page: Page<Value> = self.api.page(&queries::newest_comment(), json!({"filter": filter}), None)?;
        Ok(self.cache.newest_comment.insert(page.nodes).clone())
    }

    fn comments(&self, project: &Project) -> Result<Vec<Comment>> {
        let this = json!({"project": {"id": {"eq": project.id}}});
        let belongs = json!({"or": [this, {"description": {"contains": project.slug_id}}]});
        let near = json!({"or": [{"documentContent": this}, {"issue": {"and": [feedback_issue(), belongs]}}]});
        let far = json!({"issue": this});
        let variables = json!({"id": project.id, "near": near, "far": far});
        let mut first: Value = self.api.query(&queries::discussion(), variables)?;
        let own = queries::project_comments().of("project");
        let filtered = queries::project_comments().filtered("CommentFilter", 100);
        let lists = [
            (first["project"]["comments"].take(), &own, json!({"id": project.id}), false),
            (first["near"].take(), &filtered, json!({"filter": near}), false),
            (first["far"].take(), &filtered, json!({"filter": far}), true),
        ];
        let mut comments = vec![];
        let mut seen = BTreeSet::new();
        for (page, query, variables, on_tickets) in lists {
            for ProjectComment { comment, quoted_text, issue } in self.api.rest(parse(page)?, query, variables)? {
                let mut comment = self.site.people().comment(&comment);
                // Our notes on a ticket are about the ticket.
                if !seen.insert(comment.id.clone()) || (on_tickets && is_ours(&comment)) {
                    continue;
                }
                if let Some(issue) = issue
                    && on_tickets
                {
                    comment.body = format!("On {}: {}", issue.identifier, comment.body);
                } else if let Some(passage) = quoted_text
                    && !is_ours(&comment)
                {
                    comment.body = format!("> {}\n\n{}", one_line(&passage, MAX_QUOTE_CHARS), comment.body);
                }
                comments.push(comment);
            }
        }
        comments.sort_by_key(|comment| comment.created);
        Ok(comments)
    }

    /// Oldest first. Of those who share a snapshot, one who is no member counts as the last.
    fn edits(&self, project: &Project) -> Result<Vec<Change>> {
        let Some(content) = &project.document_content else { return Ok(vec![]) };
        let mut reply: Value = self.api.query(queries::EDITS, json!({"id": content.id}))?;
        let snapshots: Vec<Snapshot> = parse(reply["documentContentHistory"]["history"].take())?;
        let actors = || snapshots.iter().flat_map(|it| it.actor_ids.iter().flatten().map(move |id| (it, id)));
        let unknown: BTreeSet<_> =
            actors().map(|(_, id)| id).filter(|id| !self.site.members.contains_key(*id)).collect();
        let outsiders: Vec<User> = match unknown.is_empty() {
            true => vec![],
            false => self.api.all(&queries::users(), json!({"filter": {"id": {"in": unknown}}}))?,
        };
        let edit = |(snapshot, id): (&Snapshot, &String)| {
            let member =
                self.site.members.get(id).map(|it| User { id: id.clone(), display_name: it.display_name.clone() });
            let user = member.or_else(|| outsiders.iter().find(|user| user.id == *id).cloned());
            let by = self.site.people().person(&Actor { user, bot_actor: None, external_user: None });
            Change { at: snapshot.content_data_snapshot_at, by }
        };
        let mut edits: Vec<_> = actors().map(edit).collect();
        edits.sort_by_key(|edit| (edit.at, !edit.by.member));
        Ok(edits)
    }
}
