//! What a refusal means, and remembering that the token's rights were in order until one comes.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use shiftwork_core::{Error, ErrorKind, Result};

use super::{Client, Reply};
use crate::clock::is_older;

const PASSES: &str = "rights that were in order";
const PASS_LASTS: Duration = Duration::from_secs(3600);

/// Why a service refused a request, where its status alone would mislead or say too little.
pub struct Refusal {
    kind: ErrorKind,
    cause: String,
    hint: String,
}

impl Refusal {
    /// Every item would meet it, until a person grants something.
    pub fn lasting(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Auth, cause: cause.into(), hint: hint.into() }
    }

    pub fn of_one_item(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Failed, cause: cause.into(), hint: hint.into() }
    }
}

impl Client {
    /// The error that a 4xx stands for, with the service's own words.
    pub fn refusal(&self, reply: &Reply) -> Error {
        let refused = format!("{} refused {}", self.protocol.name(), reply.about);
        let said = self.said(reply);
        let plain = |kind, hint| Error::new(kind, format!("{refused}: {said}")).hint(hint);
        let error = match (self.protocol.refusal(reply), reply.status) {
            (Some(Refusal { kind, cause, hint }), _) => {
                Error::new(kind, format!("{refused}: {} ({said})", self.clean(&cause))).hint(self.clean(&hint))
            }
            (_, 401 | 403) => {
                plain(ErrorKind::Auth, "Give the token the permission for this; `shiftwork doctor` checks it.")
            }
            (_, 404 | 410) => plain(ErrorKind::NotFound, "Check that it exists, and that the token may see it."),
            _ => plain(ErrorKind::Failed, "`shiftwork doctor` checks the set-up, and `--verbose` shows each request."),
        };
        if error.kind == ErrorKind::Auth {
            self.forget_passes();
        }
        error
    }

    /// The service's own words for a refusal, fit for a message.
    pub fn reason(&self, reply: &Reply) -> String {
        match self.clean(&reply.complaint()) {
            words if words.is_empty() => self.said(reply),
            words => words,
        }
    }

    /// Runs `probe` unless it has passed within the hour, and nothing was refused since. A probe is a request that is
    /// meant to fail, and a service may take a steady stream of those for abuse.
    pub fn probe_hourly(&self, name: &str, probe: impl FnOnce() -> Result<()>) -> Result<()> {
        let now = self.cx.clock.now();
        if self.passes().get(name).is_some_and(|at| !is_older(now, *at, PASS_LASTS)) {
            return Ok(());
        }
        probe()?;
        let mut passes = self.passes();
        passes.insert(name.into(), now);
        self.remember(PASSES, &passes);
        Ok(())
    }

    /// Says whether there were any.
    pub fn forget_passes(&self) -> bool {
        let any = !self.passes().is_empty();
        if any {
            self.remember(PASSES, &HashMap::<String, Timestamp>::new());
        }
        any
    }

    fn passes(&self) -> HashMap<String, Timestamp> {
        self.recall(PASSES).unwrap_or_default()
    }
}
