//! Shiftwork through its binary.

mod gitea;
mod guard;
mod real_agents;
