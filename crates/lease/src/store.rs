//! The ports: a store of refs with compare-and-swap, and time.

use std::time::Duration;

use jiff::Timestamp;

use crate::Oid;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    #[error("cannot reach the remote `{remote}`: {cause}")]
    Unreachable { remote: String, cause: String },
    #[error("{0}")]
    Local(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tip {
    pub name: String,
    pub oid: Oid,
    pub at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommitInfo {
    pub oid: Oid,
    pub at: Timestamp,
    pub subject: String,
}

/// What must be true of a ref for an update to apply.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Expect {
    /// It is at this commit, or absent.
    Exactly(Option<Oid>),
    /// It is absent, or an ancestor of the new commit.
    FastForward,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Update {
    pub name: String,
    pub expect: Expect,
    /// `None` deletes the ref.
    pub to: Option<Oid>,
}

impl Update {
    pub fn swap(name: impl Into<String>, from: Option<Oid>, to: Oid) -> Self {
        Self { name: name.into(), expect: Expect::Exactly(from), to: Some(to) }
    }

    pub fn advance(name: impl Into<String>, to: Oid) -> Self {
        Self { name: name.into(), expect: Expect::FastForward, to: Some(to) }
    }

    pub fn delete(name: impl Into<String>, from: Oid) -> Self {
        Self { name: name.into(), expect: Expect::Exactly(Some(from)), to: None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Pushed {
    Applied,
    /// A ref was not where it was expected. The store's view now shows where it is.
    Lost,
    /// The remote said no although every expectation held.
    Refused(String),
    /// No answer: the push may have landed, or may still land.
    Unknown(String),
}

/// Reads come from a view of the remote that [`RefStore::sync`] and the store's own pushes refresh.
pub trait RefStore: Send + Sync {
    fn sync(&self) -> Result<(), StoreError>;
    fn tip(&self, name: &str) -> Option<Tip>;
    fn list(&self, prefix: &str) -> Vec<Tip>;
    /// Those that were written at or after `since`.
    fn list_since(&self, prefix: &str, since: Timestamp) -> Vec<Tip> {
        self.list(prefix).into_iter().filter(|tip| tip.at >= since).collect()
    }
    /// The bytes of each file in its commit, or `None` where there is no such file.
    fn read(&self, files: &[(&Oid, &str)]) -> Result<Vec<Option<Vec<u8>>>, StoreError>;
    /// The first-parent chain from `tip`, oldest first.
    fn history(&self, tip: &Oid) -> Result<Vec<CommitInfo>, StoreError>;
    /// Each of the archives `tips` that took the place of an earlier one, with that one.
    fn replaced_archives(&self, _tips: &[Oid]) -> Result<Vec<(Oid, Oid)>, StoreError> {
        Ok(vec![])
    }
    /// Makes a commit that holds exactly `files`. Nothing is sent yet.
    fn commit(&self, files: &[(&str, &[u8])], parents: &[Oid], message: &str) -> Result<Oid, StoreError>;
    /// For each list of parents, a commit with no files.
    fn commit_joins(&self, parents: &[&[Oid]], message: &str) -> Result<Vec<Oid>, StoreError> {
        parents.iter().map(|parents| self.commit(&[], parents, message)).collect()
    }
    /// Applies all of `updates` or none, giving up after `patience`.
    fn push_atomic(&self, updates: &[Update], patience: Duration) -> Pushed;
    /// The same, but it may wait for `leeway` to share a push with other writers. Their fate is not its own.
    fn push_batched(&self, updates: &[Update], _leeway: Duration, patience: Duration) -> Pushed {
        self.push_atomic(updates, patience)
    }
}

/// Time and chance, so that a simulation can supply both.
pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;
    /// Never steps back, and goes on while the machine is suspended.
    fn uptime(&self) -> Duration;
    fn sleep(&self, duration: Duration);
    /// A word that no one has used before.
    fn unique(&self) -> String;
}
