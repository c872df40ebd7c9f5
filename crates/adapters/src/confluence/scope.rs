//! Which pages make up the queue, and whether they are set up as the settings say.

use serde_json::Value;
use shiftwork_core::config::ConfluenceConfig;
use shiftwork_core::prd::PrdRole;
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, Result};

use super::ConfluenceSource;
use super::api::{PAGE_SIZE, PageId, results, v2};
use crate::http::Request;
use crate::setting::given;
use shiftwork_core::json::text;

pub(super) struct Scope {
    space_key: Option<String>,
    pub root: Option<PageId>,
    parents: Vec<(PrdRole, PageId)>,
}

fn settings(roles: impl Iterator<Item = PrdRole>) -> String {
    roles.map(|role| format!("`confluence.parents.{role}`")).collect::<Vec<_>>().join(", ")
}

impl Scope {
    pub fn new(config: &ConfluenceConfig) -> Result<Self> {
        let page = |key: &str, value: &str| {
            PageId::in_address(value).ok_or_else(|| {
                Error::misconfigured(format!("`confluence.{key}` is `{}`, which names no page", one_line(value, 200)))
                    .hint("Set it to the page's address, or to the number after /pages/ in it.")
            })
        };
        let root = given(&config.parent_page_id).map(|value| page("parent_page_id", value)).transpose()?;
        let mut scope = Self { space_key: given(&config.space_key).map(String::from), root, parents: vec![] };
        if scope.space_key.is_none() && root.is_none() {
            return Err(Error::misconfigured(
                "the Confluence source needs `confluence.space_key` or `confluence.parent_page_id`",
            )
            .hint("Set one in shiftwork.toml, to the space or the page that holds the PRDs."));
        }
        for (role, value) in PrdRole::NAMED.into_iter().filter_map(|role| Some((role, config.parents.name(role)?))) {
            let parent = page(&format!("parents.{role}"), value)?;
            if let Some(other) = scope.role_under(Some(parent)) {
                return Err(Error::misconfigured(format!(
                    "{} name the same page",
                    settings([other, role].into_iter())
                ))
                .hint("Give each role a parent page of its own."));
            }
            scope.parents.push((role, parent));
        }
        Ok(scope)
    }

    pub fn parent(&self, role: PrdRole) -> Option<PageId> {
        self.parents.iter().find(|(known, _)| *known == role).map(|(_, parent)| *parent)
    }

    pub fn required(&self, role: PrdRole) -> Result<PageId> {
        self.require(&[role]).map(|()| self.parent(role).expect("it was just checked"))
    }

    pub fn role_under(&self, parent: Option<PageId>) -> Option<PrdRole> {
        self.parents.iter().find(|(_, known)| Some(*known) == parent).map(|(role, _)| *role)
    }

    /// The pages that hold PRDs are none themselves.
    pub fn is_frame(&self, page: PageId) -> bool {
        self.root == Some(page) || self.role_under(Some(page)).is_some()
    }

    pub fn require(&self, roles: &[PrdRole]) -> Result<()> {
        match settings(roles.iter().copied().filter(|role| self.parent(*role).is_none())) {
            missing if missing.is_empty() => Ok(()),
            missing => Err(Error::misconfigured(format!("the Confluence source needs {missing}"))
                .hint("Make a page for each role, and set its id in shiftwork.toml. A PRD's parent page is its role.")),
        }
    }
}

impl ConfluenceSource {
    pub(super) fn space(&self) -> Result<String> {
        let known = self.space.lock().clone();
        known.map_or_else(|| self.check_set_up(&[]), Ok)
    }

    /// Gives the space's id. The parents of `needed` and of ready must be current pages in it.
    pub(super) fn check_set_up(&self, needed: &[PrdRole]) -> Result<String> {
        let scope = &self.scope;
        let ready = self.scope.required(PrdRole::Ready)?;
        let parents = scope.parents.iter().filter(|(role, _)| *role == PrdRole::Ready || needed.contains(role));
        let pages = self.bulk(&parents.clone().map(|(_, id)| *id).chain(scope.root).collect::<Vec<_>>(), None)?;
        let space_of = |id: PageId| {
            let page = pages.iter().find(|page| PageId::of(&page["id"]) == Some(id) && page["status"] == "current");
            page.map(|page| text(&page["spaceId"]).to_owned())
        };
        let unseen = |what: String, setting: &str| {
            Error::misconfigured(format!("Confluence shows no {what} to {}", self.site.email))
                .hint(format!("Check {setting}, and that the account may view it. A folder cannot stand for a page."))
        };
        let space = match (scope.root, &scope.space_key) {
            (Some(root), _) => {
                space_of(root).ok_or_else(|| unseen(format!("page {root}"), "`confluence.parent_page_id`"))?
            }
            (None, key) => {
                let key = key.as_deref().unwrap_or_default();
                let spaces = self.api.json(&Request::get(v2("spaces")).query("keys", key))?;
                let id = results(&spaces)?.first().and_then(|space| space["id"].as_str().map(String::from));
                id.ok_or_else(|| unseen(format!("space {}", one_line(key, 100)), "`confluence.space_key`"))?
            }
        };
        let (roles, ids): (Vec<_>, Vec<_>) = parents
            .filter(|(_, id)| space_of(*id).as_ref() != Some(&space))
            .map(|(role, id)| (*role, id.to_string()))
            .unzip();
        if !roles.is_empty() {
            return Err(unseen(format!("page {} in the queue's space", ids.join(", ")), &settings(roles.into_iter())));
        }
        if let Some(root) = scope.root.filter(|root| *root != ready)
            && !self.is_under(ready, root)?
        {
            return Err(Error::misconfigured(format!(
                "the parent of ready PRDs, page {ready}, is not under page {root}"
            ))
            .hint("Check `confluence.parent_page_id` and `confluence.parents.ready`."));
        }
        Ok(self.space.lock().insert(space).clone())
    }

    pub(super) fn is_under(&self, page: PageId, root: PageId) -> Result<bool> {
        let ancestors =
            self.api.json(&Request::get(v2(&format!("pages/{page}/ancestors"))).query("limit", PAGE_SIZE))?;
        Ok(results(&ancestors)?.iter().any(|ancestor: &Value| PageId::of(&ancestor["id"]) == Some(root)))
    }
}
