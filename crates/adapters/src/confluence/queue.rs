//! The pages of the queue. Nothing here uses search, whose index lags.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering;

use serde_json::Value;
use shiftwork_core::item::Problem;
use shiftwork_core::prd::{Prd, PrdRole};
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::ItemId;

use super::ConfluenceSource;
use super::api::{PAGE_SIZE, PageId, partial, results, v2};
use crate::http::Request;
use shiftwork_core::json::{list, text, time};

pub(super) struct Page {
    pub id: PageId,
    pub prd: Prd,
    pub parent: Option<PageId>,
    pub is_archived: bool,
    pub version: u64,
    /// The account that published that version.
    pub editor: String,
}

fn absent(id: &ItemId) -> Error {
    Error::not_found(format!("{id} is not in the Confluence queue")).hint("Check that it was not moved or deleted.")
}

pub(super) fn page_id(id: &ItemId) -> Result<PageId> {
    PageId::of_item(id).ok_or_else(|| absent(id))
}

pub(super) fn request<'a>(id: PageId) -> Request<'a> {
    Request::get(v2(&format!("pages/{id}")))
}

fn names(labels: &[Value]) -> Vec<String> {
    labels.iter().map(|label| text(&label["name"]).to_owned()).collect()
}

impl ConfluenceSource {
    pub(super) fn parse(&self, page: &Value) -> Result<Page> {
        let (id, version) = PageId::of(&page["id"])
            .zip(page["version"]["number"].as_u64())
            .ok_or_else(|| partial("a page came without its id or version"))?;
        let parent = PageId::of(&page["parentId"]);
        let is_archived = page["status"] != "current";
        let path = page["_links"]["webui"].as_str().filter(|path| path.starts_with('/')).map(String::from);
        let prd = Prd {
            id: id.item(),
            title: one_line(text(&page["title"]), 255),
            location: self
                .site
                .link(&format!("/wiki{}", path.unwrap_or(format!("/pages/viewpage.action?pageId={id}")))),
            role: if is_archived { PrdRole::Other } else { self.scope.role_under(parent).unwrap_or(PrdRole::Other) },
            created: time(&page["createdAt"]),
            updated: time(&page["version"]["createdAt"]),
            labels: names(list(&page["labels"]["results"])),
            assignees: vec![],
        };
        Ok(Page { id, prd, parent, is_archived, version, editor: text(&page["version"]["authorId"]).into() })
    }

    pub(super) fn page(&self, id: &ItemId) -> Result<Option<Page>> {
        let Some(id) = PageId::of_item(id).filter(|id| !self.scope.is_frame(*id)) else { return Ok(None) };
        let space = self.space()?;
        let Some(raw) = self.api.optional(&request(id).query("include-labels", true))? else {
            // Every page is missing to an account that has lost the space.
            return self.check_set_up(&[]).map(|_| None);
        };
        let mut page = self.parse(&raw)?;
        if raw["spaceId"] != space || !matches!(text(&raw["status"]), "current" | "archived") {
            return Ok(None);
        } else if raw["labels"]["meta"]["hasMore"] == true {
            page.prd.labels = self.read_labels(id)?;
        }
        Ok(match self.scope.root {
            Some(root) if !self.surely_inside(&page) && !self.is_under(id, root)? => None,
            _ => Some(page),
        })
    }

    /// An archived page may have lost its parent.
    fn surely_inside(&self, page: &Page) -> bool {
        page.parent.map_or(page.is_archived, |parent| self.scope.is_frame(parent))
    }

    pub(super) fn existing(&self, id: &ItemId) -> Result<Page> {
        self.page(id)?.ok_or_else(|| absent(id))
    }

    fn read_labels(&self, id: PageId) -> Result<Vec<String>> {
        Ok(names(&self.api.list(&Request::get(v2(&format!("pages/{id}/labels"))))?))
    }

    /// A direct read. A page that is gone or hidden is simply absent.
    pub(super) fn bulk(&self, ids: &[PageId], format: Option<&str>) -> Result<Vec<Value>> {
        let mut pages = vec![];
        for batch in ids.chunks(PAGE_SIZE) {
            let ids: Vec<_> = batch.iter().map(PageId::to_string).collect();
            let request = Request::get(v2("pages")).query("id", ids.join(","));
            pages.extend(self.api.list(&format.iter().fold(request, |request, it| request.query("body-format", it)))?);
        }
        Ok(pages)
    }

    pub(super) fn in_roles(&self, roles: &[PrdRole]) -> Result<(Vec<Prd>, Vec<Problem>)> {
        let parents: Vec<_> = roles.iter().filter_map(|role| self.scope.parent(*role)).collect();
        let pages = self.around_parents(&parents).or_else(|error| match error.kind {
            ErrorKind::NotFound => self.api.sign_in().and_then(|_| self.check_set_up(roles)).and(Err(error)),
            _ => Err(error),
        })?;
        let mut prds = vec![];
        let mut problems = vec![];
        let mut seen = HashSet::new();
        let is_child = |page: &&Value| PageId::of(&page["parentId"]).is_some_and(|parent| parents.contains(&parent));
        for raw in pages.iter().filter(is_child).filter(|page| seen.insert(text(&page["id"]))) {
            match self.parse(raw).and_then(|page| self.labelled(page)) {
                Ok(page) if page.is_archived || self.scope.is_frame(page.id) => {}
                Ok(page) => prds.push(page.prd),
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => {
                    let name = PageId::of(&raw["id"]).map_or("a Confluence page".into(), |id| id.item().to_string());
                    problems.push(Problem { name, error });
                }
            }
        }
        Ok((prds, problems))
    }

    /// A listing has no labels, so they cost a request for each page. They are read only where they can stop work.
    fn labelled(&self, mut page: Page) -> Result<Page> {
        let role = page.prd.role;
        if PrdRole::WORKING.contains(&role) && (role != PrdRole::Ticketed || self.cx.config.intake.label.is_some()) {
            page.prd.labels = self.labels.read(&page.prd, || self.read_labels(page.id))?;
        }
        Ok(page)
    }

    /// At least the children of `parents`. A small space comes whole in one request.
    fn around_parents(&self, parents: &[PageId]) -> Result<Vec<Value>> {
        let space = self.space()?;
        if !self.is_large.load(Ordering::Relaxed) {
            let first = self.api.json(&space_pages(&space).query("status", "current").query("limit", PAGE_SIZE))?;
            let pages = results(&first)?;
            let is_there = |parent: &PageId| pages.iter().any(|page| PageId::of(&page["id"]) == Some(*parent));
            match first["_links"]["next"].is_string() {
                false if parents.iter().all(is_there) => return Ok(pages.to_vec()),
                false => return Err(Error::not_found("a role's parent page is not in the Confluence space")),
                true => self.is_large.store(true, Ordering::Relaxed),
            }
        }
        let mut ids = vec![];
        for parent in parents {
            let children = self.api.list(&Request::get(v2(&format!("pages/{parent}/direct-children"))))?;
            ids.extend(
                children.iter().filter(|child| child["type"] == "page").filter_map(|child| PageId::of(&child["id"])),
            );
        }
        self.bulk(&ids, None)
    }

    /// Every page of the queue, with or without a role, archived ones too.
    pub(super) fn everything(&self) -> Result<Vec<Page>> {
        let listed =
            self.api.list(&space_pages(&self.space()?).query("status", "current,archived").query("sort", "id"))?;
        self.api.sign_in()?;
        let pages = listed.iter().map(|page| self.parse(page)).collect::<Result<Vec<_>>>()?;
        let by_id: HashMap<_, _> = pages.iter().map(|page| (page.id, page)).collect();
        let mut inside = HashSet::new();
        let mut folders = HashMap::new();
        for page in pages.iter().filter(|page| !self.scope.is_frame(page.id)) {
            let mut line =
                std::iter::successors(Some(page), |page| by_id.get(&page.parent?).copied()).take(pages.len());
            let top = line.clone().last().unwrap_or(page);
            let is_inside = match (self.scope.root, top.parent) {
                (None, _) => true,
                _ if line.any(|page| self.surely_inside(page)) => true,
                // The line goes on through something that is not a page.
                (Some(root), Some(folder)) => match folders.get(&folder) {
                    Some(known) => *known,
                    None => *folders.entry(folder).or_insert(self.is_under(top.id, root)?),
                },
                (_, None) => false,
            };
            inside.extend(is_inside.then_some(page.id));
        }
        Ok(pages.into_iter().filter(|page| inside.remove(&page.id)).collect())
    }
}

fn space_pages<'a>(space: &str) -> Request<'a> {
    Request::get(v2(&format!("spaces/{}/pages", crate::http::encode(space))))
}
