//! Headless Chromium, driven over WebDriver.

use std::net::TcpListener;
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use shiftwork_testkit::world::{World, wait_until};

pub struct Browser {
    driver: Child,
    session: String,
}

fn post(url: &str, body: Value) -> Option<Value> {
    let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let text = client.post(url).send(body.to_string()).ok()?.body_mut().read_to_string().ok()?;
    Some(serde_json::from_str::<Value>(&text).ok()?["value"].take())
}

impl Browser {
    pub fn start(world: &World) -> Self {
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

    pub fn open(&self, url: &str, width: u32, scheme: &str) {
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
    pub fn eval(&self, expression: &str) -> Value {
        self.send("execute/sync", json!({"script": format!("return {expression}"), "args": []})).unwrap_or_default()
    }

    #[track_caller]
    pub fn until(&self, condition: &str) {
        wait_until(condition, || self.eval(condition) == true);
    }

    #[track_caller]
    pub fn sees(&self, text: &str) {
        self.until(&format!("document.body.innerText.includes({})", json!(text)));
    }

    #[track_caller]
    fn on_element(&self, selector: &str, command: &str, body: Value) {
        wait_until(&format!("{selector} takes a {command}"), || {
            let found = self.send("element", json!({"using": "css selector", "value": selector}));
            let id = found.and_then(|found| Some(found.as_object()?.values().next()?.as_str()?.to_owned()));
            id.and_then(|id| self.send(&format!("element/{id}/{command}"), body.clone())).is_some()
        });
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.on_element(selector, "click", json!({}));
    }

    #[track_caller]
    pub fn type_into(&self, selector: &str, text: &str) {
        self.on_element(selector, "value", json!({"text": text}));
    }

    pub fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.send("actions", json!({"actions": [{"type": "key", "id": "keys", "actions": Vec::from_iter(strokes)}]}))
            .unwrap();
    }

    /// Each rule of WCAG 2.2 AA that axe-core finds broken, with where.
    pub fn violations(&self) -> Value {
        let axe = std::fs::read_to_string(std::env::var("SHIFTWORK_AXE").expect("SHIFTWORK_AXE")).unwrap();
        let run = "const done = arguments[0];
            axe.run({runOnly: ['wcag2a', 'wcag2aa', 'wcag21a', 'wcag21aa', 'wcag22aa'], preload: false}).then(found =>
                done(found.violations.map(rule => [rule.id, rule.nodes.slice(0, 3).map(node => node.html + node.failureSummary)])));";
        self.send("execute/async", json!({"script": format!("{axe};\n{run}"), "args": []})).unwrap()
    }

    /// Only if `SHIFTWORK_SCREENSHOTS` names a folder.
    pub fn screenshot(&self, name: &str) {
        let Some(folder) = std::env::var_os("SHIFTWORK_SCREENSHOTS") else { return };
        let size = self.eval("[innerWidth, Math.min(document.documentElement.scrollHeight, 2000)]");
        let clip = json!({"x": 0, "y": 0, "width": size[0], "height": size[1], "scale": 1});
        let params = json!({"captureBeyondViewport": true, "clip": clip});
        let shot = self.send("goog/cdp/execute", json!({"cmd": "Page.captureScreenshot", "params": params})).unwrap();
        let bytes = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, shot["data"].as_str().unwrap()).unwrap();
        std::fs::write(std::path::Path::new(&folder).join(format!("{name}.png")), bytes).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.send("goog/cdp/execute", json!({"cmd": "Browser.close", "params": {}}));
        let _ = self.driver.kill().and_then(|()| self.driver.wait());
    }
}
