//! The tool calls that are under way, and the requests for permission to make them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use shiftwork_core::job::Job;
use shiftwork_core::json::{list, text};
use shiftwork_core::rules::permissions::{self, Action, Answer};

/// An agent that never says that a call has ended must not fill the memory.
const MAX_OPEN_CALLS: usize = 256;
const OPTION_KINDS: [(&str, Answer); 3] =
    [("allow_once", Answer::AllowOnce), ("allow_always", Answer::AllowAlways), ("reject_once", Answer::RefuseOnce)];

/// An update names only the fields that have changed.
#[derive(Clone, Default)]
struct ToolCall {
    kind: String,
    title: String,
    command: String,
    paths: Vec<PathBuf>,
    is_shown: bool,
}

impl ToolCall {
    fn update(&mut self, fields: &Value) {
        let texts = [
            (&mut self.kind, &fields["kind"]),
            (&mut self.title, &fields["title"]),
            (&mut self.command, &fields["rawInput"]["command"]),
        ];
        for (known, new) in texts {
            if let Some(new) = new.as_str() {
                new.clone_into(known);
            }
        }
        let diffs = list(&fields["content"]).iter().filter(|content| content["type"] == "diff");
        if diffs.clone().next().is_some() {
            self.kind = "edit".into();
        }
        let paths = list(&fields["locations"]).iter().chain(diffs).map(|place| PathBuf::from(text(&place["path"])));
        let mut paths = Vec::from_iter(paths);
        paths.dedup();
        if !paths.is_empty() {
            self.paths = paths;
        }
    }

    fn action(&self) -> Action {
        match self.kind.as_str() {
            "edit" | "delete" | "move" => Action::Change(self.paths.clone()),
            "switch_mode" => Action::SwitchMode,
            _ => Action::Other,
        }
    }

    fn describe(&self) -> String {
        let paths = Vec::from_iter(self.paths.iter().map(|path| path.to_string_lossy())).join(", ");
        match self.kind.as_str() {
            "execute" => format!("Run: {}", if self.command.is_empty() { &self.title } else { &self.command }),
            "edit" if !paths.is_empty() => format!("Edit: {paths}"),
            "read" if !paths.is_empty() => format!("Read: {paths}"),
            _ => self.title.clone(),
        }
    }

    fn show_once(&mut self) -> Option<String> {
        (!std::mem::replace(&mut self.is_shown, true)).then(|| self.describe())
    }
}

#[derive(Default)]
pub struct Tools {
    open: HashMap<String, ToolCall>,
    /// A call was refused, and none has been announced since.
    has_refused: bool,
}

impl Tools {
    fn call(&mut self, fields: &Value) -> &mut ToolCall {
        if self.open.len() > MAX_OPEN_CALLS {
            self.open.clear();
        }
        self.open.entry(text(&fields["toolCallId"]).into()).or_default()
    }

    /// Takes a `tool_call` or a `tool_call_update`, and returns what to show of it.
    pub fn update(&mut self, fields: &Value) -> Option<String> {
        self.has_refused &= fields["sessionUpdate"] != "tool_call";
        let call = self.call(fields);
        call.update(fields);
        let status = fields["status"].as_str().unwrap_or("pending");
        // A call that is pending may still lack its input.
        let shown = if status == "pending" && call.command.is_empty() { None } else { call.show_once() };
        if matches!(status, "completed" | "failed") {
            self.open.remove(text(&fields["toolCallId"]));
        }
        shown
    }

    pub fn take_refusal(&mut self) -> bool {
        std::mem::take(&mut self.has_refused)
    }

    pub fn runs_command(&self) -> bool {
        self.open.values().any(|call| call.kind == "execute")
    }

    /// The result for a `session/request_permission`, and what to show of it.
    pub fn permit(&mut self, request: &Value, job: Job, run_dir: &Path) -> (Value, Option<String>) {
        let fields = &request["toolCall"];
        let id = text(&fields["toolCallId"]);
        let mut asked = self.open.get(id).cloned().unwrap_or_default();
        asked.update(fields);
        let offered: Vec<_> = list(&request["options"])
            .iter()
            .filter_map(|option| {
                let (_, answer) = OPTION_KINDS.iter().find(|(kind, _)| option["kind"] == *kind)?;
                Some((*answer, option["optionId"].as_str()?))
            })
            .collect();
        let answers = Vec::from_iter(offered.iter().map(|(answer, _)| *answer));
        let answer = permissions::answer(job, &asked.action(), run_dir, &answers);
        let result = match offered.iter().find(|(offered, _)| Some(*offered) == answer) {
            Some((_, option)) => json!({"outcome": {"outcome": "selected", "optionId": option}}),
            None => cancelled(),
        };
        self.has_refused = !matches!(answer, Some(Answer::AllowOnce | Answer::AllowAlways));
        if !self.has_refused {
            return (result, self.open.get_mut(id).and_then(ToolCall::show_once));
        }
        if let Some(call) = self.open.get_mut(id) {
            // It will not run, so nothing waits for it.
            *call = ToolCall { is_shown: true, ..ToolCall::default() };
        }
        (result, Some(format!("denied: {}", asked.describe())))
    }
}

/// The result for a request for permission that is given none of its options.
pub fn cancelled() -> Value {
    json!({"outcome": {"outcome": "cancelled"}})
}
