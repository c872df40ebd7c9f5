//! An agent runs random git commands. Either the published tree is what the checks saw and holds the agent's files, or
//! the attempt is refused with its work kept.
//!
//! `GIT_SEEDS=0..500 cargo test --test cli random_git` tries other seeds.

use std::collections::BTreeSet;

use shiftwork_testkit::world::World;

use crate::{in_review, world};

const SEEDS: std::ops::Range<u64> = 0..24;

/// `N` becomes a number that no other step has, and `B` the name of a branch.
const STEPS: &[&str] = &[
    "echo N >new-N",
    "echo N >new-N; git add new-N; git commit -qm N",
    "echo N >new-N; git add new-N; git commit -qm N",
    "echo N >shared",
    "echo N >shared; git commit -qam N",
    "echo N >>README.md",
    "mkdir -p dir; echo N >dir/new-N; git add -A",
    "rm -f doomed",
    "git mv doomed moved-N",
    "git rm -q --cached shared",
    "git add -A",
    "git add -A; git commit -qm N",
    "git commit -qa --amend -m N",
    "git reset -q --hard HEAD~1",
    "git reset -q --soft HEAD~1",
    "git reset -q",
    "git stash -q",
    "git stash -qu",
    "git stash pop",
    "git checkout -qb B",
    "git checkout -qb B origin/main",
    "git checkout -q task/T-1",
    "git checkout -q task/T-1",
    "git checkout -q --detach",
    "git checkout -q --orphan B",
    "git merge --no-edit B",
    "git merge --no-edit task/T-1",
    "git rebase B",
    "git rebase task/T-1",
    "git rebase --abort",
    "git cherry-pick B",
    "git revert --no-edit HEAD",
    "git update-index --skip-worktree README.md",
    "git gc -q --prune=now",
];

/// Each file on the disk as `blob path`, with no help from the repository.
const LIST_FILES: &str = "find . -path ./.git -prune -o -type f -print | cut -c3- | while read -r f; do echo $(git hash-object --no-filters $f) $f; done";

/// The new files of each branch and stash that `HEAD` does not hold.
const LIST_ELSEWHERE: &str = r#"
for tip in $(git for-each-ref --format='%(objectname)' refs/heads) $(git stash list --format='%H %H^3'); do
    git merge-base --is-ancestor $tip HEAD || git diff --name-only --diff-filter=A $(git merge-base $tip HEAD || echo origin/main) $tip
done 2>/dev/null | grep new-"#;

fn script(rng: &mut fastrand::Rng) -> String {
    let step = |number: usize| {
        let step = rng.choice(STEPS).unwrap().replace('N', &number.to_string());
        step.replace(" B", rng.choice([" left", " right"]).unwrap())
    };
    (0..12).map(step).collect::<Vec<_>>().join("\n")
}

fn lines(text: &str) -> BTreeSet<String> {
    text.lines().map(String::from).collect()
}

/// Says whether the work was published.
fn play(seed: u64) -> bool {
    let mut rng = fastrand::Rng::with_seed(seed);
    let world: World = world();
    world.push_files([("shared", "base\n"), ("doomed", "x\n")]).set("limits.failed_attempts", "1");
    let is_round = rng.bool();
    let a = if is_round { in_review(&world) } else { world.ready("T-1").machine("a") };
    let before = world.tip("refs/heads/task/T-1");
    let script = script(&mut rng);
    println!("seed {seed}:\n{script}");
    std::fs::write(world.path("check.sh"), format!("{LIST_FILES} >$WORLD/checked")).unwrap();
    world.set("checks", r#"["sh $WORLD/check.sh"]"#);
    world.agent(&format!(
        "{script}\necho last >last; {LIST_FILES} >$WORLD/left\n{LIST_ELSEWHERE} >$WORLD/elsewhere; true"
    ));
    if is_round {
        a.ok(&["review", "comment", "1", "More."]);
    }
    a.ok(if is_round { &["pr-respond", "1"] } else { &["task-work", "T-1"] });

    let left = lines(&world.read("left"));
    let elsewhere = lines(&world.read("elsewhere"));
    if world.phase("T-1") == "blocked" {
        assert_eq!(world.tip("refs/heads/task/T-1"), before, "seed {seed}");
        let kept = world.git(&["rev-list", "--objects", "refs/sdlc/work/T-1"]);
        for file in &left {
            assert!(kept.contains(&file[..40]), "seed {seed}: {file} is not in the checkpoint");
        }
        for path in &elsewhere {
            let history = world.git(&["log", "--full-history", "--format=%h", "refs/sdlc/work/T-1", "--", path]);
            assert!(!history.is_empty(), "seed {seed}: {path} is not in the checkpoint");
        }
        return false;
    }
    let published = lines(&world.git(&["ls-tree", "-r", "--format=%(objectname) %(path)", "task/T-1"]));
    assert_eq!(published, lines(&world.read("checked")), "seed {seed}: it is not what the checks saw");
    assert_eq!(published, left, "seed {seed}: it is not what the agent left");
    for path in &elsewhere {
        assert!(world.file("task/T-1", path).is_some(), "seed {seed}: {path} was dropped");
    }
    for file in &published {
        assert!(!world.git(&["cat-file", "blob", &file[..40]]).contains("<<<<<<<"), "seed {seed}: {file} has markers");
    }
    world.git(&["merge-base", "--is-ancestor", before.as_deref().unwrap_or("main"), "task/T-1"]);
    true
}

#[test]
fn what_is_published_is_what_was_checked_and_what_is_refused_is_kept() {
    let chosen = std::env::var("GIT_SEEDS").ok().map(|range| {
        let (from, to) = range.split_once("..").expect("GIT_SEEDS is a range, such as 0..500");
        from.parse().unwrap()..to.parse().unwrap()
    });
    let outcomes: Vec<_> = chosen.clone().unwrap_or(SEEDS).map(play).collect();
    let published = outcomes.iter().filter(|published| **published).count();
    eprintln!("{published} of {} were published", outcomes.len());
    if chosen.is_none() {
        assert!(
            (4..=outcomes.len() - 4).contains(&published),
            "both outcomes must be common: {published} were published"
        );
    }
}
