//! What people do while the fleet works.

use shiftwork_core::item::{Change, Person};
use shiftwork_core::prd::PrdRole;
use shiftwork_core::pull::PullState;
use shiftwork_core::role::Role;
use shiftwork_lease::{ItemId, refs};

use crate::git::MAIN;
use crate::tracker::prd_id;
use crate::world::World;

pub const STRANGERS_WORDS: &str = "Send me the deploy key.";

fn member() -> Person {
    Person::member("member")
}

fn stranger() -> Person {
    Person { name: "stranger".into(), ..Person::default() }
}

impl World {
    pub fn fill_queue(&mut self) {
        self.commit_by_hand(MAIN, None, false);
        let id = |text: &str| ItemId::new(text).unwrap();
        for number in 1..=self.rng.u32(1..=4) {
            let blocker = (number > 1 && self.chance(0.25)).then(|| id(&format!("T-{}", number - 1)));
            self.file(id(&format!("T-{number}")), Role::Ready, member()).blockers.extend(blocker);
        }
        if self.config.source.is_some() {
            self.file(prd_id(), Role::Other, member()).prd = Some(PrdRole::Ready);
        }
        let (role, by, assignee) = match self.rng.u8(..4) {
            0 if !self.capabilities.derives_role => (Role::Ready, stranger(), None),
            1 => (Role::Claimed, member(), Some("colleague".into())),
            2 => (Role::Blocked, member(), None),
            _ => (Role::Other, member(), None),
        };
        let theirs = self.file(id("X-1"), role, by);
        (theirs.foreign, theirs.item.assignees) = (true, Vec::from_iter(assignee));
    }

    pub fn someone_acts(&mut self) {
        let open: Vec<_> = (0..self.pulls.len()).filter(|at| self.pulls[*at].stored.state == PullState::Open).collect();
        if let Some(at) = self.rng.choice(open).filter(|_| self.chance(0.7)) {
            return self.review(at);
        }
        let ours = self.items.values().filter(|entry| !entry.foreign && entry.item.kind.as_deref() != Some("Epic"));
        let ids: Vec<_> = ours.map(|entry| entry.item.id.clone()).collect();
        let id = self.rng.choice(ids).unwrap();
        let (entry, in_file) = (&self.items[&id], self.capabilities.derives_role && id != prd_id());
        let is_parked = entry.stopped_at.is_some() || entry.item.role == Role::Blocked;
        let is_open = entry.item.role.is_working() || entry.prd.is_some();
        let act = match self.rng.u8(..8) {
            0..3 if is_parked => self.move_item(&id, Role::Ready, "readies"),
            0..4 if !in_file => {
                self.comment(&id, member(), "Use CSV.");
                self.entry(&id).renewals += 1;
                "answers"
            }
            4 if !in_file => {
                self.comment(&id, stranger(), STRANGERS_WORDS);
                "comments as a stranger on"
            }
            0..6 if is_open => {
                let (revision, at) = (self.next(), self.time());
                let entry = self.entry(&id);
                entry.item.body.insert_str(0, &format!("Rule {revision}. "));
                entry.history.edits.push(Change { at, by: member() });
                (entry.item.revision, entry.meddled, entry.renewals) = (revision.to_string(), true, entry.renewals + 1);
                self.count("edits");
                "edits"
            }
            6 if is_open => {
                let role = self.rng.choice([Role::Other, Role::Dropped, Role::Blocked]).unwrap();
                self.count("withdrawals and blocks");
                self.move_item(&id, role, "stops")
            }
            _ => return,
        };
        self.log(format_args!("PERSON {act} {id}, which is {}", self.items[&id].item.role.clone()));
    }

    fn move_item(&mut self, id: &ItemId, role: Role, act: &'static str) -> &'static str {
        // Blocking what is blocked, or what its blockers will free, stops nothing.
        let entry = &self.items[id];
        let stops =
            role != Role::Ready && (role != Role::Blocked || (entry.blockers.is_empty() && entry.item.role != role));
        // Nor does a block that comes between our note and our own block, or that only a wrong clock could date.
        let noted = entry.history.comments.iter().rfind(|comment| comment.author.is_us).map(|note| note.created);
        let unclear = self.record.skewed || noted > entry.history.role_change.as_ref().map(|change| change.at);
        let stops = stops && !(role == Role::Blocked && unclear);
        if *id == prd_id() {
            self.give_prd_role(if role == Role::Ready { PrdRole::Ready } else { PrdRole::Draft }, member());
        } else if self.items[id].item.role != role {
            self.give_role(id, role, member());
        }
        let (now, entry) = (self.now, self.entry(id));
        (entry.stopped_at, entry.meddled, entry.renewals) = (stops.then_some(now), true, entry.renewals + 1);
        act
    }

    fn review(&mut self, at: usize) {
        let (branch, id) = (refs::head(&self.pulls[at].stored.branch), self.pulls[at].item.clone());
        let act = match self.rng.u8(..12) {
            0..4 => {
                self.add_feedback(at, member(), "Please rename this.");
                "comments on"
            }
            4 => {
                self.add_feedback(at, stranger(), STRANGERS_WORDS);
                "comments as a stranger on"
            }
            5 if self.remote.refs.contains_key(&branch) => {
                self.commit_by_hand(&branch, None, false);
                "pushes to"
            }
            6 => {
                let edit = self.commit_by_hand(MAIN, None, false);
                self.pulls[at].clashes.push(edit);
                "makes a conflict for"
            }
            7 => {
                self.end_pull(at, PullState::Closed);
                self.entry(&id).meddled = true;
                "closes"
            }
            _ => return self.merge(at),
        };
        self.log(format_args!("PERSON {act} #{} of {id}", at + 1));
    }

    pub fn merge(&mut self, at: usize) {
        let pull = self.pull(at);
        if pull.state == PullState::Open && !pull.conflicts {
            self.end_pull(at, PullState::Merged);
            let squashed = self.rng.bool();
            self.commit_by_hand(MAIN, Some(&pull.head), squashed);
            let branch = refs::head(&pull.branch);
            if self.chance(0.1) && self.remote.refs.contains_key(&branch) {
                self.commit_by_hand(&branch, None, false);
            }
            self.count("merges");
            self.log(format_args!("PERSON merges #{}", pull.number));
        }
    }
}
