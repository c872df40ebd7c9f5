//! The pure rules, row by row and by property.

mod case;
mod colleagues;
mod decide;
mod discovery;
mod ecosystems;
mod failures;
mod gates;
mod names;
mod notes;
mod pipeline;
mod plans;
mod prds;
mod properties;
mod repair;
mod repositories;
mod reviews;
mod sandbox;
mod scope;
mod screen;
mod spending;
mod summary;
mod talk;
mod targets;
mod wording;
