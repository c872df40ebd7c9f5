//! What a runner and its guard say to each other: lines of JSON on the socket that is the guard's stdin.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use shiftwork_lease::ledger::Refusal;

use crate::sandbox::services::Services;

/// The runner's first message.
#[derive(Serialize, Deserialize)]
pub struct GuardRequest {
    pub parent: u32,
    pub program: String,
    pub args: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub dir: PathBuf,
    pub stdin: Option<PathBuf>,
    pub lock: Option<PathBuf>,
    pub interrupt_first: bool,
    pub deadline: Duration,
    /// For a program that is confined.
    pub services: Option<Services>,
}

#[derive(Serialize, Deserialize)]
pub enum GuardCommand {
    Deadline(Duration),
    Stop,
}

/// The guard's only message is one of these, with what its proxy refused.
pub type LastWord = (GuardReport, BTreeSet<Refusal>);

#[derive(Serialize, Deserialize)]
pub enum GuardReport {
    Code(i32),
    Signal(i32),
    /// The deadline passed, or someone sent the guard a signal.
    Stopped,
    /// It did as [`GuardCommand::Stop`] said.
    Obeyed,
    CannotStart(String),
    /// The sandbox could not be made, so the program never ran.
    NoSandbox,
    Failed(String),
}

pub fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

/// `None` once the other side is gone.
pub fn receive<T: DeserializeOwned>(socket: &mut impl BufRead) -> Option<T> {
    let mut line = String::new();
    socket.read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}
