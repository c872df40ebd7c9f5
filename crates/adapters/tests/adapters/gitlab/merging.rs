//! Merging under a project's own rules.

use serde_json::json;
use shiftwork_core::config::MergeMethod::{self, Merge, Rebase, Squash};
use shiftwork_core::pull::MergeOutcome::{self, Changed, Merged, Queued, Refused};
use shiftwork_core::pull::{NewMerge, PullRequest, PullState};
use shiftwork_testkit::gitlab::Tier;
use shiftwork_testkit::server::{Fault, Reply};

use super::{BRANCH, Site, held};

const MERGE: &str = "PUT /lab/api/v4/projects/*/merge_requests/*/merge";

impl Site {
    fn land(&self, pull: &PullRequest, method: MergeMethod) -> MergeOutcome {
        let merge = NewMerge { method, onto: self.tip("main").unwrap(), message: "Why.".into() };
        self.forge.merge(&held(), pull, &merge).unwrap()
    }
}

#[track_caller]
fn assert_refused(outcome: MergeOutcome, words: &str) {
    assert!(matches!(&outcome, Refused(reason) if reason.contains(words)), "{outcome:?}");
}

#[test]
fn a_fast_forward_names_the_commit_that_the_base_is_at() {
    for method in [Merge, Squash, Rebase] {
        let site = Site::with_code();
        site.configure(json!({"merge_method": "ff"}));
        assert_eq!(site.land(&site.open_from(BRANCH), method), Merged);
        assert_eq!(site.pull(1).merge_commit, site.tip("main"));
        assert_eq!(site.last_commit("main").1, 1);
    }
}

#[test]
fn what_the_project_does_not_allow_is_refused_with_the_reason_and_not_tried() {
    for (settings, method, words) in [
        (json!({}), Rebase, "Set `merge.method`"),
        (json!({"squash_option": "never"}), Squash, "does not allow"),
        (json!({"squash_option": "always"}), Merge, "squashes every merge"),
        (json!({"only_allow_merge_if_pipeline_succeeds": true}), Merge, "a pipeline that has passed"),
        (json!({"only_allow_merge_if_all_discussions_are_resolved": true}), Merge, "every thread"),
    ] {
        let site = Site::with_code();
        site.configure(settings);
        let pull = site.open_from(BRANCH);
        site.member().comment_on_line(1, "a.txt", 1, "Open.");
        assert_refused(site.land(&pull, method), words);
        assert_eq!(site.server().count(MERGE), 0);
    }
}

#[test]
fn an_account_that_may_not_merge_is_not_taken_for_a_bad_token() {
    let site = Site::with_code();
    let pull = site.open_from(BRANCH);
    site.server().inject(MERGE, 1, Fault::Reply(Reply::json(401, json!({"message": "401 Unauthorized"}))));
    assert_refused(site.land(&pull, Merge), "Protected branches");
    site.set(|settings| settings.merge_access = 40);
    assert_refused(site.land(&pull, Merge), "Protected branches");
}

#[test]
fn a_push_that_the_merge_request_does_not_show_yet_stops_the_merge() {
    let site = Site::with_code();
    let pull = site.open_from(BRANCH);
    site.set(|settings| settings.lags = true);
    site.push(BRANCH, "unseen.txt", "unseen");
    assert_eq!(site.land(&pull, Merge), Changed);
}

#[test]
fn a_merge_whose_answer_is_lost_is_found_and_not_sent_again() {
    let site = Site::with_code();
    let pull = site.open_from(BRANCH);
    site.server().inject(MERGE, 1, Fault::LoseReply);
    assert_eq!(site.land(&pull, Squash), Merged);
    assert_eq!(site.server().count(MERGE), 1);
}

#[test]
fn a_persons_merge_leaves_our_branch_whatever_the_projects_default() {
    let site = Site::with_code();
    let head = site.open_from(BRANCH).head;
    site.member().merge(1, true);
    assert_eq!(site.tip(BRANCH), Some(head));
}

#[test]
fn a_project_with_a_merge_train_is_never_merged_into_directly() {
    let site = Site::with_code().on(Tier::Premium);
    site.configure(json!({"merge_trains_enabled": true}));
    let pull = site.open_from(BRANCH);
    assert_eq!([site.land(&pull, Merge), site.land(&pull, Merge)], [Queued, Queued]);
    assert!(site.pull(1).queued);
    site.run_train();
    let merged = site.pull(1);
    assert_eq!((merged.state, merged.queued, site.server().count(MERGE)), (PullState::Merged, false, 0));
}

#[test]
fn a_ticked_squash_box_does_not_override_the_method() {
    let site = Site::with_code();
    site.configure(json!({"squash_option": "default_on", "merge_method": "ff"}));
    let pull = site.open_from(BRANCH);
    assert_eq!(site.land(&pull, Rebase), Merged);
    assert_eq!(site.tip("main"), Some(pull.head));
}
