use clap::Args;
use serde_json::json;
use shiftwork_core::Result;
use shiftwork_core::text::one_line;

use crate::context::Context;
use crate::ui::{Output, explain, view};

#[derive(Args)]
pub struct Show {
    /// The item. Inside its worktree it can be left out
    item: Option<String>,
    /// Show the diff of its pull request too
    #[arg(long)]
    diff: bool,
}

impl Show {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = context.project()?;
        let engine = project.engine_with_prds()?;
        let (case, archive) = project.why(&engine, self.item.as_deref())?;
        let facts = &case.judged.facts;
        let why = case.explain();
        let pr = case.judged.record.as_ref().or(archive.as_ref()).and_then(|record| record.lease.pr_number);
        let blockers = Vec::from_iter(facts.blockers.iter().flat_map(|it| &it.all).map(|it| it.id.to_string()));
        let item = facts.item.as_ref();
        let fields = [
            ("Role", Some(view::role(&case))),
            ("Priority", item.map(|item| item.priority.as_str().into())),
            ("Labels", item.map(|item| item.labels.join(", "))),
            ("Parent", item.and_then(|item| item.parent.as_ref()).map(ToString::to_string)),
            ("Blockers", Some(blockers.join(", "))),
            ("At", item.map(|item| item.location.clone())),
            ("Pull", pr.map(|pr| format!("#{pr}"))),
            ("Evidence", explain::evidence(&case)),
            ("Verdict", Some(format!("{}: {}", why.verdict, why.reason))),
            ("Next", explain::next(&case, project.config())),
        ];
        let field = |(name, value): (&str, Option<String>)| {
            value.filter(|value| !value.is_empty()).map(|value| format!("{name:9}{}", view::indented(&value, 9)))
        };
        let mut lines = vec![format!("{} {}", facts.id, one_line(view::title(&case), 200))];
        lines.extend(fields.into_iter().filter_map(field));
        let text = engine.text_of(&case)?;
        lines.extend(text.as_ref().map(|text| format!("\n{}", text.trim())));
        let mut json = view::case(&case);
        json["body"] = json!(text);
        json["labels"] = json!(item.map(|item| &item.labels));
        json["blockers"] = json!(blockers);
        if let (true, Some(pr)) = (self.diff, pr) {
            let diff = engine.pull_detail(pr)?.range.map(|(from, to)| project.repo.patch(&from, &to)).transpose()?;
            lines.extend(diff.as_ref().map(|diff| format!("\n{diff}")));
            json["diff"] = json!(diff);
        }
        Ok(Output::lines(lines, json).paged())
    }
}
