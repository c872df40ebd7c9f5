//! A review whose base is the branch of another.

use shiftwork_core::config::MergeMethod;
use shiftwork_core::ports::Forge;
use shiftwork_core::pull::{MergeOutcome, NewPull, PullState};
use shiftwork_lease::{Oid, PrNumber};

use super::{BRANCH, FIRST, Site, held};

const CHILD: &str = "task/T-2";

fn stack(site: &Site, base: &str, branch: &str, path: &str) -> PrNumber {
    site.project.start(base);
    site.project.commit(&[(path, "stacked\n")]);
    site.project.finish(branch);
    site.project.sync();
    let new = NewPull {
        title: "Stacked".into(),
        body: String::new(),
        branch: branch.into(),
        base: base.into(),
        draft: false,
    };
    site.forge.open(&held(), &new).unwrap().number
}

fn squash_by_hand_and_delete(site: &Site, branch: &str) -> Oid {
    site.project.start("main");
    site.project.colleague(&["merge", "-q", "--squash", &format!("origin/{branch}")]);
    site.project.colleague(&["commit", "-qm", "Squashed"]);
    let tip = site.project.finish("main");
    site.project.delete_branch(branch);
    tip
}

/// Its state, its base, whether it conflicts, and the files in its diff.
fn seen(site: &Site, number: PrNumber) -> (PullState, String, bool, String) {
    let pull = site.forge.snapshot(number).unwrap().unwrap();
    assert!(site.forge.list().unwrap().contains(&Ok(pull.clone())), "a listing agrees with a look at one review");
    let diff = site.forge.diff(number).unwrap();
    let files: Vec<_> = diff.lines().filter_map(|line| line.strip_prefix("+++ b/")).collect();
    (pull.state, pull.base, pull.conflicts, files.join(" "))
}

#[test]
fn a_child_outlasts_its_squashed_parent_and_conflicts_until_it_is_restacked() {
    let (site, parent_head) = Site::with_review();
    let child = stack(&site, BRANCH, CHILD, "child.txt");
    let main = squash_by_hand_and_delete(&site, BRANCH);
    let waiting = (PullState::Open, "main".into(), true, "child.txt".into());
    assert_eq!(seen(&site, child), waiting);
    assert!(site.try_merge(child, MergeMethod::Merge).unwrap_err().message.contains("would bring it back"));

    site.forge.retarget(&held(), child, "main", &parent_head).unwrap();
    assert!(site.project.remote(&["show", "refs/sdlc/reviews/2:review.json"]).contains(r#""base": "main""#));
    assert_eq!(seen(&site, child), waiting);

    site.project.start(CHILD);
    site.project.colleague(&["merge", "-q", "--no-edit", "origin/main"]);
    site.project.finish(CHILD);
    site.project.sync();
    site.forge.retarget(&held(), child, "main", &main).unwrap();
    assert_eq!(seen(&site, child), (PullState::Open, "main".into(), false, "child.txt".into()));
    assert_eq!(site.try_merge(child, MergeMethod::Squash), Ok(MergeOutcome::Merged));
    assert_eq!(site.project.remote(&["diff", "--name-only", main.as_str(), "main"]), "child.txt");
}

#[test]
fn a_base_is_followed_through_several_deleted_branches() {
    let (site, _) = Site::with_review();
    stack(&site, BRANCH, CHILD, "child.txt");
    let grandchild = stack(&site, CHILD, "task/T-3", "grandchild.txt");
    squash_by_hand_and_delete(&site, CHILD);
    assert_eq!(seen(&site, grandchild).1, BRANCH);
    site.project.delete_branch(BRANCH);
    assert_eq!(seen(&site, grandchild), (PullState::Open, "main".into(), true, "grandchild.txt".into()));
}

#[test]
fn a_base_or_a_fork_point_that_the_remote_lacks_is_refused() {
    let (site, head) = Site::with_review();
    let unrelated = site.project.push("task/other", &[("x.txt", "x")]);
    let before = site.project.remote(&["for-each-ref"]);
    assert!(site.forge.retarget(&held(), FIRST, "absent", &head).is_err());
    assert!(site.forge.retarget(&held(), FIRST, "main", &unrelated).is_err());
    assert_eq!(site.project.remote(&["for-each-ref"]), before);
}
