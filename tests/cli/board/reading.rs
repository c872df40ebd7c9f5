use std::io::{Read, Write};
use std::net::TcpStream;

use shiftwork_testkit::world::{task_file, write_script};

use super::*;
use crate::ASKS;
use crate::support::found;

#[test]
fn every_item_of_a_long_queue_can_be_reached_and_none_is_said_to_find_the_slots_in_use() {
    let world = world();
    world.push_files((1..=300).map(|number| task_file(&format!("T-{number}"), "status: ready")));
    let board = serve(&world.task("D-1", "status: draft").machine("a"));
    let url = address(&board);
    let home = page_with(&url, "", r#"href="/items?state=queued">All 300"#);
    assert!(!home.contains("slot here is in use"), "{home}");
    let on_page = |page| found(r"<b>(T-\d+)</b>", &get(&url, &format!("items?state=queued&page={page}"), None).1);
    assert_eq!(std::collections::BTreeSet::from_iter((1..=6).flat_map(on_page)).len(), 300);
    assert_eq!(found(r"<b>(\S+)</b>", &page_with(&url, "items?q=do+t-299", "T-299")), ["T-299"]);
    page_with(&url, "items?q=d-1", "Do D-1");
}

#[test]
fn the_inbox_has_first_what_frees_the_most_and_asks_each_question_once() {
    let world = world();
    world.ready("T-1").ready("T-2").agent(ASKS);
    world.task("T-3", "status: ready\ndepends_on: T-2").task("T-4", "status: ready\ndepends_on: T-3");
    let a = world.machine("a");
    a.settle();
    let board = serve(&a);
    let url = address(&board);
    let home = page_with(&url, "", "frees 2");
    assert_eq!(found(r"data-stop><b>(\S+)</b>", &home), ["T-2", "T-1"]);
    let page = page_with(&url, "item/T-2", "History");
    assert_eq!(page.matches("Which colour?").count(), 1, "{page}");
    assert!(!page.contains("fingerprint="), "{page}");
}

#[test]
fn no_request_waits_for_a_remote_that_hangs() {
    let world = world();
    let a = in_review(&world);
    let script = world.path("upload-pack");
    write_script(
        &script,
        r#"while [ -e "$WORLD/hang" ]; do : >"$WORLD/signals/hung"; sleep 0.1; done; exec git upload-pack "$@""#,
    );
    a.git(&["config", "remote.origin.uploadpack", script.to_str().unwrap()]);
    let board = serve(&a);
    let url = address(&board);
    page_with(&url, "", "Do T-1");
    std::fs::write(world.path("hang"), "").unwrap();
    wait_until("a read hangs", || get(&url, "", None).0 == 200 && world.path("signals/hung").exists());
    assert_eq!(["healthz", "metrics", "review/1"].map(|path| get(&url, path, None).0), [200; 3]);
    assert!(get(&url, "item/T-1", None).1.contains("Do T-1"));
    page_with(&url, "", "The remote has not answered for");
    std::fs::remove_file(world.path("hang")).unwrap();
    page_with(&url, "review/1", "T-1.txt");
}

#[test]
fn it_agrees_with_status_on_a_new_limit_an_unpushed_task_and_a_killed_worker() {
    let world = world();
    let a = world.ready("T-1").agent("signal started; await never").machine("a");
    let board = serve(&a);
    let url = address(&board);
    let worker = a.spawn(&["task-work", "T-1"]);
    world.await_signal("started");
    page_with(&url, "items?state=working", "Do T-1");
    worker.stop(rustix::process::Signal::KILL);
    page_with(&url, "items?state=queued", "Do T-1");
    a.write("shiftwork.toml", "limits.usd_per_day = 7\n");
    page_with(&url, "", "of $7.00");
    a.write("tasks/T-2.md", "---\nstatus: ready\n---\n# Mine\n");
    page_with(&url, "", "T-2.md");
}

#[test]
fn an_item_that_is_merged_and_ready_again_has_one_place_and_its_whole_history() {
    let world = world();
    let a = in_review(&world);
    for number in ["1", "2"] {
        a.ok(&["review", "merge", number]);
        a.settle();
        world.ready("T-1");
        a.settle();
    }
    let board = serve(&a);
    let url = address(&board);
    assert_eq!(page_with(&url, "", "2 merged, 1 waiting").matches("class=\"card ").count(), 1);
    let page = page_with(&url, "item/T-1", "An earlier life");
    assert_eq!(found(r#"/review/(\d)">pull request"#, &page), ["3", "2", "1"]);
    page_with(&url, "review/1", "T-1.txt");
}

#[test]
fn the_news_go_back_to_the_last_sitting_in_the_readers_time_zone() {
    let world = world();
    let board = serve(&in_review(&world));
    let url = address(&board);
    page_with(&url, "", "1 run cost");
    let port = url.trim_end_matches('/').rsplit(':').next().unwrap();
    let friday: jiff::Timestamp = "2026-01-02T17:00:00Z".parse().unwrap();
    let cookies = format!("Cookie: shiftwork-{port}-looked={}; shiftwork-zone=Asia%2FTokyo\r\n", friday.as_second());
    let page = send(&url, "GET /", &cookies, "").1;
    assert!(page.contains("Since Sat 3 Jan 02:00"), "{page}");
    assert!(page.contains(&format!("-since={}", friday.as_second())), "{page}");
}

#[test]
fn the_whole_graph_can_be_followed() {
    let world = world();
    let long = |number| format!("a-very-long-slug-that-differs-only-at-its-end-{number}");
    world.task("T-0", "status: closed/done").task("T-1", "status: ready\ndepends_on: T-0");
    world.push_files((1..=20).map(|number| task_file(&long(number), "status: ready\ndepends_on: T-1")));
    let board = serve(&world.machine("a"));
    let page = page_with(&address(&board), "item/T-1", "Do T-0");
    assert_eq!(found(r"<b>(a-very\S+)</b>", &page).len(), 20);
    assert!(page.contains(&format!("<b>{}</b>", long(20))), "{page}");
}

#[test]
fn a_huge_diff_comes_a_part_at_a_time_and_a_binary_file_is_named() {
    let world = world();
    let agent = r"seq 50000 | sed 's/.*/let x = &;/' >big.rs; printf '\0\1' >blob.bin; printf 'fn a() {} // \342\200\256\n' >small.rs";
    let board = serve(&in_review(world.agent(agent)));
    let url = address(&board);
    let page = page_with(&url, "review/1", "50001 lines are not shown here");
    assert!(page.contains(">binary<"), "{page}");
    assert!(page.contains("<span class=\"k\">fn</span>"), "{page}");
    assert!(page.contains("⟨U+202E⟩"), "{page}");
    let last = get(&url, "review/1?file=big.rs&line=49000", None).1;
    assert_eq!(last.matches("class=\"line added\"").count(), 1001);
}

#[test]
fn a_long_log_starts_at_a_whole_line_and_says_what_is_left_out() {
    let world = world();
    let board = serve(&in_review(world.agent(&format!("{DILIGENT}; seq 30000 | sed 's/.*/line & ends/'"))));
    let page = page_with(&address(&board), "item/T-1", "kB are left out");
    assert!(found(r#"<span id="at-[^"]*">([^<]*)"#, &page)[0].contains("line "), "{page}");
}

#[test]
fn twenty_tabs_share_each_fetch() {
    let world = world();
    let a = in_review(&world);
    world.spy_on_git();
    let board = a.with("poll", "2s").spawn(&["board", "--listen", "127.0.0.1:0"]);
    let url = address(&board);
    let started = std::time::Instant::now();
    let tabs = Vec::from_iter(["/", "/item/T-1", "/review/1", "/report"].iter().cycle().take(20).map(|page| {
        let mut stream = TcpStream::connect(url.trim_start_matches("http://").trim_end_matches('/')).unwrap();
        write!(stream, "GET /events?page={page} HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
        stream
    }));
    for mut tab in &tabs {
        let mut seen = vec![];
        while !String::from_utf8_lossy(&seen).contains("Do T-1") {
            let mut bytes = [0; 8192];
            let count = tab.read(&mut bytes).unwrap();
            assert!(count > 0);
            seen.extend(&bytes[..count]);
        }
    }
    let fetches = world.git_calls().len() as u64;
    assert!(fetches <= 1 + started.elapsed().as_secs() / 2, "{fetches}");
}

#[test]
fn a_hosted_pull_request_shows_its_diff_and_evidence_and_links_to_the_forge() {
    let world = world();
    let github = crate::github::on_github(&world);
    let board = serve(&crate::github::in_review(&world, &github));
    let page = page_with(&address(&board), "review/2", "gh-1.txt");
    assert!(page.contains("Evidence"), "{page}");
    assert!(page.contains("Comment and approve on the forge"), "{page}");
}
