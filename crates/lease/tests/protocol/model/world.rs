//! Two machines, one lease, and a network that can hold a push back.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use shiftwork_lease::{
    ClaimRequest, Event, Expect, Held, LeaseError, LeaseToken, Leases, Observation, Oid, Phase, Pushed, Record,
    RefStore, Subject, Update,
};
use shiftwork_testkit::memory::{MemoryStore, TTL};

use crate::link::{Link, leases, remote};

pub const BRANCH: &str = "refs/heads/task/T-1";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Write {
    /// Acquires or reacquires, going by the machine's view.
    Take(Phase),
    Beat,
    /// Moves the branch, with a ledger entry that says so.
    Push,
    Move(Phase),
    HandBack,
    Archive,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Act {
    Send(usize, Write),
    /// The first machine gets no answer, and its push stays on its way.
    Delay(Write),
    Land,
    /// The machine forgets what it held, and fetches.
    Restart(usize),
}

pub struct Packet {
    pub write: Write,
    /// Of the holder that sent it.
    pub token: Option<LeaseToken>,
    updates: Vec<Update>,
}

pub struct Machine {
    pub link: Arc<Link>,
    leases: Leases,
    pub held: Option<Held>,
}

pub struct World {
    pub remote: Arc<MemoryStore>,
    pub subject: Subject,
    pub machines: [Machine; 2],
    pub packet: Option<Packet>,
    /// Reads the remote itself.
    pub witness: Leases,
}

/// A world without its names, counts and times.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    /// Its phase, and whether it is handed back.
    lease: Option<(Phase, bool)>,
    archived: bool,
    machines: [MachineState; 2],
    packet: Option<Write>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum MachineState {
    Idle {
        sees_a_lease: bool,
        is_current: bool,
    },
    Holder {
        phase: Phase,
        is_current: bool,
        knows_the_ledger: bool,
        knows_the_archive: bool,
    },
    /// It does not know yet.
    Deposed {
        closing: bool,
    },
}

impl World {
    pub fn new() -> Self {
        let (remote, clock) = remote();
        let machines = ["a", "b"].map(|owner| {
            let link = Link::to(&remote);
            Machine { leases: leases(link.clone(), &clock, owner), link, held: None }
        });
        let witness = leases(remote.clone(), &clock, "witness");
        Self { remote, subject: Subject::Item("T-1".parse().unwrap()), machines, packet: None, witness }
    }

    pub fn live(&self) -> Option<Arc<Record>> {
        self.witness.get(&self.subject).unwrap()
    }

    pub fn tip(&self, name: &str) -> Option<Oid> {
        self.remote.tip(name).map(|tip| tip.oid)
    }

    /// What a machine would try, whether or not it is legal. Only the legal ones are worth delaying.
    pub fn acts(&self) -> Vec<Act> {
        let mut acts = Vec::from_iter(self.packet.as_ref().map(|_| Act::Land));
        for (at, machine) in self.machines.iter().enumerate() {
            let writes: Vec<_> = match machine.held {
                None => Phase::ALL.into_iter().filter(|phase| phase.is_held()).map(Write::Take).collect(),
                Some(_) => [Write::Beat, Write::Push, Write::HandBack, Write::Archive]
                    .into_iter()
                    .chain(Phase::ALL.map(Write::Move))
                    .collect(),
            };
            acts.extend(writes.iter().map(|write| Act::Send(at, *write)).chain([Act::Restart(at)]));
            if at == 0 && self.packet.is_none() {
                acts.extend(writes.into_iter().map(Act::Delay));
            }
        }
        acts
    }

    pub fn play(&mut self, act: Act) -> Result<(), LeaseError> {
        let result = match act {
            Act::Send(at, write) => self.write(at, write),
            Act::Delay(write) => self.delay(write),
            Act::Land => {
                self.remote.push_atomic(&self.packet.take().unwrap().updates, TTL);
                Ok(())
            }
            Act::Restart(at) => {
                self.machines[at].held = None;
                self.machines[at].link.sync().map_err(LeaseError::from)
            }
        };
        // No commit is ever a tip twice, so a push that expects a former one is as good as dropped.
        let is_dead = |update: &Update| matches!(&update.expect, Expect::Exactly(Some(oid)) if self.remote.tip(&update.name).is_none_or(|tip| tip.oid != *oid));
        self.packet.take_if(|packet| packet.updates.iter().any(is_dead));
        result
    }

    fn delay(&mut self, write: Write) -> Result<(), LeaseError> {
        let sent = Arc::new(Mutex::new(None));
        let link = self.machines[0].link.clone();
        let caught = sent.clone();
        let token = self.machines[0].held.as_ref().map(|held| held.lease().lease_token);
        link.intercept(move |updates| {
            *caught.lock() = Some(updates.to_vec());
            Some(Pushed::Unknown("no answer".into()))
        });
        let result = self.write(0, write);
        link.intercept(|_| None);
        self.packet = sent.lock().take().map(|updates| Packet { write, token, updates });
        result
    }

    fn write(&mut self, at: usize, write: Write) -> Result<(), LeaseError> {
        let parent = self.tip(BRANCH);
        let Machine { link, leases, held } = &mut self.machines[at];
        let result = match (write, &*held) {
            (Write::Take(phase), _) => take(leases, &self.subject, phase).map(|new| *held = Some(new)),
            (_, None) => unreachable!("only a holder writes"),
            (Write::Beat, Some(held)) => held.heartbeat(&[]),
            (Write::Push, Some(held)) => {
                let work = Update::advance(BRANCH, link.commit(&[], parent.as_slice(), "Work")?);
                held.push_with(Event::Outdated, &[work])
            }
            (Write::Move(phase), Some(held)) => held.transition(phase, None, &[]),
            (Write::HandBack, Some(held)) => held.hand_back(&[]),
            (Write::Archive, Some(held)) => held.archive(&[]),
        };
        if let Some(former) = held.take_if(|held| held.ended().is_some()) {
            // Whatever this writes, the audit sees.
            assert!(former.heartbeat(&[]).is_err());
            assert!(former.deadline().is_zero());
        }
        result
    }

    pub fn shape(&self) -> Shape {
        let live = self.live();
        let knows = |machine: &Machine, name: &str| machine.link.tip(name) == self.remote.tip(name);
        let stance = |machine: &Machine| {
            let name = self.subject.live_ref();
            let Some(held) = &machine.held else {
                return MachineState::Idle {
                    sees_a_lease: machine.link.tip(&name).is_some(),
                    is_current: knows(machine, &name),
                };
            };
            let lease = held.lease();
            match live.as_ref().filter(|live| live.lease.lease_token == lease.lease_token) {
                Some(live) => MachineState::Holder {
                    phase: lease.phase,
                    is_current: knows(machine, &name),
                    knows_the_ledger: held.ledger().entries().len() == live.ledger.entries().len(),
                    knows_the_archive: knows(machine, &self.subject.archive_ref()),
                },
                None => MachineState::Deposed { closing: lease.phase == Phase::Closing },
            }
        };
        Shape {
            lease: live.as_ref().map(|live| (live.lease.phase, is_handed_back(live))),
            archived: self.tip(&self.subject.archive_ref()).is_some(),
            machines: self.machines.each_ref().map(stance),
            packet: self.packet.as_ref().map(|packet| packet.write),
        }
    }
}

pub fn is_handed_back(record: &Record) -> bool {
    record.lease.current_holder().is_some_and(|holder| holder.released)
}

fn take(leases: &Leases, subject: &Subject, phase: Phase) -> Result<Held, LeaseError> {
    let Some(record) = leases.get(subject)? else { return leases.acquire(subject, ClaimRequest::new(phase)) };
    let seen = Observation {
        now: Timestamp::MAX,
        clone: leases.identity().clone.clone(),
        ttl: TTL,
        unchanged_for: Duration::ZERO,
        lock_is_free: false,
    };
    leases.reacquire(&record, &seen, ClaimRequest::new(phase))
}
