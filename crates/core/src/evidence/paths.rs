//! What a file is, going by its path.

use std::sync::LazyLock;

use globset::GlobSet;

use super::source::Language;
use crate::pattern::Regex;
use crate::text::glob_set;
use crate::{Config, Result};

const TEST_FOLDERS: &[&str] = &["test", "tests", "__tests__", "testdata", "__snapshots__", "__mocks__", "__fixtures__"];

fn pattern(alternatives: &str) -> Regex {
    Regex::new(&format!("(?x)(?:^|/)(?:{alternatives})$")).expect("the patterns are fixed")
}

static TEST_FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"test_[^/]*\.(?:py|rb|sh|c|cc|cpp) | conftest\.py | tests?\.(?:py|rs|[cm]?[jt]sx?) | test-[^/]*\.[cm]?[jt]s
        | [^/]*[._-](?:tests?|spec)(?:-d)?\.(?:py|go|rs|rb|exs|sh|c|cc|cpp|[cm]?[jt]sx?)
        | [^/]*Tests?\.(?:java|kt|cs|php|swift|scala) | [^/]*\.(?:snap|bats|golden)
        | [^/]*Spec\.[cm]?[jt]s | spec/(?:support|helpers|fixtures)/.* | (?:spec|rails)_helper\.rb",
    )
});
static CI: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\.(?:github|gitea|forgejo)/(?:workflows|actions)/.* | \.(?:circleci|buildkite|woodpecker|ci|husky|githooks)/.*
        | \.(?:gitlab-ci|travis|drone|woodpecker|cirrus|pre-commit-config)\.ya?ml | \.?(?:appveyor|codecov|lefthook)\.ya?ml
        | (?:azure|bitbucket)-pipelines\.ya?ml | Jenkinsfile | CODEOWNERS | \.gitlab/.*\.ya?ml | [^/]*\.gitlab-ci\.ya?ml",
    )
});
static OWN_SETTINGS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"shiftwork(?:\.local)?\.toml | \.sdlc/.* | \.lisa\.config(?:\.local)?\.json"));
static AGENT_INSTRUCTIONS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i:(?:claude|agents|gemini)(?:\.local|\.override)?\.md) | \.(?:claude|codex|agents|cursor|gemini|opencode)/.*
        | \.(?:cursorrules|windsurfrules|mcp\.json) | opencode\.jsonc?
        | \.github/(?:copilot-instructions\.md|(?:instructions|hooks|copilot)/.*)",
    )
});
/// These are read by a test runner or a linter, and by little else.
static CHECK_SETTINGS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\.?pytest\.(?:ini|toml) | tox\.(?:ini|toml) | noxfile\.py | \.coveragerc | \.?(?:mypy\.ini|ruff\.toml|pylintrc)
        | \.flake8 | pyrightconfig\.json | (?:site|user)customize\.py | [^/]*\.pth
        | (?:jest|vitest|playwright|cypress|ava|eslint|nyc|web-test-runner)\.(?:config|workspace|setup)\.[^/]*
        | setupTests\.[^/]* | karma\.conf\.[^/]* | mocha\.opts | jasmine\.json | biome\.jsonc? | tsconfig[^/]*\.json
        | \.(?:mocharc|nycrc|c8rc|taprc|eslintrc|eslintignore|prettierignore|npmrc|yarnrc|golangci)(?:\.[^/]*)?
        | \.cargo/config(?:\.toml)? | \.config/nextest\.toml | \.?(?:clippy|rustfmt)\.toml | rust-toolchain(?:\.toml)?
        | go\.work | staticcheck\.conf | \.rspec | \.rubocop\.yml | phpunit\.xml(?:\.dist)?",
    )
});
static DEPENDENCY_LIST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"[^/]*(?:requirements|constraints)[^/]*\.(?:txt|in) | requirements/[^/]* | Pipfile | Gemfile | \.gitmodules",
    )
});

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// With its final slash. Empty at the top.
pub(super) fn folder(path: &str) -> &str {
    &path[..path.len() - file_name(path).len()]
}

pub fn is_agent_instructions(path: &str) -> bool {
    AGENT_INSTRUCTIONS.is_match(path)
}

/// `commands` is all that the checks are known to run.
pub(super) fn is_check_settings(path: &str, commands: &str) -> bool {
    let checks_types = || ["tsc", "ts-node", "jest", "typecheck", "lint"].iter().any(|word| commands.contains(word));
    CHECK_SETTINGS.is_match(path) && (!file_name(path).starts_with("tsconfig") || checks_types())
}

/// All that the file does is to name dependencies.
pub(super) fn is_dependency_list(path: &str) -> bool {
    DEPENDENCY_LIST.is_match(path) || (crate::change::is_lock_file(path) && Language::of(path).is_none())
}

/// The rules for paths, with what the config adds to them.
pub struct Conventions<'a> {
    pub config: &'a Config,
    tests: GlobSet,
    no_tests: GlobSet,
    protected: GlobSet,
    /// The item's own task file, if it is one.
    own_file: &'a str,
}

impl<'a> Conventions<'a> {
    pub fn new(config: &'a Config, own_file: &'a str) -> Result<Self> {
        let patterns = config.tests.paths.iter();
        let excepted: Vec<_> = patterns.clone().filter_map(|pattern| Some(pattern.strip_prefix('!')?.into())).collect();
        let named: Vec<_> = patterns.filter(|pattern| !pattern.starts_with('!')).cloned().collect();
        let (tests, no_tests) = (glob_set("tests.paths", &named)?, glob_set("tests.paths", &excepted)?);
        Ok(Self { config, tests, no_tests, protected: glob_set("protect", &config.protect)?, own_file })
    }

    /// Tests, and the helpers, fixtures and snapshots that belong to them.
    pub fn is_test(&self, path: &str) -> bool {
        let is_in_folder = folder(path).split('/').any(|name| TEST_FOLDERS.contains(&&*name.to_lowercase()));
        let is_prose = path.ends_with(".md") && !path.contains("testdata/") && !path.contains("fixtures");
        let is_test = self.tests.is_match(path) || TEST_FILE.is_match(path) || (is_in_folder && !is_prose);
        is_test && !self.no_tests.is_match(path)
    }

    /// What the file is, if no change should touch it without a reason. `is_new` files are not yet anybody's task.
    pub(super) fn protection(&self, path: &str, is_new: bool) -> Option<&'static str> {
        if self.protected.is_match(path) {
            Some("is listed in `protect`")
        } else if self.config.is_task_file(path) && path != self.own_file {
            Some(if is_new { "is a new task" } else { "is another task" })
        } else if path.contains("testdata/") || path.contains("fixtures/") {
            None
        } else if CI.is_match(path) {
            Some("belongs to CI")
        } else if OWN_SETTINGS.is_match(path) {
            Some("is Shiftwork's config or prompt")
        } else {
            is_agent_instructions(path).then_some("instructs agents")
        }
    }

    /// Of a very large change, the files with the lowest numbers are read. `None` if the path tells all.
    pub fn reading_order(&self, path: &str) -> Option<u8> {
        let is_telling = !is_dependency_list(path) && !self.config.is_task_file(path);
        is_telling.then(|| if self.is_test(path) { 1 } else { 2 * u8::from(path.contains('/')) })
    }
}
