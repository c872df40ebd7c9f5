//! Each kind of agent: how it is spoken to, and what it reports.

use shiftwork_core::config::AgentKind;
use shiftwork_core::rules::usage_reports::{Reported, UsageReports};

use super::acp::profile::{self, Profile};

pub enum Protocol {
    Claude,
    Codex,
    Command,
    Acp(&'static Profile),
}

pub fn protocol(kind: AgentKind) -> Protocol {
    match kind {
        AgentKind::Claude => Protocol::Claude,
        AgentKind::Codex => Protocol::Codex,
        AgentKind::OpenCode => Protocol::Acp(&profile::OPENCODE),
        AgentKind::Gemini => Protocol::Acp(&profile::GEMINI),
        AgentKind::Copilot => Protocol::Acp(&profile::COPILOT),
        AgentKind::Acp => Protocol::Acp(&profile::ANY),
        AgentKind::Command => Protocol::Command,
    }
}

pub fn speaks_acp(kind: AgentKind) -> bool {
    matches!(protocol(kind), Protocol::Acp(_))
}

pub fn usage_reports(kind: AgentKind) -> UsageReports {
    match protocol(kind) {
        Protocol::Claude => UsageReports { tokens: Reported::Live, usd: Reported::Live },
        Protocol::Codex => UsageReports { tokens: Reported::Live, usd: Reported::Never },
        Protocol::Command => UsageReports::UNKNOWN,
        Protocol::Acp(profile) => profile.reports,
    }
}
