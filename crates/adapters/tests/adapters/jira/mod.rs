//! Tests of jira.
