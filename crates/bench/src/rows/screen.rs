//! The screen's cost, as the repository grows and as the change does.

use std::time::Duration;

use shiftwork_core::Config;
use shiftwork_core::change::Screen;
use shiftwork_core::secrets::Secrets;
use shiftwork_git::{Range, Repo};
use shiftwork_lease::Oid;

use crate::Result;
use crate::figure::Figure;
use crate::measure::{medians, timed};
use crate::site::Site;

const ROUNDS: usize = 20;

pub fn run() -> Result<Vec<Figure>> {
    let small = repository(1_000)?;
    let large = repository(100_000)?;
    let few_in_small = commit(&small, 20)?;
    let few = commit(&large, 20)?;
    let many = commit(&large, 2_000)?;
    let [few_in_small, few, many] = medians(
        ROUNDS,
        [&mut || screen(&small, &few_in_small), &mut || screen(&large, &few), &mut || screen(&large, &many)],
    )?;
    Ok(vec![
        Figure::ratio("the screen on 20 changed files of 100000", few, ("20 of 1000", few_in_small), Some(1.5)),
        Figure::ratio("the screen on 2000 changed files of 100000", many, ("20 of them", few), Some(100.0)),
    ])
}

fn path(number: usize) -> String {
    format!("src/{}/{}.txt", number / 100, number % 100)
}

fn repository(files: usize) -> Result<Site> {
    Site::new((0..files).map(|number| (path(number), format!("File {number}.\n"))))
}

/// Rewrites `files` files to about 10 kB each. The last one holds a token.
fn commit(site: &Site, files: usize) -> Result<Oid> {
    let branch = format!("refs/heads/change-{files}");
    let mut stream = format!("commit {branch}\ncommitter Bench <bench@example.invalid> now\ndata 0\nfrom main^0\n");
    for number in 0..files {
        let mut text: String =
            (0..250).map(|line| format!("let value_{line} = compute({number}, &settings);\n")).collect();
        if number == files - 1 {
            text += &format!("ghp{}{}\n", '_', "Ab3dE6gH9".repeat(4));
        }
        stream += &format!("M 100644 inline {}\ndata {}\n{text}\n", path(number), text.len());
    }
    site.feed(&["fast-import", "--quiet", "--date-format=now"], &stream)?;
    Ok(Oid::new(site.git(&["rev-parse", &branch])?))
}

fn screen(site: &Site, commit: &Oid) -> Result<Duration> {
    let repo = Repo::discover(&site.path("clone"))?;
    let screen = Screen::new(&Config::default(), Secrets::default())?;
    let pushed = vec![Oid::new(site.git(&["rev-parse", "main"])?)];
    timed(|| {
        match (Range { repo: &repo, screen: &screen, tips: vec![commit.clone()], pushed }).screen()?.findings(commit) {
            [_] => Ok(()),
            found => Err(format!("the screen should find the one token, and found {found:?}").into()),
        }
    })
}
