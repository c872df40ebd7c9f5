//! The `notify` hook: once for each thing that needs a person.

use std::time::Duration;

use shiftwork_core::ports::{Launch, Unwatched};
use shiftwork_core::text::{fingerprint, one_line};
use shiftwork_core::{Result, wording};
use shiftwork_lease::{Event, ItemId};

use crate::Engine;
use crate::operation::subject;

const TIMEOUT: Duration = Duration::from_secs(60);

impl Engine {
    /// For something that only one machine can have caused.
    pub(crate) fn notify(&self, event: &str, id: Option<&ItemId>, reason: &str, next: Option<&str>) {
        let Some(hook) = &self.config().hooks.notify else { return };
        if self.settings.dry_run {
            return;
        }
        let reason = self.settings.secrets.redact(&one_line(reason, 1000));
        let variables = [
            ("SHIFTWORK_EVENT", event.to_owned()),
            ("SHIFTWORK_ITEM", id.map(ItemId::to_string).unwrap_or_default()),
            ("SHIFTWORK_MESSAGE", wording::notification(id, &reason)),
            ("SHIFTWORK_NEXT", next.unwrap_or_default().to_owned()),
        ];
        let mut launch = Launch { timeout: TIMEOUT, ..self.ports.workspace.place().shell(hook) };
        launch.env.extend(variables.map(|(name, value)| (name.into(), value)));
        match self.ports.shell.run(&launch, &Unwatched) {
            Ok(ran) if ran.passed() => {}
            Ok(ran) => self.warn(id, &format!("the notify hook {}: {}", ran.exit, one_line(&ran.output, 300))),
            Err(error) => self.warn(id, &format!("the notify hook did not start: {error}")),
        }
    }

    /// For a state of affairs that every machine sees on every tick. A mark remembers that it has been told.
    pub(crate) fn notify_once(&self, event: &str, about: &str, reason: &str, next: Option<&str>) -> Result<()> {
        if self.config().hooks.notify.is_none() || self.settings.dry_run {
            return Ok(());
        }
        let subject = subject("notified", &fingerprint([&self.settings.repo, about]))?;
        let told = Event::Noted { fingerprint: fingerprint([event, reason]), text: about.into() };
        let news = || {
            let record = self.ports.leases.get(&subject).ok()?;
            record
                .is_none_or(|record| record.ledger.entries().last().is_none_or(|last| last.event != told))
                .then(|| told.clone())
        };
        if self.mark(&subject, news)? {
            self.notify(event, ItemId::new(about).ok().as_ref(), reason, next);
        }
        Ok(())
    }
}
