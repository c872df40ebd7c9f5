//! Linear projects as PRDs. Roles are project labels.

mod discussion;
mod projects;
mod queries;
mod site;

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use shiftwork_core::Result;
use shiftwork_core::item::{History, Label, Problem};
use shiftwork_core::pattern::Regex;
use shiftwork_core::ports::PrdSource;
use shiftwork_core::prd::{Document, NewPrd, Prd, PrdRole};
use shiftwork_core::role::same_name;
use shiftwork_lease::{Held, ItemId};

use super::api::Api;
use super::queries::create;
use super::write::{new_id, put_note};
use crate::clock::is_older;
use crate::prd_text::holds;
use queries::Project;
use shiftwork_core::ports::AdapterContext;
use site::Site;

/// An id is this and the project's slug, which ends its address and outlasts a change of name.
const ID_PREFIX: &str = "project-";
/// How long members, labels and a project's comments are taken on trust.
const LASTS: Duration = Duration::from_secs(600);

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^https?://[^/]+/(?<workspace>[^/]+)/project/(?:[^/?#]*-)?(?<slug>[[:alnum:]]+)(?:[/?#].*)?$").unwrap()
});

pub struct LinearSource {
    cx: AdapterContext,
    api: Api,
    /// Locked for the whole of an operation, so that an older answer never lands after a newer one.
    state: Mutex<(Option<Site>, ProjectCache)>,
}

#[derive(Default)]
struct ProjectCache {
    /// Read since the last refresh, by slug.
    projects: HashMap<String, Project>,
    newest_comment: Option<Vec<Value>>,
    histories: HashMap<String, discussion::CachedHistory>,
    /// When we changed each, by slug.
    written: BTreeMap<String, Timestamp>,
}

struct Session<'a> {
    api: &'a Api,
    now: Timestamp,
    site: &'a mut Site,
    cache: &'a mut ProjectCache,
}

impl Session<'_> {
    fn is_older(&self, since: Timestamp, limit: Duration) -> bool {
        is_older(self.now, since, limit)
    }
}

fn slug_in(id: &ItemId) -> Option<String> {
    let slug = id.as_str().to_lowercase().strip_prefix(ID_PREFIX)?.to_owned();
    (!slug.is_empty() && slug.chars().all(|c| c.is_ascii_alphanumeric())).then_some(slug)
}

impl LinearSource {
    /// Sends nothing.
    pub fn new(cx: &AdapterContext) -> Result<Self> {
        Ok(Self { cx: cx.clone(), api: Api::new(cx)?, state: Mutex::default() })
    }

    fn with<T>(&self, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        let (site, cache) = &mut *self.state.lock();
        let now = self.cx.clock.now();
        let site = match site {
            Some(site) if !is_older(now, site.read_at, LASTS) => site,
            _ => {
                cache.histories.clear();
                site.insert(Site::read(&self.api, &self.cx.config.linear, now)?)
            }
        };
        work(&mut Session { api: &self.api, now, site, cache })
    }

    fn change(&self, id: &ItemId, write: impl FnOnce(&mut Session, &Project) -> Result<()>) -> Result<()> {
        self.with(|session| session.existing(id).and_then(|project| write(session, &project)))
    }
}

impl PrdSource for LinearSource {
    fn preflight(&self, needed: &[PrdRole]) -> Result<()> {
        self.with(|session| session.require(needed))
    }

    fn refresh(&self) -> Result<()> {
        let cache = &mut self.state.lock().1;
        cache.projects.clear();
        cache.newest_comment = None;
        Ok(())
    }

    fn account(&self) -> Result<Option<String>> {
        self.with(|session| Ok(Some(session.site.viewer.display_name.clone())))
    }

    fn labels(&self) -> Result<Vec<String>> {
        self.with(|session| {
            session.read_labels()?;
            let names = session.site.labels.iter().map(|label| label.name.clone());
            Ok(names.filter(|name| session.site.label(name).is_some()).collect())
        })
    }

    /// A new label is for the whole workspace.
    fn define_label(&self, Label { name, colour, description }: &Label) -> Result<()> {
        self.with(|session| {
            if session.site.label(name).is_some() {
                return Ok(());
            }
            let input =
                json!({"id": new_id(), "name": name, "color": format!("#{colour}"), "description": description});
            self.api.insert(None, &create("ProjectLabel"), input)?;
            session.read_labels()
        })
    }

    fn identify(&self, text: &str) -> Option<ItemId> {
        let workspace = self.cx.config.linear.workspace.as_ref();
        let slug = match ADDRESS.captures(text.trim()) {
            Some(found) if workspace.is_some_and(|ours| !same_name(ours, &found["workspace"])) => None,
            Some(found) => Some(found["slug"].to_lowercase()),
            None => slug_in(&ItemId::new(text).ok()?),
        };
        ItemId::new(&format!("{ID_PREFIX}{}", slug?)).ok()
    }

    fn list(&self, roles: &[PrdRole]) -> Result<(Vec<Prd>, Vec<Problem>)> {
        self.with(|session| {
            // A label that does not exist filters everything out, which would pass for an empty queue.
            if roles.contains(&PrdRole::Ready) {
                session.require(&[PrdRole::Ready])?;
            }
            let projects = session.matching(session.site.in_roles(roles), false)?;
            let wanted = projects.iter().filter(|project| roles.contains(&session.site.role(project)));
            Ok((wanted.map(|project| session.prd(project)).collect::<Result<_>>()?, vec![]))
        })
    }

    fn get(&self, id: &ItemId) -> Result<Option<Prd>> {
        let Some(slug) = slug_in(id) else { return Ok(None) };
        self.with(|session| session.read(&slug)?.map(|project| session.prd(&project)).transpose())
    }

    /// The summary under a project's name comes first.
    fn document(&self, prd: &Prd) -> Result<Document> {
        let project = self.with(|session| session.current(&prd.id))?;
        let parts = [project.description.as_str(), project.text()].into_iter().filter(|part| !part.trim().is_empty());
        Ok(Document { markdown: parts.collect::<Vec<_>>().join("\n\n"), cut_short: None })
    }

    fn history(&self, prd: &Prd) -> Result<History> {
        self.with(|session| session.current(&prd.id).and_then(|project| session.history(&project)))
    }

    fn set_role(&self, held: &Held, id: &ItemId, role: PrdRole) -> Result<()> {
        self.change(id, |session, project| session.set_role(held, project, role))
    }

    fn ask(&self, held: &Held, id: &ItemId, _anchor: Option<&str>, text: &str) -> Result<()> {
        self.put_note(held, id, text, None)
    }

    fn put_note(&self, held: &Held, id: &ItemId, text: &str, replace: Option<&str>) -> Result<()> {
        self.change(id, |session, project| {
            session.cache.histories.remove(&project.id);
            put_note(&self.api, held, ("projectId", &project.id), text, replace)
        })
    }

    fn replace_section(&self, held: &Held, id: &ItemId, heading: &str, markdown: &str) -> Result<()> {
        self.change(id, |session, project| session.replace_section(held, project, heading, markdown))
    }

    /// Reads every project, since Linear's text search lags. One that was declined may have lost its label.
    fn find(&self, marker: &str) -> Result<Vec<Prd>> {
        self.with(|session| {
            let projects = session.matching(session.site.scope(), true)?;
            projects
                .iter()
                .filter(|project| holds(project.text(), marker))
                .map(|project| session.prd(project))
                .collect()
        })
    }

    fn create(&self, held: &Held, prd: &NewPrd) -> Result<Prd> {
        self.with(|session| session.create(held, prd))
    }
}
