//! Notion's "enhanced Markdown": a line for each block, tabs for children, and tags for what Markdown lacks.

mod read;
mod write;

pub(super) use read::{Anchor, anchors, bookmarks, read};
pub(super) use write::write;
