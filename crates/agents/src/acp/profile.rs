//! What the protocol leaves open, for each agent that Shiftwork knows.

use shiftwork_core::rules::usage_reports::{Reported, UsageReports};

pub struct Profile {
    /// They make the program speak the protocol.
    pub flags: &'static [&'static str],
    /// Without one, the model is chosen in the session.
    pub model_flag: Option<&'static str>,
    /// Lets its file tools reach a folder outside the worktree, for which they would not ask.
    pub folder_flag: Option<&'static str>,
    /// A project's instructions, which it may not have loaded.
    pub instructions: Option<&'static str>,
    pub reports: UsageReports,
    /// It sends one `usage_update` after each request to the model, with the tokens of that request.
    pub reports_each_request: bool,
    /// It sends its own notices and errors as if the model had said them, and ends a turn that failed as usual.
    pub has_notices_in_text: bool,
    /// Marks a thought or a line of stderr that says why a request failed and is being retried.
    pub retry_mark: Option<&'static str>,
}

pub const ANY: Profile = Profile {
    flags: &[],
    model_flag: None,
    folder_flag: None,
    instructions: None,
    reports: UsageReports::UNKNOWN,
    reports_each_request: false,
    has_notices_in_text: false,
    retry_mark: None,
};

pub const OPENCODE: Profile = Profile {
    // Only its log shows that it is waiting out an outage.
    flags: &["acp", "--print-logs", "--log-level=ERROR"],
    instructions: Some("AGENTS.md"),
    // Its tokens are those of the last request alone.
    reports: UsageReports { tokens: Reported::Never, usd: Reported::AtEnd },
    retry_mark: Some("mode=primary error.error="),
    ..ANY
};

pub const GEMINI: Profile = Profile {
    flags: &["--acp"],
    model_flag: Some("--model"),
    folder_flag: Some("--include-directories"),
    instructions: Some("GEMINI.md"),
    reports: UsageReports { tokens: Reported::Live, usd: Reported::Never },
    reports_each_request: true,
    retry_mark: Some("[Retry "),
    ..ANY
};

pub const COPILOT: Profile = Profile {
    flags: &["--acp", "--no-auto-update", "--no-ask-user"],
    model_flag: Some("--model"),
    reports: UsageReports { tokens: Reported::AtEnd, usd: Reported::Never },
    has_notices_in_text: true,
    ..ANY
};
