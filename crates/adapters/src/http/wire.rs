//! One exchange with a server.

use std::io::{self, Read};
use std::time::Duration;

use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy, Timeout, http};
use url::Url;

use super::request::Effect;
use super::{Reply, Request};

const MAX_REPLY_BYTES: u64 = 32 << 20;
const MAX_DOWNLOAD_BYTES: u64 = 512 << 20;
const CONNECT_LIMIT: Duration = Duration::from_secs(15);
const TIME_LIMIT: Duration = Duration::from_secs(60);

pub(crate) enum TransportError {
    /// The server cannot have acted on it.
    NotSent(String),
    NoAnswer(String),
    TooLarge(u64),
}

pub(super) fn agent() -> Agent {
    agent_within(CONNECT_LIMIT, TIME_LIMIT)
}

pub(crate) fn agent_within(connect_limit: Duration, time_limit: Duration) -> Agent {
    Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
        .user_agent(concat!("shiftwork/", env!("CARGO_PKG_VERSION")))
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .timeout_connect(Some(connect_limit))
        .timeout_global(Some(time_limit))
        .build()
        .new_agent()
}

pub(crate) fn exchange(
    agent: &Agent,
    request: &Request,
    url: &Url,
    headers: &[(&str, &str)],
    proxy: Option<Proxy>,
) -> Result<Reply, TransportError> {
    let head = http::Request::builder().method(request.method).uri(url.as_str());
    let head = headers.iter().fold(head, |head, (name, value)| head.header(*name, *value));
    let sent = match &request.body {
        Some(body) => run(agent, head.header("content-type", "application/json").body(body.to_string()), proxy),
        None => run(agent, head.body(()), proxy),
    };
    let (head, body) = sent.map_err(classify)?.into_parts();
    let limit = if request.tail.is_some() { MAX_DOWNLOAD_BYTES } else { MAX_REPLY_BYTES };
    let reader = body.into_with_config().limit(limit).reader();
    // Counted after any decompression.
    let reader = reader.take(request.max_file.map_or(u64::MAX, |max| (max as u64).saturating_add(1)));
    let bytes = read_tail(reader, request.tail.unwrap_or(usize::MAX));
    let bytes = bytes.map_err(|error| match error.into() {
        ureq::Error::BodyExceedsLimit(limit) => TransportError::TooLarge(limit),
        error => TransportError::NoAnswer(format!("the reply was cut off: {error}")),
    })?;
    let headers = head.headers.iter().filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into())));
    let is_file = request.max_file.is_some() && head.status.is_success();
    let (file, text) = if is_file { (bytes, vec![]) } else { (vec![], bytes) };
    Ok(Reply {
        status: head.status.as_u16(),
        headers: headers.collect(),
        body: String::from_utf8_lossy(&text).into_owned(),
        file,
        url: url.clone(),
        about: String::new(),
        url_setting: "",
        created: request.effect == Effect::Create,
    })
}

fn run(
    agent: &Agent,
    request: http::Result<http::Request<impl ureq::AsSendBody>>,
    proxy: Option<Proxy>,
) -> Result<http::Response<ureq::Body>, ureq::Error> {
    match proxy {
        Some(_) => agent.run(agent.configure_request(request?).proxy(proxy).build()),
        None => agent.run(request?),
    }
}

fn classify(error: ureq::Error) -> TransportError {
    use io::ErrorKind::{ConnectionRefused, HostUnreachable, NetworkUnreachable};
    use ureq::Error::*;
    let before_sending = match &error {
        Io(error) => matches!(error.kind(), ConnectionRefused | HostUnreachable | NetworkUnreachable),
        Timeout(stage) => matches!(stage, self::Timeout::Resolve | self::Timeout::Connect),
        other => matches!(other, Http(_) | BadUri(_) | HostNotFound | ConnectionFailed | ConnectProxyFailed(_)),
    };
    if before_sending {
        TransportError::NotSent(error.to_string())
    } else {
        TransportError::NoAnswer(error.to_string())
    }
}

fn read_tail(mut reader: impl Read, keep: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![];
    while reader.by_ref().take(1 << 20).read_to_end(&mut bytes)? > 0 {
        bytes.drain(..bytes.len().saturating_sub(keep));
    }
    Ok(bytes)
}
