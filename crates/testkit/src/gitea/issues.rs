//! What people do to issues.

use serde_json::{Value, json};

use super::{Project, Who};

impl Project {
    /// A name with a slash makes an exclusive scoped label.
    pub fn define_label(&self, name: &str) {
        let label = json!({"name": name, "color": "cccccc", "exclusive": name.contains('/')});
        self.call(Who::Colleague, "POST", "/labels", label);
    }

    pub fn define_org_label(&self, name: &str) {
        self.api(Who::Admin, "POST", &format!("/orgs/{}/labels", self.org), json!({"name": name, "color": "cccccc"}));
    }

    pub fn delete_label(&self, name: &str) {
        self.call(Who::Colleague, "DELETE", &format!("/labels/{}", self.label_id(name)), Value::Null);
    }

    /// The new issue's number. The labels are the repository's.
    pub fn file(&self, who: Who, title: &str, body: &str, labels: &[&str]) -> u64 {
        let labels: Vec<_> = labels.iter().map(|name| self.label_id(name)).collect();
        number(&self.call(who, "POST", "/issues", json!({"title": title, "body": body, "labels": labels})))
    }

    pub fn issue(&self, issue: u64) -> Value {
        self.get(&format!("/issues/{issue}"))
    }

    pub fn labels_of(&self, issue: u64) -> Vec<String> {
        strings(&self.issue(issue)["labels"], "name")
    }

    pub fn add_label(&self, issue: u64, name: &str) {
        let labels = self.call(Who::Colleague, "POST", &format!("/issues/{issue}/labels"), json!({"labels": [name]}));
        assert!(strings(&labels, "name").iter().any(|label| label == name), "there is no label {name}");
    }

    pub fn remove_label(&self, issue: u64, name: &str) {
        self.call(Who::Colleague, "DELETE", &format!("/issues/{issue}/labels/{}", self.label_id(name)), Value::Null);
    }

    /// Changes an issue or a pull request, as with `{"state": "closed"}`.
    pub fn edit(&self, who: Who, issue: u64, change: Value) {
        self.call(who, "PATCH", &format!("/issues/{issue}"), change);
    }

    pub fn close(&self, issue: u64) {
        self.edit(Who::Colleague, issue, json!({"state": "closed"}));
    }

    /// On an issue or a pull request. Gives the comment's id.
    pub fn comment(&self, who: Who, issue: u64, text: &str) -> u64 {
        self.call(who, "POST", &format!("/issues/{issue}/comments"), json!({"body": text}))["id"]
            .as_u64()
            .expect("an id")
    }

    pub fn edit_comment(&self, who: Who, comment: u64, text: &str) {
        self.call(who, "PATCH", &format!("/issues/comments/{comment}"), json!({"body": text}));
    }

    /// Uploads a file to `issues/<number>` or `issues/comments/<id>`. Gives its UUID.
    pub fn attach(&self, who: Who, to: &str, name: &str, bytes: &[u8]) -> String {
        let head =
            format!("--part\r\nContent-Disposition: form-data; name=\"attachment\"; filename=\"{name}\"\r\n\r\n");
        let url = format!("{}/api/v1{}", self.server_url(), self.path(&format!("/{to}/assets")));
        let request = self.instance.agent.post(url).header("authorization", format!("token {}", self.token(who)));
        let body = [head.as_bytes(), bytes, b"\r\n--part--\r\n"].concat();
        let mut reply = request.content_type("multipart/form-data; boundary=part").send(&body[..]).expect("an answer");
        let said = reply.body_mut().read_to_string().expect("a whole answer");
        assert_eq!(reply.status(), 201, "{said}");
        serde_json::from_str::<Value>(&said).expect("JSON")["uuid"].as_str().expect("a UUID").into()
    }

    pub fn comments(&self, issue: u64) -> Vec<String> {
        strings(&self.get(&format!("/issues/{issue}/comments")), "body")
    }

    /// Makes `issue` depend on `blocker` in the repository `of`.
    pub fn depend(&self, issue: u64, of: &Project, blocker: u64) {
        let blocker = json!({"owner": of.org, "repo": of.repo, "index": blocker});
        self.call(Who::Admin, "POST", &format!("/issues/{issue}/dependencies"), blocker);
    }

    /// Lets a second pass since the last change, because Gitea's times go no finer.
    pub fn let_time_pass(&self) {
        std::thread::sleep(std::time::Duration::from_millis(1100));
    }

    fn label_id(&self, name: &str) -> Value {
        let labels = self.get("/labels");
        let label = labels.as_array().into_iter().flatten().find(|label| label["name"] == name);
        label.unwrap_or_else(|| panic!("there is no label {name}"))["id"].clone()
    }
}

pub(super) fn number(issue: &Value) -> u64 {
    issue["number"].as_u64().expect("a number")
}

pub(super) fn strings(list: &Value, field: &str) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(|entry| Some(entry[field].as_str()?.to_owned())).collect()
}
