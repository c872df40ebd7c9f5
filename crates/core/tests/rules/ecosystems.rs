//! The commands that `init` works out.

use shiftwork_core::ecosystems::{Files, commands};

struct Project<'a>(&'a [(&'a str, &'a str)]);

impl Files for Project<'_> {
    fn read(&self, path: &str) -> Option<String> {
        self.0.iter().find(|(name, _)| *name == path).map(|(_, text)| (*text).into())
    }

    fn has(&self, path: &str) -> bool {
        self.read(path).is_some()
    }

    fn is_installed(&self, program: &str) -> bool {
        program != "yarn"
    }
}

#[test]
fn each_kind_of_project_gets_its_setup_and_its_checks() {
    let package = ("package.json", r#"{"scripts":{"test":"x"},"devDependencies":{}}"#);
    let pytest = ("pyproject.toml", "[project]\n[project.optional-dependencies]\ntest = ['pytest']");
    let venv = "python3 -m venv .venv && .venv/bin/pip install";
    for (files, setup, checks) in [
        (&[("Cargo.toml", "[package]")][..], "", "cargo test"),
        (&[("Cargo.toml", "[package]\n[workspace]\nmembers = []")], "", "cargo test --workspace"),
        (&[("Cargo.toml", "not toml"), ("Makefile", "test:")], "", "cargo test"),
        (&[("go.mod", "module x\nrequire y v1")], "go mod download", "go test ./..."),
        (&[package], "npm install --no-package-lock", "npm test"),
        (&[package, ("package-lock.json", "")], "npm ci", "npm test"),
        (&[package, ("pnpm-lock.yaml", "")], "pnpm install --frozen-lockfile", "pnpm test"),
        (&[package, ("yarn.lock", "")], "corepack yarn install --frozen-lockfile", "corepack yarn test"),
        (&[package, ("yarn.lock", ""), (".yarnrc.yml", "")], "corepack yarn install --immutable", "corepack yarn test"),
        (&[("package.json", r#"{"scripts":{"test":"echo no test specified"}}"#)], "npm install --no-package-lock", ""),
        (
            &[("requirements.txt", ""), ("tests", "")],
            &format!("{venv} -r requirements.txt pytest"),
            ".venv/bin/python -m pytest",
        ),
        (&[pytest], &format!("{venv} -e '.[test]' pytest"), ".venv/bin/python -m pytest"),
        (
            &[pytest, ("uv.lock", "name = \"pytest\"")],
            "uv sync --locked --extra test",
            "uv run --locked --extra test python -m pytest",
        ),
        (&[pytest, ("poetry.lock", "")], "poetry install --extras test", "poetry run python -m pytest"),
        (&[("pyproject.toml", "[tool.ruff]"), ("Makefile", "test := x\r\nall check: y\r\n")], "", "make check"),
        (&[("Cargo.toml", ""), package, ("package-lock.json", "")], "npm ci", "cargo test; npm test"),
        (&[], "", ""),
    ] {
        let found = commands(&Project(files));
        assert_eq!((&*found.setup.join(" && "), &*found.checks.join("; ")), (setup, checks), "{files:?}");
    }
}
