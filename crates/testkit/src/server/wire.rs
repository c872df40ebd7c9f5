//! As much of HTTP/1.1 as well-behaved clients need.

use std::io::{self, BufRead, Write};

use super::{Reply, Request};

/// The next request, or `None` once the client has gone.
pub(super) fn read(reader: &mut impl BufRead, origin: &str) -> Option<Request> {
    let first = line(reader)?;
    let mut words = first.split(' ');
    let method = words.next()?;
    let target = words.next()?;
    let mut headers = Vec::new();
    while let Some((name, value)) = line(reader)?.split_once(':') {
        headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
    }
    let header = |name: &str| headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str());
    let body = match header("transfer-encoding") {
        Some(_) => chunks(reader)?,
        None => exactly(reader, header("content-length").unwrap_or("0").parse().ok()?)?,
    };
    Some(Request {
        origin: origin.to_owned(),
        headers,
        ..Request::new(method, target, &String::from_utf8_lossy(&body))
    })
}

/// Sends the reply in one write. Unless `whole`, it stops half-way through the body that it announced.
pub(super) fn write(mut stream: impl Write, reply: &Reply, whole: bool) -> io::Result<()> {
    let mut bytes = Vec::new();
    write!(bytes, "HTTP/1.1 {} Fake\r\nContent-Length: {}\r\n", reply.status, reply.body.len())?;
    for (name, value) in &reply.headers {
        write!(bytes, "{name}: {value}\r\n")?;
    }
    bytes.extend(b"\r\n");
    bytes.extend(if whole { &reply.body } else { &reply.body[..reply.body.len() / 2] });
    stream.write_all(&bytes)
}

fn line(reader: &mut impl BufRead) -> Option<String> {
    reader.lines().next()?.ok()
}

fn exactly(reader: &mut impl BufRead, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length];
    reader.read_exact(&mut bytes).ok()?;
    Some(bytes)
}

fn chunks(reader: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let length = usize::from_str_radix(&line(reader)?, 16).ok()?;
        body.extend(exactly(reader, length)?);
        line(reader)?;
        if length == 0 {
            return Some(body);
        }
    }
}
