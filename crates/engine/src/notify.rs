//! The `notify` hook and the webhook: once for each thing that needs a person.

use std::time::Duration;

use shiftwork_core::ports::{Launch, Notice, Notifier, Unwatched};
use shiftwork_core::text::{fingerprint, one_line, printable};
use shiftwork_core::{Error, Result, wording};
use shiftwork_lease::{Event, ItemId};

use crate::Engine;
use crate::operation::subject;

const TIMEOUT: Duration = Duration::from_secs(60);

impl Engine {
    /// Whether this machine has a way to tell a person.
    pub(crate) fn can_notify(&self) -> bool {
        self.config().hooks.notify.is_some() || self.ports.notifier.is_some()
    }

    /// For something that only one machine can have caused.
    pub(crate) fn notify(&self, event: &str, id: Option<&ItemId>, reason: &str, next: Option<&str>) {
        if !self.can_notify() || self.settings.dry_run {
            return;
        }
        let notice = self.notice(event, id, reason, next);
        if let Some(notifier) = &self.ports.notifier {
            self.post_notice(&**notifier, &notice);
        }
        if let Some(hook) = &self.config().hooks.notify {
            self.run_notify_hook(hook, &notice);
        }
    }

    /// For a state of affairs that every machine sees on every tick. A mark remembers that it has been told. The hook
    /// and the webhook each have their own, so a machine that has only one does not use up the other's.
    pub(crate) fn notify_once(&self, event: &str, about: &str, reason: &str, next: Option<&str>) -> Result<()> {
        if !self.can_notify() || self.settings.dry_run {
            return Ok(());
        }
        let repo = self.settings.repo.as_str();
        let notice = || self.notice(event, ItemId::new(about).ok().as_ref(), reason, next);
        let told = Event::Noted { fingerprint: fingerprint([event, reason]), text: about.into() };
        if let Some(notifier) = &self.ports.notifier {
            let is_usable = || notifier.preflight().inspect_err(|error| self.warn_of_webhook(None, error)).is_ok();
            if self.mark_told(&[repo, about, "webhook"], &told, is_usable)? {
                self.post_notice(&**notifier, &notice());
            }
        }
        if let Some(hook) = &self.config().hooks.notify
            && self.mark_told(&[repo, about], &told, || true)?
        {
            self.run_notify_hook(hook, &notice());
        }
        Ok(())
    }

    /// Says whether it falls to this call to tell. `can_tell` is asked only if there is news.
    fn mark_told(&self, key: &[&str], told: &Event, can_tell: impl Fn() -> bool) -> Result<bool> {
        let subject = subject("notified", &fingerprint(key))?;
        let news = || {
            let record = self.ports.leases.get(&subject).ok()?;
            let is_news =
                record.is_none_or(|record| record.ledger.entries().last().is_none_or(|last| last.event != *told));
            (is_news && can_tell()).then(|| told.clone())
        };
        self.mark(&subject, news)
    }

    fn notice(&self, event: &str, id: Option<&ItemId>, reason: &str, next: Option<&str>) -> Notice {
        // Before anything is cut, since half a secret is not recognised.
        let redact = |text: &str| self.settings.secrets.redact(&printable(text));
        Notice {
            event: event.into(),
            repo: self.settings.repo.clone(),
            item: id.cloned(),
            message: wording::notification(id, &one_line(&redact(reason), 1000)),
            next: next.map(redact),
        }
    }

    fn post_notice(&self, notifier: &dyn Notifier, notice: &Notice) {
        if let Err(error) = notifier.send(notice) {
            self.warn_of_webhook(notice.item.as_ref(), &error);
        }
    }

    fn warn_of_webhook(&self, id: Option<&ItemId>, error: &Error) {
        self.warn(id, &format!("a notice failed: {error}"));
    }

    fn run_notify_hook(&self, hook: &str, notice: &Notice) {
        let id = notice.item.as_ref();
        let variables = [
            ("SHIFTWORK_EVENT", notice.event.clone()),
            ("SHIFTWORK_ITEM", id.map(ItemId::to_string).unwrap_or_default()),
            ("SHIFTWORK_MESSAGE", notice.message.clone()),
            ("SHIFTWORK_NEXT", notice.next.clone().unwrap_or_default()),
        ];
        let mut launch = Launch { timeout: TIMEOUT, ..self.ports.workspace.place().shell(hook) };
        launch.env.extend(variables.map(|(name, value)| (name.into(), value)));
        match self.ports.shell.run(&launch, &Unwatched) {
            Ok(ran) if ran.passed() => {}
            Ok(ran) => self.warn(id, &format!("the notify hook {}: {}", ran.exit, one_line(&ran.output, 300))),
            Err(error) => self.warn(id, &format!("the notify hook did not start: {error}")),
        }
    }
}
