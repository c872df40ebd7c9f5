//! Dates as people write them. One with no zone is in UTC, so that every machine orders the queue alike.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;

const YEAR_FIRST_OR_NAMED: [&str; 6] = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d"];
const TIMES: [&str; 4] = ["%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];

/// The error completes a sentence about the text.
pub fn parse(text: &str) -> Result<Timestamp, &'static str> {
    const UNKNOWN: &str = "is not a date";
    let text = text.trim_matches(['[', ']']).trim_end_matches("UTC").trim();
    // A failed parse is slow, and `2026-01-31` and `2026-01-31 09:00` have no room for an offset.
    let is_civil = matches!(text.len(), 10 | 16)
        && text.as_bytes()[4] == b'-'
        && text.as_bytes().get(13).is_none_or(|byte| *byte == b':');
    if !is_civil && let Ok(instant) = text.parse().or_else(|_| Timestamp::strptime("%Y-%m-%d %H:%M:%S%.f %z", text)) {
        return Ok(instant);
    }
    let civil = text.parse::<DateTime>().or_else(|_| {
        let words: Vec<_> = text.split([' ', '-', '/', '.', ',']).filter(|word| !word.is_empty()).collect();
        let (day, time) = words.split_at_checked(3).ok_or(UNKNOWN)?;
        let day: Vec<_> = day.iter().map(|word| without_ordinal(word)).collect();
        let day = day.join(" ");
        let time = time.join(" ");
        let read = |format: &str| Date::strptime(format, &day).ok().filter(|date| date.year() >= 1000);
        let date = match (YEAR_FIRST_OR_NAMED.into_iter().find_map(read), read("%d %m %Y"), read("%m %d %Y")) {
            (None, Some(one), Some(other)) if one != other => return Err("could have its day or its month first"),
            (plain, one, other) => plain.or(one).or(other).ok_or(UNKNOWN)?,
        };
        let clock = TIMES.into_iter().find_map(|format| Time::strptime(format, &time).ok());
        Ok(date.to_datetime(clock.or(time.is_empty().then(Time::midnight)).ok_or(UNKNOWN)?))
    })?;
    TimeZone::UTC.to_timestamp(civil).map_err(|_| UNKNOWN)
}

fn without_ordinal(word: &str) -> &str {
    let digits = ["st", "nd", "rd", "th"].into_iter().find_map(|suffix| word.strip_suffix(suffix));
    digits.filter(|digits| digits.parse::<u8>().is_ok()).unwrap_or(word)
}
