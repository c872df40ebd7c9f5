//! A request to a vendor: slow, and able to fail before or after it takes effect.

use std::fmt;

use shiftwork_core::item::Person;
use shiftwork_core::prd::PrdRole;
use shiftwork_core::role::Role;
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::{Held, ItemId};

use crate::world::{Process, World};

pub const ACCOUNT: &str = "shiftwork";

#[derive(Debug)]
pub enum Write {
    Role(Role),
    PrdRole(PrdRole),
    Note,
    /// The status comment, which no step depends on.
    Status,
    Reply,
    Ticket,
    Pull,
    Rerun,
    Merge,
    /// Of a pull request or a PRD.
    Body,
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Role(role) => write!(f, "the role {role:?}"),
            Self::PrdRole(role) => write!(f, "the role {role:?}"),
            other => write!(f, "{other:?}"),
        }
    }
}

pub fn us() -> Person {
    Person { is_us: true, ..Person::member(ACCOUNT) }
}

impl Process {
    fn reach(&self) -> Result<()> {
        let mut world = self.world();
        if world.machines[self.machine].vendor_down_until > world.now || world.strikes(self.machine, "vendor errors") {
            let kind = if world.chance(0.2) { ErrorKind::RateLimited } else { ErrorKind::Transient };
            return Err(Error::new(kind, "the vendor does not answer"));
        }
        Ok(())
    }

    /// What it returns may be out of date by then.
    pub fn request<T>(&self, read: impl FnOnce(&World) -> T) -> Result<T> {
        let answer = self.reach().map(|()| read(&self.world()));
        self.delay();
        answer
    }

    /// A read that an adapter mostly answers from its cache.
    pub fn read_cached<T>(&self, read: impl FnOnce(&World) -> T) -> Result<T> {
        if self.world().chance(0.25) { self.request(read) } else { Ok(read(&self.world())) }
    }

    pub fn write<T>(&self, held: &Held, id: &ItemId, write: Write, apply: impl FnOnce(&mut World) -> T) -> Result<T> {
        self.world().aim_before_write(self, &write);
        self.delay();
        let answer = self.reach().and_then(|()| {
            let mut world = self.world();
            let met = world.obstacles.met;
            let taken = world.vendor_takes(&write);
            if matches!(write, Write::Status) {
                world.obstacles.met = met;
            }
            taken?;
            world.aim_as_write_lands(id, &write);
            world.log(format_args!("m{} WRITE {id}: {write}", self.machine));
            world.check_write(self, held, id);
            let answer = apply(&mut world);
            let lost = world.aim_after_write(self, id, &write) || world.strikes(self.machine, "lost replies");
            if lost { Err(Error::new(ErrorKind::OutcomeUnknown, "the reply was lost")) } else { Ok(answer) }
        });
        self.delay();
        answer
    }
}
