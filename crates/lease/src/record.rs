//! The two files of a lease commit.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{CloneId, ItemId, LeaseError, LeaseId, LeaseToken, Ledger, Oid, Phase, PrNumber, RefStore, Subject, refs};

pub(crate) const LEASE_FILE: &str = "lease.json";
pub(crate) const LEDGER_FILE: &str = "ledger.json";
pub(crate) const MAJOR_VERSION: u64 = 1;
const MAX_FILE_BYTES: usize = 16 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    /// A number, or text that starts with one. Kept as it was read.
    pub sdlc_version: Value,
    pub lease_kind: String,
    pub lease_id: LeaseId,
    pub lease_token: LeaseToken,
    pub task_id: ItemId,
    pub owner: String,
    pub phase: Phase,
    pub claimed_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub base_ref: Option<String>,
    /// The branch that carries the work.
    pub work_ref: Option<String>,
    pub pr_number: Option<PrNumber>,
    /// The kind of tracker that has the item. To any other, the item would look deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tracker: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<Holder>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archived_at: Option<Timestamp>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

/// What the holder says of itself, to let others take over sooner.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    pub token: LeaseToken,
    /// Absent for a lease taken by hand.
    pub clone: Option<CloneId>,
    pub ttl_seconds: u64,
    #[serde(default)]
    pub released: bool,
}

impl Lease {
    /// A client that does not know `holder` carries it over unchanged, so it counts only for its own token.
    pub fn current_holder(&self) -> Option<&Holder> {
        self.holder.as_ref().filter(|holder| holder.token == self.lease_token)
    }

    pub fn branch(&self) -> String {
        self.work_ref.as_deref().map_or_else(|| refs::task_branch(&self.task_id), short_branch)
    }

    pub fn base(&self) -> Option<String> {
        self.base_ref.as_deref().map(short_branch)
    }
}

fn short_branch(name: &str) -> String {
    name.strip_prefix(refs::HEADS).unwrap_or(name).to_owned()
}

/// A lease as it stands at one commit.
#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub subject: Subject,
    pub tip: Oid,
    pub lease: Lease,
    pub ledger: Ledger,
}

impl Record {
    pub(crate) fn parse(
        subject: &Subject,
        tip: &Oid,
        lease: Option<&[u8]>,
        ledger: Option<&[u8]>,
    ) -> Result<Self, LeaseError> {
        let damaged = |file: &str, cause: String| LeaseError::Damaged {
            subject: subject.clone(),
            cause: format!("{file}: {cause}"),
        };
        let json = |file: &str, bytes: &[u8]| {
            if bytes.len() > MAX_FILE_BYTES {
                return Err(damaged(file, format!("larger than {} MiB", MAX_FILE_BYTES >> 20)));
            }
            serde_json::from_slice::<Value>(bytes).map_err(|error| damaged(file, error.to_string()))
        };
        let value = json(LEASE_FILE, lease.ok_or_else(|| damaged(LEASE_FILE, "missing".into()))?)?;
        let version = value["sdlc_version"].to_string().replace('"', "");
        match version.split('.').next().and_then(|major| major.parse::<u64>().ok()) {
            None => return Err(damaged(LEASE_FILE, "no readable sdlc_version".into())),
            Some(major) if major > MAJOR_VERSION => {
                return Err(LeaseError::TooNew { subject: subject.clone(), version });
            }
            Some(_) => {}
        }
        let lease: Lease = serde_json::from_value(value).map_err(|error| damaged(LEASE_FILE, error.to_string()))?;
        if lease.task_id != *subject.id() {
            return Err(damaged(LEASE_FILE, format!("it is for {}", lease.task_id)));
        }
        let ledger = match ledger {
            Some(bytes) => serde_json::from_value(json(LEDGER_FILE, bytes)?)
                .map_err(|error| damaged(LEDGER_FILE, error.to_string()))?,
            None => Ledger::default(),
        };
        Ok(Self { subject: subject.clone(), tip: tip.clone(), lease, ledger })
    }
}

/// `nonce` makes the commit unique: git accepts a push of the commit that a ref already has, whatever was expected.
pub(crate) fn commit(
    store: &dyn RefStore,
    (lease, ledger): (&Lease, &Ledger),
    parents: &[Oid],
    action: &str,
    nonce: &str,
) -> Result<Oid, LeaseError> {
    fn pretty(value: &impl Serialize) -> Vec<u8> {
        let mut bytes = serde_json::to_vec_pretty(value).expect("records have only string keys");
        bytes.push(b'\n');
        bytes
    }
    let message = format!("{action}: {} {}\n\nNonce: {nonce}\n", lease.task_id, lease.phase);
    Ok(store.commit(&[(LEASE_FILE, &pretty(lease)), (LEDGER_FILE, &pretty(ledger))], parents, &message)?)
}

#[cfg(test)]
mod fuzz {
    use proptest::prelude::*;
    use shiftwork_testkit::fuzz::{config, damaged_json};

    use super::*;

    fn lease() -> Value {
        serde_json::json!({
            "sdlc_version": 1, "lease_kind": "task", "lease_id": "a", "lease_token": "b", "task_id": "T-1", "owner": "c",
            "phase": "working", "claimed_at": "2027-01-02T09:00:00Z", "expires_at": "2027-01-02T09:10:00Z",
            "base_ref": "refs/heads/main", "work_ref": "refs/heads/task/T-1", "pr_number": 3,
            "holder": {"token": "b", "clone": "d", "ttl_seconds": 600, "released": false},
        })
    }

    fn read(lease: &Value) -> Result<Record, LeaseError> {
        let subject = Subject::from(&ItemId::new("T-1").unwrap());
        Record::parse(&subject, &Oid::new(""), Some(lease.to_string().as_bytes()), None)
    }

    #[test]
    fn the_sample_is_a_lease() {
        assert_eq!(read(&lease()).unwrap().lease.branch(), "task/T-1");
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn a_lease_is_refused_or_reads_back(stored in damaged_json(vec![lease()])) {
            let Ok(record) = read(&stored) else { return Ok(()) };
            prop_assert_eq!(read(&serde_json::json!(record.lease)).ok(), Some(record));
        }
    }
}
