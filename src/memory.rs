//! The allocator, and how much memory it holds on to.

/// A long queue is many small strings, which the system's allocator is slow to hand out.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// With huge pages, memory is cleared and given back in steps of 2 MB. A short command would pay for more than it uses,
/// and a worker would keep the most that it ever needed.
pub fn refuse_huge_pages() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}

/// For a process that runs for days.
pub fn give_back_promptly() {
    mimalloc::option_set(mimalloc::sys::mi_option_allow_thp, 0);
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
}

/// Gives back what this thread has allocated and others have freed, which otherwise waits for its next large need.
pub fn tidy() {
    mimalloc::collect(true);
}
