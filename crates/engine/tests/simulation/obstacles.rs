//! Faults that outlast the storm: they end when a person mends them, or when the work gets round them.

use std::time::Duration;

use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::{Oid, Update, refs};

use crate::coverage::stop;
use crate::git::Edits;
use crate::vendor::Write;
use crate::world::World;

/// What the remote says of a refused file. It has none of the words that Shiftwork knows.
pub const POLICY: &str = "remote: Policy 7 forbids that file";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Obstacle {
    /// The token may not open a pull request.
    PullsRefused,
    /// It may not write to the tracker.
    TrackerRefuses,
    /// The remote takes no branch.
    BranchesRefused,
    /// Opening a pull request always times out.
    PullsTimeOut,
    /// The first machine has no work folder.
    BrokenMachine,
    /// Agents add files that the remote refuses.
    RefusedContent,
    /// With `closes`, the forge closes the open pull requests, and does not move them.
    RenamedBase {
        closes: bool,
    },
    FlakyChecks,
}

impl Obstacle {
    pub const ALL: [Self; 9] = [
        Self::PullsRefused,
        Self::TrackerRefuses,
        Self::BranchesRefused,
        Self::PullsTimeOut,
        Self::BrokenMachine,
        Self::RefusedContent,
        Self::RenamedBase { closes: true },
        Self::RenamedBase { closes: false },
        Self::FlakyChecks,
    ];

    pub fn needs_person(self) -> bool {
        !matches!(self, Self::RefusedContent | Self::RenamedBase { .. } | Self::FlakyChecks)
    }
}

#[derive(Default)]
pub struct Obstacles {
    pub planned: Option<Obstacle>,
    pub standing: Option<Obstacle>,
    /// When a call last met it.
    pub met: Option<Duration>,
    pub refused_edits: Edits,
    /// The commits whose checks have been started again, and those on which that turned them green.
    pub reruns: Vec<Oid>,
    pub green: Vec<Oid>,
    /// How often a person has been told that something keeps failing.
    pub notices: u32,
}

impl World {
    pub fn raise_obstacle(&mut self) {
        // A rename shows most under a pull request.
        let is_early = self.open_pulls().is_empty() && self.chance(0.95);
        let is_due = |obstacle: &mut Obstacle| !(is_early && matches!(obstacle, Obstacle::RenamedBase { .. }));
        let Some(obstacle) = self.obstacles.planned.take_if(is_due) else { return };
        self.log(format_args!("OBSTACLE {obstacle:?}"));
        self.obstacles.standing = Some(obstacle);
        if let Obstacle::RenamedBase { closes } = obstacle {
            self.rename_base(closes);
        }
    }

    fn rename_base(&mut self, closes: bool) {
        let tip = self.remote.refs.remove(&self.base_ref()).unwrap();
        self.base = "trunk";
        self.remote.refs.insert(self.base_ref(), tip);
        for at in self.open_pulls() {
            if crate::landing::is_task_branch(&self.pulls[at].stored.base) {
                continue;
            }
            self.count(stop::RENAMED_UNDER_REVIEW);
            if closes {
                self.end_pull(at, shiftwork_core::pull::PullState::Closed);
            } else {
                self.pulls[at].stored.base = self.base.into();
            }
        }
    }

    /// Whether `obstacle` stands in the way of this call.
    pub fn meets(&mut self, obstacle: Obstacle) -> bool {
        let stands = self.obstacles.standing == Some(obstacle);
        if stands {
            self.obstacles.met = Some(self.now);
        }
        stands
    }

    pub fn vendor_takes(&mut self, write: &Write) -> Result<()> {
        let is_for_tracker =
            matches!(write, Write::Role(_) | Write::Note | Write::Status) && !self.capabilities.derives_role;
        match write {
            Write::Pull if self.meets(Obstacle::PullsTimeOut) => Err(Error::new(ErrorKind::Transient, "it timed out")),
            Write::Pull if self.meets(Obstacle::PullsRefused) => Err(Error::new(ErrorKind::Auth, "no pull requests")),
            _ if is_for_tracker && self.meets(Obstacle::TrackerRefuses) => {
                Err(Error::new(ErrorKind::Auth, "no writes"))
            }
            _ => Ok(()),
        }
    }

    /// What the remote's hook says, if it refuses the push.
    pub fn hook_refuses(&mut self, updates: &[Update]) -> Option<&'static str> {
        let mut written = updates.iter().filter_map(|update| Some((&update.name, update.to.as_ref()?)));
        if written.clone().any(|(_, to)| !self.remote.commit(to).tree.is_disjoint(&self.obstacles.refused_edits)) {
            self.count(stop::REFUSED_CONTENT);
            return Some(POLICY);
        }
        let has_branch = written.any(|(name, _)| name.starts_with(refs::HEADS));
        (has_branch && self.meets(Obstacle::BranchesRefused)).then_some("remote: No branches")
    }

    /// Half of all commits, until their checks are started again, and a few after that too.
    pub fn is_flaky(&self, head: &Oid) -> bool {
        let is_unlucky = head.as_str()[..8].parse::<u32>().unwrap() % 2 == 0;
        self.obstacles.standing == Some(Obstacle::FlakyChecks) && is_unlucky && !self.obstacles.green.contains(head)
    }
}
