//! The board's HTTP. Nothing outside this file is async.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Form, Path, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use futures_util::stream;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use percent_encoding::percent_decode_str;
use shiftwork_core::text::fingerprint;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use super::access::cookie;
use super::actions::{Status, Submitted};
use super::pages::{Address, Page, Viewer};
use super::state::REFRESH;
use super::{Site, metrics};

/// A page runs and loads only this server's own files, and nothing that is written into it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
    base-uri 'none'; form-action 'self'; frame-ancestors 'none'";
/// A look after this long is a new sitting, whose news is all that came after the last.
const SITTING: Duration = Duration::from_mins(30);
/// What a first look goes back to.
const FIRST_LOOK: Duration = Duration::from_hours(7 * 24);
const GLANCE: Duration = Duration::from_millis(200);
static LISTENERS: Semaphore = Semaphore::const_new(100);

type Shared = State<Arc<Site>>;

pub fn router(site: Arc<Site>) -> Router {
    let asset = |kind: &'static str, text: &'static str| get(async move || ([(header::CONTENT_TYPE, kind)], text));
    let script = |text| asset("text/javascript; charset=utf-8", text);
    Router::new()
        .route("/healthz", get(health))
        .route("/metrics", get(scrape))
        .route("/board.css", asset("text/css; charset=utf-8", include_str!("assets/board.css")))
        .route("/board.js", script(include_str!("assets/board.js")))
        .route("/idiomorph.js", script(include_str!("assets/idiomorph-0.8.0.min.js")))
        .route("/licenses", get(async || two_face::acknowledgement::listing().to_md()))
        .route("/events", get(events))
        .route("/actions", post(act))
        .route("/actions/{id}", get(action_status))
        .fallback(page)
        .layer(middleware::from_fn_with_state(site.clone(), guard))
        .with_state(site)
}

async fn guard(State(site): Shared, request: Request, next: Next) -> Response {
    let (access, headers) = (&site.access, request.headers());
    let address = Address::parse(&request.uri().to_string());
    let token = address.get("token");
    let refuse = |title, text| Some(html(site.pages.refusal(&site.board, title, text)));
    let refusal = match request.uri().path() {
        // These two hold no one's text, and probes ask for them under any name.
        "/healthz" | "/metrics" => None,
        _ if !access.allows_host(headers) => {
            Some((StatusCode::FORBIDDEN, "This host name is not allowed. Pass it with --allow-host.\n").into_response())
        }
        "/board.css" => None,
        path if path.starts_with("/actions") && !access.may_act(headers) => {
            let text = "This browser is not signed in. Open the link that Shiftwork printed when it started.";
            Some((StatusCode::FORBIDDEN, text).into_response())
        }
        _ if token.is_some_and(|token| access.is_token(token)) => None,
        _ if token.is_some() => {
            refuse("This link no longer signs in", "Shiftwork prints a new one each time that it starts the board.")
        }
        _ if !access.may_read(headers) => refuse("Sign in", "Open the link that Shiftwork printed when it started."),
        _ => None,
    };
    let mut response = match refusal {
        Some(refusal) => refusal,
        None => next.run(request).await,
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn health(State(site): Shared) -> (StatusCode, &'static str) {
    if site.stats.as_ref().is_none_or(|stats| stats.is_healthy()) {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "No tick has ended for too long.\n")
    }
}

async fn scrape(State(site): Shared) -> Response {
    let text = spawn_blocking(move || metrics::render(&site.board.look(&[]), site.stats.as_deref())).await;
    let text = text.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
    text.map(|text| ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)).into_response()
}

fn html(page: Page) -> Response {
    (StatusCode::from_u16(page.status).unwrap_or(StatusCode::OK), Html(page.html)).into_response()
}

fn viewer(site: &Site, headers: &HeaderMap) -> Viewer {
    let now = Timestamp::now();
    let time = |name| Timestamp::from_second(cookie(headers, &site.access.cookie_name(name))?.parse().ok()?).ok();
    let since = match time("looked") {
        Some(looked) if now.duration_since(looked).unsigned_abs() > SITTING => Some(looked),
        _ => time("since"),
    };
    let zone = cookie(headers, "shiftwork-zone")
        .and_then(|name| TimeZone::get(&percent_decode_str(name).decode_utf8().ok()?).ok());
    Viewer {
        is_signed_in: site.access.is_signed_in(headers),
        zone: zone.unwrap_or_else(TimeZone::system),
        since: since.filter(|since| *since <= now).unwrap_or(now - FIRST_LOOK),
    }
}

async fn page(State(site): Shared, method: Method, uri: Uri, headers: HeaderMap) -> Response {
    if !matches!(method, Method::GET | Method::HEAD) {
        return StatusCode::METHOD_NOT_ALLOWED.into_response();
    }
    let address = Address::parse(&uri.to_string());
    let mut viewer = viewer(&site, &headers);
    let signs_in = address.get("token").is_some();
    let has_seen_all = address.get("seen").is_some();
    viewer.is_signed_in |= signs_in;
    let now = Timestamp::now();
    let since = if has_seen_all { now } else { viewer.since };
    let mut cookies = vec![("looked", now.as_second().to_string()), ("since", since.as_second().to_string())];
    cookies.extend(signs_in.then(|| ("read", site.access.reading_token.clone())));
    let cookies = Vec::from_iter(cookies.into_iter().map(|(name, value)| {
        format!("{}={value}; Path=/; Max-Age=7776000; HttpOnly; SameSite=Lax", site.access.cookie_name(name))
    }));
    let mut response = match has_seen_all {
        true => Redirect::to("/").into_response(),
        false => draw(site, viewer, address).await.map(html).ok_or(StatusCode::INTERNAL_SERVER_ERROR).into_response(),
    };
    for cookie in cookies.iter().filter_map(|cookie| cookie.parse().ok()) {
        response.headers_mut().append(header::SET_COOKIE, cookie);
    }
    response
}

async fn draw(site: Arc<Site>, viewer: Viewer, address: Address) -> Option<Page> {
    spawn_blocking(move || site.pages.draw(&site.board, &viewer, &address.without(&["token"]))).await.ok()
}

/// Sends the page that `page` names each time that it would be drawn differently.
async fn events(State(site): Shared, uri: Uri, headers: HeaderMap) -> Response {
    let Ok(permit) = LISTENERS.try_acquire() else { return StatusCode::SERVICE_UNAVAILABLE.into_response() };
    let address = Address::parse(Address::parse(&uri.to_string()).get("page").unwrap_or("/"));
    let viewer = viewer(&site, &headers);
    let next = move |(permit, sent, mut drawn): (_, String, Option<(Instant, _)>)| {
        let (site, viewer, address) = (site.clone(), viewer.clone(), address.clone());
        async move {
            loop {
                while drawn.is_some_and(|(at, stamp)| at.elapsed() < REFRESH && stamp == site.board.stamp()) {
                    tokio::time::sleep(GLANCE).await;
                }
                let html = draw(site.clone(), viewer.clone(), address.clone()).await?.html;
                drawn = Some((Instant::now(), site.board.stamp()));
                let name = fingerprint([&html]);
                if name != sent {
                    return Some((Ok::<_, Infallible>(Event::default().data(html)), (permit, name, drawn)));
                }
            }
        }
    };
    Sse::new(stream::unfold((permit, String::new(), None), next)).keep_alive(KeepAlive::default()).into_response()
}

fn json(status: Option<Status>, otherwise: (StatusCode, &'static str)) -> Response {
    let reply = |status| ([(header::CONTENT_TYPE, "application/json")], serde_json::json!(status).to_string());
    status.map(reply).ok_or(otherwise).into_response()
}

async fn act(State(site): Shared, Form(submitted): Form<Submitted>) -> Response {
    let busy = (StatusCode::TOO_MANY_REQUESTS, "Too many actions are under way. Try again in a moment.");
    json(site.actions.start(site.board.clone(), submitted), busy)
}

async fn action_status(State(site): Shared, Path(id): Path<u64>) -> Response {
    json(site.actions.status(id), (StatusCode::NOT_FOUND, "The board no longer knows how that ended."))
}
