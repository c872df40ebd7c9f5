//! What counts as a secret or as junk. Each token is put together here, so that no file holds one.

use proptest::prelude::*;
use shiftwork_core::Config;
use shiftwork_core::change::{Rule, Screen};
use shiftwork_core::secrets::{LineRedactor, Secrets};

fn body(length: usize) -> String {
    "Ab3dE6gH9".chars().cycle().take(length).collect()
}

fn screen(allow: &[&str]) -> Screen {
    let mut config = Config::default();
    config.screen.allow = allow.iter().map(|glob| glob.to_string()).collect();
    Screen::new(&config, Secrets::default()).unwrap()
}

fn key(separator: &str) -> String {
    let edge = |word: &str| format!("-----{word} EC PRIVATE {}-----", "KEY");
    [edge("BEGIN"), body(64), body(20) + "==", edge("END")].join(separator)
}

#[test]
fn a_token_with_a_vendors_prefix_is_found_wherever_it_stands() {
    let tokens = [
        format!("ghp_{}", body(36)),
        format!("github_pat_{}_{}", body(22), body(59)),
        format!("glpat-{}", body(20)),
        format!("sk-ant-api03-{}", body(95)),
        format!("sk-proj-{}", body(100)),
        format!("sk-{}", body(48)),
        format!("AKIA{}", body(16).to_uppercase()),
        format!("AIza{}", body(35)),
        format!("xoxb-1234-5678-{}", body(24)),
        format!("npm_{}", body(36)),
    ];
    for token in tokens {
        for (before, after) in [("", ""), ("key=\"", "\","), ("Use ", ". Then"), ("a\\n", "\\n"), ("x%3D", "&y")] {
            let redacted = Secrets::default().redact(&format!("{before}{token}{after}"));
            assert_eq!(redacted, format!("{before}[redacted]{after}"), "{token}");
        }
    }
}

#[test]
fn placeholders_and_ordinary_names_are_no_tokens() {
    for text in [
        format!("ghp_{}", "x".repeat(36)),
        format!("AKIA{}", "IOSFODNN7EXAMPLE"),
        format!("sk-ant-{}", "your-api-key-goes-here-and-is-quite-long"),
        format!("task-{}", body(48)),
        format!("risk_sk-{}", body(48)),
        "npm_config_registry hf_hub_download ghp_".into(),
        format!("if line == \"-----BEGIN PRIVATE {}-----\" {{ return parseTheFollowingLinesAsAKey(rest) }}", "KEY"),
    ] {
        assert_eq!(Secrets::default().redact(&text), text);
    }
}

#[test]
fn a_private_key_loses_its_body_however_its_lines_are_written() {
    for separator in ["\n", "\r\n", "\\n", "\\n\" +\n  \"", "\n    ", " "] {
        let redacted = Secrets::default().redact(&format!("before {} after", key(separator)));
        assert!(!redacted.contains(&body(20)), "{redacted}");
        assert!(redacted.ends_with("KEY----- after"), "{redacted}");
    }
    let mut redactor = LineRedactor::new(&Secrets::default());
    let printed: Vec<_> = format!("{}\nok", key("\n")).lines().map(|line| redactor.redact(line)).collect();
    assert_eq!(printed[1..3], ["[redacted]"; 2]);
    assert_eq!(printed[4], "ok");
}

#[test]
fn secrets_are_learned_from_settings_as_people_write_them() {
    let secrets = Secrets::default();
    secrets.learn_from_file(
        "export API_KEY='first-secret' # a comment\r\nDB_URL=postgres://app:second-secret@db/x\npassword: third-secret\n  \
         \"client_secret\": \"fourth-secret\",\nTOKEN_URL=https://login.example/token\nMAX_TOKENS=10000000\n",
    );
    let text = "first-secret second-secret third-secret fourth-secret https://login.example/token 10000000";
    assert_eq!(secrets.redact(text), format!("{}https://login.example/token 10000000", "[redacted] ".repeat(4)));
}

#[test]
fn a_secret_is_learned_wherever_a_file_or_a_command_has_it() {
    let secret = "0123456789abcdef0123";
    for file in [
        "//registry.example:4873/:_authToken=*",
        "_auth=*",
        r#"{"user":"app","nested":{"accessToken":"*"},"other":1}"#,
        "*\r\n",
        "machine example.com login app password *",
        "MYSQL_PWD=*",
        "URL=postgres://app:%30123456789abcdef0123@db/x",
    ] {
        let secrets = Secrets::default();
        secrets.learn_from_file(&file.replace('*', secret));
        assert_eq!(secrets.redact(secret), "[redacted]", "{file}");
    }
    for (command, is_secret) in
        [("psql --password *", true), ("curl -u app:* x", true), ("x --api-key '*'", true), ("x --token-file *", false)]
    {
        let secrets = Secrets::default();
        secrets.learn_from_command(&command.replace('*', secret));
        assert_eq!(secrets.redact(secret) != secret, is_secret, "{command}");
    }
}

#[test]
fn a_new_env_file_is_refused_and_its_examples_are_not() {
    for path in [".env", "api/.env.local", ".ENV", ".env.production", "prod.env", ".env-test"] {
        assert_eq!(screen(&[]).judge_file(path, 1, None), Some(Rule::EnvFile), "{path}");
        assert_eq!(screen(&[]).judge_file(path, 1, Some(1)), None, "{path}");
    }
    for path in [".env.example", ".env.local.sample", "example.env", ".env.dist", ".envrc", "env.py", ".env.d.ts"] {
        assert_eq!(screen(&[]).judge_file(path, 1, None), None, "{path}");
    }
}

#[test]
fn a_file_may_not_become_large() {
    let is_refused = |size, known| screen(&[]).judge_file("a", size, known).is_some();
    assert!(!is_refused(5_000_000, None));
    assert!(is_refused(5_000_001, None));
    assert!(is_refused(5_000_001, Some(10)));
    assert!(!is_refused(9_000_000, Some(8_000_000)));
}

#[test]
fn folders_are_junk_by_their_name_or_by_what_is_in_them() {
    for (path, expected) in [
        ("a/__pycache__/b.pyc", Some(("a/__pycache__/", Rule::Cache))),
        ("web/node_modules/x/i.js", Some(("web/node_modules/", Rule::Dependencies))),
        ("any/pyvenv.cfg", Some(("any/", Rule::Dependencies))),
        ("target/CACHEDIR.TAG", Some(("target/", Rule::Cache))),
        ("target/debug/app", Some(("target/", Rule::BuildOutput))),
        ("pkg/dist/app.js", Some(("pkg/dist/", Rule::BuildOutput))),
        ("build/a.o", Some(("build/", Rule::BuildOutput))),
        ("build/probe.rs", None),
        ("dist/shiftwork.service", None),
        ("src/dist/normal.js", None),
        ("tests/fixtures/node_modules/x/i.js", None),
        ("node_modules", None),
    ] {
        let found = screen(&[]).suspect_folders([path]);
        assert_eq!(found.first().map(|(folder, rule)| (folder.as_str(), *rule)), expected, "{path}");
    }
}

#[test]
fn screen_allow_reads_like_gitignore() {
    let screen = screen(&["*.pem", "./tests/keys/", "docs/*.txt"]);
    for path in ["a.pem", "x/y/a.pem", "tests/keys/deep/id", "docs/a.txt"] {
        assert!(screen.allows(path), "{path}");
    }
    for path in ["a.pem.txt", "x/tests/keys/id", "docs/deep/a.txt"] {
        assert!(!screen.allows(path), "{path}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_text_makes_redaction_panic_or_miss_a_token(before in "(\\PC|ghp_|sk-|-----BEGIN|AKIA|\n){0,20}", after in "\\PC{0,20}") {
        let token = format!("ghp_{}", body(36));
        let redacted = Secrets::default().redact(&format!("{before} {token} {after}"));
        prop_assert!(!redacted.contains(&token));
    }
}
