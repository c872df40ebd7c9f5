//! GitHub Issues as a tracker, and GitHub as a forge.
//!
//! Lists and single issues come over REST, where an unchanged reply is free. What REST would give one issue or pull
//! request at a time comes over GraphQL, in batches.

mod api;
mod dialect;
mod forge;
mod graphql;
mod people;
mod tracker;

use std::sync::Arc;

use shiftwork_core::Result;
use shiftwork_core::ports::{Forge, Tracker};

use crate::Surroundings;
use crate::hub::names;

pub struct GitHub {
    tracker: Arc<tracker::Issues>,
    forge: Arc<forge::Pulls>,
}

impl GitHub {
    /// Sends no request and runs no token command.
    pub fn new(around: &Surroundings) -> Result<Self> {
        let api = Arc::new(api::Api::new(around)?);
        let names = around.config.github.labels.build.clone();
        Ok(Self {
            tracker: Arc::new(tracker::Issues::new(api.clone(), names)),
            forge: Arc::new(forge::Pulls::new(api)),
        })
    }

    pub fn tracker(&self) -> Arc<dyn Tracker> {
        self.tracker.clone()
    }

    pub fn forge(&self) -> Arc<dyn Forge> {
        self.forge.clone()
    }
}
