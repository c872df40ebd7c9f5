//! What a team that plans in one tracker and reviews on GitHub can rely on, whichever tracker that is.
//!
//! A tracker's tests implement [`Queue`] and call `queue_scenarios!(TheQueue::new())`.

mod repository;

use std::time::Duration;

use serde_json::json;
use shiftwork_core::pull::PullState;
use shiftwork_core::role::Role;
use shiftwork_testkit::world::DILIGENT;

pub use repository::Repository;

/// A fake tracker with an empty queue and the default `done` stages. What is done to it, a colleague does.
pub trait Queue {
    /// The config keys and values that point Shiftwork at it, `tracker` among them.
    fn settings(&self) -> Vec<(&'static str, String)>;
    /// The variable that holds the token, and the token.
    fn token(&self) -> (&'static str, &'static str);

    /// Returns its key. `role` is ready, claimed, blocked or [`Role::Other`].
    fn file(&self, title: &str, body: &str, role: &Role) -> String;
    fn label(&self, key: &str, label: &str);
    fn block(&self, key: &str, blocker: &str);
    /// As finished.
    fn close(&self, key: &str);
    /// A claimed item in which nothing has happened for `age`. It is called before anything else is filed.
    fn file_stale(&self, age: Duration, assigned_to_colleague: bool) -> String;
    /// To another project or team. Returns its new key.
    fn move_away(&self, key: &str) -> String;

    /// Oldest first.
    fn keys(&self) -> Vec<String>;
    /// [`Role::Closed`] if it is closed natively. A stage short of that is `Role::Done("dev")` or `"staging"`.
    fn role(&self, key: &str) -> Role;
    fn labels(&self, key: &str) -> Vec<String>;
    fn blockers(&self, key: &str) -> Vec<String>;
    fn comments(&self, key: &str) -> Vec<String>;
    /// The addresses of the pull requests that are linked to it.
    fn pull_links(&self, key: &str) -> Vec<String>;
    fn requests(&self) -> usize;
}

macro_rules! queue_scenarios {
    ($queue:expr) => {
        $crate::queue_scenarios::queue_scenarios! {
            $queue;
            a_merge_to_dev_leaves_the_item_open_and_one_to_production_closes_it
            an_item_is_repaired_once_its_blocker_closes
            an_item_over_two_repositories_is_split_and_each_worker_takes_only_its_own
            a_colleagues_stale_item_is_left_alone
            an_item_that_changed_its_key_keeps_its_lease
            an_idle_run_makes_at_most_three_requests
            a_bad_token_is_an_error_and_never_an_empty_queue
        }
    };
    ($queue:expr; $($scenario:ident)*) => {
        $(#[test]
        fn $scenario() {
            $crate::queue_scenarios::$scenario(&$queue);
        })*
    };
}
pub(crate) use queue_scenarios;

pub fn a_merge_to_dev_leaves_the_item_open_and_one_to_production_closes_it(queue: &dyn Queue) {
    let web = Repository::new(queue, "web");
    web.world.set("deploy.branches.dev", "dev").set("deploy.branches.production", "main");
    web.github.push("dev", "dev.txt", "Only on dev.");
    let keys = ["dev", "production"]
        .map(|target| queue.file("Retry uploads", &format!("Target Backend Environment: {target}"), &Role::Ready));
    web.settle();
    for (key, base) in keys.iter().zip(["dev", "main"]) {
        let pull = web.pull_for(key);
        assert_eq!((pull.base.as_str(), pull.state), (base, PullState::Open));
        assert!(pull.body.contains(&format!("Refs {key}")), "{}", pull.body);
        assert!(queue.role(key).is_claimed(), "{:?}", queue.role(key));
        assert!(matches!(&queue.pull_links(key)[..], [url] if url.ends_with(&format!("/pull/{}", pull.number))));
    }

    web.merge(&keys[0]);
    web.settle();
    assert_eq!(queue.role(&keys[0]), Role::Done("dev".into()));
    assert!(queue.role(&keys[1]).is_claimed());

    web.merge(&keys[1]);
    web.settle();
    assert_eq!(keys.each_ref().map(|key| queue.role(key)), [Role::Done("dev".into()), Role::Closed]);
    for key in &keys {
        assert!(
            matches!(&queue.comments(key)[..], [note] if note.contains("Merged into")),
            "{:?}",
            queue.comments(key)
        );
    }
    assert_eq!((web.jobs().len(), keys.map(|key| web.world.phase(&key) == "archived")), (2, [true; 2]));
}

pub fn an_item_is_repaired_once_its_blocker_closes(queue: &dyn Queue) {
    let web = Repository::new(queue, "web");
    let blocker = queue.file("Goes first", "", &Role::Other);
    let waiting = queue.file("Waits", "", &Role::Blocked);
    queue.block(&waiting, &blocker);
    for _ in 0..2 {
        web.settle();
    }
    assert_eq!((queue.role(&waiting), web.jobs()), (Role::Blocked, vec![]));
    assert!(
        matches!(&queue.comments(&waiting)[..], [note] if note.contains(&blocker)),
        "{:?}",
        queue.comments(&waiting)
    );

    queue.close(&blocker);
    web.settle();
    assert_eq!(web.pull_for(&waiting).state, PullState::Open);
    assert!(queue.role(&waiting).is_claimed());
}

pub fn an_item_over_two_repositories_is_split_and_each_worker_takes_only_its_own(queue: &dyn Queue) {
    let [web, api] = ["web", "api"].map(|name| Repository::new(queue, name));
    let answer = json!({"parts": [
        {"repo": "api", "title": "Serve the export", "scope": "Add the endpoint.", "after": []},
        {"repo": "web", "title": "Offer the export", "scope": "Add the button.", "after": ["api"]},
    ]});
    web.world.agent(&format!("if [ $SHIFTWORK_JOB = scope ]; then result '{answer}'; else {DILIGENT}; fi"));
    let original = queue.file("Export to CSV", "An endpoint, and a button that calls it.", &Role::Ready);
    ["repo:web", "repo:api"].iter().for_each(|label| queue.label(&original, label));
    web.settle();
    let [_, sibling] = <[String; 2]>::try_from(queue.keys()).expect("one new item");
    let repos = |key: &str| queue.labels(key).into_iter().filter(|it| it.starts_with("repo:")).collect::<Vec<_>>();
    assert_eq!([repos(&original), repos(&sibling)], [["repo:web"], ["repo:api"]]);
    assert_eq!((queue.blockers(&original), queue.role(&sibling)), (vec![sibling.clone()], Role::Ready));
    assert_eq!(web.github.pulls(), []);

    api.settle();
    api.merge(&sibling);
    api.settle();
    assert_eq!((queue.role(&sibling), queue.role(&original)), (Role::Closed, Role::Ready));
    web.settle();
    assert_eq!(web.pull_for(&original).state, PullState::Open);
    assert_eq!(web.jobs(), [format!("scope {original}"), format!("implement {original}")]);
    assert_eq!(api.jobs(), [format!("implement {sibling}")]);
}

pub fn a_colleagues_stale_item_is_left_alone(queue: &dyn Queue) {
    let web = Repository::new(queue, "web");
    let [theirs, abandoned] = [true, false].map(|assigned| queue.file_stale(Duration::from_secs(300_000), assigned));
    queue.file("In someone's hands", "", &Role::Claimed);
    web.settle();
    assert_eq!(web.jobs(), [""; 0]);
    web.worker().ok(&["why", &abandoned]).says("put it in progress");
    web.worker().ok(&["retry", &abandoned]);
    web.settle();
    assert_eq!(web.jobs(), [format!("implement {abandoned}")]);
    assert_eq!((queue.role(&theirs), queue.comments(&theirs)), (Role::Claimed, vec![]));
    web.worker().ok(&["why", &theirs]).says("it is assigned to");
}

pub fn an_item_that_changed_its_key_keeps_its_lease(queue: &dyn Queue) {
    let web = Repository::new(queue, "web");
    let old = queue.file("On the move", "", &Role::Ready);
    web.settle();
    let new = queue.move_away(&old);
    web.settle();
    assert_eq!([web.world.phase(&old), web.world.phase(&new)], ["awaiting-review", "none"]);
    assert_eq!(web.worker().verdict(&new), web.worker().verdict(&old));

    web.merge(&old);
    web.settle();
    assert_eq!((queue.role(&new), web.world.phase(&old).as_str()), (Role::Closed, "archived"));
    assert_eq!((web.jobs().len(), web.github.pulls().len()), (1, 1));
}

pub fn an_idle_run_makes_at_most_three_requests(queue: &dyn Queue) {
    let web = Repository::new(queue, "web");
    let blocker = queue.file("Goes first", "", &Role::Other);
    for n in 0..120 {
        let key = queue.file(&format!("Item {n}"), "", if n % 2 == 0 { &Role::Ready } else { &Role::Other });
        queue.block(&key, &blocker);
    }
    queue.block(&queue.file("Blocked", "", &Role::Blocked), &blocker);
    queue.file("In someone's hands", "", &Role::Claimed);
    let in_review = queue.file("In review", "", &Role::Ready);
    web.settle();
    // Each is a new process, as from cron. The first may still be catching up.
    let costs = [(); 3].map(|()| {
        let before = queue.requests();
        web.worker().tick().says("Nothing to do (examined 63 items)");
        queue.requests() - before
    });
    assert!(costs[1] <= 3, "three runs took {costs:?} requests");
    assert!(costs[2] <= 3, "three runs took {costs:?} requests");
    assert_eq!(web.jobs(), [format!("implement {in_review}")]);
}

pub fn a_bad_token_is_an_error_and_never_an_empty_queue(queue: &dyn Queue) {
    let web = Repository::new(queue, "web");
    let token = "not-the-right-token";
    web.world.env(queue.token().0, token);
    for command in [&["run", "--once"][..], &["list"], &["doctor"]] {
        let ran = web.worker().sw(command).exits(1).says("rejected the token");
        assert!(!(ran.stdout + &ran.stderr).contains(token));
    }
}
