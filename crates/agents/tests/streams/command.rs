use serde_json::json;
use shiftwork_core::ErrorKind;
use shiftwork_lease::ledger::Usage;

use super::*;

fn writing(result: &str) -> Take {
    Take { result: Some(result.into()), ..take(["All done."], Exit::Code(0)) }
}

#[test]
fn the_prompt_and_the_files_are_where_the_contract_says() {
    let mut bench = Bench::new(AgentKind::Command);
    bench.run(writing("{}"));
    let launch = bench.launch();
    assert_eq!(fs::read_to_string(launch.stdin.as_ref().unwrap()).unwrap(), "Say hello.");
    assert_eq!(fs::read_to_string(variable(&launch, "SHIFTWORK_SCHEMA")).unwrap(), Job::Implement.schema().to_string());
    assert_eq!(
        [variable(&launch, "SHIFTWORK_JOB"), variable(&launch, "SHIFTWORK_ITEM")],
        ["implement", "T-1"].map(PathBuf::from)
    );
    for file in ["SHIFTWORK_SCHEMA", "SHIFTWORK_RESULT"].map(|name| variable(&launch, name)) {
        assert!(file.starts_with(variable(&launch, "SHIFTWORK_RUN_DIR")) && !file.starts_with(&launch.dir));
    }
}

#[test]
fn a_result_is_never_left_over_from_an_earlier_run() {
    let mut bench = Bench::new(AgentKind::Command);
    let answer = json!({"status": "blocked"});
    let end = bench.run(writing(&answer.to_string())).end;
    assert_eq!(end, AgentEnd::Finished { answer: Some(answer), text: "All done.".into() });
    assert_eq!(kind_of(&bench.run(take([""], Exit::Code(0))).end), "finished");
}

#[test]
fn a_bad_result_or_exit_fails_with_its_cause() {
    let mut bench = Bench::new(AgentKind::Command);
    assert_fails_with(bench.run(writing("done!")), "is not JSON");
    assert_fails_with(bench.run(writing(&" ".repeat(2 << 20))), "larger than 1 MiB");
    assert_fails_with(bench.run(Take { exit: Exit::Code(4), ..writing("{}") }), "exited with status 4:\nAll done.");
}

#[test]
fn usage_comes_from_lines_or_the_result_and_never_falls() {
    let mut bench = Bench::new(AgentKind::Command);
    let lines = [json!({"usage": {"tokens": 9, "usd": 0.5}}), json!({"usage": {"tokens": 3, "usd": -7}})];
    let outcome =
        bench.run(Take { result: Some(json!({"usage": {"tokens": 20}}).to_string()), ..take(&lines, Exit::Code(0)) });
    assert_eq!((kind_of(&outcome.end), outcome.usage), ("finished", Usage { tokens: 20, usd: 0.5 }));
    assert_eq!(bench.spent(), [9, 20]);
    bench.token_ceiling = 5;
    let stopped = AgentOutcome { end: AgentEnd::Stopped, usage: Usage { tokens: 9, usd: 0.5 } };
    assert_eq!(bench.run(take(&lines, Exit::Code(0))), stopped);
}

#[test]
fn preflight_names_what_is_missing() {
    let refusal = |command: &[&str], wrapper: &[&str]| {
        let mut bench = Bench::new(AgentKind::Command);
        bench.cx.variables.insert("PATH".into(), "/bin:/usr/bin".into());
        bench.cx.config.agent.command = command.iter().map(|word| word.to_string()).collect();
        bench.cx.config.agent.wrapper = wrapper.iter().map(|word| word.to_string()).collect();
        let error = bench.agents().preflight(None, Job::Implement).err()?;
        assert!(error.kind == ErrorKind::Misconfigured && error.hint.is_some());
        Some(error.message)
    };
    assert_eq!((refusal(&["sh"], &[]), refusal(&["only-in-the-container"], &["env"])), (None, None));
    assert!(refusal(&[], &[]).unwrap().contains("has no command"));
    assert!(refusal(&["no-such-agent"], &[]).unwrap().contains("`no-such-agent`"));
    assert!(refusal(&["sh"], &["no-such-wrapper"]).unwrap().contains("`no-such-wrapper`"));
    assert!(refusal(&["sh"], &["./sandbox"]).unwrap().contains("could rewrite"));
}

#[test]
fn a_relative_program_comes_from_the_users_checkout() {
    let mut bench = Bench::new(AgentKind::Command);
    bench.cx.config.agent.command = vec!["bin/agent".into()];
    bench.run(writing("{}"));
    assert_eq!(PathBuf::from(&bench.launch().argv[0]), bench.repo.root().join("bin/agent"));
}
