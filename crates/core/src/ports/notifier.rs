use shiftwork_lease::ItemId;

use crate::Result;

/// One thing that a person is told of. Secrets are already taken out.
#[derive(Debug, Clone, PartialEq)]
pub struct Notice {
    /// One word, such as `blocked`.
    pub event: String,
    pub repo: String,
    pub item: Option<ItemId>,
    /// One line.
    pub message: String,
    /// The command that would move the item.
    pub next: Option<String>,
}

/// A chat room or the like.
pub trait Notifier: Send + Sync {
    /// Fails if a notice surely could not be sent now. Sends nothing.
    fn preflight(&self) -> Result<()> {
        Ok(())
    }

    /// It is not sent again if it may have arrived.
    fn send(&self, notice: &Notice) -> Result<()>;
}
