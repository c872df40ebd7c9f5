//! Which addresses may be used, and through which proxy.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use shiftwork_core::{Error, Result};
use ureq::Proxy;
use url::{Host, Url};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Text as one path segment or one query value.
pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The setting `key` if it is `configured`, and else the `usual` address. Only a configured one may be plain http.
pub fn api_url(key: &str, configured: Option<&str>, usual: &str) -> Result<Url> {
    let refuse = |why: &str| {
        Error::misconfigured(format!("the address for `{key}` {why}"))
            .hint(format!("Set `{key}` to the API's address, such as https://host/api."))
    };
    let url =
        Url::parse(configured.unwrap_or(usual).trim()).map_err(|error| refuse(&format!("is not a URL: {error}")))?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
        return Err(refuse("may not hold a login, a query or a fragment"));
    }
    match url.scheme() {
        "https" => Ok(url),
        "http" if configured.is_some() || is_loopback(&url) => Ok(url),
        _ => Err(refuse("does not start with https://")),
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Whether a redirect from the API at `base` may be followed to another origin, without the token.
pub(super) fn may_visit(base: &Url, url: &Url) -> bool {
    if is_loopback(url) { is_loopback(base) } else { url.scheme() == "https" }
}

pub(crate) fn proxy_for(url: &Url, variables: &BTreeMap<String, String>) -> Result<Option<Proxy>> {
    let read = |name: &str| {
        let spellings = [name.to_owned(), name.to_uppercase()];
        spellings.into_iter().find_map(|name| Some((variables.get(&name).filter(|value| !value.is_empty())?, name)))
    };
    let host = url.host_str().unwrap_or_default();
    let exempts = |entry: &str| {
        let entry = entry.trim().to_lowercase();
        let domain = entry.trim_start_matches(['*', '.']);
        entry == "*" || host == domain || host.ends_with(&format!(".{domain}"))
    };
    if is_loopback(url) || read("no_proxy").is_some_and(|(list, _)| list.split(',').any(exempts)) {
        return Ok(None);
    }
    let Some((value, name)) = read(&format!("{}_proxy", url.scheme())).or_else(|| read("all_proxy")) else {
        return Ok(None);
    };
    match Proxy::new(value) {
        Ok(proxy) if !value.starts_with("socks") => Ok(Some(proxy)),
        _ => Err(Error::misconfigured(format!("{name} is not the address of an HTTP proxy"))
            .hint(format!("Set it to http://host:port, or add {host} to NO_PROXY."))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        Url::parse(text).unwrap()
    }

    #[test]
    fn plain_http_needs_loopback_or_a_setting() {
        assert!(api_url("x.api_url", None, "http://forge.example").is_err());
        assert!(api_url("x.api_url", None, "http://127.0.0.1:9").is_ok());
        assert!(api_url("x.api_url", Some("http://forge.example"), "").is_ok());
        assert!(api_url("x.api_url", Some("https://user:word@forge.example"), "").is_err());
        let base = url("https://forge.example");
        assert!(may_visit(&base, &url("https://logs.example")));
        assert!(!may_visit(&base, &url("http://logs.example")));
        assert!(!may_visit(&base, &url("https://localhost")));
    }

    #[test]
    fn a_proxy_applies_to_neither_loopback_nor_exempt_hosts() {
        let variables = [("HTTPS_PROXY", "http://proxy.example:3128"), ("no_proxy", "other, .inside.example")];
        let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let proxied = |text| proxy_for(&url(text), &variables).unwrap().is_some();
        assert!(proxied("https://forge.example"));
        assert!(proxied("https://notinside.example"));
        assert!(!proxied("https://git.inside.example"));
        assert!(!proxied("https://127.0.0.1"));
        assert!(!proxied("https://[::1]"));
    }
}
