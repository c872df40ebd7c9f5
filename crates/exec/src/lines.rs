//! Cutting a program's output into lines of bounded length.

use std::io::{BufRead, BufReader, ErrorKind, Read};

/// The rest of a longer line is dropped. An agent's event that holds an image is a few megabytes.
const MAX_LINE_BYTES: usize = 8 << 20;

/// Hands over the lines that each read completes, which may be none, until the end or until `deliver` declines.
pub fn read(source: impl Read, mut deliver: impl FnMut(Vec<String>) -> bool) {
    let mut source = BufReader::with_capacity(64 << 10, source);
    let mut line = vec![];
    loop {
        let chunk = match source.fill_buf() {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Ok([]) | Err(_) => break,
            Ok(chunk) => chunk,
        };
        let mut lines = vec![];
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(&piece[..piece.len().min(MAX_LINE_BYTES - line.len())]);
            if piece.ends_with(b"\n") {
                lines.push(text(&std::mem::take(&mut line)));
            }
        }
        let length = chunk.len();
        source.consume(length);
        if !deliver(lines) {
            return;
        }
    }
    if !line.is_empty() {
        deliver(vec![text(&line)]);
    }
}

fn text(line: &[u8]) -> String {
    String::from_utf8_lossy(line).trim_end_matches(['\n', '\r']).into()
}
