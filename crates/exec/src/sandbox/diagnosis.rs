//! Finding out whether the sandbox is the cause of what a program complains of.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use shiftwork_core::ports::AdapterContext;
use shiftwork_core::sandbox::Access;
use shiftwork_core::sandbox::refusals::{self, Complaint, MAX_REFUSALS};
use shiftwork_core::sandbox::variables::{Treatment, treatment};
use shiftwork_core::secrets::is_credential;
use shiftwork_lease::ledger::{Refusal, Resource};

use super::Plan;
use super::grants::real;
use super::network::listening_ports;

/// A program can complain without end.
const MAX_COMPLAINTS: usize = 1000;

pub struct Diagnosis<'a> {
    cx: &'a AdapterContext,
    plan: &'a Plan,
    complaints: BTreeSet<Complaint>,
    variables: BTreeSet<String>,
}

impl<'a> Diagnosis<'a> {
    pub fn new(cx: &'a AdapterContext, plan: &'a Plan) -> Self {
        Self { cx, plan, complaints: BTreeSet::new(), variables: BTreeSet::new() }
    }

    pub fn read(&mut self, line: &str) {
        if self.complaints.len() < MAX_COMPLAINTS {
            self.complaints.extend(refusals::complaints(line));
        }
        let was_withheld = |name: &&str| {
            self.cx.variables.contains_key(*name)
                && !self.plan.variables.contains_key(*name)
                && treatment(name) == Treatment::Withheld
                && !is_credential(name)
                && !self.cx.config.agent.withhold_env.iter().any(|known| known == name)
        };
        let names: Vec<_> = refusals::variable_names(line).filter(was_withheld).map(String::from).collect();
        self.variables.extend(names);
    }

    /// `refused` is what the proxy knows. A variable's name counts only in the output of a program that failed.
    pub fn conclude(self, mut refused: BTreeSet<Refusal>, has_failed: bool) -> Vec<Refusal> {
        let is_limited = !self.plan.network_is_open;
        let by_proxy = !refused.is_empty();
        for complaint in &self.complaints {
            refused.extend(match complaint {
                Complaint::File { path, writing } => self.of_file(Path::new(path), *writing),
                Complaint::Port(port) if is_limited && !self.plan.hosts.ports.contains(port) => {
                    listening_ports().contains(port).then(|| Refusal::new(Resource::Port, port))
                }
                Complaint::NoNetwork if is_limited && has_failed && !by_proxy => {
                    Some(Refusal::new(Resource::Network, ""))
                }
                Complaint::Port(_) | Complaint::NoNetwork => None,
            });
        }
        if has_failed {
            refused.extend(self.variables.iter().map(|name| Refusal::new(Resource::Variable, name)));
        }
        let is_plain = |refusal: &Refusal| self.cx.secrets.redact(&refusal.name) == refusal.name;
        refused.into_iter().filter(is_plain).take(MAX_REFUSALS).collect()
    }

    fn of_file(&self, named: &Path, writing: bool) -> Option<Refusal> {
        let Plan { policy, request, users_home, .. } = self.plan;
        let in_private_home = named.strip_prefix(&request.home).ok();
        let path: PathBuf =
            in_private_home.map_or(Some(named.into()), |inside| Some(users_home.as_ref()?.join(inside)))?;
        // A file that is being made is refused for its folder.
        let path = if writing { path.ancestors().take(3).find(|path| path.exists())? } else { &path };
        let is_private_temp = self.plan.has_own_tmp && ["/tmp", "/var/tmp"].iter().any(|own| path == Path::new(own));
        let is_kernels = path.starts_with("/proc") || path.parent().is_none();
        if is_private_temp
            || is_kernels
            || !path.exists()
            || (in_private_home.is_some() && Some(path) == users_home.as_deref())
        {
            return None;
        }
        let resource = match policy.access(&real(path)) {
            Access::Write => return None,
            _ if writing => Resource::Write,
            Access::Hidden if in_private_home.is_none_or(|inside| !self.plan.home.join(inside).exists()) => {
                Resource::Read
            }
            _ => return None,
        };
        let goes_up = path.components().any(|part| part == Component::ParentDir);
        let name = self.plan.anchors().abbreviate(&if goes_up { real(path) } else { path.into() });
        (!name.chars().any(char::is_control)).then(|| Refusal::new(resource, name))
    }
}
