//! Following `Link` headers to the end of a list.

use std::collections::HashSet;

use serde::de::{DeserializeOwned, IgnoredAny};
use shiftwork_core::{Error, Result};

use super::{Client, Reply, Request};

const MAX_PAGES: usize = 500;

impl Client {
    /// Every entry of a list whose pages are JSON arrays.
    pub fn list<T: DeserializeOwned>(&self, request: &Request) -> Result<Vec<T>> {
        let mut entries = vec![];
        self.pages(request, |page| {
            entries.extend(self.success(page)?.json::<Vec<T>>()?);
            Ok(true)
        })?;
        Ok(entries)
    }

    /// Hands each page, whatever its status, to `more`, until there is no next one or `more` says false.
    pub fn pages(&self, first: &Request, mut more: impl FnMut(Reply) -> Result<bool>) -> Result<()> {
        let size = first.query.iter().find(|(name, _)| name == "per_page").and_then(|(_, size)| size.parse().ok());
        let mut request = first.clone();
        let mut seen = HashSet::new();
        loop {
            let mut page = self.send(&request)?;
            // An ETag covers the body alone, so a full page that was the last may have gained a successor.
            let is_full = || page.json::<Vec<IgnoredAny>>().is_ok_and(|entries| Some(entries.len()) == size);
            if request.cached && page.header("etag").is_some() && page.next_page().is_none() && is_full() {
                let beyond = self.send(&first.clone().query("page", seen.len() + 2))?;
                if !beyond.json::<Vec<IgnoredAny>>().is_ok_and(|entries| entries.is_empty()) {
                    page = self.send(&Request { afresh: true, ..request.clone() })?;
                }
            }
            let next = page.next_page().map(|next| page.url.join(next));
            let about = page.about.clone();
            let endless = |why: &str| {
                Error::failed(format!("{}'s answer to {about} {why}", self.protocol.name()))
                    .hint("Nothing was taken from the partial list. Check `api_url`, or narrow the queue.")
            };
            if !more(page)? {
                return Ok(());
            }
            let Some(next) = next else { return Ok(()) };
            let next = next.map_err(|_| endless("links to a next page that is not a URL"))?;
            if !seen.insert(next.clone()) || seen.len() >= MAX_PAGES {
                return Err(endless(&format!("does not end within {MAX_PAGES} pages")));
            }
            request = Request { target: next.into(), query: vec![], ..request };
        }
    }
}
