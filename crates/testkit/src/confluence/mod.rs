//! Confluence as a source of PRDs.
