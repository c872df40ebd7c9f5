//! Plays the part of an Actions runner, which runs nothing and reports what the test tells it to.

use serde_json::{Value, json};

use super::{Project, Who, eventually};

impl Project {
    /// Takes `count` jobs as they are queued, and fails each with the one line of log that `log` gives for its name.
    pub fn fail_jobs(&self, count: usize, log: impl Fn(&str) -> String) {
        let token = &self.call(Who::Admin, "POST", "/actions/runners/registration-token", Value::Null)["token"];
        let runner =
            self.as_runner(&Value::Null, "Register", json!({"name": "tests", "token": token, "labels": ["tests"]}));
        let call = |method, body| self.as_runner(&runner["runner"], method, body);
        for _ in 0..count {
            let task = eventually("a job is queued", || call("FetchTask", json!({})).get("task").cloned());
            let now = jiff::Timestamp::now().to_string();
            let name = task["context"]["job"].as_str().expect("a job");
            let rows = json!([{"time": now, "content": log(name)}]);
            call("UpdateLog", json!({"taskId": task["id"], "index": 0, "rows": rows, "noMore": true}));
            call("UpdateTask", json!({"state": {"id": task["id"], "result": "RESULT_FAILURE", "stoppedAt": now}}));
        }
    }

    fn as_runner(&self, runner: &Value, method: &str, body: Value) -> Value {
        let url = format!("{}/api/actions/runner.v1.RunnerService/{method}", self.server_url());
        let request = self.instance.agent.post(url).header("content-type", "application/json");
        let request = ["uuid", "token"].iter().fold(request, |request, part| {
            request.header(format!("x-runner-{part}"), runner[part].as_str().unwrap_or_default())
        });
        let mut reply = request.send(body.to_string()).expect("an answer from Gitea");
        let text = reply.body_mut().read_to_string().expect("a whole answer");
        assert!(reply.status().is_success(), "{method}: {text}");
        serde_json::from_str(&text).expect("JSON")
    }
}
