//! Answering queries: objects, connections and filters.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::mutations::list;
use super::store::Store;
use super::{ACCOUNT, WORKSPACE, Workspace, invalid};
use crate::json::text;
use crate::spec::{Field, Resolved};

const MAX_PAGE: u64 = 250;

impl Workspace {
    pub(super) fn read(&self, field: &Field) -> Resolved {
        let Field { parent, on, name, args } = field;
        let store = &self.store;
        let listed = |kind| self.page(self.frozen.as_ref().unwrap_or(store), kind, args, &|_| true);
        let owned = |kind, key: &str| self.page(store, kind, args, &|it| it[key] == parent["id"]);
        Ok(Some(match (*on, *name) {
            ("Query", "viewer") => store.get(&store.id_of("User", json!({"displayName": ACCOUNT}))).clone(),
            ("Query", "organization") => store.get(&store.id_of("Organization", json!({}))).clone(),
            ("Query", "issue") => store.find("Issue", &args["id"])?.clone(),
            ("Query", "team") => store.find("Team", &args["id"])?.clone(),
            ("Query", "teams") => listed("Team")?,
            ("Query", "users") => listed("User")?,
            ("Query", "issues") => listed("Issue")?,
            ("Query", "issueLabels") => listed("IssueLabel")?,
            ("Query", "issueRelations") => listed("IssueRelation")?,
            ("Query", "comments") => listed("Comment")?,
            ("Query", "attachments") => listed("Attachment")?,
            ("Query", "projects") => listed("Project")?,
            ("Query", "projectLabels") => listed("ProjectLabel")?,
            ("Query", "project") => store.find("Project", &args["id"])?.clone(),
            ("Query", "documentContentHistory") => store.content_history(&args["id"])?,
            ("Project", "comments") => owned("Comment", "projectId")?,
            ("Project", "teams") => {
                self.page(store, "Team", args, &|team| list(&parent["teamIds"]).contains(&team["id"]))?
            }
            ("Team", "states") => owned("WorkflowState", "teamId")?,
            ("Team", "gitAutomationStates") => owned("GitAutomationState", "teamId")?,
            ("Team", "members") => self.page(store, "User", args, &|user| user["inTeam"] == true)?,
            ("Issue", "children") => owned("Issue", "parentId")?,
            ("Issue", "inverseRelations") => owned("IssueRelation", "relatedIssueId")?,
            ("Issue", "comments") => owned("Comment", "issueId")?,
            ("Issue", "history") => owned("IssueHistory", "issueId")?,
            ("Issue", "attachments") => owned("Attachment", "issueId")?,
            ("Issue", "url") => {
                let slug = text(&parent["title"]).to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
                json!(format!("https://linear.example/{WORKSPACE}/issue/{}/{slug}", text(&parent["identifier"])))
            }
            ("IssueLabel", "groupType") => parent["groupType"].clone(),
            ("Comment", "body") => json!(escaped(text(&parent["body"]))),
            _ => return Ok(parent.get(format!("{name}Id")).map(|id| store.get(id).clone())),
        }))
    }

    /// Newest first. A cursor is the id of a node, and stops working when that is deleted.
    fn page(&self, store: &Store, kind: &str, args: &Value, belongs: &dyn Fn(&Value) -> bool) -> Result<Value, Value> {
        let first = args["first"].as_u64().unwrap_or(50);
        if !(1..=MAX_PAGE).contains(&first) {
            return Err(invalid("Argument Validation Error: first must be from 1 to 250"));
        }
        let order = args["orderBy"].as_str().unwrap_or("createdAt");
        let before = args.get("after").filter(|it| !it.is_null()).map(|id| store.find(kind, id)).transpose()?;
        let mut nodes: Vec<_> = store.all(kind).filter(|it| belongs(it)).collect();
        nodes.retain(|it| {
            before.is_none_or(|last| text(&it[order]) < text(&last[order]))
                && (args["includeArchived"] == true || it["archivedAt"].is_null())
                && store.matches(it, &args["filter"])
        });
        nodes.sort_by(|a, b| text(&b[order]).cmp(text(&a[order])));
        let page = &nodes[..nodes.len().min(self.page_size).min(first as usize)];
        let info = json!({"hasNextPage": page.len() < nodes.len(), "endCursor": page.last().map(|it| &it["id"])});
        Ok(json!({"nodes": page, "pageInfo": info}))
    }
}

impl Store {
    fn matches(&self, value: &Value, filter: &Value) -> bool {
        let among = |list: &Value| list.as_array().is_some_and(|list| list.contains(value));
        filter.as_object().into_iter().flatten().all(|(key, wanted)| match key.as_str() {
            "eq" => value == wanted,
            "eqIgnoreCase" => text(value).to_lowercase() == text(wanted).to_lowercase(),
            "in" => among(wanted),
            "nin" => !among(wanted),
            "contains" => text(value).contains(text(wanted)),
            "and" => list(wanted).iter().all(|filter| self.matches(value, filter)),
            "or" => list(wanted).iter().any(|filter| self.matches(value, filter)),
            "labels" | "accessibleTeams" => {
                let some = wanted.get("some").expect("the fake filters a collection by `some` only");
                let ids = &value[if key == "labels" { "labelIds" } else { "teamIds" }];
                ids.as_array().into_iter().flatten().any(|id| self.matches(self.get(id), some))
            }
            _ => match (value.get(key), value.get(format!("{key}Id"))) {
                (Some(field), _) => self.matches(field, wanted),
                (_, Some(id)) => !id.is_null() && self.matches(self.get(id), wanted),
                _ => panic!("the fake cannot filter by {key}"),
            },
        })
    }
}

/// Linear writes Markdown afresh from its own format, and escapes the brackets that are outside code and images.
fn escaped(markdown: &str) -> String {
    static IMAGE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"!\\\[([^\]]*)\\\]\(").unwrap());
    let escape = |(at, part): (usize, &str)| match at % 2 {
        0 => IMAGE.replace_all(&part.replace('[', "\\[").replace(']', "\\]"), "![$1](").into_owned(),
        _ => part.to_owned(),
    };
    markdown.split('`').enumerate().map(escape).collect::<Vec<_>>().join("`")
}
