//! Notion as a source of PRDs.
