//! One lease transition, beside a push of a commit that is made already.

use std::time::Duration;

use shiftwork_lease::{ClaimRequest, Leases, Phase, Subject};

use crate::Result;
use crate::figure::Figure;
use crate::measure::{medians, timed};
use crate::site::{Site, task};

pub const ROUNDS: usize = 40;

pub fn run() -> Result<Vec<Figure>> {
    let site = Site::new([task(1, "ready")])?;
    let [held, bare] = medians(ROUNDS, [&mut transition(site.leases()?), &mut bare_push(&site)])?;
    Ok(vec![Figure::ratio("one lease transition", held, ("a bare `git push`", bare), Some(1.5))])
}

/// What a worker pays: making the lease's commit, and pushing it. Afterwards the lease is removed.
pub fn transition(leases: Leases) -> impl FnMut() -> Result<Duration> {
    move || {
        let held = leases.acquire(&Subject::Item("timed".parse()?), ClaimRequest::new(Phase::Claimed))?;
        let time = timed(|| Ok(held.transition(Phase::Working, None, &[])?))?;
        held.discard()?;
        Ok(time)
    }
}

/// Like a transition's, the commit has a parent, a new tree and a new file.
pub fn bare_push(site: &Site) -> impl FnMut() -> Result<Duration> {
    let mut tip: Option<String> = None;
    move || {
        let blob = site.feed(&["hash-object", "-w", "--stdin"], &format!("After {tip:?}\n"))?;
        let tree = site.feed(&["mktree"], &format!("100644 blob {blob}\tfile\n"))?;
        let mut args = vec!["commit-tree", "-m", "Push", &tree];
        args.extend(tip.iter().flat_map(|tip| ["-p", tip]));
        let commit = site.git(&args)?;
        let refspec = format!("{}:refs/bench/bare", tip.insert(commit));
        timed(|| site.git(&["push", "--quiet", "origin", &refspec]))
    }
}
