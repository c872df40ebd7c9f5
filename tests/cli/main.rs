//! Shiftwork through its binary.

mod guard;
mod real_agents;
