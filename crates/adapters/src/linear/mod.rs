//! Linear as the tracker.
