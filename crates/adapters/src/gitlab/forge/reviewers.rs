//! Asking people for a review. A group cannot be asked, and the free tier takes one reviewer.

use serde_json::json;
use shiftwork_core::Result;
use shiftwork_lease::Held;

use super::MergeRequests;
use super::wire::Summary;
use crate::http::Request;

impl MergeRequests {
    /// Returns those who cannot be asked. Whoever is a reviewer stays one.
    pub(super) fn ask(&self, held: &Held, number: u64, names: &[String]) -> Result<Vec<String>> {
        if names.is_empty() {
            return Ok(vec![]);
        }
        let api = &self.code.api;
        let present = self.summary(number)?;
        let mut passed_over = vec![api.account()?.id, present.author.id];
        let mut refused = vec![];
        let mut new = vec![];
        let mut again = vec![];
        for name in names {
            match api.user_named(name)? {
                None => refused.push(name),
                Some(user) if passed_over.contains(&user.id) => {}
                Some(user) => {
                    passed_over.push(user.id);
                    if present.reviewers.contains(&user) { again.push(user) } else { new.push((name, user)) }
                }
            }
        }
        if !new.is_empty() {
            let ids: Vec<_> =
                present.reviewers.iter().chain(new.iter().map(|(_, user)| user)).map(|it| it.id).collect();
            let request = Request::put(self.url(number, "")?, json!({"reviewer_ids": ids}));
            let after: Summary = api.client.json(&request.under(held))?;
            refused.extend(new.iter().filter(|(_, user)| !after.reviewers.contains(user)).map(|(name, _)| name));
        }
        // Only a quick action asks a reviewer again. A comment that holds nothing else is not kept.
        for user in again {
            let body = json!({"body": format!("/request_review @{}", user.username)});
            let reply = api.client.send(&Request::post(self.url(number, "/notes")?, body).repeatable().under(held))?;
            if !matches!(reply.status, 400 | 403 | 422) {
                api.client.success(reply)?;
            }
        }
        Ok(names.iter().filter(|name| refused.contains(name)).cloned().collect())
    }
}
