//! Tokens, rights, rate limits and settings that are wrong.

use std::time::Duration;

use serde_json::json;
use shiftwork_adapters::gitlab::GitLab;
use shiftwork_core::ErrorKind;
use shiftwork_core::role::Role;
use shiftwork_lease::{Clock, PrNumber};
use shiftwork_testkit::gitlab::{ACCOUNT, BOT, PROJECT};
use shiftwork_testkit::server::{Fault, Reply};

use super::{MINUTE, Site, held, id};
use crate::{assert_refused, assert_stops_work};

const ISSUES: &str = "GET /lab/api/v4/projects/*/issues";

#[test]
fn a_token_that_is_refused_later_is_named_and_never_gives_an_empty_queue() {
    let site = Site::new();
    site.ready("");
    site.listed();
    let expired = Reply::json(401, json!({"error": "invalid_token", "error_description": "Token is expired."}));
    site.server().inject_when(|_| true, usize::MAX, Fault::Reply(expired));
    site.tracker.refresh().unwrap();
    let words = "GitLab rejected the token from GITLAB_TOKEN: HTTP 401 Token is expired.";
    assert_refused(site.tracker.list(&Role::WORKING), ErrorKind::Auth, words);
    assert_refused(site.tracker.get(&id(1)), ErrorKind::Auth, words);
    assert_refused(site.forge.snapshot(PrNumber(1)), ErrorKind::Auth, words);
}

#[test]
fn lost_access_is_neither_an_empty_queue_nor_a_deleted_issue() {
    let reads: [fn(&Site) -> shiftwork_core::Result<()>; 4] = [
        |site| site.tracker.list(&Role::WORKING).map(drop),
        |site| site.tracker.get(&id(1)).map(drop),
        |site| site.forge.snapshot(PrNumber(1)).map(drop),
        |site| site.forge.open_pulls().map(drop),
    ];
    for read in reads {
        let site = Site::new();
        site.ready("");
        site.listed();
        site.set_role(PROJECT, ACCOUNT, 0);
        site.tracker.refresh().unwrap();
        assert_stops_work(read(&site), "that the token from GITLAB_TOKEN may see");
    }
}

#[test]
fn a_set_up_that_cannot_work_is_named_and_passes_as_soon_as_it_is_mended() {
    let site = Site::new();
    for (broken, mended, words) in [
        (json!({"archived": true}), json!({"archived": false}), "is archived"),
        (json!({"issues_access_level": "disabled"}), json!({"issues_access_level": "private"}), "issues turned off"),
    ] {
        site.configure(broken);
        assert_stops_work(site.tracker.preflight(&[]), words);
        site.configure(mended);
        site.tracker.preflight(&[Role::Ready]).unwrap();
    }
    site.set_role(PROJECT, ACCOUNT, 20);
    site.tracker.preflight(&[]).unwrap();
    assert_stops_work(site.forge.preflight(), "worker, the account in GITLAB_TOKEN, may not change the merge requests");
}

#[test]
fn a_token_that_can_only_read_is_named_by_the_check_and_by_a_write() {
    let site = Site::new();
    let issue = id(site.ready(""));
    site.set(|settings| settings.scopes = vec!["read_api"]);
    assert_stops_work(site.tracker.preflight(&[]), "the token from GITLAB_TOKEN may only read");
    assert_stops_work(site.tracker.set_role(&held(), &issue, &Role::Claimed), "lacks the scope `api`");
}

#[test]
fn only_a_persons_account_gets_the_warning_about_approvals() {
    let mut site = Site::new();
    assert_eq!(site.forge.warnings().unwrap().len(), 1);
    let token = site.person(BOT).token();
    site.restart(|cx| _ = cx.variables.insert("GITLAB_TOKEN".into(), token));
    assert_eq!(site.forge.warnings().unwrap(), []);
}

#[test]
fn a_short_rate_limit_is_waited_out_for_as_long_as_gitlab_asks() {
    let site = Site::new();
    site.ready("");
    site.server().inject(ISSUES, 1, Fault::Reply(Reply::text(429, "Retry later").header("Retry-After", 17)));
    assert_eq!(site.listed().len(), 1);
    assert_eq!(site.clock.uptime(), Duration::from_secs(17));
}

#[test]
fn a_long_rate_limit_keeps_every_request_back_until_it_is_over() {
    let endpoint = Reply::json(429, json!({"message": {"error": "This endpoint has been requested too many times."}}));
    for (headers, minutes) in [(&[][..], 1), (&["RateLimit-Limit", "RateLimit-Remaining", "RateLimit-Reset"], 10)] {
        let mut site = Site::new();
        let values = [2000, 0, site.clock.now().as_second() + 600];
        let reply = headers.iter().zip(values).fold(endpoint.clone(), |reply, (name, value)| reply.header(name, value));
        site.server().inject(ISSUES, 1, Fault::Reply(reply));
        assert_refused(site.tracker.list(&Role::WORKING), ErrorKind::RateLimited, "rate limit");
        site.restart(|_| {});
        site.server().take_log();
        site.clock.advance(minutes * MINUTE - MINUTE * 2 / 3);
        assert_refused(site.tracker.list(&Role::WORKING), ErrorKind::RateLimited, "rate limit");
        assert_eq!(site.server().log().len(), 0);
        site.clock.advance(MINUTE);
        assert_eq!(site.listed(), []);
    }
}

#[test]
fn a_list_that_fails_on_its_second_page_is_an_error() {
    let site = Site::new();
    (0..101).for_each(|_| _ = site.ready(""));
    site.server().inject_when(|request| request.param("page") == Some("2"), usize::MAX, Fault::status(502));
    assert_refused(site.tracker.list(&Role::WORKING), ErrorKind::Transient, "did not answer");
    site.server().heal();
    assert_eq!(site.listed().len(), 101);
}

#[test]
fn settings_are_read_as_people_type_them_and_wrong_ones_are_named() {
    let mut site = Site::new();
    site.ready("");
    let api = format!(" {}/api/v4/ ", site.url());
    site.restart(|cx| {
        cx.config.gitlab.url = Some(api);
        cx.config.gitlab.project = Some("/Acme/Tools/Web.git".into());
    });
    assert_eq!(site.listed().len(), 1);
    for (url, project, words) in [
        (None, Some("acme/web"), "`gitlab.url` is not set"),
        (Some("gitlab.example"), Some("acme/web"), "`gitlab.url` is not a URL"),
        (Some("https://gitlab.example"), None, "`gitlab.project` is not set"),
        (Some("https://gitlab.example"), Some("acme/../web"), "cannot name a project"),
    ] {
        site.cx.config.gitlab.url = url.map(String::from);
        site.cx.config.gitlab.project = project.map(String::from);
        assert_refused(GitLab::new(&site.cx), ErrorKind::Misconfigured, words);
    }
}
