//! Stacks and merges: changes that are red together, people who approve, and the promises about the base.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use shiftwork_core::Config;
use shiftwork_core::config::{MergeMethod, MergeWhen};
use shiftwork_core::item::Person;
use shiftwork_core::ports::Threads;
use shiftwork_core::pull::{Feedback, FeedbackKind, MergeOutcome, NewMerge, PullRequest, PullState};
use shiftwork_engine::{Engine, MergeRequest};
use shiftwork_lease::{ItemId, Oid, PrNumber, refs};

use crate::coverage::{landing, waiver};
use crate::git::{Commit, Edits};
use crate::promises::{MOMENT, ONE_LOOK};
use crate::story::Story;
use crate::world::{Process, World};

/// Two edits that fail the checks together, unless the tree has one of `fixes`.
struct Clash {
    edits: [u32; 2],
    fixes: Edits,
}

#[derive(Default)]
pub struct Landing {
    /// The item for which an agent made each edit.
    authors: BTreeMap<u32, ItemId>,
    clashes: Vec<Clash>,
    /// The trees that passed the checks in a clean checkout, with the process that ran them.
    pub verified: BTreeSet<(u32, Edits)>,
    /// When each pull request was merged.
    merged_at: BTreeMap<PrNumber, std::time::Duration>,
    /// The last commit of the base that Shiftwork made.
    last_merge: Option<Oid>,
}

/// It draws from a generator of its own, so the other stories of a seed stay as they are.
pub fn configure(seed: u64, config: &mut Config) {
    let mut rng = Rng::with_seed(!seed);
    if rng.u8(..10) < 5 {
        config.stack.depth = rng.u32(1..=3);
    }
    if rng.u8(..10) < 4 {
        config.merge.when = MergeWhen::Approved;
        config.merge.method = rng.choice([MergeMethod::Merge, MergeMethod::Squash, MergeMethod::Rebase]).unwrap();
    }
}

pub fn is_task_branch(branch: &str) -> bool {
    branch.starts_with("task/")
}

impl World {
    pub fn has_rule(&self) -> bool {
        self.config.merge.when != MergeWhen::Never
    }

    pub fn has_stacks(&self) -> bool {
        self.config.stack.depth > 0
    }

    /// The ref that a merge of it would move.
    pub fn target_of(&self, pull: &PullRequest) -> String {
        if is_task_branch(&pull.base) { refs::head(&pull.base) } else { self.base_ref() }
    }

    /// A merge into another item's branch is not enough.
    pub fn has_landed(&self, pull: &PullRequest) -> bool {
        let is_in_base = || self.own_edits(pull).is_subset(&self.remote.at(&self.base_ref()).unwrap().tree);
        pull.state == PullState::Merged && (!is_task_branch(&pull.base) || is_in_base())
    }

    fn own_edits(&self, pull: &PullRequest) -> Edits {
        let is_own = |edit: &u32| self.landing.authors.get(edit).is_some_and(|id| refs::task_branch(id) == pull.branch);
        self.remote.commit(&pull.head).tree.iter().copied().filter(is_own).collect()
    }

    pub fn is_edit_of(&self, id: &ItemId, edit: u32) -> bool {
        self.landing.authors.get(&edit) == Some(id)
    }

    pub fn is_red(&self, tree: &Edits) -> bool {
        let is_open = |clash: &Clash| clash.edits.iter().all(|it| tree.contains(it)) && clash.fixes.is_disjoint(tree);
        self.landing.clashes.iter().any(is_open)
    }

    /// Whoever edits a red tree mends it.
    pub fn mend(&mut self, tree: &Edits, edit: u32) {
        for clash in self.landing.clashes.iter_mut().filter(|clash| clash.edits.iter().all(|it| tree.contains(it))) {
            clash.fixes.insert(edit);
        }
    }

    /// An agent adds `edit` to `tree`. It may not go with an edit of another item that it has not seen.
    pub fn record_agent_edit(&mut self, id: &ItemId, tree: &Edits, edit: u32) {
        self.mend(tree, edit);
        self.landing.authors.insert(edit, id.clone());
        if self.has_rule() && self.chance(0.1) {
            let unseen = self.landing.authors.iter().filter(|(other, by)| *by != id && !tree.contains(other));
            let unseen: Vec<_> = unseen.map(|(other, _)| *other).collect();
            let other = self.rng.choice(unseen);
            self.landing.clashes.extend(other.map(|other| Clash { edits: [edit, other], fixes: Edits::new() }));
        }
    }

    pub fn approve(&mut self, at: usize, by: Person) {
        self.add_feedback(at, by, "");
        let head = self.pull(at).head;
        let approval = self.pulls[at].stored.feedback.last_mut().unwrap();
        approval.kind = FeedbackKind::Approval;
        approval.commit = Some(head);
    }

    /// Whether an open pull request has had one, of whatever commit and from whomever.
    pub fn has_approval(&self) -> bool {
        let mut feedback = self.open_pulls().into_iter().flat_map(|at| &self.pulls[at].stored.feedback);
        feedback.any(|said| said.kind == FeedbackKind::Approval)
    }

    /// Whether a member has approved a commit that had all of `edits`.
    fn is_approved(&self, pull: &PullRequest, edits: &Edits) -> bool {
        let mut approvals = pull.feedback.iter().filter(|it| it.kind == FeedbackKind::Approval && it.author.member);
        approvals.any(|it| it.commit.as_ref().is_some_and(|commit| edits.is_subset(&self.remote.commit(commit).tree)))
    }

    /// What a person does in the calm with a pull request that awaits them. Its parent mostly comes first.
    pub fn move_pull_on(&mut self, at: usize) {
        let pull = self.pull(at);
        let is_approved = pull.feedback.iter().any(|it| it.author.member && it.commit.as_ref() == Some(&pull.head));
        let child = self.open_pulls().into_iter().find(|child| self.pulls[*child].stored.base == pull.branch);
        let has_dependant = self.items.values().any(|entry| entry.blockers.contains(&self.pulls[at].item));
        if self.has_stacks() && has_dependant && self.chance(if child.is_some() { 0.3 } else { 0.8 }) {
            // They wait for the child, or merge that into this one.
            child.into_iter().for_each(|child| self.merge(child));
        } else if self.has_rule() && !is_approved {
            self.approve(at, Person::member("member"));
        } else if !is_task_branch(&pull.base) {
            self.merge(at);
        }
    }

    pub fn record_merge(&mut self, at: usize) {
        self.end_pull(at, PullState::Merged);
        self.landing.merged_at.insert(self.pulls[at].stored.number, self.now);
    }

    /// As on a hosted forge, a pull request is closed with the branch that it targets.
    pub fn close_pulls_on(&mut self, process: u32, deleted: &str) {
        for at in self.open_pulls() {
            let pull = self.pull(at);
            if refs::head(&pull.base) != deleted {
                continue;
            }
            let machine = self.processes[&process].clone.machine;
            let opened = self.pulls[at].opened.max(self.machines[machine].troubled_until);
            let has_landed = self.own_edits(&pull).is_subset(&self.remote.at(&self.base_ref()).unwrap().tree);
            self.count(waiver::CLOSED_WITH_PARENT);
            let is_excused = has_landed || self.now < opened + ONE_LOOK;
            self.require(is_excused, format_args!("P7: #{} is closed with its parent's branch", pull.number));
            self.end_pull(at, PullState::Closed);
        }
    }

    /// The forge's part in a merge that `process` asks for.
    pub fn merge_for(&mut self, process: &Process, at: usize, head: &Oid, new: &NewMerge) -> MergeOutcome {
        let pull = self.pull(at);
        let target = self.target_of(&pull);
        let Some(onto) = self.remote.refs.get(&target).cloned() else { return MergeOutcome::Changed };
        if let Some(merged_at) = self.landing.merged_at.get(&pull.number) {
            let is_known = self.could_know(process, *merged_at, MOMENT);
            self.require(!is_known, format_args!("P15: the forge is asked to merge #{} again", pull.number));
            return MergeOutcome::Merged;
        }
        let is_hosted = !self.capabilities.derives_role;
        if pull.state != PullState::Open || pull.head != *head || (onto != new.onto && !is_hosted) {
            return MergeOutcome::Changed;
        } else if pull.conflicts {
            return MergeOutcome::Refused("it has conflicts".into());
        }
        let before = self.remote.commit(&onto).tree.clone();
        let tree = &before | &self.remote.commit(head).tree;
        self.check_rule(process, at, &(&tree - &before));
        self.check_verified(process, &onto, new, &tree);
        let parents = [onto].into_iter().chain((new.method == MergeMethod::Merge).then(|| head.clone())).collect();
        let commit = self.add_commit(Commit { parents, tree, ..Commit::default() });
        self.record_merge(at);
        self.pulls[at].stored.merge_commit = Some(commit.clone());
        self.remote.refs.insert(target, commit.clone());
        self.landing.last_merge = Some(commit);
        self.check_remote_keeps_work();
        MergeOutcome::Merged
    }

    /// `gained` is what the base gets.
    fn check_rule(&mut self, process: &Process, at: usize, gained: &Edits) {
        let pull = self.pull(at);
        let (id, number) = (self.pulls[at].item.clone(), pull.number);
        let is_by_hand = process.machine + 1 == self.machines.len();
        self.count(if is_by_hand { landing::BY_HAND } else { landing::BY_RULE });
        if self.items[&id].blockers.iter().any(|blocker| self.pulls[at].parents.contains(blocker)) {
            self.count(landing::CHAIN);
        }
        let is_open = |said: &&Feedback| {
            let since = said.at.duration_since(self.time_at(Default::default())).unsigned_abs();
            let is_approval = |later: &&Feedback| later.kind == FeedbackKind::Approval;
            let mut approvals = pull.feedback.iter().filter(is_approval);
            said.body == crate::people::REQUEST
                && !approvals.any(|later| later.author == said.author && later.at >= said.at)
                // Comments that one round takes up share a reply, which is addressed to the last of them.
                && !pull.feedback.iter().any(|later| later.at >= said.at && self.record.answered.contains(&later.id))
                && self.could_know(process, since, MOMENT)
        };
        let is_unanswered = pull.feedback.iter().any(|said| is_open(&said));
        let is_stopped = !is_by_hand && self.is_stop_known(process, &id, MOMENT);
        let is_foreign =
            |edit: &u32| self.landing.authors.get(edit).is_some_and(|by| *by != id && !self.was_merged_into_parent(by));
        let brings_another = gained.iter().any(is_foreign);
        self.require(self.has_rule() || is_by_hand, format_args!("P14: #{number} is merged with no rule"));
        self.require(self.is_approved(&pull, gained), format_args!("P14: #{number} is merged with no approval of it"));
        self.require(!is_task_branch(&pull.base), format_args!("P14: #{number} is merged into another's branch"));
        self.require(!brings_another, format_args!("P14: #{number} brings another item's change along"));
        self.require(!is_unanswered, format_args!("P14: #{number} is merged with a request unanswered"));
        self.require(!is_stopped, format_args!("P14: #{number} is merged although a person stopped its item"));
    }

    fn was_merged_into_parent(&self, id: &ItemId) -> bool {
        self.pulls_of(id).any(|pull| pull.state == PullState::Merged && is_task_branch(&pull.base))
    }

    fn check_verified(&mut self, process: &Process, onto: &Oid, new: &NewMerge, tree: &Edits) {
        if *onto == new.onto {
            let is_verified = self.landing.verified.contains(&(process.id, tree.clone()));
            return self.require(is_verified, "P15: the base gets a tree that the merging process did not verify");
        }
        // A hosted forge cannot be told to merge onto one commit only.
        self.count(waiver::BASE_MOVED);
        let is_just_now = !self.could_know(process, self.remote.commit(onto).made, MOMENT);
        let is_by_person = self.landing.last_merge.as_ref() != Some(onto);
        let is_late = self.record.write_is_late || self.is_deposed_from_turn(process);
        self.require(is_just_now && (is_by_person || is_late), "P15: the base gets a tree that nobody verified");
    }

    /// At rest, a pull request has no edit of another item that its base lacks.
    pub fn check_own_diffs(&mut self) {
        for at in self.open_pulls() {
            let (pull, id) = (self.pull(at), self.pulls[at].item.clone());
            let Some(base) = self.remote.at(&self.target_of(&pull)) else { continue };
            let mut shown = self.remote.commit(&pull.head).tree.difference(&base.tree);
            let is_foreign = |by: &ItemId| *by != id && !self.was_merged_into_parent(by);
            let other = shown.find_map(|edit| self.landing.authors.get(edit).filter(|by| is_foreign(by))).cloned();
            // One whose parent has no pull request waits as it is.
            let is_waiting = |parent: &ItemId| !self.pulls_of(parent).any(|it| it.state != PullState::Closed);
            let is_fine = other.is_none() || self.pulls[at].parents.iter().any(is_waiting);
            self.require(is_fine, format_args!("P14: #{} shows the change of {other:?}", pull.number));
        }
    }
}

impl Story<'_> {
    /// `review merge --approved`, while the fleet works.
    pub fn merge_by_hand(&self, person: &Engine) {
        let method = self.simulation.world().config.merge.method;
        self.simulation.world().log("PERSON runs review merge --approved");
        let request = MergeRequest { numbers: vec![], method, force: false, by: "member".into(), head: None };
        // Only the threads of one job keep out of each other's locks.
        self.simulation.turns.scope(&mut |spawn| {
            spawn(Box::new(|| {
                let results = person.merge_pulls(&request, |it| self.simulation.world().log(format_args!("{it:?}")));
                self.simulation.world().require(results.is_ok(), format_args!("`review merge` gave up: {results:?}"));
            }));
        });
    }
}
