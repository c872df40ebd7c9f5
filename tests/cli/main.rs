//! Shiftwork through its binary.

mod guard;
