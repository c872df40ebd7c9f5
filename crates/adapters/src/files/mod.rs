//! Markdown files as the tracker.
