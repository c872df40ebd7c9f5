//! How a project is set up and tested, judged by its files.

use serde_json::Value;

/// The top folder of a project, and the machine that it is on.
pub trait Files {
    fn read(&self, path: &str) -> Option<String>;

    fn has(&self, path: &str) -> bool;

    fn is_installed(&self, program: &str) -> bool;
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Commands {
    pub setup: Vec<String>,
    pub checks: Vec<String>,
    /// Each has a toolchain fetch one small package, which shows the registry that it uses.
    pub fetches: Vec<String>,
}

pub fn commands(files: &dyn Files) -> Commands {
    let mut all = Commands::default();
    for found in [rust(files), go(files), node(files), python(files)].into_iter().flatten() {
        all.setup.extend(found.setup);
        all.checks.extend(found.checks);
        all.fetches.extend(found.fetches);
    }
    if all.checks.is_empty() {
        all.checks.extend(make(files));
    }
    all
}

fn of(setup: Option<String>, check: Option<String>, fetch: &str) -> Option<Commands> {
    Some(Commands { setup: Vec::from_iter(setup), checks: Vec::from_iter(check), fetches: vec![fetch.into()] })
}

fn toml_of(files: &dyn Files, path: &str) -> Option<Value> {
    Some(toml::from_str::<toml::Table>(&files.read(path)?).map_or(Value::Null, |table| serde_json::json!(table)))
}

fn rust(files: &dyn Files) -> Option<Commands> {
    // The manifest is elsewhere, and Cargo still reads the project's own settings.
    const FETCH: &str = r#"export CARGO_NET_RETRY=0; probe=$(mktemp -d)
printf '%s\n' '[package]' 'name = "probe"' 'version = "0.0.0"' '[lib]' 'path = "Cargo.toml"' '[workspace]' \
  '[dependencies]' 'cfg-if = "1"' >"$probe/Cargo.toml"
cargo fetch --manifest-path "$probe/Cargo.toml"; cargo fetch"#;
    let manifest = toml_of(files, "Cargo.toml")?;
    // In a workspace with a package at its top, plain `cargo test` tests only that package.
    let has_members = manifest["package"].is_object() && manifest["workspace"]["members"].is_array();
    of(None, Some(if has_members { "cargo test --workspace" } else { "cargo test" }.into()), FETCH)
}

fn go(files: &dyn Files) -> Option<Commands> {
    const FETCH: &str = r#"cd "$(mktemp -d)" && go mod download golang.org/x/sync@v0.1.0"#;
    let has_dependencies = files.read("go.mod")?.contains("require") && !files.has("vendor/modules.txt");
    of(has_dependencies.then(|| "go mod download".into()), Some("go test ./...".into()), FETCH)
}

fn node(files: &dyn Files) -> Option<Commands> {
    let package: Value = serde_json::from_str(files.read("package.json")?.trim_start_matches('\u{feff}')).ok()?;
    let declared = package["packageManager"].as_str().unwrap_or_default();
    let uses = |name: &str, lock: &str| declared.starts_with(name) || (declared.is_empty() && files.has(lock));
    let program = |name: &str| {
        if files.is_installed(name) || !files.is_installed("corepack") {
            name.into()
        } else {
            format!("corepack {name}")
        }
    };
    let (manager, install, fetch): (String, _, _) = if uses("pnpm", "pnpm-lock.yaml") {
        let install = if files.has("pnpm-lock.yaml") { "install --frozen-lockfile" } else { "install --no-lockfile" };
        (program("pnpm"), install, "store add ms --config.fetch-retries=0")
    } else if uses("yarn", "yarn.lock") {
        let is_classic = declared.starts_with("yarn@1.") || (declared.is_empty() && !files.has(".yarnrc.yml"));
        match (is_classic, files.has("yarn.lock")) {
            (true, true) => (program("yarn"), "install --frozen-lockfile", "info ms version"),
            (true, false) => (program("yarn"), "install --no-lockfile", "info ms version"),
            (false, true) => (program("yarn"), "install --immutable", "npm info ms"),
            (false, false) => (program("yarn"), "install", "npm info ms"),
        }
    } else {
        let is_locked = files.has("package-lock.json") || files.has("npm-shrinkwrap.json");
        (
            "npm".into(),
            if is_locked { "ci" } else { "install --no-package-lock" },
            "cache add ms --prefer-online --fetch-retries=0",
        )
    };
    let has_tests = package["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified"));
    of(
        Some(format!("{manager} {install}")),
        has_tests.then(|| format!("{manager} test")),
        &format!("{manager} {fetch}"),
    )
}

fn python(files: &dyn Files) -> Option<Commands> {
    const REQUIREMENTS: [&str; 8] = [
        "requirements.txt",
        "requirements-dev.txt",
        "requirements_dev.txt",
        "dev-requirements.txt",
        "requirements-test.txt",
        "test-requirements.txt",
        "requirements/dev.txt",
        "requirements/tests.txt",
    ];
    const FOR_TESTS: [&str; 4] = ["test", "tests", "testing", "dev"];
    let project = toml_of(files, "pyproject.toml").unwrap_or_default();
    let requirements: Vec<_> = REQUIREMENTS.into_iter().filter(|path| files.has(path)).collect();
    let is_package = project["project"].is_object() || project["build-system"].is_object() || files.has("setup.py");
    let uses_poetry = files.has("poetry.lock") || (project["tool"]["poetry"].is_object() && !files.has("uv.lock"));
    if !is_package && !uses_poetry && requirements.is_empty() {
        return None;
    }
    let texts = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini"]
        .iter()
        .chain(&requirements)
        .filter_map(|path| files.read(path));
    let names_pytest = texts.into_iter().any(|text| text.contains("pytest"));
    let signs = ["tests", "test", "testing", "conftest.py", "pytest.ini"];
    let has_tests = names_pytest || signs.iter().any(|path| files.has(path));
    let for_tests = |table: &Value| FOR_TESTS.into_iter().find(|name| table[name].is_array());
    let extra = for_tests(&project["project"]["optional-dependencies"]);
    let group = for_tests(&project["dependency-groups"]);
    let flag = |flag: &str, name: Option<&str>| name.map(|name| format!(" {flag} {name}")).unwrap_or_default();
    let is_locked = |lock: &str| files.read(lock).is_some_and(|lock| lock.contains("name = \"pytest\""));

    if files.has("uv.lock") || (project["tool"]["uv"].is_object() && !uses_poetry) {
        let wanted = flag("--extra", extra) + &flag("--group", group.filter(|group| *group != "dev"));
        let lock = if files.has("uv.lock") { " --locked" } else { "" };
        let with = if is_locked("uv.lock") { "" } else { " --with pytest" };
        let check = has_tests.then(|| format!("uv run{lock}{wanted}{with} python -m pytest"));
        return of(
            Some(format!("uv sync{lock}{wanted}")),
            check,
            r#"UV_HTTP_RETRIES=0 uv pip install --no-cache --target "$(mktemp -d)" six"#,
        );
    }
    if uses_poetry {
        let runner = if names_pytest { "pytest" } else { "unittest discover" };
        let check = has_tests.then(|| format!("poetry run python -m {runner}"));
        return of(
            Some(format!("poetry install{}", flag("--extras", extra))),
            check,
            "poetry add --dry-run --no-cache six",
        );
    }
    // Pytest also runs the tests that are written for unittest.
    let mut packages: Vec<_> = requirements.iter().map(|path| format!("-r {path}")).collect();
    packages.extend(is_package.then(|| extra.map_or("-e .".into(), |extra| format!("-e '.[{extra}]'"))));
    let in_group = group.and_then(|group| project["dependency-groups"][group].as_array()).into_iter().flatten();
    packages.extend(in_group.filter_map(Value::as_str).map(crate::text::shell_word));
    packages.extend((has_tests && !packages.iter().any(|package| package == "pytest")).then(|| "pytest".into()));
    let setup = format!("python3 -m venv .venv && .venv/bin/pip install {}", packages.join(" "));
    let fetch = r#"probe=$(mktemp -d) && python3 -m venv "$probe" &&
"$probe/bin/pip" download --no-deps --no-cache-dir --retries 0 --dest "$probe" six"#;
    of(Some(setup), has_tests.then(|| ".venv/bin/python -m pytest".into()), fetch)
}

fn make(files: &dyn Files) -> Option<String> {
    let makefile = ["GNUmakefile", "makefile", "Makefile"].iter().find_map(|path| files.read(path))?;
    let has_target = |name: &&str| {
        let rules =
            makefile.lines().filter(|line| !line.starts_with(['\t', '#'])).filter_map(|line| line.split_once(':'));
        rules
            .filter(|(_, rest)| !rest.starts_with('='))
            .any(|(targets, _)| targets.split_whitespace().any(|target| target == *name))
    };
    ["test", "check"].into_iter().find(has_target).map(|target| format!("make {target}"))
}
