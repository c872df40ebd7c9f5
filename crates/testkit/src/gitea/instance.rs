//! Starting the server, and making sure that it ends with the tests.

use std::collections::HashMap;
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Who, eventually};

/// The most that one request returns. It is below Gitea's default, as an administrator may set it.
pub const PAGE_SIZE: usize = 10;
pub(super) const PASSWORD: &str = "only-for-tests-1";
pub(super) const BOT_SCOPES: [&str; 4] = ["write:repository", "write:issue", "read:user", "read:organization"];
/// Gitea refuses to run as root.
const NOBODY: u32 = 65534;

/// A static is never dropped and a test can be killed, so the shell waits for its input to close, which both do.
const KEEPER: &str = r#""$0" web </dev/null & server=$!; read -r _; kill -9 $server; wait; rm -rf "$GITEA_WORK_DIR""#;

pub(super) struct Instance {
    pub url: String,
    pub tokens: HashMap<Who, String>,
    pub agent: ureq::Agent,
    _keeper: Child,
}

impl Instance {
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Instance> = LazyLock::new(Instance::start);
        &SHARED
    }

    fn start() -> Self {
        let binary = std::env::var_os("SHIFTWORK_GITEA").expect("SHIFTWORK_GITEA should name the gitea binary");
        let binary = fs::canonicalize(binary).expect("the file that SHIFTWORK_GITEA names");
        let folder = tempfile::Builder::new().prefix("shiftwork-gitea-").tempdir().expect("a temporary folder");
        let home = Home { binary, folder: folder.path().to_owned() };
        let settings = home.folder.join("custom/conf/app.ini");
        fs::create_dir_all(settings.parent().expect("a parent")).expect("a folder for the settings");
        let port = TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr()).expect("a free port").port();
        fs::write(&settings, app_ini(&home.folder, port)).expect("writing the settings");
        if is_root() {
            for path in settings.ancestors().take_while(|path| path.starts_with(&home.folder)) {
                std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).expect("handing the folder over");
            }
        }
        home.run("migrate");
        let admin = Who::Admin.login();
        home.run(&format!(
            "admin user create --admin --must-change-password=false --username {admin} --password {PASSWORD} \
             --email {admin}@example.test"
        ));

        let log_path = folder.keep().join("output.log");
        let log = File::create(&log_path).expect("a log file");
        let mut keeper = home.command(Path::new("/bin/sh"));
        keeper.args(["-c", KEEPER]).arg(&home.binary).process_group(0).stdin(Stdio::piped());
        let keeper = keeper.stdout(log.try_clone().expect("the log file")).stderr(log).spawn().expect("a shell");
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0).build();
        let url = format!("http://127.0.0.1:{port}");
        let mut instance = Self { url, tokens: HashMap::new(), agent: agent.into(), _keeper: keeper };
        eventually("Gitea listens", || {
            let log = fs::read_to_string(&log_path).unwrap_or_default();
            assert!(!log.contains("[F]"), "Gitea did not start:\n{log}");
            assert!(!log.contains("Failed to start server"), "Gitea did not start:\n{log}");
            instance.agent.get(format!("{}/api/v1/version", instance.url)).call().ok()
        });
        for who in [Who::Admin, Who::Colleague, Who::Bot, Who::Stranger] {
            instance.enrol(who);
        }
        instance
    }

    fn enrol(&mut self, who: Who) {
        let login = who.login();
        if who != Who::Admin {
            let email = format!("{login}@example.test");
            let user = json!({"username": login, "email": email, "password": PASSWORD, "must_change_password": false});
            self.call(Who::Admin, "POST", "/admin/users", &user);
        }
        let scopes = if who == Who::Bot { json!(BOT_SCOPES) } else { json!(["all"]) };
        let token = self.new_token(who, "tests", &scopes);
        self.tokens.insert(who, token);
    }

    pub fn new_token(&self, who: Who, name: &str, scopes: &Value) -> String {
        let login = who.login();
        let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{login}:{PASSWORD}")));
        let (_, token) =
            self.send(&basic, "POST", &format!("/users/{login}/tokens"), &json!({"name": name, "scopes": scopes}));
        token["sha1"].as_str().unwrap_or_else(|| panic!("no token in {token}")).to_owned()
    }

    #[track_caller]
    pub fn call(&self, who: Who, method: &str, path: &str, body: &Value) -> Value {
        let (status, reply) = self.attempt(who, method, path, body);
        assert!(status < 300, "{method} {path} as {who:?}: {status} {reply}");
        reply
    }

    pub fn attempt(&self, who: Who, method: &str, path: &str, body: &Value) -> (u16, Value) {
        self.send(&format!("token {}", self.tokens[&who]), method, path, body)
    }

    fn send(&self, authorization: &str, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}/api/v1{path}", self.url))
            .header("authorization", authorization)
            .header("content-type", "application/json")
            .body(if body.is_null() { String::new() } else { body.to_string() });
        let mut reply = self.agent.run(request.expect("a request")).expect("an answer from Gitea");
        let text = reply.body_mut().read_to_string().expect("a whole answer");
        (reply.status().as_u16(), serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }
}

struct Home {
    binary: PathBuf,
    folder: PathBuf,
}

impl Home {
    fn command(&self, program: &Path) -> Command {
        // A packaged Gitea comes with its own git.
        let path = format!("{}:/usr/bin:/bin", self.binary.parent().expect("a folder").display());
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env_clear().env("PATH", path);
        command.env("HOME", &self.folder).env("GITEA_WORK_DIR", &self.folder);
        command.env("GITEA_CUSTOM", self.folder.join("custom"));
        // Each push starts the binary again for every hook, and collecting garbage is much of its start.
        command.env("GOGC", "400");
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn run(&self, arguments: &str) {
        let output = self.command(&self.binary).args(arguments.split(' ')).output();
        let output = output.expect("Gitea should run; under root, `nobody` must be able to reach it and TMPDIR");
        assert!(output.status.success(), "gitea {arguments}: {output:?}");
    }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn app_ini(folder: &Path, port: u16) -> String {
    let folder = folder.display();
    // Queues in memory are the quickest. But a race in one can leave a pull request in its conflict check for good.
    format!(
        "RUN_MODE = prod\nWORK_PATH = {folder}\n\
         [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\n\
         DISABLE_SSH = true\nOFFLINE_MODE = true\nLFS_START_SERVER = true\n\
         [database]\nDB_TYPE = sqlite3\nPATH = {folder}/gitea.db\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 60000\n\
         [api]\nMAX_RESPONSE_ITEMS = {PAGE_SIZE}\nDEFAULT_PAGING_NUM = {PAGE_SIZE}\n\
         [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n\
         [service]\nDISABLE_REGISTRATION = true\n\
         [indexer]\nISSUE_INDEXER_TYPE = db\n\
         [queue]\nTYPE = channel\n\
         [queue.pr_patch_checker]\nTYPE = level\n\
         [picture]\nDISABLE_GRAVATAR = true\n\
         [cron.update_checker]\nENABLED = false\n\
         [mirror]\nENABLED = false\n\
         [log]\nLEVEL = Warn\n"
    )
}
