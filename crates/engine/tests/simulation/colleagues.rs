//! Colleagues who take items for themselves, open pull requests of their own, approve and chat.

use shiftwork_core::item::Person;
use shiftwork_core::pull::{OpenPull, PullRequest, PullState};
use shiftwork_core::role::Role;
use shiftwork_lease::{ItemId, PrNumber, refs};

use crate::coverage::team;
use crate::tracker::prd_id;
use crate::world::World;

pub const CHAT: [&str; 3] = ["LGTM, thanks!", "@someone can you look tomorrow?", "What do you think, @someone?"];
/// The production branch, in stories whose merges go to staging.
pub const LIVE: &str = "live";
/// Their numbers are apart from those of Shiftwork's pull requests, which are places in a list.
const FIRST_NUMBER: u64 = 1000;

pub fn colleague() -> Person {
    Person::member("colleague")
}

pub fn is_theirs(number: PrNumber) -> bool {
    number.0 >= FIRST_NUMBER
}

pub struct TheirPull {
    pub item: ItemId,
    pub pull: PullRequest,
    pub opened: std::time::Duration,
}

impl World {
    pub fn colleague_acts(&mut self) {
        let ours =
            self.items.values().filter(|entry| !entry.foreign && !entry.is_parent() && entry.item.role.is_working());
        let ids: Vec<_> = ours.map(|entry| entry.item.id.clone()).filter(|id| *id != prd_id()).collect();
        let open = self.open_pulls();
        let chat = self.rng.choice(CHAT).unwrap();
        match (self.rng.u8(..12), self.rng.choice(ids), self.rng.choice(open)) {
            (0..3, _, Some(at)) if !self.capabilities.derives_role => {
                self.add_feedback(at, colleague(), chat);
                self.count(team::CHAT);
            }
            (3, _, Some(at)) => self.approve(at, colleague()),
            (4 | 5, Some(id), _) if self.capabilities.takes_comments => self.comment(&id, colleague(), CHAT[1]),
            (6, Some(id), _) if !self.capabilities.derives_role => self.open_their_pull(&id),
            (7, Some(id), _) if self.is_being_written(&id) && self.capabilities.has_accounts => {
                self.entry(&id).item.assignees = vec![colleague().name];
                self.entry(&id).assigned_at = Some(self.now);
                self.count(team::ASSIGNED);
                self.log(format_args!("COLLEAGUE takes {id}"));
            }
            (8, ..) => self.theirs.iter_mut().filter(|it| !self.items[&it.item].foreign).for_each(|it| {
                it.pull.state = PullState::Closed;
            }),
            (9.., ..) if self.merges_to_staging() => self.release(),
            _ => {}
        }
    }

    fn is_being_written(&self, id: &ItemId) -> bool {
        let is_running = self.record.runs.iter().any(|run| run.item == *id && run.job.writes() && run.ended.is_none());
        let entry = &self.items[id];
        is_running && entry.item.role.is_claimed() && entry.item.assignees.is_empty()
    }

    pub fn open_their_pull(&mut self, id: &ItemId) {
        let number = PrNumber(FIRST_NUMBER + self.theirs.len() as u64);
        let branch = format!("theirs/{number}");
        self.commit_by_hand(&refs::head(&branch), None, false);
        let head = self.remote.refs[&refs::head(&branch)].clone();
        let mut pull = self.new_pull(number, head, (branch, self.base.into()));
        pull.author = colleague();
        pull.body = format!("Fixes {id}");
        self.theirs.push(TheirPull { item: id.clone(), pull, opened: self.now });
        self.count(team::OWN_PULL);
        self.log(format_args!("COLLEAGUE opens #{number} for {id}"));
    }

    pub fn their_open_pulls(&self) -> impl Iterator<Item = &TheirPull> {
        self.theirs.iter().filter(|it| it.pull.state == PullState::Open)
    }

    pub fn all_open_pulls(&self) -> Vec<OpenPull> {
        let ours = self.open_pulls().into_iter().map(|at| self.pull(at));
        let listed = |PullRequest { number, url, title, body, author, branch, .. }| OpenPull {
            number,
            url,
            title,
            body,
            author,
            branch,
        };
        ours.chain(self.their_open_pulls().map(|it| it.pull.clone())).map(listed).collect()
    }

    /// Merges or squashes the base into production.
    pub fn release(&mut self) {
        let staged = self.remote.refs[&self.base_ref()].clone();
        let squashed = self.rng.bool();
        self.commit_by_hand(&refs::head(LIVE), Some(&staged), squashed);
        self.log("COLLEAGUE releases");
    }

    pub fn is_released(&self, id: &ItemId) -> bool {
        let live = self.remote.at(&refs::head(LIVE));
        let last = self.pulls_of(id).filter(|pull| self.has_landed(pull)).last();
        last.and_then(|pull| pull.merge_commit.as_ref())
            .is_some_and(|merge| live.is_some_and(|live| self.remote.commit(merge).tree.is_subset(&live.tree)))
    }

    /// An item that is a colleague's from the start.
    pub fn file_theirs(&mut self, id: &ItemId) {
        let role = self.rng.choice([Role::Ready, Role::Claimed]).unwrap();
        self.file(id.clone(), role.clone(), colleague()).foreign = true;
        if role == Role::Ready || self.rng.bool() {
            self.open_their_pull(id);
        }
        self.count(team::THEIR_ITEM);
    }
}
