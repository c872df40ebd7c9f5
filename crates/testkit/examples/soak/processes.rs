//! What `/proc` says.

use std::fs;

use rustix::process::Pid;
use shiftwork_testkit::world::World;

#[derive(Debug, Clone, Copy)]
pub struct Footprint {
    pub resident_kib: usize,
    /// The part of that which is pages of the binary and its libraries.
    pub code_kib: usize,
    /// The part that is heap and stacks. The kernel may page code out, which would hide its growth in the whole.
    pub data_kib: usize,
    pub open_files: usize,
    pub threads: usize,
}

pub fn footprint(pid: Pid) -> Option<Footprint> {
    let folder = format!("/proc/{}", pid.as_raw_nonzero());
    let status = fs::read_to_string(format!("{folder}/status")).ok()?;
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
    let open_files = fs::read_dir(format!("{folder}/fd")).ok()?.count();
    Some(Footprint {
        resident_kib: field("VmRSS:")?,
        code_kib: field("RssFile:")?,
        data_kib: field("RssAnon:")?,
        open_files,
        threads: field("Threads:")?,
    })
}

/// The command line of each process that descends from a worker: they all inherit `WORLD`.
pub fn of(world: &World) -> Vec<String> {
    let mark = format!("WORLD={}\0", world.path("").display());
    let ours = |entry: fs::DirEntry| {
        let read = |name| Some(String::from_utf8_lossy(&fs::read(entry.path().join(name)).ok()?).into_owned());
        read("environ")?.contains(&mark).then(|| read("cmdline"))?.map(|line| line.replace('\0', " "))
    };
    fs::read_dir("/proc").expect("Linux").flatten().filter_map(ours).collect()
}
