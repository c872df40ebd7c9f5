use serde_json::Value;

use super::*;
use crate::ASKS;
use crate::support::found;

/// Acts as the page's script does.
struct Client {
    server: Running,
    url: String,
    authorization: String,
}

impl Client {
    fn new(machine: &Machine<'_>) -> Self {
        let server = serve(machine);
        let token = sign_in_link(&server).split_once('=').unwrap().1.to_owned();
        Self { url: address(&server), authorization: format!("Authorization: Bearer {token}\r\n"), server }
    }

    /// The hidden fields of the form whose id starts with `id`, once the page has it.
    fn form(&self, path: &str, id: &str) -> Vec<(String, String)> {
        let mut forms = vec![];
        wait_until(&format!("/{path} has the form {id}"), || {
            let page = send(&self.url, &format!("GET /{path}"), &self.authorization, "").1;
            forms = found(&format!(r#"(?s)<form method="post"[^>]* id="{id}(.*?)</form>"#), &page);
            !forms.is_empty()
        });
        let fields = found(r#"type="hidden" name="(\w+" value="[^"]*)"#, &forms[0]);
        fields.iter().map(|field| field.split_once("\" value=\"").unwrap()).map(|(a, b)| (a.into(), b.into())).collect()
    }

    fn post(&self, headers: &str, form: &[(String, String)], fields: &[(&str, &str)]) -> (u16, String) {
        let body =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).extend_pairs(fields).finish();
        send(
            &self.url,
            "POST /actions",
            &format!("{headers}Content-Type: application/x-www-form-urlencoded\r\n"),
            &body,
        )
    }

    fn start(&self, form: &[(String, String)], fields: &[(&str, &str)]) -> Value {
        body(&self.post(&self.authorization, form, fields).1)
    }

    /// Its state at the end, and what it said.
    fn act(&self, form: &[(String, String)], fields: &[(&str, &str)]) -> String {
        let mut status = self.start(form, fields);
        wait_until("the action ends", || {
            status = body(&send(&self.url, &format!("GET /actions/{}", status["id"]), &self.authorization, "").1);
            status["state"] != "running"
        });
        format!("{}: {}", status["state"].as_str().unwrap(), status["text"].as_str().unwrap())
    }

    /// Like a person, it looks again if the page was out of date.
    #[track_caller]
    fn does(&self, (path, form): (&str, &str), fields: &[(&str, &str)]) -> String {
        let mut said = String::new();
        wait_until("the page is up to date", || {
            said = self.act(&self.form(path, form), fields);
            !said.starts_with("changed")
        });
        assert!(said.starts_with("done"), "{said}");
        said
    }
}

fn body(reply: &str) -> Value {
    serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap_or_else(|_| panic!("{reply}"))
}

#[test]
fn acting_takes_the_token_and_neither_the_cookie_nor_another_site_will_do() {
    let world = world();
    let client = Client::new(&in_review(&world));
    let link = sign_in_link(&client.server);
    let signed_in = get(&client.url, link.rsplit_once('/').unwrap().1, None).1;
    let cookie = format!("Cookie: {}\r\n", found(r"set-cookie: (\S+-read=\w+)", &signed_in)[0]);
    let token = link.split_once('=').unwrap().1;
    assert!(!signed_in.contains(token), "{signed_in}");
    let refs = world.refs();
    let from_elsewhere = format!("{}Sec-Fetch-Site: cross-site\r\n", client.authorization);
    for headers in ["", &cookie, "Authorization: Bearer guess\r\n", &from_elsewhere] {
        assert_eq!(client.post(headers, &[], &[("action", "pause")]).0, 403, "{headers}");
    }
    assert_eq!(get(&client.url, "?token=guess", None).0, 403);
    assert!(!page_with(&client.url, "review/1", "T-1.txt").contains("method=\"post\""));
    assert_eq!(world.refs(), refs);
}

#[test]
fn no_file_and_no_agent_has_the_token() {
    let world = world();
    let a = world.ready("T-1").agent(&format!("{DILIGENT}; env >\"$WORLD/agent-env\"")).machine("a");
    let daemon = a.spawn(&["run", "--listen", "127.0.0.1:0"]);
    let link = sign_in_link(&daemon);
    page_with(&address(&daemon), "", "Review #1");
    assert!(world.read("agent-env").contains("SHIFTWORK_ITEM"));
    let mut search = a.program("grep");
    search.args(["-rls", link.split_once('=').unwrap().1]).args(["a", "home", "agent-env"].map(|it| world.path(it)));
    assert_eq!(String::from_utf8_lossy(&search.output().unwrap().stdout), "");
}

#[test]
fn off_loopback_reading_takes_the_token_too_and_probes_do_not() {
    let world = world();
    let board = in_review(&world).spawn(&["board", "--listen", "0.0.0.0:0"]);
    let url = address(&board);
    let paths = ["", "item/T-1", "review/1", "events?page=/", "healthz", "metrics"];
    assert_eq!(paths.map(|path| get(&url, path, None).0), [403, 403, 403, 403, 200, 200]);
    let signed_in = get(&url, sign_in_link(&board).rsplit_once('/').unwrap().1, None).1;
    let cookie = format!("Cookie: {}\r\n", found(r"set-cookie: (\S+-read=\w+)", &signed_in)[0]);
    assert_eq!(send(&url, "GET /items", &cookie, "").0, 200);
}

#[test]
fn an_item_is_added_edited_answered_and_dropped_and_text_stays_text() {
    let world = world();
    let a = world.agent(ASKS).machine("a");
    let client = Client::new(&a);
    client.does(("", "add"), &[("action", "add"), ("name", "--help"), ("text", "- One."), ("draft", "on")]);
    let item = ("item/T-1", "act-");
    let stale = client.form("item/T-1", "edit-");
    client.does(("item/T-1", "edit-"), &[("action", "edit"), ("text", "---\nstatus: draft\n---\n# Paint\n")]);
    assert!(client.act(&stale, &[("action", "edit"), ("text", "# Mine")]).starts_with("changed"));
    client.does(item, &[("action", "ready")]);
    a.settle();

    let answer = "--dry-run jobs=3  $(blue)\nor red";
    let lost = client.act(&client.form("", "answer-"), &[("action", "retry"), ("text", answer)]);
    assert!(lost.contains("would not send your text"), "{lost}");
    client.does(("", "answer-"), &[("action", "answer"), ("text", answer)]);
    assert_eq!(world.ledger("T-1", "answered").last().unwrap()["text"], answer);
    page_with(&client.url, "item/T-1", "a answered");
    client.does(item, &[("action", "tell"), ("text", "Hurry.")]);
    client.does(("", "pause"), &[("action", "pause"), ("text", "")]);
    a.ok(&["status"]).says("is paused");
    assert!(client.act(&[], &[("action", "resume")]).starts_with("done"));
    client.does(item, &[("action", "drop"), ("text", "Not now.")]);
    assert!(world.file("main", "tasks/T-1.md").unwrap().contains("Not now."));
}

#[test]
fn what_has_changed_since_it_was_drawn_is_not_merged_approved_or_answered() {
    let world = world();
    let a = in_review(&world);
    let client = Client::new(&a);
    let [merge, approve] = ["merge", "approve"].map(|form| client.form("review/1", form));
    let seen = world.tip("refs/heads/task/T-1").unwrap();
    world.push_to("task/T-1", [("late.txt", "x")]);
    assert!(client.act(&merge, &[("action", "merge"), ("force", "on")]).starts_with("changed"));
    assert!(client.act(&approve, &[("action", "approve")]).starts_with("changed"));
    let news = page_with(&client.url, &format!("review/1?since={seen}"), "late.txt");
    assert!(!news.contains("T-1.txt"), "{news}");
    // The commands hold to the commit themselves, in case it changes in the last moment.
    a.sw(&["review", "merge", "1", "--force", "--head", &seen]).exits(1).says("new commits");
    a.sw(&["review", "approve", "1", "--head", &seen]).exits(1).says("new commits");

    let merge = client.form("review/1", "merge");
    world.person().ok(&["review", "comment", "1", "Wait."]);
    assert!(client.act(&merge, &[("action", "merge")]).starts_with("changed"));
    client.does(("review/1", "merge"), &[("action", "merge"), ("squash", "on")]);
    assert!(world.file("main", "late.txt").is_some());
}

#[test]
fn all_that_is_approved_is_merged_at_once() {
    let world = world();
    let a = world.ready("T-1").ready("T-2").ready("T-3").machine("a");
    a.settle();
    ["1", "2"].iter().for_each(|number| drop(a.ok(&["review", "approve", number])));
    let client = Client::new(&a);
    let stale = client.form("", "approved");
    a.ok(&["review", "approve", "3"]);
    assert!(client.act(&stale, &[("action", "merge-approved")]).starts_with("changed"));
    let said = client.does(("", "approved"), &[("action", "merge-approved")]);
    assert!(said.contains("Merged 3 pull requests"), "{said}");
}

#[test]
fn a_double_click_acts_once() {
    let world = world();
    let a = in_review(&world);
    let client = Client::new(&a);
    let form = client.form("review/1", "comment");
    let fields = [("action", "comment"), ("text", "Once."), ("file", "T-1.txt"), ("line", "1")];
    client.start(&form, &fields);
    assert!(client.act(&form, &fields).starts_with("done"));
    assert_eq!(a.json(&["review", "show", "1"])["comments"].as_array().unwrap().len(), 1);
    page_with(&client.url, "review/1", "class=\"thread\"");
}
