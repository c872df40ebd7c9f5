//! The issues of one Linear team as a queue, and projects as [PRDs](LinearSource).
//!
//! Listings and details come from a [mirror](snapshot::Snapshot) on disk, which the [`recent_changes`] and the [`audit`] keep true.

mod api;
mod audit;
mod create;
mod history;
mod labels;
mod mentions;
mod model;
mod preflight;
mod queries;
mod read;
mod recent_changes;
mod site;
mod snapshot;
mod source;
mod uploads;
mod view;
mod write;

use std::sync::LazyLock;

use shiftwork_core::filing;
use shiftwork_core::item::{Download, History, ImageLink, Item, Label, Listing, NewItem, Relative, Stage, State};
use shiftwork_core::pattern::Regex;
use shiftwork_core::ports::{Capabilities, Tracker};
use shiftwork_core::pull::PullRequest;
use shiftwork_core::role::{Role, same_name};
use shiftwork_core::text::one_line;
use shiftwork_core::{Config, Error, Result};
use shiftwork_lease::{Held, ItemId};

use crate::cache::Cache;
use crate::registry::{SourceSupport, TrackerSupport, Vendor};
use crate::setting::given;
use api::Api;
use audit::Audit;
use model::{Detail, Issue};
use recent_changes::RecentChanges;
use shiftwork_core::ports::AdapterContext;
use site::{Site, Team};
use snapshot::{Mirror, Snapshot};
pub use source::LinearSource;
use uploads::Uploads;
use view::{View, item_id};

pub(crate) const VENDOR: Vendor = Vendor {
    tracker: Some(TrackerSupport { capabilities, open: |adapters| Ok(adapters.shared(LinearTracker::new)?) }),
    source: Some(SourceSupport {
        role_labels: Some(|config| &config.linear.labels.prd),
        open: |adapters| Ok(adapters.shared(LinearSource::new)?),
    }),
    ..Vendor::named("linear")
};

fn capabilities(config: &Config) -> Capabilities {
    Capabilities::hosted(config.linear.names(), !config.linear.uses_states())
}

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let address = r"https?://[^/]+/(?<workspace>[^/]+)/issue/(?<linked>[A-Za-z0-9]+-[0-9]+)(?:[/?#].*)?";
    Regex::new(&format!(r"^(?:#?(?<number>[0-9]+)|(?<key>[A-Za-z0-9]+-[0-9]+)|{address})$")).unwrap()
});

pub struct LinearTracker {
    cx: AdapterContext,
    api: Api,
    uploads: Uploads,
    capabilities: Capabilities,
    team_key: String,
    cache: Cache<Snapshot>,
}

/// One operation's hold on the mirror.
struct Session<'a> {
    api: &'a Api,
    config: &'a Config,
    capabilities: &'a Capabilities,
    mirror: &'a mut Mirror,
}

impl Session<'_> {
    fn view(&self) -> View<'_> {
        View { config: self.config, capabilities: self.capabilities, site: &self.mirror.site }
    }
}

impl LinearTracker {
    /// Sends nothing.
    pub fn new(cx: &AdapterContext) -> Result<Self> {
        let config = &cx.config.linear;
        let team_key = given(&config.team_key).ok_or_else(|| {
            Error::misconfigured("`linear.team_key` is not set")
                .hint("Set it to the start of the team's identifiers, such as ENG for ENG-4.")
        })?;
        let api = Api::new(cx)?;
        let capabilities = capabilities(&cx.config);
        let team_key = team_key.to_uppercase();
        let cache = Cache::on_disk(&api.client, &format!("linear {team_key} {:?} {capabilities:?}", config.workspace));
        let uploads = Uploads::new(cx, api.client.base());
        Ok(Self { cx: cx.clone(), api, uploads, capabilities, team_key, cache })
    }

    fn session<'a>(&'a self, mirror: &'a mut Mirror) -> Session<'a> {
        Session { api: &self.api, config: &self.cx.config, capabilities: &self.capabilities, mirror }
    }

    fn read_site(&self) -> Result<Site> {
        Site::read(&self.api, &self.team_key, self.cx.config.linear.workspace.as_deref())
    }

    fn new_snapshot(&self) -> Result<Snapshot> {
        // First, so that whatever changes during the reads after it is news.
        let heads = RecentChanges::take(&self.api)?.heads()?;
        Ok(Snapshot::new(self.read_site()?, heads, Audit::made_at(self.cx.clock.now())))
    }

    /// Says whether the mirror is still of use.
    fn update(&self, mirror: &mut Mirror) -> Result<bool> {
        let mut session = self.session(mirror);
        if !session.catch_up()? {
            return Ok(false);
        }
        match session.audit_if_due(self.cx.clock.now()) {
            Err(error) if error.is_transient() => Err(error),
            // A fresh start names the cause, such as a team that is gone.
            outcome => Ok(outcome.is_ok() && same_name(&mirror.site.team.key, &self.team_key)),
        }
    }

    /// The first use in a process catches up too, since the mirror on disk may be of any age.
    fn with<T>(&self, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        let mut mirror = self.cache.current_or_built(|mirror| self.update(mirror), || self.new_snapshot())?;
        let outcome = work(&mut self.session(&mut mirror));
        let entries = mirror.issues.len();
        mirror.save_if_due(entries);
        outcome
    }

    fn with_detail<T>(&self, item: &Item, read: impl FnOnce(View, &Issue, &Detail) -> Result<T>) -> Result<T> {
        self.with(|session| {
            let (issue, detail) = session.detailed(&item.id)?;
            read(session.view(), &issue, &detail)
        })
    }

    fn change(&self, id: &ItemId, write: impl FnOnce(&mut Session, &Issue) -> Result<()>) -> Result<()> {
        self.with(|session| {
            let issue = session.existing(id)?;
            write(session, &issue)
        })
    }
}

impl Tracker for LinearTracker {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn preflight(&self, needed: &[Role]) -> Result<()> {
        self.refresh()?;
        self.with(|session| {
            // A cycle may pass on what the mirror knows. A failure or a check of the set-up asks Linear.
            if needed.is_empty() || session.check(needed).is_err() {
                session.mirror.site = self.read_site()?;
                session.mirror.mark_changed();
                session.mirror.save();
            }
            session.check(needed)
        })?;
        // A cycle needs no probe: its first write is a claim, which comes before any agent.
        if needed.is_empty() { self.api.check_may_write() } else { Ok(()) }
    }

    fn refresh(&self) -> Result<()> {
        self.cache.start_tick();
        self.with(|session| {
            session.mirror.save();
            Ok(())
        })
    }

    fn account(&self) -> Result<Option<String>> {
        self.with(|session| Ok(Some(session.mirror.site.viewer.display_name.clone())))
    }

    fn identify(&self, text: &str) -> Result<ItemId> {
        let refuse = |why: &str| {
            Error::misconfigured(format!("`{}` {why}", one_line(text, 120)))
                .hint(format!("Give an identifier such as {}-4, or the issue's address.", self.team_key))
        };
        let found = REFERENCE.captures(text.trim()).ok_or_else(|| refuse("does not name a Linear issue"))?;
        if let (Some(given), Some(ours)) = (found.name("workspace"), &self.cx.config.linear.workspace)
            && !same_name(given.as_str(), ours)
        {
            return Err(refuse(&format!("is not in the workspace {ours}")));
        }
        match found.name("key").or(found.name("linked")) {
            Some(key) => item_id(&key.as_str().to_uppercase()),
            None => item_id(&format!("{}-{}", self.team_key, &found["number"])),
        }
    }

    fn list(&self, roles: &[Role]) -> Result<Listing> {
        self.with(|session| session.list(roles))
    }

    fn get(&self, id: &ItemId) -> Result<Option<Item>> {
        // Such as the id of a lease from another tracker.
        if REFERENCE.captures(id.as_str()).is_none_or(|found| found.name("key").is_none()) {
            return Ok(None);
        }
        self.with(|session| {
            let issue = session.read(id.as_str())?.filter(|issue| !issue.status.is_trashed());
            issue.map(|issue| session.view().item(&issue)).transpose()
        })
    }

    fn blockers(&self, item: &Item) -> Result<Vec<Relative>> {
        self.with_detail(item, |view, _, detail| view.relatives(&detail.blockers))
    }

    fn children(&self, item: &Item) -> Result<Vec<Relative>> {
        self.with_detail(item, |view, _, detail| view.relatives(&detail.children))
    }

    fn history(&self, item: &Item) -> Result<History> {
        self.with_detail(item, |view, issue, detail| Ok(view.history(issue, detail)))
    }

    fn download(&self, _item: &Item, link: &ImageLink, max_bytes: usize) -> Result<Download> {
        self.uploads.download(&link.address, max_bytes)
    }

    fn labels(&self) -> Result<Vec<String>> {
        self.with(|session| Ok(session.view().defined_labels()))
    }

    fn states(&self) -> Result<Vec<State>> {
        let state = |state: model::State| {
            let stage = match state.r#type.as_str() {
                "unstarted" => Stage::ToDo,
                "started" => Stage::Started,
                "completed" => Stage::Completed,
                "canceled" | "duplicate" => Stage::Cancelled,
                _ => Stage::Backlog,
            };
            State { name: state.name, stage }
        };
        self.with(|session| {
            Ok(Team::read(&self.api, &session.mirror.site.team.id)?.states.into_iter().map(state).collect())
        })
    }

    fn define_label(&self, label: &Label) -> Result<()> {
        self.with(|session| session.define_label(label))
    }

    fn set_role(&self, held: &Held, id: &ItemId, role: &Role) -> Result<()> {
        self.change(id, |session, issue| session.set_role(held, issue, role))
    }

    fn relabel(&self, held: &Held, id: &ItemId, add: &[String], remove: &[String]) -> Result<()> {
        self.change(id, |session, issue| session.relabel(held, issue, add, remove))
    }

    fn link(&self, held: &Held, id: &ItemId, blocker: &ItemId) -> Result<()> {
        self.with(|session| session.link(held, id, blocker))
    }

    fn put_note(&self, held: &Held, id: &ItemId, text: &str, replace: Option<&str>) -> Result<()> {
        self.change(id, |session, issue| session.put_note(held, issue, text, replace))
    }

    fn close(&self, held: &Held, id: &ItemId, _note: &str) -> Result<()> {
        self.change(id, |session, issue| session.close(held, issue))
    }

    fn close_as_dropped(&self, held: &Held, id: &ItemId, _note: &str) -> Result<()> {
        self.change(id, |session, issue| session.cancel(held, issue))
    }

    fn link_pull(&self, held: &Held, id: &ItemId, pull: &PullRequest) -> Result<()> {
        self.change(id, |session, issue| session.link_pull(held, issue, pull))
    }

    fn find(&self, key: &str) -> Result<Option<Item>> {
        self.with(|session| session.find(key))
    }

    fn objections(&self, item: &NewItem, _parent_kind: Option<&str>) -> Result<Vec<String>> {
        Ok(create::objections(item))
    }

    fn create(&self, held: &Held, item: &NewItem) -> Result<Item> {
        filing::create(self, held, item)
    }
}
