use std::process::ExitCode;

use shiftwork_adapters::process;

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|first| first == process::GUARD_ARG) {
        return process::guard_main();
    }
    ExitCode::SUCCESS
}
