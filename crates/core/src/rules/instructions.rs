//! What people have told the agent through the item: its text, their comments, and `tell`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use jiff::Timestamp;

use super::address::{self, Addressee, Prose};
use super::approval::Reviews;
use super::{Fact, Facts, Policy, notes};
use crate::config::RespondTo;
use crate::item::{Comment, History, Item};
use crate::pattern::Regex;
use crate::pull::PullRequest;
use crate::text::fingerprint;

static TICKED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^([\s>]*(?:[-*+]|\d+[.)])\s+)\[[xX]\]").unwrap());

#[derive(Debug, Clone, PartialEq)]
pub struct Instruction {
    /// It changes with what is said.
    pub id: String,
    pub said: Said,
    /// Set where more may follow, as in a series of comments.
    pub at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Said {
    /// The item's own text is new.
    Edit,
    Words {
        by: String,
        text: String,
    },
}

/// Names the item's title and body. Ticking a box, and a tracker's own reflowing of white space, leave it as it is.
pub fn text_id(item: &Item) -> String {
    let body = TICKED.replace_all(&item.body, "$1[ ]");
    fingerprint(item.title.split_whitespace().chain([""]).chain(body.split_whitespace()))
}

fn comment_id(comment: &Comment) -> String {
    let body = TICKED.replace_all(&comment.body, "$1[ ]");
    fingerprint([comment.id.as_str()].into_iter().chain(body.split_whitespace()))
}

/// The ids of everything that a prompt made from `facts` holds.
pub fn all(facts: &Facts, policy: &Policy<'_>) -> Result<BTreeSet<String>, Fact> {
    let mut ids = BTreeSet::from_iter(facts.item.as_ref().map(text_id));
    if policy.capabilities.takes_comments {
        ids.extend(notes::trusted_comments(facts.history()?, policy).map(comment_id));
    }
    ids.extend(facts.told()?.iter().map(|told| told.id.clone()));
    Ok(ids)
}

/// What an agent that had `heard` must still get before its work is published. The item's text has passed the trust
/// gate.
pub fn since(heard: &BTreeSet<String>, facts: &Facts, policy: &Policy<'_>) -> Result<Vec<Instruction>, Fact> {
    let mut all = gather(facts, policy, &|_, addressee| addressee != Addressee::Other)?;
    all.retain(|instruction| !heard.contains(&instruction.id));
    Ok(all)
}

/// What calls for a round on `pull`.
pub fn for_round(facts: &Facts, policy: &Policy<'_>, pull: &PullRequest) -> Result<Vec<Instruction>, Fact> {
    let (Some(summary), Some(item)) = (facts.summary(), &facts.item) else { return Ok(vec![]) };
    let reviews = Reviews::of(pull, policy);
    let needs_mention = policy.config.review.respond_to == RespondTo::Mentions;
    let calls = |comment: &Comment, addressee| match addressee {
        Addressee::Us => true,
        _ if needs_mention || addressee == Addressee::Other => false,
        Addressee::Anyone if !reviews.has_approved(&comment.author) => true,
        _ => policy.answers_requests && Prose::of(&comment.body).asks_for_something(),
    };
    let mut all = gather(facts, policy, &calls)?;
    if summary.heard.is_empty() {
        // A ledger that does not list them, such as one of version 1, tells by when its last run began.
        let mut starts = summary.writing_runs().map(|run| Some(run.started));
        let began = starts.rfind(|started| *started <= summary.delivered_at).unwrap_or(summary.delivered_at);
        let was_edited = summary.revision.is_some()
            && !summary.has_text(item)
            && facts.history()?.edits.last().is_none_or(|edit| Some(edit.at) > began);
        all.retain(|instruction| match instruction.said {
            Said::Edit => was_edited,
            Said::Words { .. } => instruction.at.is_none_or(|at| began.is_some_and(|began| at > began)),
        });
    }
    all.retain(|instruction| !summary.heard.contains(&instruction.id));
    let is_doubted = policy.capabilities.takes_comments && !is_text_trusted(facts, policy)?;
    all.retain(|instruction| !(is_doubted && instruction.said == Said::Edit));
    Ok(all)
}

/// Whether nobody untrusted has changed the text since the ledger took account of it.
fn is_text_trusted(facts: &Facts, policy: &Policy<'_>) -> Result<bool, Fact> {
    Ok(super::gates::untrusted(facts, policy, super::Start::Feedback)?.is_none())
}

/// Whether a holder may give the agent the text of `facts`. `before` is the history that it claimed the item with,
/// which needs no clock to tell the new edits by.
pub fn may_follow_edit(facts: &Facts, policy: &Policy<'_>, before: Option<&History>) -> Result<bool, Fact> {
    if policy.capabilities.in_repository {
        return Ok(true);
    }
    let mut new = facts.history()?.edits.iter().filter(|edit| before.is_none_or(|before| !before.edits.contains(edit)));
    Ok(new.all(|edit| policy.trusts(&edit.by)) && is_text_trusted(facts, policy)?)
}

/// Whether someone has used `tell` since the agent last ran.
pub(super) fn is_told_anew(facts: &Facts) -> Result<bool, Fact> {
    Ok(facts.told()?.iter().any(|told| facts.summary().is_none_or(|summary| !summary.told.contains(&told.id))))
}

/// The text, the comments that `calls` picks among those that say something, and what was told.
fn gather(
    facts: &Facts,
    policy: &Policy<'_>,
    calls: &dyn Fn(&Comment, Addressee) -> bool,
) -> Result<Vec<Instruction>, Fact> {
    let history = policy.capabilities.takes_comments.then(|| facts.history()).transpose()?;
    let edited_at = history.and_then(|history| history.edits.last()).map(|edit| edit.at);
    let text = facts.item.as_ref().map(|item| Instruction { id: text_id(item), said: Said::Edit, at: edited_at });
    let mut all = Vec::from_iter(text);
    if let Some(history) = history {
        let own_names = address::own_names(history.comments.iter().map(|comment| &comment.author), policy);
        for comment in notes::trusted_comments(history, policy) {
            let prose = Prose::of(&comment.body);
            let addressee = prose.addressee(&own_names);
            if !prose.is_courtesy() && (addressee == Addressee::Us || !comment.author.bot) && calls(comment, addressee)
            {
                let said = Said::Words { by: comment.author.name.clone(), text: comment.body.clone() };
                all.push(Instruction { id: comment_id(comment), said, at: Some(comment.last_written()) });
            }
        }
    }
    all.extend(facts.told()?.iter().map(|told| Instruction {
        id: told.id.clone(),
        said: Said::Words { by: told.by.clone(), text: told.text.clone() },
        at: None,
    }));
    Ok(all)
}
