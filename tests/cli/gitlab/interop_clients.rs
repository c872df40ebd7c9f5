//! GitLab's own `glab`, and `python-gitlab`, play the people. So the fake has to suit two other readings of the API.

use serde_json::{Value, json};
use shiftwork_testkit::gitlab::{DEVELOPER, FakeGitLab, MEMBER, PROJECT};
use shiftwork_testkit::world::{Machine, World};

use super::{on_gitlab, tool};
use crate::landing::REWRITES;
use crate::support::succeeds;
use crate::world;

struct People<'w> {
    gitlab: FakeGitLab,
    desk: Machine<'w>,
}

impl<'w> People<'w> {
    fn new(world: &'w World) -> Self {
        let gitlab = on_gitlab(world);
        let desk = Machine::at(world, "desk", world.path("desk"));
        let host = gitlab.server().url().replace("http://", "");
        let config = format!(
            "check_update: false\ntelemetry: false\nno_prompt: true\nhost: {host}\nhosts:\n  {host}:\n    api_protocol: http\n    \
             api_host: {host}\n    subfolder: lab\n"
        );
        std::fs::create_dir(&desk.dir).unwrap();
        desk.write("config.yml", &config);
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o600);
        std::fs::set_permissions(desk.dir.join("config.yml"), private).unwrap();
        Self { gitlab, desk }
    }

    /// As a Maintainer.
    #[track_caller]
    fn glab(&self, args: &[&str]) -> String {
        let mut glab = self.desk.program(tool("glab"));
        glab.env("GLAB_CONFIG_DIR", &self.desk.dir).env("GITLAB_TOKEN", self.gitlab.person(MEMBER).token());
        glab.env("GLAB_CHECK_UPDATE", "false").env("GLAB_SEND_TELEMETRY", "false");
        let host = self.gitlab.server().url().replace("http://", "");
        // Whatever it might send to another host goes nowhere.
        glab.env("HTTPS_PROXY", self.gitlab.server().url()).env("GITLAB_HOST", &host);
        succeeds(glab.args(args).args(["--repo", &format!("http://{host}/{PROJECT}")]))
    }

    /// As a Developer.
    #[track_caller]
    fn python(&self, args: &[&str]) -> Value {
        let mut client = self.desk.program(tool("gitlab"));
        client.args(["--server-url", &self.gitlab.url(), "--private-token", &self.gitlab.person(DEVELOPER).token()]);
        let printed = succeeds(client.args(["--output", "json"]).args(args).args(["--project-id", PROJECT]));
        serde_json::from_str(&printed).unwrap_or_default()
    }
}

#[test]
#[ignore = "interop: needs SHIFTWORK_GITLAB_BIN, a folder with glab and python-gitlab"]
fn glab_and_python_gitlab_play_the_people_in_a_life_cycle() {
    let world = world();
    let people = People::new(&world);
    let a = world.agent(REWRITES).machine("a");
    people.glab(&["issue", "create", "--title", "Retry uploads", "--description", "Three times.", "--yes"]);
    people.python(&[
        "project-issue",
        "create",
        "--title",
        "Log them",
        "--description",
        "Blocked by #1",
        "--labels",
        "status:ready",
    ]);
    people.glab(&["issue", "update", "1", "--label", "status:ready"]);
    people.glab(&["issue", "note", "1", "--message", "Wait a second between tries."]);
    a.settle();
    assert_eq!(world.jobs(), ["implement gl-1"]);
    assert!(world.last_prompt().contains("Wait a second between tries."));
    let opened: Value = serde_json::from_str(&people.glab(&["mr", "view", "1", "--output", "json"])).unwrap();
    assert_eq!(json!([opened["source_branch"], opened["reviewers"][0]["username"]]), json!(["task/gl-1", MEMBER]));

    let thread =
        people.python(&["project-merge-request-discussion", "create", "--mr-iid", "1", "--body", "Name it well."]);
    people.glab(&["mr", "note", "1", "--message", "Please add a test."]);
    a.settle();
    assert!(["Name it well.", "Please add a test."].iter().all(|said| world.last_prompt().contains(said)));
    let thread = people.python(&[
        "project-merge-request-discussion",
        "get",
        "--mr-iid",
        "1",
        "--id",
        thread["id"].as_str().unwrap(),
    ]);
    assert_eq!(
        json!([thread["notes"][1]["author"]["username"], thread["notes"][0]["resolved"]]),
        json!(["worker", true])
    );

    people.glab(&["mr", "approve", "1"]);
    a.ok(&["why", "1"]).says("is ready to merge, approved by colleague");
    people.glab(&["mr", "merge", "1", "--squash", "--remove-source-branch", "--auto-merge=false", "--yes"]);
    a.settle();
    assert_eq!(people.python(&["project-issue", "get", "--iid", "1"])["state"], "closed");

    people.python(&["project-merge-request", "approve", "--iid", "2"]);
    a.with("merge.when", "approved").with("checks", r#"["true"]"#).settle();
    let closed: Value = serde_json::from_str(&people.glab(&["issue", "list", "--closed", "--output", "json"])).unwrap();
    assert_eq!(json!([closed[0]["labels"], closed[1]["labels"]]), json!([["status:done"], ["status:done"]]));
    assert_eq!(world.jobs(), ["implement gl-1", "respond gl-1", "implement gl-2"]);
}
