//! The line that ties a pull request to one life of an item.

use std::fmt;

use crate::{ItemId, Lease, LeaseId};

const OPEN: &str = "<!--";
const NAME: &str = "sdlc-lease:";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Footer {
    pub task: ItemId,
    pub lease: LeaseId,
}

impl Footer {
    pub fn of(lease: &Lease) -> Self {
        Self { task: lease.task_id.clone(), lease: lease.lease_id.clone() }
    }

    /// Reads the last footer. If that one is malformed there is none: an earlier one may be a quotation.
    pub fn find(body: &str) -> Option<Self> {
        let comments = body.rmatch_indices(OPEN).map(|(at, _)| body[at + OPEN.len()..].trim_start());
        let (fields, _) = comments.filter_map(|comment| comment.strip_prefix(NAME)).next()?.split_once("-->")?;
        let field = |name: &str| {
            let mut values = fields.split_whitespace().filter_map(|pair| pair.strip_prefix(name));
            values.next().filter(|value| !value.is_empty() && values.next().is_none())
        };
        Some(Self { task: ItemId::from_key(field("task=")?).ok()?, lease: LeaseId::new(field("lease=")?) })
    }

    pub fn append_to(&self, body: &str) -> String {
        format!("{}\n\n{self}", body.trim_end())
    }
}

impl fmt::Display for Footer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{OPEN} {NAME} task={} lease={} -->", self.task.key(), self.lease)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn footer(task: &str, lease: &str) -> Footer {
        Footer { task: task.parse().unwrap(), lease: LeaseId::new(lease) }
    }

    #[test]
    fn a_good_footer_reads_back() {
        assert_eq!(footer("T-1", "a").to_string(), "<!-- sdlc-lease: task=T-1 lease=a -->");
        let odd = footer("a --> b", "a");
        assert_eq!(Footer::find(&odd.append_to("Body\r\n")), Some(odd));
    }

    #[test]
    fn the_last_footer_wins_and_unknown_keys_are_ignored() {
        let body = "<!-- sdlc-lease: task=T-9 lease=z -->\n<!--sdlc-lease: v=2 lease=a task=T-1-->\r\n<!-- other -->";
        assert_eq!(Footer::find(body), Some(footer("T-1", "a")));
    }

    #[test]
    fn a_missing_or_malformed_footer_is_none() {
        for body in [
            "no footer",
            "<!-- sdlc-lease: task=T-1 -->",
            "<!-- sdlc-lease: task=T-1 lease= -->",
            "<!-- sdlc-lease: task=T-1 lease=a",
            "<!-- sdlc-lease: task=T-1 task=T-2 lease=a -->",
            "<!-- sdlc-lease: task=T-1 lease=a -->\n<!-- sdlc-lease: junk -->",
        ] {
            assert_eq!(Footer::find(body), None, "{body}");
        }
    }
}
