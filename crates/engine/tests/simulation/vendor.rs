//! A request to a vendor: slow, and able to fail before or after it takes effect.

use shiftwork_core::item::Person;
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::{Held, ItemId};

use crate::world::{Process, World};

pub const ACCOUNT: &str = "shiftwork";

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

    pub fn write<T>(
        &self,
        held: Option<&Held>,
        id: &ItemId,
        what: &str,
        write: impl FnOnce(&mut World) -> T,
    ) -> Result<T> {
        self.delay();
        let answer = self.reach().and_then(|()| {
            let mut world = self.world();
            world.log(format_args!("m{} WRITE {id}: {what}", self.machine));
            world.check_write(self, held, id);
            let answer = write(&mut world);
            let lost = world.strikes(self.machine, "lost replies");
            if lost { Err(Error::new(ErrorKind::OutcomeUnknown, "the reply was lost")) } else { Ok(answer) }
        });
        self.delay();
        answer
    }
}
