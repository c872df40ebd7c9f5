//! Counts what a person must do to get chains of tickets merged in a real package.

use std::path::Path;
use std::time::Instant;

use serde_json::Value;

use super::package;
use super::scratch::Scratch;
use crate::Result;

const CHAINS: u32 = 5;
const LENGTH: u32 = 4;

pub fn run() -> Result {
    let binary = super::binary()?;
    let package = package::read("python.toml")?;
    let scratch = Scratch::new(&package)?;
    let has_stacks = scratch.output(&binary, &["review", "merge", "--help"])?.contains("--approved");
    let tasks = (1..=CHAINS).flat_map(|chain| (1..=LENGTH).map(move |step| (chain, step))).map(|(chain, step)| {
        let blocker = if step > 1 { format!("depends_on: [C{chain}-{}]\n", step - 1) } else { String::new() };
        (format!("C{chain}-{step}"), blocker)
    });
    let mut config = scratch.config(&package, "night.sh")?;
    if has_stacks {
        config["stack"]["depth"] = 3.into();
    } else {
        config.as_object_mut().map(|keys| keys.remove("sandbox"));
        config["agent"].as_object_mut().map(|keys| keys.remove("pass_env"));
    }
    scratch.push(tasks, &config)?;

    let (mut sittings, mut shown, mut merges, mut waited) = (0, 0, 0, 0.0);
    loop {
        scratch.output(&binary, &["run", "--until-idle"])?;
        let open = open_pulls(&scratch, &binary)?;
        if open.is_empty() {
            break;
        }
        sittings += 1;
        shown += open.len();
        open.iter().try_for_each(|number| scratch.output(&binary, &["review", "show", number]).map(drop))?;
        let started = Instant::now();
        for numbers in open.chunks(if has_stacks { open.len() } else { 1 }) {
            let command = ["review", "merge"].into_iter().chain(numbers.iter().map(String::as_str));
            scratch.output(&binary, &Vec::from_iter(command))?;
            merges += 1;
        }
        waited += started.elapsed().as_secs_f64();
    }
    scratch.script("git pull --quiet --ff-only")?;
    let added = scratch.script("python -m pytest -q test_C*.py | tail -1")?;
    package.checks.iter().try_for_each(|check| scratch.script(check).map(drop))?;
    let closed = scratch.script("grep -l 'status: closed' tasks/*.md | wc -l")?;
    println!("{sittings} sittings: {sittings} `review list`, {shown} `review show` and {merges} `review merge`");
    println!(
        "merging took {waited:.0} s; {} tickets are closed; their tests on the base: {}",
        closed.trim(),
        added.trim()
    );
    if closed.trim() == (CHAINS * LENGTH).to_string() { Ok(()) } else { Err("some tickets are not closed".into()) }
}

fn open_pulls(scratch: &Scratch, binary: &Path) -> Result<Vec<String>> {
    let list = scratch.output(binary, &["review", "list", "--json"])?;
    let list: Value = serde_json::from_str(&list).map_err(|error| error.to_string())?;
    let open = list["reviews"].as_array().into_iter().flatten().filter(|review| review["state"] == "open");
    Ok(open.map(|review| review["number"].to_string()).collect())
}
