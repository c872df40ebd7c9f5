//! The runner and its guard, with real processes.

use std::fs;
use std::path::Path;
use std::time::Duration;

use shiftwork_adapters::Surroundings;
use shiftwork_adapters::process::GuardedRunner;
use shiftwork_core::Config;
use shiftwork_core::ports::{Exit, Flow, Launch, Runner, Unwatched};

#[test]
fn output_and_status_come_back() {
    let dir = tempfile::tempdir().unwrap();
    let mut around = Surroundings::new(Config::default(), dir.path().into());
    around.variables.insert("PATH".into(), std::env::var("PATH").unwrap());
    let runner = GuardedRunner::new(env!("CARGO_BIN_EXE_shiftwork").into(), &around);
    let launch = Launch {
        argv: ["sh", "-c", "sleep 300 & echo $! > pid; echo hello; exit 7"].map(String::from).into(),
        dir: dir.path().into(),
        lock: Some(dir.path().join("lock")),
        timeout: Duration::from_secs(60),
        ..Launch::default()
    };
    let mut lines = vec![];
    let exit = runner.run(&launch, &Unwatched, &mut |_, line| {
        lines.push(line.to_owned());
        Flow::Progress
    });
    assert_eq!((exit, lines), (Ok(Exit::Code(7)), vec!["hello".to_owned()]));
    assert!(!Path::new("/proc").join(fs::read_to_string(dir.path().join("pid")).unwrap().trim()).exists());
}
