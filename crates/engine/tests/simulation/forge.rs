//! The forge, whose pull requests follow their branches.

use std::time::Duration;

use shiftwork_core::Result;
use shiftwork_core::item::Person;
use shiftwork_core::ports::Forge;
use shiftwork_core::pull::{
    Check, CheckState, Feedback, FeedbackKind, MergeOutcome, NewMerge, NewPull, OpenPull, PullRequest, PullState,
};
use shiftwork_lease::{Held, ItemId, Oid, PrNumber, refs};

use crate::agent::Difficulty;
use crate::colleagues::is_theirs;
use crate::coverage::{landing, stop, team};
use crate::vendor::{Write, us};
use crate::world::{Process, World};

pub struct Pull {
    pub item: ItemId,
    pub stored: PullRequest,
    /// Edits on the base that conflict with it.
    pub clashes: Vec<u32>,
    /// A late write opened it after the real one was merged.
    is_repeat: bool,
    pub opened: Duration,
    /// The items whose branches it has targeted.
    pub parents: Vec<ItemId>,
}

impl World {
    pub fn pull(&self, at: usize) -> PullRequest {
        let Pull { item, stored, clashes, .. } = &self.pulls[at];
        let head = match self.remote.refs.get(&refs::head(&stored.branch)) {
            Some(tip) if stored.state == PullState::Open => tip.clone(),
            _ => stored.head.clone(),
        };
        let tree = &self.remote.commit(&head).tree;
        let base = &self.remote.at(&self.base_ref()).unwrap().tree;
        let red = self.items[item].difficulty == Difficulty::Red && !tree.is_subset(base);
        let tries = self.obstacles.reruns.iter().filter(|rerun| **rerun == head).count();
        let state = if red || self.is_flaky(&head) { CheckState::Failed } else { CheckState::Passed };
        let target = self.remote.at(&self.target_of(stored)).map_or(base, |target| &target.tree);
        PullRequest {
            conflicts: stored.state == PullState::Open
                && clashes.iter().any(|edit| target.contains(edit) && !tree.contains(edit)),
            checks: vec![Check { id: format!("{head} {tries}"), name: "ci".into(), state, required: false, url: None }],
            head,
            ..stored.clone()
        }
    }

    pub fn new_pull(&self, number: PrNumber, head: Oid, (branch, base): (String, String)) -> PullRequest {
        PullRequest {
            number,
            url: None,
            title: String::new(),
            body: String::new(),
            state: PullState::Open,
            author: us(),
            branch,
            base,
            head,
            conflicts: false,
            behind: false,
            queued: false,
            draft: false,
            needs_approval: false,
            merge_commit: None,
            checks: vec![],
            feedback: vec![],
            created: self.time(),
            updated: self.time(),
        }
    }

    /// The place of a pull request that is about to be written to.
    fn own_pull(&mut self, number: PrNumber) -> Option<usize> {
        self.require(!is_theirs(number), format_args!("P12: a colleague's pull request #{number} is written to"));
        (!is_theirs(number)).then(|| index(number))
    }

    pub fn pulls_of<'w>(&'w self, id: &'w ItemId) -> impl Iterator<Item = &'w PullRequest> {
        self.pulls.iter().filter(move |pull| pull.item == *id && !pull.is_repeat).map(|pull| &pull.stored)
    }

    pub fn add_feedback(&mut self, at: usize, author: Person, body: &str) {
        let now = self.time();
        let feedback = Feedback {
            id: self.next().to_string(),
            kind: FeedbackKind::Comment,
            author,
            body: body.into(),
            path: None,
            line: None,
            thread: None,
            resolved: false,
            commit: None,
            at: now,
        };
        self.pulls[at].stored.feedback.push(feedback);
        self.pulls[at].stored.updated = now;
    }

    pub fn end_pull(&mut self, at: usize, state: PullState) {
        self.pulls[at].stored = PullRequest { state, updated: self.time(), ..self.pull(at) };
    }

    fn newest_from(&self, branch: &str) -> Option<PullRequest> {
        self.pulls.iter().rposition(|pull| pull.stored.branch == branch).map(|at| self.pull(at))
    }
}

fn index(number: PrNumber) -> usize {
    number.0 as usize - 1
}

impl Forge for Process {
    fn is_hosted(&self) -> bool {
        !self.capabilities.derives_role
    }

    fn find(&self, branch: &str) -> Result<Option<PullRequest>> {
        self.request(|world| world.newest_from(branch))
    }

    fn snapshot(&self, number: PrNumber) -> Result<Option<PullRequest>> {
        self.read_cached(|world| match world.theirs.iter().find(|it| it.pull.number == number) {
            Some(theirs) => Some(theirs.pull.clone()),
            None => Some(world.pull(index(number))),
        })
    }

    fn open_pulls(&self) -> Result<Vec<OpenPull>> {
        if self.is_hosted() { self.request(World::all_open_pulls) } else { Ok(vec![]) }
    }

    fn open(&self, held: &Held, new: &NewPull) -> Result<PullRequest> {
        let opened = self.write(held, held.id(), Write::Pull, |world| {
            if let Some(open) = world.newest_from(&new.branch).filter(|pull| pull.state == PullState::Open) {
                return Some(open);
            }
            let head = world.remote.refs.get(&refs::head(&new.branch))?.clone();
            world.remote.refs.get(&refs::head(&new.base))?;
            let is_repeat = world.check_pull(held.id());
            let NewPull { title, body, branch, base, .. } = new.clone();
            let number = PrNumber(world.pulls.len() as u64 + 1);
            let stored = PullRequest { title, body, ..world.new_pull(number, head, (branch, base)) };
            let parents = Vec::from_iter(world.config.item_of_branch(&stored.base));
            if !parents.is_empty() {
                world.count(landing::STACKED);
            }
            let (item, opened) = (held.id().clone(), world.now);
            world.pulls.push(Pull { item, stored, clashes: vec![], is_repeat, opened, parents });
            world.newest_from(&new.branch)
        })?;
        opened.ok_or_else(|| shiftwork_core::Error::failed("there is no such branch"))
    }

    fn edit(&self, held: &Held, number: PrNumber, title: &str, body: &str) -> Result<()> {
        self.write(held, held.id(), Write::Body, |world| {
            let Some(at) = world.own_pull(number) else { return };
            let pull = &mut world.pulls[at].stored;
            pull.title = title.into();
            pull.body = body.into();
        })
    }

    fn retarget(&self, held: &Held, number: PrNumber, base: &str, _: &Oid) -> Result<()> {
        self.write(held, held.id(), Write::Body, |world| {
            let exists = world.remote.refs.contains_key(&refs::head(base));
            if let Some(at) = world.own_pull(number).filter(|at| world.pulls[*at].stored.state == PullState::Open) {
                exists.then_some(()).ok_or_else(|| shiftwork_core::Error::failed("there is no such branch"))?;
                world.pulls[at].parents.extend(world.config.item_of_branch(base));
                world.pulls[at].stored.base = base.into();
            }
            Ok(())
        })?
    }

    fn merge(&self, held: &Held, pull: &PullRequest, merge: &NewMerge) -> Result<MergeOutcome> {
        self.write(held, held.id(), Write::Merge, |world| match world.own_pull(pull.number) {
            Some(at) => world.merge_for(self, at, &pull.head, merge),
            None => MergeOutcome::Changed,
        })
    }

    fn close(&self, held: &Held, number: PrNumber) -> Result<()> {
        self.write(held, held.id(), Write::Body, |world| {
            if let Some(at) = world.own_pull(number).filter(|at| world.pulls[*at].stored.state == PullState::Open) {
                world.count(team::CLOSED_PULL);
                world.require(
                    world.items[held.id()].was_withdrawn,
                    format_args!("P7: #{number} is closed for no reason"),
                );
                world.end_pull(at, PullState::Closed);
            }
        })
    }

    fn check_log(&self, _: &PullRequest, _: &Check) -> Result<String> {
        self.request(|_| "a test failed".into())
    }

    fn can_rerun(&self) -> bool {
        self.is_hosted()
    }

    fn rerun(&self, held: &Held, pull: &PullRequest, _: &[Check]) -> Result<bool> {
        self.write(held, held.id(), Write::Rerun, |world| {
            world.count(stop::RERUN);
            let is_first = !world.obstacles.reruns.contains(&pull.head) || world.items[held.id()].was_withdrawn;
            world.require(is_first, format_args!("P6: the checks of {} are started a third time", pull.head));
            world.obstacles.reruns.push(pull.head.clone());
            if world.chance(0.7) {
                world.obstacles.green.push(pull.head.clone());
            }
            true
        })
    }

    fn reply(&self, held: &Held, number: PrNumber, to: Option<&Feedback>, text: &str) -> Result<()> {
        // A reminder is posted under an operation lease.
        let id = self.world().pulls.get(index(number)).map_or(held.id().clone(), |pull| pull.item.clone());
        self.write(held, &id, Write::Reply, |world| {
            let Some(at) = world.own_pull(number) else { return };
            world.check_reply(&id, &world.pull(at), to, text);
            world.add_feedback(at, us(), text);
        })
    }
}
