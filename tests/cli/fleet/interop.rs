//! The generated files, before `actionlint` and a real Kubernetes API server.

use std::fs::File;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command};

use serde_json::Value;
use shiftwork_testkit::world::{Machine, World, wait_until};

use super::{
    ACTIONS, ADDRESS, EVERY_JOB, GITLAB_ADDRESS, GITLAB_CI, KUBERNETES, ODD_ADDRESS, files, hosted, set_up, world,
};
use crate::support::succeeds;

fn tool(machine: &Machine<'_>, name: &str) -> Command {
    let folder = PathBuf::from(std::env::var_os("SHIFTWORK_FLEET_BIN").expect("SHIFTWORK_FLEET_BIN is not set"));
    machine.program(folder.join(name))
}

#[test]
#[ignore = "interop: needs SHIFTWORK_FLEET_BIN, a folder with actionlint"]
fn actionlint_accepts_the_workflows() {
    let world = world();
    let a = hosted(&world, ADDRESS, &format!("{EVERY_JOB}agent.kind = 'claude'\nagent.jobs.respond.kind = 'codex'"));
    set_up(&a, ACTIONS, &["--workers", "3"]).exits(0);
    set_up(&hosted(&world, ODD_ADDRESS, ""), ACTIONS, &[]).exits(0);
    assert_eq!(files(&a, ACTIONS).len(), 10);
    succeeds(&mut tool(&a, "actionlint"));
}

#[test]
#[ignore = "interop: needs SHIFTWORK_GITLAB_BIN, a folder with check-jsonschema"]
fn gitlabs_own_schema_accepts_the_ci_files() {
    let world = world();
    let a = hosted(&world, GITLAB_ADDRESS, &format!("{EVERY_JOB}agent.kind = 'claude'"));
    set_up(&a, GITLAB_CI, &["--workers", "3"]).exits(0);
    let written = files(&a, GITLAB_CI).into_keys().map(|name| format!(".gitlab/shiftwork/{name}"));
    let written: Vec<_> = written.collect();
    assert_eq!(written.len(), 5);
    let mut check = a.program(crate::gitlab::tool("check-jsonschema"));
    succeeds(check.args(["--builtin-schema", "vendor.gitlab-ci", "--data-transform", "gitlab-ci"]).args(written));
}

/// An API server and its store, on loopback. Nothing runs pods.
struct Cluster {
    servers: [Child; 2],
    url: String,
    certificate: PathBuf,
}

impl Cluster {
    fn start(world: &World) -> Self {
        let outside = Machine::at(world, "cluster", world.path("cluster"));
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [store, peer, api] = listeners.map(|listener| listener.local_addr().unwrap().port());
        outside.write("tokens", "dummy,admin,1,system:masters\n");
        succeeds(outside.program("openssl").args(["genrsa", "-out", "accounts.key", "2048"]));
        let start = |name: &str, flags: String| {
            let log = File::create(world.path(&format!("{name}.log"))).unwrap();
            tool(&outside, name).args(flags.split(' ')).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap()
        };
        let store = format!("http://127.0.0.1:{store}");
        let etcd = format!(
            "--data-dir etcd --listen-client-urls {store} --advertise-client-urls {store} \
             --listen-peer-urls http://127.0.0.1:{peer}"
        );
        let server = format!(
            "--etcd-servers {store} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {api} \
             --endpoint-reconciler-type none --cert-dir certs --token-auth-file tokens --service-account-issuer test \
             --service-account-key-file accounts.key --service-account-signing-key-file accounts.key"
        );
        let mut cluster = Self {
            servers: [start("etcd", etcd), start("kube-apiserver", server)],
            url: format!("https://127.0.0.1:{api}"),
            certificate: outside.dir.join("certs/apiserver.crt"),
        };
        wait_until("the API server is ready", || {
            assert!(cluster.servers[1].try_wait().unwrap().is_none(), "{}", world.read("kube-apiserver.log"));
            cluster.kubectl(&outside, "get namespace default").output().unwrap().status.success()
        });
        cluster
    }

    fn kubectl(&self, machine: &Machine<'_>, line: &str) -> Command {
        let mut command = tool(machine, "kubectl");
        command.args(["--server", &self.url, "--token", "dummy", "--warnings-as-errors", "--certificate-authority"]);
        command.arg(&self.certificate).args(line.split(' '));
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for server in &mut self.servers {
            let _ = server.kill().and_then(|()| server.wait());
        }
    }
}

#[test]
#[ignore = "interop: needs openssl and SHIFTWORK_FLEET_BIN, a folder with etcd, kube-apiserver and kubectl"]
fn a_real_api_server_takes_the_manifests_and_prunes_only_ours() {
    let world = world();
    let cluster = Cluster::start(&world);
    let a = hosted(&world, ODD_ADDRESS, EVERY_JOB);
    let kubectl = |line: &str| succeeds(&mut cluster.kubectl(&a, line));
    kubectl("label namespace default pod-security.kubernetes.io/warn=restricted");
    kubectl("create cronjob stranger --image=none --schedule=@daily --warnings-as-errors=false");
    let follow = |said: String| {
        kubectl(said.split_once("`kubectl ").unwrap().1.split_once('`').unwrap().0);
        let all: Value = serde_json::from_str(&kubectl("get cronjobs,deployments --output json")).unwrap();
        all["items"].as_array().unwrap().clone()
    };
    let apply = |more: &[&str]| follow(set_up(&a, KUBERNETES, more).exits(0).stdout);
    assert_eq!(apply(&["--workers", "2"]).len(), 6);
    let left = apply(&["--service", "--workers", "3"]);
    assert_eq!((left.len(), &left[0]["metadata"]["name"]), (2, &"stranger".into()));
    assert_eq!(left[1]["spec"]["replicas"], 3);
    assert_eq!(
        left[1]["spec"]["template"]["spec"]["containers"][0]["image"],
        "name-your-image.invalid/shiftwork:latest"
    );
    assert_eq!(follow(a.ok(&["tear-down-automations", "--scheduler", KUBERNETES]).stdout), left[..1]);
}
