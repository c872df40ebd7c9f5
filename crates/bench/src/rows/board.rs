//! The board's first page over a long queue, read afresh, beside `status`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use crate::Result;
use crate::figure::Figure;
use crate::measure::{Background, medians, output, timed};
use crate::site::{Site, task};

const TASKS: usize = 10_000;
const ROUNDS: usize = 5;

pub fn run() -> Result<Vec<Figure>> {
    let config = "agent = { kind = \"command\", command = [\"false\"] }\n";
    let site =
        Site::new((1..=TASKS).map(|number| task(number, "ready")).chain([("shiftwork.toml".into(), config.into())]))?;
    let mut status = || timed(|| output(&mut site.shiftwork(&["status"])?));
    // A new process each time, as for `status`, so that nothing has been read yet.
    let mut page = || timed(|| first_page(&site));
    let [time, baseline] = medians(ROUNDS, [&mut page, &mut status])?;
    let work = format!("starting the board, and its first page over {TASKS} ready tasks");
    Ok(vec![Figure::ratio(&work, time, ("`status`", baseline), Some(2.0))])
}

fn first_page(site: &Site) -> Result {
    let mut board = Background(site.shiftwork(&["board", "--listen", "127.0.0.1:0"])?.stdout(Stdio::piped()).spawn()?);
    let said =
        BufReader::new(board.0.stdout.take().ok_or("no stdout")?).lines().next().ok_or("the board has ended")??;
    let address = said.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    for _ in 0..ROUNDS {
        let mut stream = TcpStream::connect(address)?;
        write!(stream, "GET / HTTP/1.0\r\nHost: localhost\r\n\r\n")?;
        let mut page = String::new();
        stream.read_to_string(&mut page)?;
        if page.contains(&format!("All {TASKS}")) {
            return Ok(());
        }
    }
    Err("the page does not count every task".into())
}
