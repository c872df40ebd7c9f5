//! Where the proxy lets a confined process connect to.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use shiftwork_lease::ledger::{Refusal, Resource};

use crate::pattern::Regex;

/// A host with an optional port, alone or in a URL.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let host = r"((?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*)\.?|\[([0-9a-f:.]+)\]";
    Regex::new(&format!(r"^(?:([a-z0-9+]+)://(?:[^/?#]*@)?)?(?:{host})(?::([0-9]+))?(?:[/?#](?s-u:[\x00-\x7f])*)?$"))
        .unwrap()
});
/// The longest name that DNS has.
const MAX_NAME_BYTES: usize = 253;

/// An entry of `sandbox.hosts`, or the target of a request.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Host {
    /// In lower case. It may start with `*.`.
    pub name: String,
    pub port: Option<u16>,
}

impl Host {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        let found = ADDRESS.captures(&text)?;
        let name = found.get(2).or(found.get(3))?.as_str().to_owned();
        let port = found.get(4).map(|port| port.as_str().parse()).transpose().ok()?;
        (name.len() <= MAX_NAME_BYTES && port != Some(0)).then_some(Self { name, port })
    }

    /// The one port that a URL stands for, also where it names none.
    pub fn of_url(url: &str) -> Option<Self> {
        let usual = if url.trim().to_ascii_lowercase().starts_with("http://") { 80 } else { 443 };
        Self::parse(url).map(|host| Self { port: host.port.or(Some(usual)), ..host })
    }

    pub fn address(&self) -> Option<IpAddr> {
        self.name.parse().ok()
    }

    pub fn is_loopback(&self) -> bool {
        self.name == "localhost" || self.address().is_some_and(|address| classify(address) == AddressClass::ThisMachine)
    }

    /// What the config must gain for a connection to it.
    pub fn refusal(&self) -> Refusal {
        match self.port {
            Some(port) if self.is_loopback() => Refusal::new(Resource::Port, port),
            _ => Refusal::new(Resource::Host, Self { port: None, ..self.clone() }),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name.contains(':') { write!(f, "[{}]", self.name) } else { f.write_str(&self.name) }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AddressClass {
    Public,
    Private,
    ThisMachine,
    /// Link-local addresses, where clouds keep a machine's credentials, and those that name no one host.
    Special,
}

pub fn classify(address: IpAddr) -> AddressClass {
    /// The metadata services that are not on a link-local address: Alibaba's, Azure's and Oracle's.
    const METADATA: [[u8; 4]; 3] = [[100, 100, 100, 200], [168, 63, 129, 16], [192, 0, 0, 192]];
    match address.to_canonical() {
        IpAddr::V4(v4) => match v4.octets() {
            [0 | 127, ..] => AddressClass::ThisMachine,
            [169, 254, ..] | [224..=255, ..] => AddressClass::Special,
            octets if METADATA.contains(&octets) => AddressClass::Special,
            [100, 64..=127, ..] | [198, 18 | 19, ..] => AddressClass::Private,
            _ if v4.is_private() => AddressClass::Private,
            _ => AddressClass::Public,
        },
        IpAddr::V6(v6) => match v6.segments() {
            _ if v6.is_loopback() || v6.is_unspecified() => AddressClass::ThisMachine,
            // NAT64 carries an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] => {
                classify(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            // The metadata services of AWS and Google.
            [0xfd00, 0xec2, ..] | [0xfd20, 0xce, ..] => AddressClass::Special,
            _ if v6.is_multicast() || v6.is_unicast_link_local() => AddressClass::Special,
            _ if v6.is_unique_local() => AddressClass::Private,
            _ => AddressClass::Public,
        },
    }
}

/// How far the proxy goes beyond its lists. Only `init` goes beyond them, to learn what they should hold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reach {
    #[default]
    Listed,
    /// Each host or port that is not listed is reported as if it had been refused.
    Any,
    /// The same, bar the ports of this machine's loopback. One that a test wants may be a real database's.
    AnyHost,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct HostRules {
    pub hosts: Vec<Host>,
    /// Of this machine's loopback.
    pub ports: Vec<u16>,
    pub reach: Reach,
}

impl HostRules {
    /// Entries that are no host are passed over: the config has refused them.
    pub fn new<'a>(hosts: impl IntoIterator<Item = &'a String>, ports: &[u16], reach: Reach) -> Self {
        let (local, hosts): (Vec<_>, _) =
            hosts.into_iter().filter_map(|text| Host::parse(text)).partition(Host::is_loopback);
        let mut ports: Vec<_> = local.iter().filter_map(|host| host.port).chain(ports.iter().copied()).collect();
        ports.sort_unstable();
        ports.dedup();
        Self { hosts, ports, reach }
    }

    fn entries_for<'a>(&'a self, target: &'a Host) -> impl Iterator<Item = &'a Host> {
        let has_name = |entry: &Host| match entry.name.strip_prefix('*') {
            Some(ending) => target.name.ends_with(ending),
            None => entry.name == target.name,
        };
        self.hosts.iter().filter(move |entry| has_name(entry) && (entry.port.is_none() || entry.port == target.port))
    }

    fn has_port(&self, target: &Host) -> bool {
        target.port.is_some_and(|port| self.ports.contains(&port))
    }

    pub fn lists(&self, target: &Host) -> bool {
        if target.is_loopback() { self.has_port(target) } else { self.entries_for(target).next().is_some() }
    }

    /// A name is not even looked up without this, since a lookup carries data out.
    pub fn may_look_up(&self, target: &Host) -> bool {
        self.lists(target) || self.reach != Reach::Listed
    }

    /// What the lists lack for a connection to `target`, whose name stands for an address of this class.
    pub fn lacks(&self, target: &Host, class: AddressClass) -> Option<Refusal> {
        let named = || self.entries_for(target).filter(|entry| entry.name == target.name);
        match class {
            _ if target.is_loopback() => (!self.has_port(target)).then(|| target.refusal()),
            AddressClass::Public => (!self.lists(target)).then(|| target.refusal()),
            // Whoever can add a name below a wildcard could point it into the user's network.
            AddressClass::Private => named().next().is_none().then(|| target.refusal()),
            AddressClass::ThisMachine => {
                let has_port = named().any(|entry| entry.port.is_some() || self.has_port(target));
                (!has_port).then(|| Refusal::new(Resource::Host, target))
            }
            AddressClass::Special if target.address().is_some() => named().next().is_none().then(|| target.refusal()),
            AddressClass::Special => Some(Refusal::new(Resource::Network, target)),
        }
    }

    pub fn admits(&self, target: &Host, class: AddressClass) -> bool {
        let is_learnt = match self.reach {
            Reach::Listed => false,
            Reach::Any => true,
            Reach::AnyHost => !target.is_loopback(),
        };
        (is_learnt && class != AddressClass::Special) || self.lacks(target, class).is_none()
    }
}

/// Whether `NO_PROXY` exempts `target` from the user's own proxy.
pub fn is_exempt(no_proxy: &str, target: &Host) -> bool {
    let in_network = |entry: &str| {
        let (network, bits) = entry.split_once('/')?;
        let (IpAddr::V4(address), Ok(network)) = (target.address()?, network.parse::<Ipv4Addr>()) else { return None };
        let free = 32_u32.checked_sub(bits.parse().ok()?)?;
        Some((address.to_bits() ^ network.to_bits()).checked_shr(free).unwrap_or(0) == 0)
    };
    let covers = |entry: Host| {
        (entry.port.is_none() || entry.port == target.port)
            && (target.name == entry.name || target.name.ends_with(&format!(".{}", entry.name)))
    };
    no_proxy.split([',', ' ']).any(|entry| {
        entry == "*"
            || in_network(entry)
                .unwrap_or_else(|| Host::parse(entry.trim_start_matches(['*', '.'])).is_some_and(covers))
    })
}
