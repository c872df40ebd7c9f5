//! The store of uploaded files that a vendor redirects a download to. It is at another origin, and must see no token.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::server::{Reply, Server};

/// It starts as a PNG does, and is not UTF-8.
pub fn png(rest: &str) -> Vec<u8> {
    [b"\x89PNG\r\n\x1a\n", rest.as_bytes()].concat()
}

pub struct Uploads {
    pub server: Server,
    files: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl Uploads {
    pub fn start() -> Self {
        let files = Arc::new(Mutex::new(Vec::<Vec<u8>>::new()));
        let served = files.clone();
        let server = Server::start(move |request| {
            assert_eq!(request.header("authorization"), None, "the token reached the store of uploads");
            let file = number(&request.path).and_then(|at| served.lock().get(at).cloned());
            file.map_or(Reply::empty(404), |body| Reply { body, ..Reply::empty(200) })
        });
        Self { server, files }
    }

    /// The file's id, which is a UUID.
    pub fn add(&self, bytes: &[u8]) -> String {
        let mut files = self.files.lock();
        files.push(bytes.into());
        format!("0a1b2c3d-0000-4000-8000-{:012}", files.len() - 1)
    }

    pub fn redirect(&self, status: u16, id: &str) -> Reply {
        Reply::empty(status).header("Location", format!("{}/{id}?signature=s3", self.server.url()))
    }
}

fn number(path: &str) -> Option<usize> {
    path.rsplit('-').next()?.parse().ok()
}
