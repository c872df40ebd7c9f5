use shiftwork_exec::logs::run_logs;

use super::*;

fn logs(bench: &Bench) -> Vec<String> {
    run_logs(&bench.repo, &bench.request.item).iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

#[test]
fn logs_come_oldest_first_also_when_the_run_numbers_start_again() {
    let mut bench = Bench::new(AgentKind::Command);
    for (run, job, said) in [(7, Job::Respond, "older"), (1, Job::Clarify, "newer")] {
        (bench.request.run, bench.request.job) = (run, job);
        bench.run(take([said], Exit::Code(0)));
    }
    assert!(matches!(&logs(&bench)[..], [first, second] if first.contains("older") && second.contains("newer")));
}

#[test]
fn no_secret_or_escape_reaches_a_log_an_event_or_a_cause() {
    let mut bench = Bench::new(AgentKind::Command);
    bench.cx.secrets.add("open-sesame");
    let outcome = bench.run(take(["\x1b[31mkey open-sesame"], Exit::Code(1)));
    assert_eq!(bench.events, [AgentEvent::Activity("key [redacted]".into())]);
    assert_fails_with(outcome, ":\nkey [redacted]");
    assert!(logs(&bench)[0].contains("\nkey [redacted]\n"));
    let stream = run_logs(&bench.repo, &bench.request.item)[0].with_extension("stream");
    assert_eq!(fs::read_to_string(stream).unwrap(), "\x1b[31mkey [redacted]\n");
}

#[test]
fn a_flood_fills_a_log_only_so_far_and_the_ending_is_still_written() {
    let mut bench = Bench::new(AgentKind::Command);
    bench.run(take(vec!["x".repeat(4000); 1200], Exit::Code(0)));
    let log = &logs(&bench)[0];
    assert!(log.len() < 4_200_000 && log.contains("the rest is left out") && log.ends_with("finished\n"));
}
