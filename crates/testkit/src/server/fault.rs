//! What can go wrong between a client and a vendor.

use parking_lot::Mutex;

use super::{Reply, Request};

#[derive(Clone, Debug)]
pub enum Fault {
    /// This reply is sent, and the request has no effect.
    Reply(Reply),
    /// The request takes effect and this reply is sent, as by a gateway that gave up waiting.
    ReplaceReply(Reply),
    /// The request takes effect, and the connection closes without a reply.
    LoseReply,
    /// The connection closes before the request takes effect.
    Drop,
    /// The request takes effect, and the connection closes half-way through the reply's body.
    CutOff,
}

impl Fault {
    /// A reply with this status and no body.
    pub fn status(status: u16) -> Self {
        Self::Reply(Reply::empty(status))
    }
}

type Matcher = Box<dyn Fn(&Request) -> bool + Send>;

struct Rule {
    matches: Matcher,
    left: usize,
    fault: Fault,
}

/// The faults that are waiting. The oldest that matches is used first.
#[derive(Default)]
pub(super) struct Faults(Mutex<Vec<Rule>>);

impl Faults {
    pub fn add(&self, matches: Matcher, times: usize, fault: Fault) {
        self.0.lock().push(Rule { matches, left: times, fault });
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }

    pub fn take(&self, request: &Request) -> Option<Fault> {
        let mut rules = self.0.lock();
        let rule = rules.iter_mut().find(|rule| rule.left > 0 && (rule.matches)(request))?;
        rule.left -= 1;
        Some(rule.fault.clone())
    }
}
