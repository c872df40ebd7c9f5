//! The allocator, and how much memory it holds on to.

/// A long queue is many small strings, which the system's allocator is slow to hand out.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// For a process that runs for days.
pub fn give_back_promptly() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
}

/// Gives back what this thread has allocated and others have freed, which otherwise waits for its next large need.
pub fn tidy() {
    mimalloc::collect(true);
}
