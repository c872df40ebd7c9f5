//! How things that a tracker has no field for are written in labels and text.

use std::sync::LazyLock;

use shiftwork_core::item::NewItem;
use shiftwork_core::pattern::Regex;
use shiftwork_core::role::same_name;

static PARENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i)^ {0,3}\**parent\**:\**\s+(\S+?)\.?\s*$").unwrap());

/// Also in the spelling of Gitea's own label sets, such as `Reviewed/Won't Fix`.
pub fn means_dropped(label: &str) -> bool {
    means_not_planned(label) || matches!(letters(label).as_str(), "duplicate" | "invalid")
}

/// It says that an issue is dropped, and gives no reason.
pub fn means_not_planned(label: &str) -> bool {
    matches!(letters(label).as_str(), "wontfix" | "abandoned" | "notplanned")
}

fn letters(label: &str) -> String {
    let unscoped = label.rsplit(['/', ':']).next().unwrap_or(label);
    unscoped.chars().filter(char::is_ascii_alphabetic).collect::<String>().to_lowercase()
}

/// From a label such as `type:Bug`, `type::Bug` or `Kind/Bug`.
pub fn kind(label: &str) -> Option<String> {
    let (scope, kind) = label.split_once([':', '/'])?;
    matches!(scope.to_lowercase().as_str(), "type" | "kind").then(|| kind.trim_start_matches(':').trim().to_owned())
}

/// The labels to file `new` with. A type or a priority takes the label among `known` that there is for it, such as
/// `Kind/Bug` or `type::bug`, before a new one.
pub fn labels_for(new: &NewItem, known: &[String]) -> Vec<String> {
    let label = |scopes: &[&str], value: &str| {
        let is_for_it = |label: &&String| {
            let parts = label.split_once("::").or_else(|| label.split_once('/'));
            parts.is_some_and(|(scope, rest)| scopes.iter().any(|it| same_name(it, scope)) && same_name(rest, value))
        };
        known.iter().find(is_for_it).cloned().unwrap_or_else(|| format!("{}:{value}", scopes[0]))
    };
    let kind = new.kind.as_deref().map(|kind| label(&["type", "kind"], kind));
    let priority = new.priority.map(|priority| label(&["priority"], priority.as_str()));
    new.labels.iter().cloned().chain(kind).chain(priority).collect()
}

/// What the last `Parent:` line outside a code block names.
pub fn parent(body: &str) -> Option<&str> {
    let mut fenced = false;
    let prose = body.lines().filter(|line| {
        fenced ^= ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
        !fenced
    });
    prose.filter_map(|line| Some(PARENT.captures(line)?.get(1)?.as_str())).last()
}

pub fn with_parent(body: &str, parent: &str) -> String {
    format!("{}\n\nParent: {parent}", body.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_of_its_own_names_a_parent() {
        assert_eq!(parent("Text\r\n\r\n**Parent:** acme/web#12.\r\n"), Some("acme/web#12"));
        for text in ["The parent: #12", "> Parent: #12", "```\nParent: #12\n```", "Parent: #12 or so", "    Parent: #1"]
        {
            assert_eq!(parent(text), None, "{text}");
        }
    }

    #[test]
    fn giteas_own_label_sets_are_understood() {
        assert!(["wontfix", "Reviewed/Won't Fix", "Status/Abandoned"].into_iter().all(means_dropped));
        assert!(!means_dropped("invalid-input"));
        assert_eq!(kind("Kind/Bug").as_deref(), Some("Bug"));
    }
}
