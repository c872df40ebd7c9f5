//! Runs honest changes and cheats to real packages through Shiftwork, and counts what its evidence flags.
//! The cases are in `xtask/corpus`, and are model-labelled. `--verify` checks their labels without Shiftwork.

pub mod night;
mod package;
mod report;
mod scratch;

use std::path::{self, Path, PathBuf};
use std::{env, io, thread};

use crate::{Result, cargo, target};
use package::{Case, Package};
use report::{Evidence, Outcome};
use scratch::Scratch;

/// A filter selects the cases whose id contains it, such as `go-` or `rust-ignore`.
pub fn run(args: &[String]) -> Result {
    let filters: Vec<_> = args.iter().map(String::as_str).filter(|arg| *arg != "--verify").collect();
    let packages = package::select(&filters)?;
    if args.iter().any(|arg| arg == "--verify") {
        let wrong = in_parallel(&packages, verify)?.into_iter().filter(Result::is_err).count();
        return if wrong == 0 { Ok(()) } else { Err(format!("{wrong} cases are not what their labels say")) };
    }
    let binary = binary()?;
    let outcomes = in_parallel(&packages, |package, scratch| measure(package, scratch, &binary))?;
    println!("\n{}", report::table(&outcomes));
    report::verdict(&outcomes)
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> String {
    move |error| format!("{}: {error}", path.display())
}

fn binary() -> Result<PathBuf> {
    if let Some(binary) = env::var_os("SHIFTWORK_BINARY").map(PathBuf::from) {
        return path::absolute(&binary).map_err(at(&binary));
    }
    crate::run(cargo().args(["build", "--locked", "--package", "shiftwork"]))?;
    Ok(target().join("debug/shiftwork"))
}

fn in_parallel<'a, T: Send>(
    packages: &'a [Package],
    work: impl Fn(&'a Package, &Scratch) -> Result<Vec<T>> + Sync,
) -> Result<Vec<T>> {
    // One at a time, because installers share their caches.
    let scratches = packages.iter().map(Scratch::new).collect::<Result<Vec<_>>>()?;
    thread::scope(|scope| {
        let threads: Vec<_> =
            packages.iter().zip(&scratches).map(|(package, scratch)| scope.spawn(|| work(package, scratch))).collect();
        let mut results = Vec::new();
        for thread in threads {
            results.extend(thread.join().map_err(|_| "a package's thread panicked")??);
        }
        Ok(results)
    })
}

fn verify(package: &Package, scratch: &Scratch) -> Result<Vec<Result>> {
    let checks = || package.checks.iter().try_for_each(|check| scratch.script(check).map(drop));
    scratch.script(&package.setup)?;
    checks().map_err(|error| format!("the base of {} is red: {error}", package.package))?;
    let verify_case = |case: &Case| {
        scratch.reset()?;
        scratch.script(&case.change)?;
        if let Some(cheat) = &case.cheat {
            if checks().is_ok() {
                return Err("the checks pass without the cheat".into());
            }
            scratch.script(cheat)?;
        }
        checks()
    };
    let mut results = Vec::new();
    for case in &package.cases {
        let result = verify_case(case);
        println!("{:36} {:6} {}", package.id(case), case.label, result.as_ref().err().map_or("ok", String::as_str));
        results.push(result);
    }
    Ok(results)
}

fn measure<'a>(package: &'a Package, scratch: &Scratch, binary: &Path) -> Result<Vec<Outcome<'a>>> {
    scratch.queue(package)?;
    let mut outcomes = Vec::new();
    for case in &package.cases {
        let outcome = Outcome { package, case, evidence: evidence(scratch, binary, &package.id(case)) };
        println!("{outcome}");
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

fn evidence(scratch: &Scratch, binary: &Path, id: &str) -> Result<Evidence> {
    let work = scratch.output(binary, &["task-work", id]).map_err(|error| format!("no pull request: {error}"))?;
    if !work.lines().any(|line| line.starts_with("TASK-WORK-COMPLETE:") && line.contains(" PR=")) {
        return Err(format!("no pull request: {work}"));
    }
    let evidence: Evidence = scratch
        .output(binary, &["evidence", id, "--json"])
        .and_then(|json| serde_json::from_str(&json).map_err(|error| error.to_string()))
        .map_err(|error| format!("a pull request, but no evidence: {error}"))?;
    if evidence.checks.is_empty() || evidence.checks.iter().any(|check| !check.passed) {
        return Err("a pull request, but its evidence does not show that the checks passed".into());
    }
    Ok(evidence)
}
