//! Keeping an agent's stand-in for a login file in step with the real one.
//!
//! Both CLIs refresh a login by renaming a new file over the old, so a link or a mount of the file alone would lose the
//! refresh, and the real folder has settings that the agent must not write. Any number of guards may keep one pair.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use serde_json::{Map, Value};
use shiftwork_core::sandbox::SharedLogin;

const POLL: Duration = Duration::from_millis(25);
const MAX_BYTES: u64 = 1 << 20;

type Fields = Map<String, Value>;

pub struct LoginKeeper {
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

impl LoginKeeper {
    pub fn start(login: &SharedLogin) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(&login.state)?;
        let pair = Pair { login: login.clone(), turn: File::create(login.state.join("turn.lock"))? };
        let in_use = File::create(login.state.join("in-use.lock"))?;
        // This also brings home a refresh that a guard did not live to see.
        pair.in_turn(|| in_use.lock_shared().and_then(|()| pair.bring_in_step(true)))?;
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                let _ = pair.in_turn(|| pair.bring_in_step(false));
            }
            let last = || {
                // If this fails, the stand-in has the only working token, and stays for the next run.
                pair.bring_in_step(false)?;
                in_use.unlock()?;
                if in_use.try_lock().is_ok() { pair.forget().and_then(|()| in_use.unlock()) } else { Ok(()) }
            };
            if let Err(error) = pair.in_turn(last) {
                eprintln!("shiftwork: cannot bring {} up to date: {error}", pair.login.real.display());
            }
        });
        Ok(Self { stop, thread })
    }

    pub fn finish(self) {
        drop(self.stop);
        let _ = self.thread.join();
    }
}

struct Pair {
    login: SharedLogin,
    turn: File,
}

impl Pair {
    fn in_turn(&self, action: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        self.turn.lock()?;
        let result = action();
        self.turn.unlock().and(result)
    }

    /// While an agent runs, a stand-in that cannot be read may be half written, and is left alone.
    fn bring_in_step(&self, is_start: bool) -> io::Result<()> {
        let SharedLogin { stand_in, state, renewed, token, .. } = &self.login;
        let Ok(real_file) = fs::canonicalize(&self.login.real) else { return self.forget() };
        let Some(mut real) = read(&real_file) else { return Ok(()) };
        let agreed_file = state.join("agreed.json");
        let agreed = read(&agreed_file);
        let has_token = |fields: &Fields| {
            Value::Object(fields.clone()).pointer(token).and_then(Value::as_str).is_some_and(|token| !token.is_empty())
        };
        let shown = self.shown(&real);
        match read(stand_in) {
            // The user's own CLI has written it.
            _ if agreed.as_ref() != Some(&shown) => write(stand_in, &shown).and_then(|()| write(&agreed_file, &shown)),
            Some(theirs) if has_token(&theirs) && renewed.iter().any(|name| theirs.get(name) != real.get(name)) => {
                let before = real.clone();
                real.extend(theirs.into_iter().filter(|(name, _)| renewed.contains(name)));
                if real == before {
                    return Ok(());
                }
                write(&real_file, &real).and_then(|()| write(&agreed_file, &self.shown(&real)))
            }
            theirs if is_start && theirs.as_ref() != Some(&shown) => write(stand_in, &shown),
            _ => Ok(()),
        }
    }

    fn shown(&self, real: &Fields) -> Fields {
        let mut shown = real.clone();
        shown.retain(|name, _| self.login.shown.as_ref().is_none_or(|names| names.contains(name)));
        shown
    }

    /// No second copy of a login stays on the disk.
    fn forget(&self) -> io::Result<()> {
        for path in [self.login.state.join("agreed.json"), self.login.stand_in.clone()] {
            shiftwork_git::remove_path(&path).map_err(io::Error::other)?;
        }
        Ok(())
    }
}

/// An agent may have put a link or a pipe there.
fn read(path: &Path) -> Option<Fields> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut bytes = vec![];
    File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?).take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    serde_json::from_slice(&bytes).ok()
}

/// Whole or not at all, and for its owner alone.
fn write(path: &Path, fields: &Fields) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(&serde_json::to_vec(fields)?)?;
    file.as_file().sync_all()?;
    if fs::symlink_metadata(path).is_ok_and(|meta| meta.is_dir()) {
        fs::remove_dir_all(path)?;
    }
    file.persist(path).map(drop).map_err(|error| error.error)
}
