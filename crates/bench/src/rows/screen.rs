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
    let [few_in_small, few, many, token_in_small, token] = medians(
        ROUNDS,
        [
            &mut trial(&small, 20, false)?,
            &mut trial(&large, 20, false)?,
            &mut trial(&large, 2_000, false)?,
            &mut trial(&small, 20, true)?,
            &mut trial(&large, 20, true)?,
        ],
    )?;
    Ok(vec![
        Figure::ratio("the screen on 20 changed files of 100000", few, ("20 of 1000", few_in_small), Some(1.5)),
        Figure::ratio("the screen on 2000 changed files of 100000", many, ("20 of them", few), Some(100.0)),
        // It then searches the base, where the same value would make it exempt.
        Figure::ratio("the screen on 20 of 100000, when it finds a token", token, ("20 of 1000", token_in_small), None),
    ])
}

fn path(number: usize) -> String {
    format!("src/{}/{}.txt", number / 100, number % 100)
}

fn repository(files: usize) -> Result<Site> {
    Site::new((0..files).map(|number| (path(number), format!("File {number}.\n"))))
}

/// Rewrites `files` files to about 10 kB each.
fn commit(site: &Site, files: usize, has_token: bool) -> Result<Oid> {
    let branch = format!("refs/heads/change-{files}-{has_token}");
    let mut stream = format!("commit {branch}\ncommitter Bench <bench@example.invalid> now\ndata 0\nfrom main^0\n");
    for number in 0..files {
        let mut text: String =
            (0..250).map(|line| format!("let value_{line} = compute({number}, &settings);\n")).collect();
        if has_token && number == files - 1 {
            text += &format!("ghp{}{}\n", '_', "Ab3dE6gH9".repeat(4));
        }
        stream += &format!("M 100644 inline {}\ndata {}\n{text}\n", path(number), text.len());
    }
    site.feed(&["fast-import", "--quiet", "--date-format=now"], &stream)?;
    Ok(Oid::new(site.git(&["rev-parse", &branch])?))
}

fn trial(site: &Site, files: usize, has_token: bool) -> Result<impl FnMut() -> Result<Duration>> {
    let commit = commit(site, files, has_token)?;
    let repo = Repo::discover(&site.path("clone"))?;
    let screen = Screen::new(&Config::default(), Secrets::default())?;
    let base = Oid::new(site.git(&["rev-parse", "main"])?);
    Ok(move || {
        timed(|| {
            let range = Range { repo: &repo, screen: &screen, tips: vec![commit.clone()], pushed: vec![base.clone()] };
            let found = range.screen()?.findings(&commit).len();
            if found == usize::from(has_token) {
                Ok(())
            } else {
                Err(format!("the screen has {found} findings").into())
            }
        })
    })
}
