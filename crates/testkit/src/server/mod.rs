//! The loopback HTTP server under every vendor's fake: a handler, a request log, injected faults and validation.
//!
//! It speaks HTTP/1.1 on the socket itself, since a fault has to be able to break the protocol.

mod fault;
mod message;
mod wire;

use std::io::BufReader;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;

pub use fault::Fault;
use fault::Faults;
pub use message::{Reply, Request};

/// Judges what was asked and what the handler answered. Injected replies are not judged.
pub trait Validator: Send + Sync {
    /// One line for each thing that is wrong.
    fn violations(&self, request: &Request, reply: &Reply) -> Vec<String>;
}

impl<F: Fn(&Request, &Reply) -> Vec<String> + Send + Sync> Validator for F {
    fn violations(&self, request: &Request, reply: &Reply) -> Vec<String> {
        self(request, reply)
    }
}

/// One entry of the log.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub request: Request,
    /// `None` when a fault kept any reply from the client.
    pub status: Option<u16>,
}

struct Shared {
    origin: String,
    handler: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    validator: Option<Box<dyn Validator>>,
    faults: Faults,
    log: Mutex<Vec<Exchange>>,
    violations: Mutex<Vec<String>>,
    stopping: AtomicBool,
}

/// Serves until it is dropped, and then fails the test if the validator objected or the handler panicked.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
    acceptor: Option<JoinHandle<()>>,
}

impl Server {
    /// Starts on a free port. The handler is called on a thread for each connection.
    pub fn start(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::launch(Box::new(handler), None)
    }

    /// As [`Server::start`]. The validator is optional because those in [`crate::spec`] are.
    pub fn validated(
        validator: Option<impl Validator + 'static>,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        Self::launch(Box::new(handler), validator.map(|it| Box::new(it) as Box<dyn Validator>))
    }

    fn launch(handler: Box<dyn Fn(&Request) -> Reply + Send + Sync>, validator: Option<Box<dyn Validator>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
        let address = listener.local_addr().expect("a bound address");
        let shared = Arc::new(Shared {
            origin: format!("http://{address}"),
            handler,
            validator,
            faults: Faults::default(),
            log: Mutex::default(),
            violations: Mutex::default(),
            stopping: AtomicBool::new(false),
        });
        let serving = Arc::clone(&shared);
        let acceptor = thread::spawn(move || serving.accept(&listener));
        Self { address, shared, acceptor: Some(acceptor) }
    }

    /// `http://127.0.0.1:PORT`, with no slash at the end.
    pub fn url(&self) -> String {
        self.shared.origin.clone()
    }

    /// Applies `fault` to the next `times` requests that match `pattern`, such as `POST /repos/*/*/issues`.
    ///
    /// The method may be `*`. In the path, `*` stands for one segment and a last `**` for any that remain.
    pub fn inject(&self, pattern: &str, times: usize, fault: Fault) {
        let pattern = pattern.to_owned();
        self.inject_when(move |request| request.matches(&pattern), times, fault);
    }

    /// As [`Server::inject`], for requests that only their body tells apart, as in GraphQL.
    pub fn inject_when(&self, matches: impl Fn(&Request) -> bool + Send + 'static, times: usize, fault: Fault) {
        self.shared.faults.add(Box::new(matches), times, fault);
    }

    /// Withdraws the faults that have not been used up.
    pub fn heal(&self) {
        self.shared.faults.clear();
    }

    /// Every request so far. An entry is written before its reply is sent.
    pub fn log(&self) -> Vec<Exchange> {
        self.shared.log.lock().clone()
    }

    /// The log, which starts again empty.
    pub fn take_log(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.shared.log.lock())
    }

    /// How many logged requests match a pattern as in [`Server::inject`].
    pub fn count(&self, pattern: &str) -> usize {
        self.shared.log.lock().iter().filter(|exchange| exchange.request.matches(pattern)).count()
    }

    /// The violations so far, which then no longer fail the test.
    pub fn take_violations(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.violations.lock())
    }

    /// Fails the test now if there has been a violation.
    #[track_caller]
    pub fn check(&self) {
        let violations = self.take_violations();
        assert!(violations.is_empty(), "the fake server saw violations:\n{}", violations.join("\n"));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stopping.store(true, Ordering::SeqCst);
        // Only a connection wakes the acceptor.
        if TcpStream::connect(self.address).is_ok() {
            self.acceptor.take().map(JoinHandle::join);
        }
        if thread::panicking() {
            self.take_violations().iter().for_each(|violation| eprintln!("fake server: {violation}"));
        } else {
            self.check();
        }
    }
}

impl Shared {
    fn accept(&self, listener: &TcpListener) {
        thread::scope(|scope| {
            let mut open = Vec::new();
            for stream in listener.incoming().flatten().take_while(|_| !self.stopping.load(Ordering::SeqCst)) {
                let stream = Arc::new(stream);
                open.push(Arc::downgrade(&stream));
                scope.spawn(move || self.serve_connection(&stream));
            }
            for stream in open.iter().filter_map(std::sync::Weak::upgrade) {
                let _ = stream.shutdown(Shutdown::Both);
            }
        });
    }

    fn serve_connection(&self, stream: &TcpStream) {
        let _ = stream.set_nodelay(true);
        let mut reader = BufReader::new(stream);
        while let Some(request) = wire::read(&mut reader, &self.origin) {
            let fault = self.faults.take(&request);
            let whole = !matches!(fault, Some(Fault::CutOff));
            let reply = match fault {
                None | Some(Fault::CutOff) => Some(self.answer(&request)),
                Some(Fault::Reply(reply)) => Some(reply),
                Some(Fault::Drop) => None,
                Some(Fault::LoseReply) => {
                    self.answer(&request);
                    None
                }
                Some(Fault::ReplaceReply(reply)) => {
                    self.answer(&request);
                    Some(reply)
                }
            };
            let last = request.header("connection").is_some_and(|value| value.eq_ignore_ascii_case("close"));
            self.log.lock().push(Exchange { request, status: reply.as_ref().map(|reply| reply.status) });
            let sent = reply.is_some_and(|reply| wire::write(stream, &reply, whole).is_ok());
            if !sent || !whole || last {
                return;
            }
        }
    }

    fn answer(&self, request: &Request) -> Reply {
        let judged = catch_unwind(AssertUnwindSafe(|| {
            let reply = (self.handler)(request);
            let violations = self.validator.as_ref().map(|validator| validator.violations(request, &reply));
            (reply, violations.unwrap_or_default())
        }));
        let (reply, violations) = judged.unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            let message = format!("the fake panicked: {}", message.unwrap_or("no message"));
            // A status that no client retries, so that the test fails quickly.
            (Reply::text(418, &message), vec![message])
        });
        let located = violations.iter().map(|violation| format!("{} {}: {violation}", request.method, request.path));
        self.violations.lock().extend(located);
        reply
    }
}

#[cfg(test)]
mod tests;
