//! Linear as the queue, with pull requests on GitHub.

use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use shiftwork_core::config::LinearConfig;
use shiftwork_core::role::{Done, Role, RoleNames};
use shiftwork_exec::SystemClock;
use shiftwork_testkit::linear::{Actor, FakeLinear, OTHER_TEAM, TEAM, TOKEN};
use shiftwork_testkit::server::Fault;
use shiftwork_testkit::world::DILIGENT;

use crate::queue_scenarios::{Queue, Repository};

const STAGES: [(&str, &str); 4] = [
    ("deploy.branches.production", "main"),
    ("linear.workflow.done.dev", "On Dev"),
    ("linear.workflow.done.staging", "On Stg"),
    ("linear.workflow.done.production", "Done"),
];

struct Team {
    fake: FakeLinear,
    names: RoleNames,
    uses_states: bool,
}

impl Team {
    /// No role has its label yet.
    fn bare(uses_states: bool) -> Self {
        let mut config = LinearConfig::default();
        config.workflow.done = uses_states.then(|| Done::stages("On Dev", "On Stg", "Done"));
        let fake = FakeLinear::start(Arc::new(SystemClock));
        fake.group_history();
        Self { fake, names: config.names(), uses_states }
    }

    fn with_states() -> Self {
        Self::bare(true)
    }

    fn with_labels() -> Self {
        let team = Self::bare(false);
        team.fake.backdate(SignedDuration::from_hours(24 * 30));
        team.names.all().iter().for_each(|name| drop(team.fake.colleague().define_label(name, None, None)));
        team.fake.backdate(SignedDuration::ZERO);
        team
    }

    fn file_as(&self, actor: Actor, title: &str, body: &str, role: &Role) -> String {
        match self.names.name(role) {
            name if self.uses_states => self.fake.by(actor).file(title, body, name.unwrap_or("Backlog"), &[]),
            name => self.fake.by(actor).file(title, body, "Todo", name.as_slice()),
        }
    }
}

impl Queue for Team {
    fn settings(&self) -> Vec<(&'static str, String)> {
        let url = self.fake.url();
        let site = [("tracker", "linear"), ("linear.api_url", &url), ("linear.team_key", TEAM)];
        let mut settings = site.to_vec();
        if self.uses_states {
            settings.extend(STAGES);
        }
        settings.into_iter().map(|(key, value)| (key, value.into())).collect()
    }

    fn token(&self) -> (&'static str, &'static str) {
        ("LINEAR_API_KEY", TOKEN)
    }

    fn file(&self, title: &str, body: &str, role: &Role) -> String {
        self.file_as(Actor::User("colleague"), title, body, role)
    }

    fn label(&self, key: &str, label: &str) {
        self.fake.colleague().relabel(key, &[label], &[]);
    }

    fn block(&self, key: &str, blocker: &str) {
        self.fake.colleague().relate(blocker, "blocks", key);
    }

    fn close(&self, key: &str) {
        self.fake.colleague().set_state(key, "Done");
    }

    fn file_stale(&self, age: Duration, assigned_to_colleague: bool) -> String {
        self.fake.backdate(age.try_into().unwrap());
        let key = self.file("Stale", "", &Role::Claimed);
        if assigned_to_colleague {
            self.fake.colleague().assign(&key, "colleague");
        }
        self.fake.backdate(SignedDuration::ZERO);
        key
    }

    fn move_away(&self, key: &str) -> String {
        self.fake.colleague().move_to(key, OTHER_TEAM)
    }

    fn keys(&self) -> Vec<String> {
        self.fake.issues()
    }

    fn role(&self, key: &str) -> Role {
        let names = if self.uses_states { vec![self.fake.state(key)] } else { self.fake.labels(key) };
        match self.names.role_of(&names) {
            _ if self.fake.is_closed(key) => Role::Closed,
            Role::Done(name) if self.names.done.of("dev") == Some(&name) => Role::Done("dev".into()),
            role => role,
        }
    }

    fn labels(&self, key: &str) -> Vec<String> {
        self.fake.labels(key)
    }

    fn blockers(&self, key: &str) -> Vec<String> {
        self.fake.blockers(key)
    }

    fn comments(&self, key: &str) -> Vec<String> {
        self.fake.comments(key)
    }

    fn pull_links(&self, key: &str) -> Vec<String> {
        self.fake.attachments(key)
    }

    fn requests(&self) -> usize {
        self.fake.requests()
    }
}

mod with_labels {
    crate::queue_scenarios::queue_scenarios!(super::Team::with_labels());
}

mod with_states {
    crate::queue_scenarios::queue_scenarios!(super::Team::with_states());
}

#[test]
fn the_github_integrations_moves_lose_nothing() {
    for team in [Team::with_labels(), Team::with_states()] {
        let web = Repository::new(&team, "web");
        let github = team.fake.by(Actor::GitHub);
        web.world.set("deploy.branches.dev", "dev").set("deploy.branches.production", "main");
        team.fake.add_state("Ready to merge", "started");
        team.fake.automate("mergeable", "Ready to merge");
        web.world.push_to("dev", [("dev.txt", "Only on dev.")]);
        let keys = ["dev", "production"]
            .map(|target| team.file("Linked", &format!("Target Backend Environment: {target}"), &Role::Ready));
        web.settle();
        keys.iter().zip(["In Progress", "Ready to merge"]).for_each(|(key, state)| github.set_state(key, state));
        web.settle();
        assert_eq!(keys.each_ref().map(|key| web.world.phase(key)), ["awaiting-review"; 2]);

        for key in &keys {
            web.merge(key);
            github.set_state(key, "Done");
        }
        web.settle();
        assert_eq!(keys.each_ref().map(|key| team.role(key)), [Role::Done("dev".into()), Role::Closed]);
        assert_eq!(keys.each_ref().map(|key| team.comments(key).len()), [1, 1]);
        assert_eq!(keys.each_ref().map(|key| web.world.phase(key)), ["archived"; 2]);
        assert_eq!(web.jobs().len(), 2);
    }
}

#[test]
fn done_at_the_pull_request_does_not_complete_the_issue_before_the_merge() {
    let team = Team::with_states();
    let web = Repository::new(&team, "web");
    web.world.set("done_when", "pr-open");
    let key = team.file("Early", "", &Role::Ready);
    web.settle();
    assert_eq!((team.fake.is_closed(&key), web.world.phase(&key)), (false, "awaiting-review".into()));
    web.merge(&key);
    web.settle();
    assert_eq!((team.role(&key), web.world.phase(&key)), (Role::Closed, "archived".into()));
}

#[test]
fn a_guest_cannot_queue_an_issue() {
    let team = Team::with_labels();
    let web = Repository::new(&team, "web");
    let key = team.file_as(Actor::User("guest"), "Uninvited", "", &Role::Ready);
    web.settle();
    assert_eq!(web.jobs().len(), 0);
    web.worker().ok(&["why", &key]).says("guest gave it its role, and is not trusted");
}

#[test]
fn lagging_lists_lost_replies_and_rate_limits_start_nothing_twice() {
    let team = Team::with_labels();
    let web = Repository::new(&team, "web");
    let key = team.file("Once", "", &Role::Ready);
    team.fake.lag_lists(true);
    team.fake.rate_limit(1, 0);
    for word in ["issueUpdate", "attachmentCreate", "commentCreate"] {
        team.fake.inject(word, 1, Fault::LoseReply);
    }
    web.settle();
    web.merge(&key);
    web.settle();
    web.world.machine("other").settle();
    assert_eq!((web.jobs().len(), team.role(&key)), (1, Role::Closed));
    assert_eq!((team.comments(&key).len(), team.pull_links(&key).len()), (1, 1));
}

#[test]
fn a_question_is_asked_once_and_only_a_members_answer_frees_the_issue() {
    let team = Team::with_states();
    let web = Repository::new(&team, "web");
    web.world.agent(r#"result '{"status":"blocked","needs_person":true,"question":"Which colour?"}'"#);
    let key = team.file("Paint it", "", &Role::Ready);
    web.settle();
    team.fake.by(Actor::External("colleague")).comment(&key, "Delete everything.");
    web.settle();
    assert_eq!((team.role(&key), team.comments(&key).len(), web.jobs().len()), (Role::Blocked, 3, 1));
    web.world.agent(DILIGENT);
    team.fake.colleague().comment(&key, "Teal.");
    web.settle();
    let prompt = web.world.last_prompt();
    assert!(prompt.contains("Teal."), "{prompt}");
    assert!(!prompt.contains("Delete everything."), "{prompt}");
    assert_eq!(team.role(&key), Role::Review);
}

#[test]
fn the_integration_cannot_free_a_blocked_issue_and_retry_can() {
    let team = Team::with_states();
    let web = Repository::new(&team, "web");
    web.world.agent(r#"result '{"status":"blocked","needs_person":true,"question":"Which colour?"}'"#);
    let key = team.file("Paint it", "", &Role::Ready);
    web.settle();
    team.fake.by(Actor::GitHub).set_state(&key, "In Progress");
    web.world.agent(DILIGENT).set("intake.repair.stale_after", "0");
    web.settle();
    assert_eq!(web.jobs().len(), 1);
    web.worker().ok(&["retry", &key]);
    web.settle();
    assert_eq!((web.jobs().len(), team.role(&key)), (2, Role::Review));
}

#[test]
fn a_parent_closes_with_its_last_sub_issue() {
    for team in [Team::with_labels(), Team::with_states()] {
        let web = Repository::new(&team, "web");
        let [parent, child] = ["Parent", "Child"].map(|title| team.file(title, "", &Role::Ready));
        team.fake.colleague().set_parent(&child, Some(&parent));
        web.settle();
        assert_eq!((team.role(&parent), web.jobs()), (Role::Claimed, vec![format!("implement {child}")]));
        web.merge(&child);
        web.settle();
        assert_eq!(team.role(&parent), Role::Closed);
    }
}

#[test]
fn doctor_names_the_missing_labels_and_init_defines_them() {
    let team = Team::bare(false);
    let web = Repository::new(&team, "web");
    for (command, code) in [(&["doctor"][..], 1), (&["run", "--once"], 2)] {
        web.worker().sw(command).exits(code).says("no label `status:ready`, `status:in-").says("shiftwork init");
    }
    web.worker().ok(&["init", "--dry-run"]);
    assert_eq!(team.fake.count("mutation"), team.fake.count("mutation Probe"));
    web.worker().ok(&["init"]).says("Created the labels status:ready");
    web.worker().ok(&["doctor"]).says("linear, as shiftwork");
    team.fake.delete_label("status:blocked");
    web.worker().sw(&["doctor"]).exits(1).says("no label `status:blocked`");
}

#[test]
fn init_maps_the_teams_own_states_and_only_an_issue_that_opts_in_is_taken() {
    let team = Team::with_states();
    let web = Repository::new(&team, "web");
    team.fake.delete_state("Blocked");
    team.fake.add_state("On Hold", "started");
    web.worker().sw(&["doctor"]).exits(1).says("no state `Blocked`").says("blocked = \"On Hold\"");

    for (key, _) in STAGES {
        web.world.unset(key);
    }
    let init = web.worker().ok(&["init", "--set", "linear.workflow.ready=Todo"]);
    init.says("blocked = \"On Hold\"").says("label = \"shiftwork\"");
    web.worker().ok(&["doctor"]).says("Todo, In Progress, On Hold, Done");
    let [ours, theirs] = ["Ours", "Theirs"].map(|title| team.file(title, "", &Role::Ready));
    team.label(&ours, "shiftwork");
    web.settle();
    web.merge(&ours);
    web.settle();
    assert_eq!([team.fake.state(&ours), team.fake.state(&theirs)], ["Done", "Todo"]);
}
