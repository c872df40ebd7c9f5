//! Jira Cloud as the tracker.
