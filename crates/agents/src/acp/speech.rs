//! What an agent says, which comes in pieces of any size.

use std::mem;

use shiftwork_core::text::tail;

/// A line is held back until it is whole, since half a secret is not recognised.
const MAX_LINE_BYTES: usize = 64 << 10;
const MAX_MESSAGE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Speech {
    /// All that it has said since it last used a tool.
    message: String,
    unshown: String,
}

impl Speech {
    /// Returns the lines that `piece` completes.
    pub fn add(&mut self, piece: &str) -> Vec<String> {
        self.message += piece;
        if self.message.len() > 2 * MAX_MESSAGE_BYTES {
            self.message = tail(&self.message, MAX_MESSAGE_BYTES);
        }
        self.unshown += piece;
        let whole = match self.unshown.rfind('\n') {
            Some(end) => end + 1,
            None if self.unshown.len() > MAX_LINE_BYTES => self.unshown.len(),
            None => 0,
        };
        let rest = self.unshown.split_off(whole);
        mem::replace(&mut self.unshown, rest).lines().map(String::from).collect()
    }

    /// The last line, which has no end.
    pub fn rest(&mut self) -> String {
        mem::take(&mut self.unshown)
    }

    /// What it says next is a new message. Returns the rest of this one.
    pub fn end_message(&mut self) -> String {
        self.message.clear();
        self.rest()
    }

    pub fn message(&self) -> &str {
        self.message.trim()
    }
}
