//! The same for ledgers, settings and the pointers of Git LFS.

use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::{Value, json};
use shiftwork_core::change::lfs::Pointer;
use shiftwork_core::config::{Span, lisa};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::wording::evidence_summary;
use shiftwork_lease::Ledger;
use shiftwork_testkit::fuzz::{config, damaged, damaged_json};

fn ledger() -> Value {
    let at = Timestamp::UNIX_EPOCH;
    let commit = "1".repeat(40);
    let started = |run| json!({"at": at, "kind": "run_started", "run": run, "job": "implement", "agent": "claude", "owner": "a", "clone": "b"});
    let ended = |run| json!({"at": at, "kind": "run_ended", "run": run, "outcome": "done", "usage": {"tokens": 9, "usd": 0.5}, "summary": "c"});
    let check = json!({"command": "d", "passed": true, "seconds": 1, "flaky": false, "tests": null, "failing": []});
    let evidence =
        json!({"commit": commit, "base": commit, "checks": [check], "new_tests": "none", "flags": [], "criteria": []});
    json!({"entries": [
        {"at": at, "kind": "resumed", "why": "it is ready", "allowance": false},
        started(1), ended(1), started(2), ended(2),
        {"at": at, "kind": "finished", "head": commit, "title": "e", "summary": "f", "evidence": evidence},
        {"at": at, "kind": "delivered", "pr": 1, "handled": []},
        {"at": at, "kind": "closed", "pr": 1, "head": commit, "note": "g"},
    ]})
}

fn lisa_config() -> Value {
    json!({
        "tracker": "github",
        "harness": "claude",
        "github": {"org": "acme", "repo": "web", "labels": {"build": {"ready": "go", "done": {"production": "live"}}}},
        "deploy": {"branches": {"staging": "staging", "production": "main"}},
        "gates": {"test": {"run": "test:unit", "push": "required"}},
    })
}

fn pointer() -> impl Strategy<Value = String> {
    const SAMPLE: &str = "version https://git-lfs.github.com/spec/v1\n\
        oid sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef\nsize 12\n";
    damaged(&[SAMPLE], &["\n", "\r\n", " ", "size ", "../", "-1", "18446744073709551616"])
}

#[test]
fn the_samples_are_sound() {
    let summary = LedgerSummary::of(&serde_json::from_value(ledger()).unwrap());
    assert_eq!(summary.spent().tokens, 18);
    assert!(summary.evidence.is_some());
    assert!(!lisa::translate(&[("lisa", lisa_config().to_string())], &[]).unwrap().layers.is_empty());
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_ledger_is_refused_or_means_the_same_when_written_again(stored in damaged_json(vec![ledger()])) {
        let Ok(ledger) = serde_json::from_value::<Ledger>(stored) else { return Ok(()) };
        let again: Ledger = serde_json::from_value(json!(ledger)).unwrap();
        let [first, second] = [ledger, again].map(|ledger| LedgerSummary::of(&ledger));
        prop_assert_eq!(first.spent().tokens, second.spent().tokens);
        prop_assert_eq!(first.evidence.as_deref().map(evidence_summary), second.evidence.as_deref().map(evidence_summary));
    }

    #[test]
    fn lisas_config_is_translated_or_refused_with_a_hint(settings in damaged_json(vec![lisa_config()])) {
        let refusal = lisa::translate(&[("lisa", settings.to_string())], &[]).err();
        prop_assert!(refusal.as_ref().is_none_or(|error| error.hint.is_some()), "{refusal:?}");
    }

    #[test]
    fn a_duration_reads_back(text in damaged(&["1h 30m", "2d", "0", "1.5s"], &["9", "99999999999", "-", ".", "w", "y", ":", " ago"])) {
        let Ok(span) = text.parse::<Span>() else { return Ok(()) };
        prop_assert_eq!(span.to_string().parse(), Ok(span));
    }

    #[test]
    fn a_pointer_reads_back_and_its_hash_can_name_a_file(text in pointer()) {
        let Some(pointer) = Pointer::parse(text.as_bytes()) else { return Ok(()) };
        prop_assert!(pointer.hash.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        prop_assert_eq!(Pointer::parse(pointer.to_string().as_bytes()), Some(pointer));
    }
}
