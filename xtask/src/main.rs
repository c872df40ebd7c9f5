//! `cargo xtask check` lints and tests. `cargo xtask interop` tests against real agents and servers.
//! `cargo xtask bench` measures speed. `cargo xtask ship` checks what a user installs, and `cargo xtask dist` packs it.
//! `cargo xtask soak` kills and freezes workers on a real Gitea. `cargo xtask deny` checks the dependencies.
//! `cargo xtask corpus` measures the evidence on honest changes and cheats. `cargo xtask night` counts a person's work.

mod acp_agents;
mod corpus;
mod dist;
mod ship;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const ACTIONLINT: &str = "actionlint=1.7.12";
const BACKLOG: &str = "backlog.md@1.52.0";
const BOARD_SOURCES: [&str; 3] =
    ["src/board/assets/board.css", "src/board/assets/board.js", "src/board/assets/idiomorph.d.ts"];
const TYPESCRIPT: &str = "typescript@5.9.3";
const AXE: &str = "axe-core@4.14.1";
const BIOME: &str = "@biomejs/biome@2.6.11";
const CLAUDE: &str = "@anthropic-ai/claude-code@2.1.358";
const DENY: &str = "cargo-deny=0.19.0";
const CODEX: &str = "@openai/codex@0.177.3";
/// Later versions of this name are an unrelated package.
const EMULATE: &str = "emulate@0.12.2";
const GITEA: &str = "gitea=1.25.5";
const GLAB: &str = "glab=1.91.0";
/// The second holds GitLab's schema for CI files.
const GITLAB_CLIENTS: [&str; 2] = ["python-gitlab==8.6.0", "check-jsonschema==0.40.0"];
const NODE: &str = "nodejs=24";
const PYTHON: [&str; 2] = ["python=3.12", "pip"];
const PYTEST: &str = "pytest==8.3.5";
const FLEET: [&str; 4] = [ACTIONLINT, "etcd=3.4.16", "kubernetes-client=1.34.3", "kubernetes-server=1.34.3"];

/// Other people's data, which the repository does not hold. Each variable names a folder.
const DATA: [(&str, &str); 2] =
    [("SHIFTWORK_SPECS", "spec::tests::interop"), ("SHIFTWORK_AGENT_STREAMS", "every_captured_stream")];

type Result<T = ()> = std::result::Result<T, String>;

fn main() -> ExitCode {
    let args: Vec<_> = env::args().skip(1).collect();
    let result = match args.split_first() {
        Some((task, [])) if task == "check" => lint().and_then(|()| run(cargo().args(["test", "--workspace"]))),
        Some((task, [])) if task == "lint" => lint(),
        Some((task, [])) if task == "deny" => deny(),
        Some((task, [])) if task == "ship" => ship::check(),
        Some((task, [])) if task == "dist" => dist::build(),
        Some((task, filters)) if task == "interop" => interop(filters),
        Some((task, rows)) if task == "bench" => bench(rows),
        Some((task, sizes)) if task == "soak" => soak(sizes),
        Some((task, args)) if task == "corpus" => corpus::run(args),
        Some((task, [])) if task == "night" => corpus::night::run(),
        _ => Err(
            "usage: cargo xtask check | lint | deny | ship | dist | interop [--all] [test name]... | bench [row]... | soak [size]... \
             | corpus [--verify] [filter]... | night"
                .into(),
        ),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> String {
    move |error| format!("{}: {error}", path.display())
}

fn target() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    // Build scripts watch these, so inheriting xtask's own would rebuild half of the dependencies.
    for (name, _) in env::vars_os()
        .filter(|(name, _)| ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|own| name.to_string_lossy().starts_with(own)))
    {
        command.env_remove(name);
    }
    command
}

fn run(command: &mut Command) -> Result {
    let program = command.get_program().to_string_lossy().into_owned();
    eprintln!("$ {program} {}", command.get_args().map(|arg| arg.to_string_lossy()).collect::<Vec<_>>().join(" "));
    let status =
        command.current_dir(root()).status().map_err(|error| format!("cannot run {program}: {error}. Install it."))?;
    if status.success() { Ok(()) } else { Err(format!("{program} ended with {status}")) }
}

fn printed(command: &str) -> Result<String> {
    let output = Command::new("sh").args(["-c", command]).output().ok().filter(|output| output.status.success());
    Ok(String::from_utf8_lossy(&output.ok_or(format!("`{command}` failed"))?.stdout).trim().into())
}

fn lint() -> Result {
    run(cargo().args(["fmt", "--all", "--check"]))?;
    run(cargo().args(["clippy", "--workspace", "--all-targets", "--locked", "--", "-D", "warnings"]))?;
    run(Command::new("npx").args(["--yes", BIOME, "lint", "--error-on-warnings"]).args(BOARD_SOURCES))?;
    let types =
        ["--noEmit", "--strict", "--allowJs", "--checkJs", "--target", "es2023", "--lib", "es2023,dom,dom.iterable"];
    run(Command::new("npx").args(["--yes", "--package", TYPESCRIPT, "tsc"]).args(types).args(&BOARD_SOURCES[1..]))?;
    run(&mut Command::new(micromamba(&[ACTIONLINT])?.join("bin/actionlint")))?;
    run(Command::new("shellcheck").args([
        ".ci/run",
        "tests/cli/acp/agent.sh",
        "tests/cli/guide/agent.sh",
        "tests/cli/released/record.sh",
        "tests/cli/released/7784fbc/shiftwork-sandbox.sh",
        "src/commands/demo/stand-in.sh",
        "crates/bench/src/rows/start.sh",
        "xtask/corpus/agent.sh",
        "xtask/corpus/night.sh",
        "xtask/corpus/prelude.sh",
    ]))
}

/// All checks of `cargo deny` but the one for advisories, which fetches its database from GitHub.
fn deny() -> Result {
    let program = micromamba(&[DENY])?.join("bin/cargo-deny");
    run(Command::new(program).args(["--locked", "check", "licenses", "bans", "sources"]))
}

/// The rows are in `crates/bench`.
fn bench(rows: &[String]) -> Result {
    run(cargo().args(["build", "--release", "--locked", "--package", "shiftwork", "--package", "shiftwork-bench"]))?;
    let mut bench = Command::new(target().join("release/shiftwork-bench"));
    // Some rows run git from the bench's own process, and the user's settings must not slow one side only.
    bench.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    run(bench.env("SHIFTWORK_BACKLOG", backlog()?).args(rows))
}

/// It is in `crates/testkit/examples/soak`.
fn soak(sizes: &[String]) -> Result {
    let gitea = micromamba(&[GITEA, NODE])?.join("bin/gitea");
    let path = target().join("soak.log");
    run(cargo().args(["build", "--release", "--locked", "--package", "shiftwork"]))?;
    run(cargo().args(["build", "--workspace", "--example", "soak"]))?;
    let log = fs::File::create(&path).map_err(at(&path))?;
    eprintln!("What a worker printed goes to {} when it ends.", path.display());
    let mut soak = Command::new(target().join("debug/examples/soak"));
    soak.env("SHIFTWORK_BINARY", target().join("release/shiftwork")).env("SHIFTWORK_GITEA", gitea);
    run(soak.args(sizes).stdout(log))
}

/// Installs into a folder that is named after `packages`, unless that has been done.
fn install(packages: &[&str], installer: impl FnOnce(&Path) -> Result) -> Result<PathBuf> {
    // Not under `target`: when the tests run as root, Gitea runs as `nobody`, who must be able to reach it.
    let tools = env::var_os("SHIFTWORK_TOOLS").map_or_else(|| env::temp_dir().join("shiftwork-tools"), PathBuf::from);
    let dir = tools.join(packages.concat().replace(['/', '@', '='], "-").trim_start_matches('-'));
    if !dir.join("installed").exists() {
        installer(&dir)?;
        fs::write(dir.join("installed"), "").map_err(at(&dir))?;
    }
    Ok(dir)
}

fn npm(packages: &[&str], flags: &[&str]) -> Result<PathBuf> {
    install(packages, |dir| {
        run(Command::new("npm")
            .args(["install", "--no-audit", "--no-fund", "--prefix"])
            .arg(dir)
            .args(flags)
            .args(packages))
    })
}

fn micromamba(packages: &[&str]) -> Result<PathBuf> {
    install(packages, |dir| {
        run(Command::new("micromamba")
            .args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"])
            .arg(dir)
            .args(packages))
    })
}

/// A folder with `glab` and the programs of [`GITLAB_CLIENTS`].
fn gitlab_tools(python: &Path) -> Result<PathBuf> {
    let glab = micromamba(&[GLAB])?.join("bin/glab");
    let venv = install(&[&[GLAB][..], &GITLAB_CLIENTS].concat(), |dir| {
        run(Command::new(python.join("bin/python")).args(["-m", "venv", "--clear"]).arg(dir))?;
        run(Command::new(dir.join("bin/pip")).args(["install", "--quiet"]).args(GITLAB_CLIENTS))?;
        std::os::unix::fs::symlink(&glab, dir.join("bin/glab")).map_err(at(dir))
    })?;
    Ok(venv.join("bin"))
}

fn backlog() -> Result<PathBuf> {
    Ok(npm(&[BACKLOG], &[])?.join("node_modules/.bin/backlog"))
}

fn interop(args: &[String]) -> Result {
    let all = args.iter().any(|arg| arg == "--all");
    let filters = args.iter().filter(|arg| *arg != "--all");
    let conda = micromamba(&[GITEA, NODE])?;
    let mut tests = cargo();
    tests.args(["test", "--workspace", "--tests", "--no-fail-fast", "--", "--ignored"]).args(filters);
    tests.env("SHIFTWORK_AGENT_BIN", npm(&[CLAUDE, CODEX], &[])?.join("node_modules/.bin"));
    acp_agents::provide(&mut tests, all)?;
    tests.env("SHIFTWORK_EMULATE", npm(&[EMULATE], &["--ignore-scripts"])?.join("node_modules/emulate/dist/index.js"));
    tests.env("SHIFTWORK_AXE", npm(&[AXE], &["--ignore-scripts"])?.join("node_modules/axe-core/axe.min.js"));
    tests.env("SHIFTWORK_BACKLOG", backlog()?);
    tests.env("SHIFTWORK_GITEA", conda.join("bin/gitea")).env("SHIFTWORK_NODE", conda.join("bin/node"));
    tests.env("SHIFTWORK_FLEET_BIN", micromamba(&FLEET)?.join("bin"));
    let python = micromamba(&PYTHON)?;
    let wheels = install(&[PYTEST], |dir| {
        run(Command::new(python.join("bin/python"))
            .args(["-m", "pip", "download", "--quiet", PYTEST, "--dest"])
            .arg(dir))
    })?;
    tests.env("SHIFTWORK_GITLAB_BIN", gitlab_tools(&python)?);
    tests.env("SHIFTWORK_PYTHON", python).env("SHIFTWORK_WHEELS", wheels);
    tests
        .env("SHIFTWORK_RUST", printed("rustc --print sysroot")?)
        .env("SHIFTWORK_RUSTUP", printed("command -v rustup")?);
    if printed("id -u")? != "0" {
        eprintln!("SKIPPED: the tests named as_root, because this is not root");
        tests.args(["--skip", "as_root"]);
    }
    for (variable, needing) in DATA.into_iter().filter(|(variable, _)| env::var_os(variable).is_none()) {
        eprintln!("SKIPPED: the tests named {needing}, because {variable} is not set");
        tests.args(["--skip", needing]);
    }
    run(&mut tests)
}
