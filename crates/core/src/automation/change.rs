//! What setup and tear-down do to the entry under one name.

use serde::Serialize;

use super::Names;
use crate::ports::Installed;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Created,
    Updated,
    Unchanged,
    Removed,
    Absent,
    /// It has this project's name, and lacks its stamp.
    Left,
}

impl Change {
    /// `wanted` is the text that the entry should have, if it should exist.
    pub fn of(names: &Names, wanted: Option<&str>, found: Option<&Installed>) -> Self {
        match (wanted, found) {
            (_, Some(found)) if names.recognise(&found.text).is_none() => Self::Left,
            (Some(wanted), Some(found)) if found.text == wanted && found.enabled => Self::Unchanged,
            (Some(_), Some(_)) => Self::Updated,
            (Some(_), None) => Self::Created,
            (None, Some(_)) => Self::Removed,
            (None, None) => Self::Absent,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Unchanged => "unchanged",
            Self::Removed => "removed",
            Self::Absent => "absent",
            Self::Left => "left",
        }
    }
}
