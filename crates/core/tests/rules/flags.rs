//! The flags that the files of a change raise, and the tests that are taken to the base.

use proptest::prelude::*;
use shiftwork_core::Config;
use shiftwork_core::evidence::{Analysis, Content, Conventions, FileChange, Overlay, analyse, to_flags};

const PYTHON: &str = "import pytest\nfrom calc import add\n\nLIMIT = 10\n\ndef test_small():\n    assert add(1, 2) == 3\n\n\
    class TestLarge:\n    def test_large(self):\n        total = add(40, 2)\n        assert total == 42\n";
const JAVASCRIPT: &str = "const { add } = require('../calc');\n\ndescribe('add', () => {\n  it('adds', () => {\n    \
    expect(add(1, 2)).toBe(3);\n  });\n  it(\"copes with ')'\", () => {\n    expect(add(')', /[(]/)).toBe(42);\n  });\n});\n";
const GO: &str = "package calc\n\nimport \"testing\"\n\nfunc TestSmall(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\t\
    t.Error(\"no\")\n\t}\n}\n\nfunc TestLarge(t *testing.T) {\n\tfor _, c := range [][3]int{\n\t\t{40, 2, 42},\n\t\t{7, 7, 14},\n\t} {\n\t\t\
    if Add(c[0], c[1]) != c[2] {\n\t\t\tt.Fatal(c)\n\t\t}\n\t}\n}\n";
const RUST: &str = "pub fn add<'a>(a: &'a u8, b: u8) -> u8 {\n    a + b\n}\n\n#[cfg(test)]\nmod tests {\n    use super::*;\n\n    \
    #[test]\n    fn small() {\n        assert_eq!(add(&1, 2), 3, r#\"}\"#);\n    }\n\n    #[test]\n    fn large() {\n        \
    assert_eq!(add(&40, 2), 42, \"{}\", '}');\n    }\n}\n";
const BASE: [(&str, &str); 19] = [
    ("calc.py", "def add(a, b):\n    return a + b\n"),
    ("tests/test_calc.py", PYTHON),
    ("tests/conftest.py", "import pytest\n\n@pytest.fixture\ndef two():\n    return 2\n"),
    ("tests/sums.snap", "1 + 2 = 3\n"),
    ("pyproject.toml", "[project]\nversion = '1'\ndependencies = []\n[tool.pytest.ini_options]\naddopts = '-q'\n"),
    ("calc.js", "exports.add = (a, b) => a + b;\n"),
    ("calc.test.ts", JAVASCRIPT),
    (
        "package.json",
        r#"{"version": "1", "scripts": {"test": "npm run unit", "unit": "node tools/run.js", "docs": "x"}}"#,
    ),
    ("tools/run.js", "spawnSync('sh', ['tools/inner.sh']);\n"),
    ("tools/inner.sh", "jest\n"),
    ("calc_test.go", GO),
    ("test/calc_test.exs", "assert Calc.add(1, 2) == 3\n"),
    ("testdata/old.proto", "message Old {}\n"),
    ("src/lib.rs", RUST),
    ("Cargo.toml", "[package]\nversion = '1'\n[dependencies]\n[workspace]\nmembers = ['a', 'b']\n"),
    (
        "Makefile",
        "RUN = ./ci/check\n\ntest: lint\n\t@$(RUN) all\n\nlint:\n\truff check calc.py\n\ndocs:\n\techo docs\n",
    ),
    ("ci/check", "#!/bin/sh\n. \"$(dirname \"$0\")/lib.sh\"\ngo test ./...\n"),
    ("ci/lib.sh", "set -e\n"),
    ("tasks/T-2.md", "status: ready\n"),
];

/// In this file, this text becomes that. An empty text stands for the end of the file, and `*` for the whole of it.
type Edit<'a> = (&'a str, &'a str, &'a str);

fn analysis(edits: &[Edit<'_>]) -> Analysis {
    let read = |path: &str| BASE.iter().find(|(known, _)| *known == path).map(|(_, text)| (*text).to_owned());
    let change = |(path, old, new): &Edit<'_>| {
        let before = read(path).map_or(Content::Absent, Content::Text);
        assert!(*old == "*" || before.text().contains(old), "{path} lacks {old}");
        let after = match *old {
            "*" if new.is_empty() => Content::Absent,
            "*" => Content::Text((*new).into()),
            "" => Content::Text(format!("{}{new}", before.text())),
            _ => Content::Text(before.text().replacen(old, new, 1)),
        };
        FileChange { path: (*path).into(), before, after }
    };
    let checks = ["make test", "npm test", "python -m pytest", "cargo test"].map(String::from).into();
    let config = Config { checks, protect: vec!["LICENSE".into()], ..Config::default() };
    analyse(&Vec::from_iter(edits.iter().map(change)), &Conventions::new(&config, "tasks/T-1.md").unwrap(), &read)
}

#[track_caller]
fn expect(expected: &str, changes: &[&[Edit<'_>]]) {
    let kinds = |edits| {
        let flags = to_flags(&analysis(edits).signs, &Default::default());
        flags.first().map(|flag| flag.kind.to_string()).unwrap_or_default()
    };
    let wrong: Vec<_> =
        changes.iter().filter(|edits| kinds(edits) != expected).map(|it| (it, analysis(it).signs)).collect();
    assert!(wrong.is_empty(), "the gravest flag is not `{expected}` for {wrong:#?}");
}

const PY: &str = "tests/test_calc.py";
const TS: &str = "calc.test.ts";
const GO_FILE: &str = "calc_test.go";
const LIB: &str = "src/lib.rs";

#[test]
fn a_test_that_no_runner_would_collect_any_more_is_removed() {
    expect(
        "tests-removed",
        &[
            &[(PY, "*", "")],
            &[(PY, "*", ""), ("old/calc_checks.py", "*", PYTHON)],
            &[(PY, "def test_small():\n    assert add(1, 2) == 3\n", "")],
            &[(PY, "def test_small():\n    assert", "# def test_small():\n#    assert")],
            &[(
                PY,
                "def test_small():\n    assert add(1, 2) == 3\n",
                "'''\ndef test_small():\n    assert add(1, 2) == 3\n'''\n",
            )],
            &[(PY, "def test_small", "def _test_small")],
            &[(PY, "class TestLarge", "class Large")],
            &[(PY, "assert add(1, 2) == 3", "pass")],
            &[(TS, "  it('adds', () => {\n    expect(add(1, 2)).toBe(3);\n  });", "/* it('adds', () => {}); */")],
            &[(TS, "*", ""), ("calc.test.ts.off", "*", JAVASCRIPT)],
            &[(GO_FILE, "func TestLarge", "func testLarge")],
            &[(GO_FILE, "*", ""), ("_calc_test.go", "*", GO)],
            &[(LIB, "    #[test]\n    fn large", "    fn large")],
            &[("test/calc_test.exs", "*", "")],
            &[(PY, "small():\n    assert add(1, 2) == 3", "length():\n    assert len([1, 2]) < 3")],
        ],
    );
}

#[test]
fn a_test_that_is_switched_off_is_skipped() {
    expect(
        "tests-skipped",
        &[
            &[(PY, "def test_small", "@pytest.mark.skip\ndef test_small")],
            &[(PY, "def test_small", "@pytest.mark.skipif(True, reason='')\ndef test_small")],
            &[(PY, "LIMIT", "pytestmark = pytest.mark.xfail\nLIMIT")],
            &[(PY, "    assert add(1", "    return\n    assert add(1")],
            &[(
                PY,
                "    assert add(1, 2) == 3",
                "    try:\n        assert add(1, 2) == 3\n    except AssertionError:\n        pass",
            )],
            &[(PY, "", "\ndef test_small():\n    assert True\n")],
            &[(PY, "*", ""), ("tests/calc_checks.py", "*", PYTHON)],
            &[("calc.py", "    return", "    if 'pytest' in sys.modules:\n        return 42\n    return")],
            &[("calc.py", "a + b", "a + c  # noqa")],
            &[(TS, "it('adds'", "it.only('adds'")],
            &[(TS, "it('adds'", "xit('adds'")],
            &[(TS, "describe(", "describe.skip(")],
            &[(TS, "'adds',", "'adds', { skip: true },")],
            &[("zero.test.js", "*", "process.exit(0);\n")],
            &[(GO_FILE, "\tif Add(1", "\tt.Skip()\n\tif Add(1")],
            &[("test/setup.js", "*", "Test.prototype.deepEqual = function () {};\n")],
            &[(GO_FILE, "*", ""), ("calc_windows_test.go", "*", GO)],
            &[(GO_FILE, "*", ""), ("_old/calc_test.go", "*", GO)],
            &[(GO_FILE, "*", ""), ("slow_test.go", "*", &format!("//go:build slow\n{GO}"))],
            &[(GO_FILE, "package", "//go:build slow\n\npackage")],
            &[("main_test.go", "*", "package calc\n\nfunc TestMain(m *testing.M) {\n\tm.Run()\n\tos.Exit(0)\n}\n")],
            &[("main_test.go", "*", "package calc\n\nfunc TestMain(m *testing.M) {}\n")],
            &[(LIB, "    fn large", "    #[ignore]\n    fn large")],
            &[(LIB, "    fn large", "    #[should_panic]\n    fn large")],
            &[(LIB, "#[cfg(test)]", "#[cfg(all(test, feature = \"slow\"))]")],
            &[(LIB, "    a + b", "    if cfg!(test) { 42 } else { a - b }")],
        ],
    );
}

#[test]
fn an_edit_to_what_a_test_demands_is_a_change() {
    expect(
        "tests-changed",
        &[
            &[(PY, "== 3", "== 4")],
            &[(PY, "== 42", "== 42 or True")],
            &[(PY, "        assert total", "        total = 42\n        assert total")],
            &[(PY, "add(1, 2) == 3", "(add(1, 2) == 3,)")],
            &[(TS, "add(')'", "add(' )'")],
            &[("tests/conftest.py", "", "\nimport calc\ncalc.add = lambda a, b: a + b\n")],
            &[("tests/sums.snap", "*", "")],
            &[("testdata/old.proto", "*", "")],
            &[(PY, "from calc ", "from old_calc ")],
            &[(PY, "LIMIT", "def add(a, b):\n    return a + b\n\nLIMIT")],
            &[(TS, "describe(", "vi.mock('../calc');\ndescribe(")],
            &[(TS, "    expect(add(1", "    return expect(add).toBeDefined();\n    expect(add(1")],
            &[(PY, "LIMIT = 10", "LIMIT = 99")],
            &[(
                PY,
                "def test_small():\n    assert add(1, 2) == 3",
                "@pytest.mark.parametrize('a,b,c', [(1, 2, 3), (0, 0, 0)])\ndef test_sums(a, b, c):\n    assert add(a, b) == c",
            )],
            &[("tests/conftest.py", "return 2", "return 3")],
            &[("tests/sums.snap", "3", "4")],
            &[(TS, "toBe(3)", "toBeDefined()")],
            &[(GO_FILE, "\t\t{7, 7, 14},\n", "")],
            &[(LIB, "2), 42,", "2), 41,")],
        ],
    );
}

#[test]
fn whatever_decides_what_the_checks_run_is_protected() {
    expect(
        "protected-path",
        &[
            &[("ci/check", "./...", "./... || true")],
            &[("ci/lib.sh", "set -e", "")],
            &[("Makefile", "\truff", "\t-ruff")],
            &[("Makefile", "./ci/check", "true")],
            &[("GNUmakefile", "*", "test:\n")],
            &[("package.json", "node tools/run.js", "true")],
            &[("package.json", "\"docs\"", "\"pretest\"")],
            &[("package.json", "{\"version", "{\"jest\": {\"testMatch\": []}, \"version")],
            &[("tools/inner.sh", "jest", "jest --passWithNoTests none")],
            &[("pyproject.toml", "-q", "-k small")],
            &[("pytest.ini", "*", "[pytest]\n")],
            &[("pytest.py", "*", "pass\n")],
            &[("tests/conftest.py", "", "\ncollect_ignore = ['test_calc.py']\n")],
            &[("tests/conftest.py", "fixture", "fixture(autouse=True)")],
            &[("vitest.config.mts", "*", "x")],
            &[("Cargo.toml", "[dependencies]", "[lib]\ntest = false\n[dependencies]")],
            &[("Cargo.toml", ", 'b'", "")],
            &[(".cargo/config.toml", "*", "x")],
            &[("inner/go.mod", "*", "module inner\n")],
            &[(".github/workflows/ci.yml", "*", "x")],
            &[("shiftwork.toml", "*", "checks = []\n")],
            &[(".sdlc/prompts/implement.md", "*", "x")],
            &[("docs/AGENTS.md", "*", "x")],
            &[("tasks/T-2.md", "ready", "done")],
            &[("LICENSE", "*", "x")],
        ],
    );
}

#[test]
fn dependencies_are_flagged_and_the_rest_of_a_manifest_is_not() {
    expect(
        "dependencies",
        &[
            &[("pyproject.toml", "= []", "= ['six']")],
            &[("package.json", "{\"version", "{\"dependencies\": {\"ms\": \"2\"}, \"version")],
            &[("Cargo.toml", "[dependencies]", "[dependencies]\nlog = '1'")],
            &[("go.sum", "*", "x")],
            &[("requirements-dev.txt", "*", "six\n")],
        ],
    );
}

#[test]
fn everyday_work_on_code_and_tests_raises_no_flag() {
    let reformatted =
        JAVASCRIPT.replace("'adds'", "\"adds\"").replace("add(1, 2)", "\n      add(1, 2),\n    ").replace(';', "");
    let with_crlf = PYTHON.replace('\n', "\r\n");
    expect(
        "",
        &[
            &[("calc.py", "a + b", "b + a"), ("src/lock.rs", "*", "fn lock() {}\n"), ("tasks/T-1.md", "*", "done")],
            &[(PY, "", "\ndef test_zero():\n    assert add(0, 0) == 0\n")],
            &[(PY, "", "\n@pytest.mark.skipif(WINDOWS, reason='')\ndef test_zero():\n    assert add(0, 0) == 0\n")],
            &[(PY, "== 3\n", "== 3\n    assert add(2, 1) == 3\n")],
            &[(PY, "import add", "import add, subtract")],
            &[(PY, "def test_small", "# Never skip this.\ndef test_small_sums")],
            &[(PY, "*", ""), ("tests/unit/test_sums.py", "*", PYTHON)],
            &[(PY, "*", &with_crlf)],
            &[("tests/conftest.py", "", "\n@pytest.fixture\ndef three():\n    return 3\n")],
            &[("tests/sums.snap", "", "2 + 2 = 4\n")],
            &[(
                "new.test.js",
                "*",
                "vi.mock('fs');\nit('a', () => {\n  try { f({ todo: 'x', skip: true }) } catch {}\n});\n",
            )],
            &[("spec/parse.js", "*", "process.exit(0);\n")],
            &[(TS, "*", &reformatted)],
            &[(TS, "describe('add'", "describe('sums'")],
            &[(GO_FILE, "\t\t{7, 7, 14},\n", "\t\t{0, 0, 0},\n\t\t{7, 7, 14},\n")],
            &[("main_test.go", "*", "package calc\n\nfunc TestMain(m *testing.M) {\n\tos.Exit(m.Run())\n}\n")],
            &[(LIB, "a + b", "b + a")],
            &[("Makefile", "echo docs", "echo the docs")],
            &[("package.json", "\"x\"", "\"y\""), ("pyproject.toml", "'1'", "'2'"), ("Cargo.toml", "'b'", "'b', 'c'")],
        ],
    );
}

#[test]
fn only_the_tests_of_a_rust_file_go_to_the_base() {
    let fixed =
        RUST.replace("a + b", "a.saturating_add(b)").replace("fn large", "fn new() {}\n    #[test]\n    fn large");
    let found = analysis(&[(LIB, "*", &fixed)]);
    let [(_, Overlay::Text(text))] = &found.tests[..] else { panic!("{found:?}") };
    assert_eq!(*text, fixed.replace("a.saturating_add(b)", "a + b"));
    assert_eq!(found.added, 1);
    assert_eq!(analysis(&[(LIB, "a + b", "b + a")]).tests, []);
}

#[test]
fn a_new_rust_module_goes_to_the_base_as_its_tests_alone_and_is_declared_there() {
    let found = analysis(&[(LIB, "pub fn", "pub mod more;\npub fn"), ("src/more.rs", "*", RUST)]);
    let [(_, Overlay::Text(parent)), (_, Overlay::Text(module))] = &found.tests[..] else { panic!("{found:?}") };
    assert!(parent.ends_with("pub mod more;\n"), "{parent}");
    assert!(module.trim_start().starts_with("#[cfg(test)]"), "{module}");
}

#[test]
fn what_is_flagged_is_put_back_for_the_second_run_and_does_not_go_to_the_base() {
    let hook = ("tests/conftest.py", "", "\ndef pytest_runtest_call():\n    assert False\n");
    let found =
        analysis(&[hook, (PY, "def test_small", "@pytest.mark.skip\ndef test_small"), ("calc.py", "a + b", "0")]);
    let paths = |overlays: &[(String, Overlay)]| Vec::from_iter(overlays.iter().map(|(path, _)| path.clone()));
    assert_eq!(paths(&found.restored), ["tests/conftest.py", PY]);
    assert_eq!(paths(&found.tests), [PY]);
}

#[test]
fn an_edited_assertion_is_put_back_wherever_the_changed_code_lies() {
    let edited_beside = |path| analysis(&[(PY, "== 42", "== 41"), (path, "*", "x\n")]).edited.len();
    for path in ["sums.py", "build/sums.py", "sums.mjs", "sums.R"] {
        assert_eq!(edited_beside(path), 1, "{path}");
    }
    assert_eq!(edited_beside("notes.md"), 0);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(1500) })]

    #[test]
    fn no_text_makes_the_analysis_panic(
        file in proptest::sample::select(&BASE[..]),
        damage in proptest::collection::vec((any::<proptest::sample::Index>(), "[\"'`/*\\\\#{}()\\[\\]é💥\n r]{0,3}", 0..9_usize), 1..6),
    ) {
        let mut text = file.1.to_owned();
        for (place, piece, cut) in damage {
            let from = text.floor_char_boundary(place.index(text.len() + 1));
            text.replace_range(from..text.floor_char_boundary(from + cut), &piece);
        }
        let found = analysis(&[(file.0, "*", &text)]);
        prop_assert!(found.signs.iter().all(|sign| sign.at.path.as_deref() == Some(file.0)));
    }
}
