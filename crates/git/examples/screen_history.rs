//! Puts each commit of a repository through the screen, as if only its parents had been pushed, and prints each finding.
//!
//! ```sh
//! cargo run --release -p shiftwork-git --example screen_history -- <a clone in which Shiftwork has never run>
//! ```

use std::error::Error;
use std::path::PathBuf;

use shiftwork_core::change::Screen;
use shiftwork_core::secrets::Secrets;
use shiftwork_core::{Config, wording};
use shiftwork_git::{Range, Repo};
use shiftwork_lease::Oid;

fn main() -> Result<(), Box<dyn Error>> {
    let repo = Repo::discover(&PathBuf::from(std::env::args_os().nth(1).ok_or("name a repository")?))?;
    let screen = Screen::new(&Config::default(), Secrets::default())?;
    let history = repo.git(["rev-list", "--parents", "HEAD"]).text()?;
    let mut found = 0;
    for line in history.lines() {
        let mut ids = line.split(' ').map(Oid::new);
        let commit = ids.next().ok_or("git listed no commit")?;
        let screened =
            Range { repo: &repo, screen: &screen, tips: vec![commit.clone()], pushed: ids.collect() }.screen()?;
        for finding in screened.findings(&commit) {
            println!("{} {}", commit.short(), wording::finding(finding));
            found += 1;
        }
    }
    println!("{found} findings in {} commits", history.lines().count());
    Ok(())
}
