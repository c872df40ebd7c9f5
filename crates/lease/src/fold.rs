//! Many old refs in one, because every push and fetch lists all the refs of the remote.
//!
//! A fold is a commit that descends from the refs' tips, and whose one file lists them. A ref that exists counts
//! before its line in a fold.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;

use crate::{CommitInfo, Expect, Oid, Pushed, RefStore, StoreError, Tip, Update, refs};

const FILE: &str = "refs";
const MAX_PARENTS: usize = 100;
/// How many refs one push deletes, if the remote will not have them all in one.
pub const DELETED_BY_NAME: usize = 500;
const RACES: usize = 10;
/// How long a ref stands still before it is folded, unless a person says otherwise.
pub const OLD: Duration = Duration::from_hours(7 * 24);
/// Fewer old refs than this slow a push too little to matter.
const WORTH_FOLDING: usize = 200;

/// The refs that share a fold. Nothing else ever deletes one of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kind {
    pub prefix: &'static str,
    pub fold: &'static str,
    /// A writer expects a folded ref to be absent, and would not notice one that was written and folded since its
    /// last fetch. An archive is safe from that, since it is written only with its live lease.
    youngest: Duration,
}

impl Kind {
    pub const TASKS: Self = Self { prefix: refs::ARCHIVED_TASKS, fold: refs::FOLDED_TASKS, youngest: Duration::ZERO };
    pub const OPS: Self = Self { prefix: refs::ARCHIVED_OPS, fold: refs::FOLDED_OPS, youngest: Duration::ZERO };
    pub const REVIEWS: Self =
        Self { prefix: refs::REVIEWS, fold: refs::FOLDED_REVIEWS, youngest: Duration::from_hours(24) };
    pub const ALL: [Self; 3] = [Self::TASKS, Self::OPS, Self::REVIEWS];

    fn of(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| name.starts_with(kind.prefix))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FoldError {
    #[error("{fold} is damaged: {cause}")]
    Damaged { fold: &'static str, cause: String },
    #[error("others wrote first, {RACES} times in a row")]
    Outraced,
    #[error("the remote refused a push: {0}")]
    Refused(String),
    #[error("a push got no answer: {0}")]
    Unknown(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// What one fold lists.
#[derive(Default)]
struct Index {
    commit: Option<Oid>,
    /// Sorted by name.
    tips: Vec<Tip>,
    /// The lines that can be read still count.
    damage: Option<String>,
}

impl Index {
    fn parse(kind: Kind, commit: Oid, file: Option<&[u8]>) -> Self {
        let tip = |line: &str| {
            let (oid, rest) = line.split_once(' ')?;
            let (at, name) = rest.split_once(' ')?;
            let at = Timestamp::from_second(at.parse().ok()?).ok()?;
            let sound = oid.len() >= 40 && oid.bytes().all(|byte| byte.is_ascii_hexdigit());
            (sound && name.starts_with(kind.prefix)).then(|| Tip { name: name.into(), oid: Oid::new(oid), at })
        };
        let mut tips = vec![];
        let mut damage = file.is_none().then(|| format!("it has no file `{FILE}`"));
        for (number, line) in (1..).zip(String::from_utf8_lossy(file.unwrap_or_default()).lines()) {
            match tip(line) {
                Some(tip) => tips.push(tip),
                None => drop(damage.get_or_insert_with(|| format!("line {number} of `{FILE}` cannot be read"))),
            }
        }
        tips.sort_by(|a, b| a.name.cmp(&b.name));
        Self { commit: Some(commit), tips, damage }
    }

    fn tip(&self, name: &str) -> Option<&Tip> {
        self.tips.get(self.tips.binary_search_by(|tip| tip.name.as_str().cmp(name)).ok()?)
    }

    fn holds(&self, tip: &Tip) -> bool {
        self.tip(&tip.name).is_some_and(|folded| folded.oid == tip.oid)
    }
}

/// A store in which a folded ref is read and replaced like any other.
pub struct Folded<S> {
    loose: Arc<S>,
    /// Each is read when it is first needed.
    indexes: Mutex<HashMap<&'static str, Arc<Index>>>,
    /// A fold could not be read, so refs may have seemed absent. Until the next sync nothing is read or written.
    read_failure: Mutex<Option<StoreError>>,
}

impl<S: RefStore> Folded<S> {
    pub fn new(loose: Arc<S>) -> Self {
        Self { loose, indexes: Mutex::default(), read_failure: Mutex::default() }
    }

    /// The fold in which `name` is, if it is no longer a ref of its own.
    pub fn fold_of(&self, name: &str) -> Option<&'static str> {
        let kind = Kind::of(name)?;
        let is_folded = self.loose.tip(name).is_none() && self.tip(name).is_some();
        is_folded.then_some(kind.fold)
    }

    /// The refs that have stood still for `age`. One that is not a commit has no time, and is left alone.
    pub fn foldable(&self, kind: Kind, now: Timestamp, age: Duration) -> Vec<Tip> {
        let latest = now.checked_sub(age.max(kind.youngest)).unwrap_or(Timestamp::MIN);
        self.loose
            .list(kind.prefix)
            .into_iter()
            .filter(|tip| tip.at != Timestamp::UNIX_EPOCH && tip.at <= latest)
            .collect()
    }

    pub fn is_worth_folding(&self, now: Timestamp) -> bool {
        Kind::ALL.into_iter().map(|kind| self.foldable(kind, now, OLD).len()).sum::<usize>() >= WORTH_FOLDING
    }

    /// Folds what is [foldable](Self::foldable). A ref is deleted only once the remote's fold holds its tip, and only
    /// if it is still at that tip, so this may be raced, cut short and run again. Before each push, `patience` says how long
    /// that may take, or gives `None` to leave the rest for another time.
    pub fn gc(
        &self,
        kind: Kind,
        now: Timestamp,
        age: Duration,
        patience: impl Fn() -> Option<Duration>,
    ) -> Result<(), FoldError> {
        let mut races = 0;
        let mut at_once = usize::MAX;
        while races < RACES {
            // The fold is read first: tips that are older than it could replace their successors.
            let index = self.index(kind)?;
            let (folded, new): (Vec<_>, _) =
                self.foldable(kind, now, age).into_iter().partition(|tip| index.holds(tip));
            let updates = if !new.is_empty() {
                vec![self.extension(kind, &index, &new)?]
            } else if !folded.is_empty() {
                folded.into_iter().take(at_once).map(|tip| Update::delete(tip.name, tip.oid)).collect()
            } else {
                return Ok(());
            };
            let Some(patience) = patience() else { return Ok(()) };
            races = match self.loose.push_atomic(&updates, patience) {
                Pushed::Applied => 0,
                Pushed::Lost => races + 1,
                Pushed::Refused(_) | Pushed::Unknown(_) if updates.len() > DELETED_BY_NAME => {
                    at_once = DELETED_BY_NAME;
                    races
                }
                Pushed::Refused(cause) => return Err(FoldError::Refused(cause)),
                Pushed::Unknown(cause) => return Err(FoldError::Unknown(cause)),
            };
        }
        Err(FoldError::Outraced)
    }

    /// The update that adds `new` to the fold.
    fn extension(&self, kind: Kind, index: &Index, new: &[Tip]) -> Result<Update, FoldError> {
        if let Some(cause) = index.damage.clone() {
            return Err(FoldError::Damaged { fold: kind.fold, cause });
        }
        let mut kept: Vec<_> = new.iter().map(|tip| tip.oid.clone()).collect();
        while kept.len() > MAX_PARENTS {
            kept = self.loose.commit_joins(&kept.chunks(MAX_PARENTS).collect::<Vec<_>>(), "Keep folded refs\n")?;
        }
        let parents: Vec<_> = index.commit.iter().cloned().chain(kept).collect();
        let line = |tip: Tip| format!("{} {} {}\n", tip.oid, tip.at.as_second(), tip.name);
        let file: String = by_name(new.iter().chain(&index.tips).cloned().collect()).into_iter().map(line).collect();
        let commit = self.loose.commit(&[(FILE, file.as_bytes())], &parents, &format!("Fold {} refs\n", new.len()))?;
        Ok(Update::swap(kind.fold, index.commit.clone(), commit))
    }

    fn index(&self, kind: Kind) -> Result<Arc<Index>, StoreError> {
        let Some(Tip { oid, .. }) = self.loose.tip(kind.fold) else { return Ok(Arc::default()) };
        let mut indexes = self.indexes.lock();
        if let Some(known) = indexes.get(kind.fold).filter(|known| known.commit.as_ref() == Some(&oid)) {
            return Ok(known.clone());
        }
        let file = self.loose.read(&[(&oid, FILE)])?.pop().flatten();
        let index = Arc::new(Index::parse(kind, oid, file.as_deref()));
        indexes.insert(kind.fold, index.clone());
        Ok(index)
    }

    fn index_or_record_failure(&self, kind: Kind) -> Arc<Index> {
        self.index(kind).map_err(|error| *self.read_failure.lock() = Some(error)).unwrap_or_default()
    }

    fn require_readable(&self) -> Result<(), StoreError> {
        self.read_failure.lock().clone().map_or(Ok(()), Err)
    }

    /// What the remote is to be asked, where a folded ref is absent. `None` if one is not where it is expected.
    fn unfold(&self, updates: &[Update]) -> Option<Vec<Update>> {
        let unfold = |update: &Update| match (&update.expect, self.fold_of(&update.name)) {
            (Expect::Exactly(expected), Some(_)) => (*expected == self.tip(&update.name).map(|tip| tip.oid))
                .then(|| Update { expect: Expect::Exactly(None), ..update.clone() }),
            _ => Some(update.clone()),
        };
        updates.iter().map(unfold).collect()
    }
}

/// Of two with one name, the earlier stays.
fn by_name(mut tips: Vec<Tip>) -> Vec<Tip> {
    tips.sort_by(|a, b| a.name.cmp(&b.name));
    tips.dedup_by(|a, b| a.name == b.name);
    tips
}

impl<S: RefStore> RefStore for Folded<S> {
    fn sync(&self) -> Result<(), StoreError> {
        self.loose.sync().map(|()| *self.read_failure.lock() = None)
    }

    fn tip(&self, name: &str) -> Option<Tip> {
        self.loose.tip(name).or_else(|| self.index_or_record_failure(Kind::of(name)?).tip(name).cloned())
    }

    fn list(&self, prefix: &str) -> Vec<Tip> {
        self.list_since(prefix, Timestamp::MIN)
    }

    fn list_since(&self, prefix: &str, since: Timestamp) -> Vec<Tip> {
        let mut tips = self.loose.list(prefix);
        for kind in
            Kind::ALL.into_iter().filter(|kind| kind.prefix.starts_with(prefix) || prefix.starts_with(kind.prefix))
        {
            // Nothing in a fold is newer than the fold, so a question about today seldom has to read one.
            if self.loose.tip(kind.fold).is_some_and(|fold| fold.at >= since) {
                let index = self.index_or_record_failure(kind);
                tips.extend(index.tips.iter().filter(|tip| tip.at >= since && tip.name.starts_with(prefix)).cloned());
            }
        }
        by_name(tips).into_iter().filter(|tip| tip.at >= since).collect()
    }

    fn read(&self, files: &[(&Oid, &str)]) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        self.require_readable().and_then(|()| self.loose.read(files))
    }

    fn replaced_archives(&self, tips: &[Oid]) -> Result<Vec<(Oid, Oid)>, StoreError> {
        self.loose.replaced_archives(tips)
    }

    fn history(&self, tip: &Oid) -> Result<Vec<CommitInfo>, StoreError> {
        self.loose.history(tip)
    }

    fn commit(&self, files: &[(&str, &[u8])], parents: &[Oid], message: &str) -> Result<Oid, StoreError> {
        self.loose.commit(files, parents, message)
    }

    fn push_atomic(&self, updates: &[Update], patience: Duration) -> Pushed {
        let mut lost = None;
        // A race that was lost only to `gc` is run again: the ref has not moved.
        while let Some(sent) = self.unfold(updates).filter(|sent| lost.as_ref() != Some(sent)) {
            if let Err(error) = self.require_readable() {
                return Pushed::Refused(error.to_string());
            }
            match self.loose.push_atomic(&sent, patience) {
                Pushed::Lost => lost = Some(sent),
                outcome => return outcome,
            }
        }
        Pushed::Lost
    }
}

#[cfg(test)]
mod fuzz {
    use proptest::prelude::*;
    use shiftwork_testkit::fuzz::{config, damaged};

    use super::*;

    const LINE: &str = "0123456789abcdef0123456789abcdef01234567 1700000000 refs/sdlc/reviews/1";

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn a_damaged_index_keeps_its_sound_lines(lines in damaged(&[LINE], &["\n", " ", "-", "99999999999999", "refs/"])) {
            let index = Index::parse(Kind::REVIEWS, Oid::new(""), Some(format!("{lines}\n{LINE}0\n").as_bytes()));
            prop_assert!(index.tip("refs/sdlc/reviews/10").is_some());
            prop_assert!(index.tips.iter().all(|tip| tip.name.starts_with(refs::REVIEWS)));
        }
    }
}
