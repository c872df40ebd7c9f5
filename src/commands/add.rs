use clap::Args;
use serde_json::json;
use shiftwork_core::input::Limit;
use shiftwork_core::item::{NewItem, Priority};
use shiftwork_core::rules::scope::{self, Repos};
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, Result};
use shiftwork_lease::{ClaimRequest, Held, ItemId, Phase, RefStore, Subject};

use super::no_such_item;
use crate::context::Context;
use crate::project::Project;
use crate::ui::Output;

#[derive(Args)]
pub struct Add {
    /// One line that says what to do
    title: String,
    /// The description, in Markdown. `-` reads it from stdin
    #[arg(long, allow_hyphen_values = true)]
    body: Option<String>,
    /// urgent, high, medium, low or lowest
    #[arg(long)]
    priority: Option<Priority>,
    /// Items that must be finished first
    #[arg(long, value_name = "ITEM", value_delimiter = ',')]
    depends_on: Vec<String>,
    /// The item that this one is a part of
    #[arg(long, value_name = "ITEM")]
    parent: Option<String>,
    /// Such as Bug or Epic
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// A label to give it
    #[arg(long)]
    label: Vec<String>,
    /// Do not mark it ready
    #[arg(long)]
    draft: bool,
}

impl Add {
    pub fn run(self, context: &Context) -> Result<Output> {
        let title = one_line(&self.title, usize::MAX);
        if title.is_empty() {
            return Err(Error::misconfigured("the title is empty").hint("Say in one line what to do."));
        }
        let body = match self.body {
            Some(dash) if dash == "-" => Limit::Text.read("the body on stdin", std::io::stdin())?,
            body => body.unwrap_or_default(),
        };
        let project = context.project()?;
        let tracker = project.tracker()?;
        let config = project.config();
        project.store.sync()?;
        let existing = |text: &String| {
            tracker.get(&tracker.identify(text)?)?.map(|item| item.id).ok_or_else(|| no_such_item(text))
        };
        let opted_in = project.engine()?.opted_in()?;
        let mut labels = self.label;
        labels.extend(opted_in.labels.into_iter().filter(|label| !labels.contains(label)).collect::<Vec<_>>());
        let shared = Repos::new(&project.name(), &config.repos, &tracker.labels()?).known.len() > 1;
        if shared && Repos::new("", &[], &labels).known.len() == 1 {
            labels.push(scope::label(&project.name()));
        }
        let new = NewItem {
            key: None,
            title,
            body,
            ready: !self.draft,
            priority: self.priority,
            kind: self.kind,
            labels,
            assignees: opted_in.assignees,
            parent: self.parent.as_ref().map(existing).transpose()?,
            blockers: self.depends_on.iter().map(existing).collect::<Result<_>>()?,
        };
        if context.dry_run {
            return Ok(Output::new(format!("Would add: {}", new.title), json!({"title": new.title, "dry_run": true})));
        }
        let item = tracker.create(&lease_for_new_item(&project)?, &new)?;
        if tracker.capabilities().in_repository {
            context.ui.remark("The task file is pushed straight to the remote. `git pull --rebase` brings it here.");
        }
        let json = json!({"id": item.id, "title": item.title, "role": item.role.as_str(), "location": item.location});
        Ok(Output::new(format!("Added {} ({}): {}", item.id, item.role, item.location), json))
    }
}

/// An item with no key is new each time, so no other worker can contend for it, and its lease need not be pushed.
fn lease_for_new_item(project: &Project<'_>) -> Result<Held> {
    let key = ItemId::new("new").map_err(|error| Error::failed(error.to_string()))?;
    let request = ClaimRequest { by_hand: true, ..ClaimRequest::new(Phase::Working) };
    Ok(project.unpushed_leases().acquire(&Subject::operation("add", &key), request)?)
}
