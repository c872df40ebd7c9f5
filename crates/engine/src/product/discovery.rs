//! `research`, `project-ideation` and `exploratory-qa`: jobs that read the project and file something new, once.

use serde::Serialize;
use shiftwork_core::item::{Item, NewItem};
use shiftwork_core::job::Job;
use shiftwork_core::plan::discovery::{
    FINDING_MARKER, IDEA_MARKER, Ideas, MAX_LISTED, QaFinding, QaFindings, Research, is_marked, key_after,
};
use shiftwork_core::prd::{NewPrd, Prd, PrdRole};
use shiftwork_core::prompt::{self, Context};
use shiftwork_core::role::Role;
use shiftwork_core::rules::{Blockers, Facts, Start, Verdict, Wait, scope};
use shiftwork_core::text::{fingerprint, one_line};
use shiftwork_core::{Error, Result, wording};
use shiftwork_lease::{ClaimRequest, ItemId, Phase};

use super::ask_until_valid;
use super::tickets::{file_item, recorded_tickets};
use crate::claim::{Claim, ClaimOptions, Flow, LockedItem};
use crate::operation::subject;
use crate::survey::{Judged, Survey};
use crate::{Engine, Outcome};

/// What to write a PRD about.
#[derive(Debug, Clone)]
pub struct Request {
    pub text: String,
    pub ready: bool,
    /// A PRD that holds it is reused.
    pub marker: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Filed {
    pub id: ItemId,
    pub title: String,
    pub location: String,
    pub role: String,
    /// It was there already.
    pub reused: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Discovery {
    pub filed: Vec<Filed>,
    /// Why nothing, or not everything, was done.
    pub skipped: Option<String>,
    pub errors: Vec<String>,
}

impl Filed {
    fn prd(prd: Prd, reused: bool) -> Self {
        Self { id: prd.id, title: prd.title, location: prd.location, role: prd.role.to_string(), reused }
    }

    fn item(item: Item, reused: bool) -> Self {
        Self { id: item.id, title: item.title, location: item.location, role: item.role.as_str().into(), reused }
    }
}

impl Engine {
    pub fn research(&self, request: &Request) -> Result<Discovery> {
        let source = self.source()?;
        let survey = self.look()?;
        source.preflight(&[if request.ready { PrdRole::Ready } else { PrdRole::Draft }])?;
        let existing = || -> Result<Option<Filed>> {
            let Some(marker) = &request.marker else { return Ok(None) };
            source.refresh()?;
            for prd in source.find(marker)? {
                let document = source.document(&prd)?;
                if document.cut_short.is_some() || is_marked(&document.markdown, marker) {
                    return Ok(Some(Filed::prd(prd, true)));
                }
            }
            Ok(None)
        };
        if let Some(filed) = existing()? {
            return Ok(Discovery { filed: vec![filed], ..Discovery::default() });
        }
        let key = format!(
            "research-{}",
            &fingerprint([request.marker.as_ref().unwrap_or(&request.text).to_lowercase()])[..10]
        );
        survey.run_discovery_job(Job::Research, &key, &request.text, |claim| {
            // Whoever held the lease before may have got as far as the create.
            if let Some(filed) = existing()? {
                return Ok(vec![filed]);
            }
            let research = ask_until_valid(claim, Job::Research, |_| {}, |research: &Research| Ok(research.faults()))?;
            let markdown = self.settings.secrets.redact(&wording::prd_text(&research, request.marker.as_deref()));
            let new = NewPrd { title: claim.sanitize(&research.title), markdown, ready: request.ready };
            Ok(vec![Filed::prd(source.create(claim.held.confirm()?, &new)?, false)])
        })
    }

    pub fn ideate(&self, ready: bool, max_prds: usize) -> Result<Discovery> {
        let source = self.source()?;
        let survey = self.look()?;
        source.preflight(&[if ready { PrdRole::Ready } else { PrdRole::Draft }])?;
        source.refresh()?;
        let mut known = vec![];
        let mut shown = vec![];
        for prd in source.find(IDEA_MARKER)? {
            let key = key_after(&source.document(&prd)?.markdown, IDEA_MARKER).unwrap_or_default();
            let state = if prd.role == PrdRole::Other { "closed or set aside" } else { prd.role.as_str() };
            shown.push(prompt::data(&format!("key {key}, {state}"), &one_line(&prd.title, 200)));
            known.push(key);
        }
        let waiting = source.list(&[PrdRole::Ready, PrdRole::InReview, PrdRole::Blocked])?.0.len();
        let mut chosen = vec![];
        let mut discovery =
            survey.run_discovery_job(Job::Ideate, &format!("ideate-{}", self.settings.repo), "", |claim| {
                let brief = |context: &mut Context| {
                    (context.existing, context.max_listed) = (shown.clone(), max_prds.clamp(3, MAX_LISTED))
                };
                for idea in ask_until_valid(claim, Job::Ideate, brief, |ideas: &Ideas| Ok(ideas.faults()))?
                    .ideas
                    .unwrap_or_default()
                {
                    if !known.contains(&idea.key.to_lowercase()) && chosen.len() < max_prds {
                        known.push(idea.key.to_lowercase());
                        chosen.push(idea);
                    }
                }
                Ok(vec![])
            })?;
        if ready && waiting > 0 && !chosen.is_empty() {
            discovery.skipped = Some(format!("what is new stays a draft, because other PRDs are waiting ({waiting})"));
        }
        for idea in chosen {
            let marker = Some(format!("{IDEA_MARKER}{}", idea.key.to_lowercase()));
            match self.research(&Request { text: wording::idea_request(&idea), ready: ready && waiting == 0, marker }) {
                Ok(found) => {
                    discovery.filed.extend(found.filed);
                    discovery.skipped = found.skipped.or(discovery.skipped);
                }
                Err(error) => discovery.errors.push(wording::about(&idea.key, &error.to_string())),
            }
        }
        Ok(discovery)
    }

    pub fn explore(&self, ready: bool) -> Result<Discovery> {
        if self.config().qa.start.is_none() {
            return Err(Error::misconfigured("this project does not say how to run itself")
                .hint("Set qa.start, and qa.instructions, in shiftwork.toml."));
        }
        let survey = self.look()?;
        survey.preflight()?;
        let mut errors = vec![];
        let discovery =
            survey.run_discovery_job(Job::Explore, &format!("explore-{}", self.settings.repo), "", |claim| {
                let open = self.ports.tracker.list(&Role::WORKING)?.items.into_iter();
                let mut known: Vec<_> = open
                    .filter_map(|item| Some((key_after(&item.body, FINDING_MARKER)?, item.id, item.title)))
                    .collect();
                known.extend(recorded_tickets(claim)?.into_iter().map(|ticket| (ticket.key, ticket.id, ticket.title)));
                known.sort();
                known.dedup_by(|a, b| a.0 == b.0);
                let shown: Vec<_> = known
                    .iter()
                    .map(|(key, _, title)| prompt::data(&format!("key {key}"), &one_line(title, 200)))
                    .collect();
                let brief =
                    |context: &mut Context| (context.existing, context.max_listed) = (shown.clone(), MAX_LISTED);
                let mut filed = vec![];
                for finding in ask_until_valid(claim, Job::Explore, brief, |found: &QaFindings| Ok(found.faults()))?
                    .findings
                    .unwrap_or_default()
                {
                    let result = match known.iter().find(|(key, ..)| key.eq_ignore_ascii_case(&finding.key)) {
                        Some((_, id, _)) => {
                            self.ports.tracker.get(id).map(|item| item.map(|item| Filed::item(item, true)))
                        }
                        None => file_finding(claim, &finding, ready).map(Some),
                    };
                    result.map_or_else(
                        |error| errors.push(wording::about(&finding.key, &error.to_string())),
                        |one| filed.extend(one),
                    );
                }
                Ok(filed)
            })?;
        Ok(Discovery { errors, ..discovery })
    }
}

fn file_finding(claim: &Claim<'_>, finding: &QaFinding, ready: bool) -> Result<Filed> {
    let repos = claim.survey.policy().repos;
    let key = finding.key.to_lowercase();
    let mut new = claim.engine.opted_in()?;
    new.labels.extend((repos.known.len() > 1).then(|| scope::label(&repos.ours)));
    let identity = fingerprint(["explore", &repos.ours.to_lowercase(), &key]);
    let reused = claim.engine.ports.tracker.find(&identity)?.is_some();
    let new = NewItem {
        key: Some(identity),
        title: finding.title.trim().into(),
        body: wording::finding_body(finding),
        ready,
        priority: finding.priority.parse().ok(),
        kind: Some(finding.kind.as_str().into()),
        ..new
    };
    Ok(Filed::item(file_item(claim, &key, None, &new)?, reused))
}

impl Survey<'_> {
    /// Runs `procedure` under the operation lease `key` of `job`, whose archive keeps its spend.
    fn run_discovery_job(
        &self,
        job: Job,
        key: &str,
        request: &str,
        procedure: impl FnOnce(&Claim<'_>) -> Flow<Vec<Filed>>,
    ) -> Result<Discovery> {
        let engine = self.engine;
        let subject = subject(job.as_str(), key)?;
        let skipped = |reason: String| Ok(Discovery { skipped: Some(reason), ..Discovery::default() });
        let agent = match engine.fleet()?.agent_for(None, job, engine.config()) {
            Ok(agent) => agent,
            Err(hold) => return skipped(wording::hold_reason(&hold)),
        };
        if engine.settings.dry_run {
            return skipped(format!("this is a dry run, and the {job} job would start"));
        }
        engine.ports.agent.preflight(agent.as_deref(), job)?;
        let tree = engine.lock(&subject)?;
        let item = Item {
            body: request.into(),
            location: "the request".into(),
            ..Item::new(subject.id().clone(), "Request", Role::Ready)
        };
        let mut candidate = self.candidate(subject.id(), Some(item), engine.ports.leases.get(&subject)?, true);
        let history = Some(Default::default());
        let blockers = Some(Blockers::default());
        candidate.facts = Facts { subject, history, blockers, ..candidate.facts };
        let judged = Judged { facts: candidate.facts, record: candidate.record, verdict: Verdict::Wait(Wait::Taken) };
        // An earlier holder that died while it archived has left nothing to finish.
        let phase = if judged.facts.phase() == Some(Phase::Closing) { Phase::Closing } else { Phase::Working };
        let mut filed = vec![];
        let opening = ClaimOptions { start: Some(Start::Freed), ..ClaimOptions::new(ClaimRequest::new(phase)) };
        let result = LockedItem { survey: self, judged: &judged, tree: &*tree }.hold(opening, |claim| {
            claim.accept_resumption();
            filed = procedure(claim)?;
            Ok(claim.archive(&[]).map(|()| Outcome::Archived)?)
        });
        engine.report(crate::Progress::Ended { id: &judged.facts.id, result: &result });
        match result? {
            Outcome::Archived => Ok(Discovery { filed, ..Discovery::default() }),
            Outcome::Interrupted => {
                Err(Error::failed(format!("the {job} job was interrupted")).hint("Run the command again."))
            }
            other => skipped(other.to_string()),
        }
    }
}
