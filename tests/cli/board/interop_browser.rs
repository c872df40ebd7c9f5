//! The board in headless Chromium, driven over WebDriver.

use std::net::TcpListener;
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use shiftwork_testkit::world::{World, wait_until};

use super::{address, hostile};

struct Browser {
    driver: Child,
    session: String,
}

fn post(url: &str, body: Value) -> Option<Value> {
    let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let text = client.post(url).send(body.to_string()).ok()?.body_mut().read_to_string().ok()?;
    Some(serde_json::from_str::<Value>(&text).ok()?["value"].take())
}

impl Browser {
    fn start(world: &World) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let driver = world
            .person()
            .program("chromedriver")
            .arg(format!("--port={port}"))
            .stdout(Stdio::null())
            .spawn()
            .expect("chromedriver");
        // No name resolves, so the browser reaches nothing but the board's address.
        let args = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let mut browser = Self { driver, session: format!("http://127.0.0.1:{port}/session") };
        wait_until("the browser is up", || {
            let session = post(
                &browser.session,
                json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": args}}}}),
            );
            session.map(|session| browser.session += &format!("/{}", session["sessionId"].as_str().unwrap())).is_some()
        });
        browser
    }

    fn send(&self, command: &str, body: Value) -> Option<Value> {
        post(&format!("{}/{command}", self.session), body)
    }

    fn open(&self, url: &str, width: u32, scheme: &str) {
        let emulate = |command: &str, params| {
            self.send("goog/cdp/execute", json!({"cmd": format!("Emulation.{command}"), "params": params})).unwrap()
        };
        emulate(
            "setDeviceMetricsOverride",
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 500}),
        );
        emulate("setEmulatedMedia", json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}));
        self.send("url", json!({"url": url})).unwrap();
    }

    /// Null while the page is being replaced.
    fn eval(&self, expression: &str) -> Value {
        self.send("execute/sync", json!({"script": format!("return {expression}"), "args": []})).unwrap_or_default()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.send("goog/cdp/execute", json!({"cmd": "Browser.close", "params": {}}));
        let _ = self.driver.kill().and_then(|()| self.driver.wait());
    }
}

#[test]
#[ignore = "interop: needs chromium and chromedriver"]
fn it_fits_a_phone_follows_the_colour_scheme_loads_nothing_from_elsewhere_and_updates_by_itself() {
    let world = crate::world();
    hostile(&world);
    world.task("T-2", "status: ready\ndepends_on: T-1");
    let board = world.machine("a").spawn(&["board", "--listen", "127.0.0.1:0"]);
    let url = address(&board);
    let browser = Browser::start(&world);
    for page in ["?still", "item/T-1?still"] {
        let backgrounds = [(1400, "light"), (375, "dark")].map(|(width, scheme)| {
            browser.open(&format!("{url}{page}"), width, scheme);
            assert!(
                browser.eval("document.documentElement.scrollWidth").as_u64().unwrap() <= width.into(),
                "{page} at {width}"
            );
            assert_eq!(
                browser.eval("[document.images.length, document.body.innerText.includes('<img src=x')]"),
                json!([0, true])
            );
            assert_eq!(
                browser.eval("performance.getEntriesByType('resource').map(entry => entry.name)"),
                json!([format!("{url}board.css")])
            );
            browser.eval("getComputedStyle(document.body).backgroundColor")
        });
        assert_eq!(backgrounds, ["rgb(244, 245, 247)", "rgb(15, 18, 23)"]);
    }
    assert_eq!(
        browser.eval("[...document.querySelectorAll('.graph .name')].map(name => name.textContent)"),
        json!(["T-1 claimed", "T-2 ready"])
    );

    browser.open(&url, 1400, "light");
    assert_eq!(browser.eval("document.querySelector('h2').innerText.split('\\n')[0]"), "Needs a person");
    world.ready("T-3");
    wait_until("the new task shows", || browser.eval("document.body.innerText.includes('Do T-3')") == true);
}
