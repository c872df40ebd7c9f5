//! The marks that tell every machine of a base whose checks fail.

use jiff::Timestamp;
use shiftwork_core::rules::red_base::RED_FOR;
use shiftwork_core::text::fingerprint;
use shiftwork_core::{Result, wording};
use shiftwork_lease::evidence::RedBase;
use shiftwork_lease::{Event, Oid, Subject, refs};

use crate::Engine;
use crate::change::base::{is_same_code, settings_id};
use crate::operation::subject;

const RED_BASE: &str = "red-base";

impl Engine {
    fn mark_of_base(&self, red: &RedBase) -> Result<Subject> {
        subject(RED_BASE, &fingerprint([&red.repo, &red.base, red.machine.as_deref().unwrap_or_default()]))
    }

    /// This repository's, each with the time at which it was last found red.
    fn base_marks(&self) -> Vec<(Timestamp, RedBase)> {
        let records = self.readable(&format!("{}{RED_BASE}/", refs::OPS), Timestamp::MIN).unwrap_or_default();
        let last = records.iter().filter_map(|record| record.ledger.entries().last());
        let marks = last.filter_map(|entry| match &entry.event {
            Event::BaseRed(red) if red.repo == self.settings.repo => Some((entry.at, RedBase::clone(red))),
            _ => None,
        });
        marks.collect()
    }

    /// Those that speak for this machine.
    fn own_base_marks(&self) -> Vec<(Timestamp, RedBase)> {
        let mut marks = self.base_marks();
        marks.retain(|(_, red)| red.machine.as_ref().is_none_or(|machine| *machine == self.machine()));
        marks
    }

    pub(crate) fn is_same_code(&self, one: &Oid, other: &Oid) -> bool {
        is_same_code(&*self.ports.workspace, self.config(), one, other)
    }

    /// The bases that are known to be red as they are now.
    pub(crate) fn red_bases(&self) -> Vec<RedBase> {
        let now = self.ports.clock.now();
        let is_current = |(at, red): &(Timestamp, RedBase)| {
            let is_ours =
                |check: &String| red.checks.iter().any(|it| it.command == self.settings.secrets.redact(check.trim()));
            // Another setting may be all that this machine lacked.
            let applies = match red.machine {
                Some(_) => red.settings == settings_id(self.config()),
                None => self.config().checks.iter().any(is_ours),
            };
            applies
                && now.duration_since(*at).unsigned_abs() < RED_FOR
                && self.tip(&refs::head(&red.base)).is_some_and(|tip| self.is_same_code(&red.commit, &tip))
        };
        self.own_base_marks().into_iter().filter(is_current).map(|(_, red)| red).collect()
    }

    /// Whether it was red, and nobody has seen it green since.
    pub(crate) fn was_red(&self, base: &str) -> bool {
        self.own_base_marks().iter().any(|(_, red)| red.base == base)
    }

    /// A person is told when it turns red, and again only if other tests fail.
    pub(crate) fn mark_red(&self, red: &RedBase) -> Result<()> {
        let is_same =
            |known: &RedBase| (&known.base, &known.machine, &known.checks) == (&red.base, &red.machine, &red.checks);
        let is_news = std::cell::Cell::new(false);
        self.mark(&self.mark_of_base(red)?, || {
            is_news.set(!self.base_marks().iter().any(|(_, known)| is_same(known)));
            Some(Event::BaseRed(red.clone().into()))
        })?;
        if is_news.get() {
            self.notify("base-red", None, &wording::base_is_red(red), Some("shiftwork status"));
        }
        Ok(())
    }

    /// `commit` has passed. That says nothing of a later one, or of another machine's sandbox.
    pub(crate) fn mark_green(&self, base: &str, commit: &Oid) -> Result<()> {
        let is_tip = self.tip(&refs::head(base)).is_some_and(|tip| tip == *commit);
        for (_, red) in self.own_base_marks() {
            if red.base == base && (is_tip || self.ports.workspace.is_ancestor(&red.commit, commit)) {
                self.ports.leases.unmark(&self.mark_of_base(&red)?)?;
            }
        }
        Ok(())
    }

    /// Has every base checked again when that is next needed. Returns those that held work back.
    pub fn forget_red_bases(&self) -> Result<Vec<RedBase>> {
        let holding = self.red_bases();
        for (_, red) in self.base_marks().into_iter().filter(|_| !self.settings.dry_run) {
            self.ports.leases.unmark(&self.mark_of_base(&red)?)?;
        }
        Ok(holding)
    }
}
