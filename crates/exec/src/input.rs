//! Writing to a program while it runs. Its stdin is a named pipe, which reaches it through the guard, the sandbox and
//! any wrapper just as a file does.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use rustix::fs::{Mode, OFlags, fcntl_setfl};
use shiftwork_core::{Error, Result};
use tempfile::TempDir;

/// A program that leaves more than this unread has stopped reading.
const QUEUED_LINES: usize = 4096;
const FULL_PIPE_PAUSE: Duration = Duration::from_millis(5);

pub struct InputPipe {
    /// The writing thread gives up when this is gone.
    folder: Arc<TempDir>,
    lines: Option<SyncSender<String>>,
    /// Keeps what is written before the program has opened its end.
    _reader: File,
}

impl InputPipe {
    pub fn new() -> Result<Self> {
        Self::create().map_err(|error| {
            Error::failed(format!("cannot make a named pipe in {}: {error}", std::env::temp_dir().display()))
                .hint("Set TMPDIR to a folder on a local file system.")
        })
    }

    fn create() -> io::Result<Self> {
        let folder = Arc::new(tempfile::Builder::new().prefix("shiftwork-input-").tempdir()?);
        let path = folder.path().join("stdin");
        make_fifo(&path)?;
        let reader = open_without_waiting(&path, OFlags::RDONLY)?;
        let writer = open_without_waiting(&path, OFlags::WRONLY)?;
        let (lines, queue) = mpsc::sync_channel(QUEUED_LINES);
        let owner = Arc::downgrade(&folder);
        thread::spawn(move || write_lines(writer, &queue, &owner));
        Ok(Self { folder, lines: Some(lines), _reader: reader })
    }

    /// For [`Launch::stdin`](shiftwork_core::ports::Launch::stdin).
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("stdin")
    }

    /// Never waits, so a program that does not read cannot hold up its time limits.
    pub fn send(&self, line: String) {
        if let Some(lines) = &self.lines {
            let _ = lines.try_send(line + "\n");
        }
    }

    /// The program reads what has been sent, and then the end of its input.
    pub fn close(&mut self) {
        self.lines = None;
    }
}

fn write_lines(mut pipe: File, queue: &Receiver<String>, owner: &Weak<TempDir>) {
    for line in queue {
        let mut rest = line.as_bytes();
        while !rest.is_empty() {
            match pipe.write(rest) {
                Ok(written) => rest = &rest[written..],
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock && owner.strong_count() > 0 => {
                    thread::sleep(FULL_PIPE_PAUSE);
                }
                Err(_) => return,
            }
        }
    }
}

/// Opens a program's stdin. A plain `open` would wait for ever on a pipe whose writer has been killed.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    let file = open_without_waiting(path, OFlags::RDONLY)?;
    fcntl_setfl(&file, OFlags::empty())?;
    Ok(file)
}

fn open_without_waiting(path: &Path, access: OFlags) -> io::Result<File> {
    Ok(rustix::fs::open(path, access | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?.into())
}

#[cfg(target_os = "linux")]
fn make_fifo(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mkfifoat(rustix::fs::CWD, path, Mode::RUSR | Mode::WUSR)?)
}

#[cfg(not(target_os = "linux"))]
fn make_fifo(path: &Path) -> io::Result<()> {
    let status = std::process::Command::new("/usr/bin/mkfifo").args(["-m", "600"]).arg(path).status()?;
    if status.success() { Ok(()) } else { Err(io::Error::other(format!("mkfifo ended with {status}"))) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_than_a_pipe_holds_is_sent_without_waiting_and_arrives_whole() {
        let mut pipe = InputPipe::new().unwrap();
        let long = "x".repeat(1 << 20);
        pipe.send(long.clone());
        pipe.send("last".into());
        let stdin = open(&pipe.path()).unwrap();
        pipe.close();
        assert!(io::read_to_string(stdin).unwrap() == format!("{long}\nlast\n"));
    }

    #[test]
    fn a_pipe_with_no_writer_opens_and_is_empty() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("stdin");
        make_fifo(&path).unwrap();
        assert_eq!(io::read_to_string(open(&path).unwrap()).unwrap(), "");
    }
}
