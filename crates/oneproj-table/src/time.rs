//! Dates, times of day and durations, all as numbers of days. Dates count from 1970-01-01, in UTC if they name a zone.

use chrono::{Month, NaiveDate};

use crate::number::integer;

/// The nanoseconds of a day.
pub const DAY: i64 = 86_400 * SECOND;
const SECOND: i64 = 1_000_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;

/// So many `ticks` as days. The same moment gives the same bits in any unit.
pub fn days(ticks: i128, per_day: i64) -> f64 {
    let whole = i128::from(per_day);
    ticks.div_euclid(whole) as f64 + ticks.rem_euclid(whole) as f64 / per_day as f64
}

/// A date, with any time of day.
pub(crate) struct Date {
    /// If the day comes before the month, and if it comes after. A year of two digits leaves neither.
    pub values: [Option<f64>; 2],
    pub has_zone: bool,
}

impl Date {
    /// Reads `2024-01-31`, `31/1/2024`, `Jan 31, 2024`, `2024-01-31T09:30:00.5+01:00` and their like.
    pub fn of(text: &str) -> Option<Self> {
        let (day, clock) = split_clock(text);
        let (nanos, zone) = if clock.is_empty() { (0, None) } else { zoned_clock(clock)? };
        let day = day.trim_end_matches([' ', ',']);
        let day = day.strip_suffix('T').filter(|_| !clock.is_empty()).unwrap_or(day);
        let moment = |date: NaiveDate| {
            days(i128::from(date.to_epoch_days()) * i128::from(DAY) + nanos - zone.unwrap_or(0), DAY)
        };
        Some(Self { values: calendar(day)?.map(|date| date.map(moment)), has_zone: zone.is_some() })
    }
}

/// The days of a date that has one reading.
pub fn date(text: &str) -> Option<f64> {
    match Date::of(text)?.values {
        [Some(one), Some(other)] if one != other => None,
        [one, other] => one.or(other),
    }
}

/// The days of `9:30 PM`, `36:00:00`, `-1 days +23:00:00` or `P1DT2H`.
pub(crate) fn duration(text: &str) -> Option<f64> {
    let (sign, unsigned) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    if let Some(rest) = unsigned.strip_prefix('P') {
        return Some(days(sign * iso_duration(rest)?, DAY));
    }
    // The sign of pandas and Python belongs to the days alone.
    let nanos = match unsigned.split_once(" day") {
        Some((count, rest)) => {
            let rest = rest.strip_prefix('s').unwrap_or(rest).trim_start_matches([',', ' ', '+']);
            sign * whole(count)? * i128::from(DAY) + if rest.is_empty() { 0 } else { clock(rest)? }
        }
        None => sign * clock(unsigned)?,
    };
    Some(days(nanos, DAY))
}

/// `2024-01-31`, or `2024-01-31 09:30:00`.
pub(crate) fn spell_date(value: f64) -> String {
    let (day, nanos) = split_days(value);
    match i32::try_from(day).ok().and_then(NaiveDate::from_epoch_days) {
        Some(date) if nanos == 0 => date.to_string(),
        Some(date) => format!("{date} {}", spell_clock(nanos)),
        None => value.to_string(),
    }
}

/// `09:30:00`, or `3 days 09:30:00`, as pandas prints them.
pub(crate) fn spell_duration(value: f64) -> String {
    match split_days(value) {
        (0, nanos) => spell_clock(nanos),
        (count, 0) => format!("{count} days"),
        (count, nanos) => format!("{count} days {}{}", if count < 0 { "+" } else { "" }, spell_clock(nanos)),
    }
}

/// Whole days and nanoseconds, in the coarsest unit that loses nothing.
fn split_days(value: f64) -> (i128, i64) {
    let rounded = |unit: i64| {
        let ticks = ((value - value.floor()) * (DAY / unit) as f64).round() as i64;
        i128::from(value.floor() as i64) * i128::from(DAY) + i128::from(ticks * unit)
    };
    let exact = [SECOND, 1_000_000].map(rounded).into_iter().find(|&nanos| days(nanos, DAY) == value);
    let nanos = exact.unwrap_or_else(|| rounded(1000));
    (nanos.div_euclid(DAY.into()), nanos.rem_euclid(DAY.into()) as i64)
}

fn spell_clock(nanos: i64) -> String {
    let (hours, minutes, seconds) = (nanos / HOUR, nanos / MINUTE % 60, nanos / SECOND % 60);
    let fraction = format!(".{:09}", nanos % SECOND);
    format!("{hours:02}:{minutes:02}:{seconds:02}{}", fraction.trim_end_matches('0').trim_end_matches('.'))
}

fn whole(digits: &str) -> Option<i128> {
    integer(digits.as_bytes()).filter(|_| digits.len() < 16).map(|value| value as i128)
}

/// What comes before the hours, and the rest.
fn split_clock(text: &str) -> (&str, &str) {
    let before_hours = |colon| text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len();
    text.split_at(text.find(':').map_or(text.len(), before_hours))
}

/// The date under each order of day and month, unless the text is no date under either.
fn calendar(text: &str) -> Option<[Option<NaiveDate>; 2]> {
    let mut parts = text.split(['-', '/', '.', ',', ' ']).filter(|part| !part.is_empty());
    let [Some(a), Some(b), Some(c), None] = std::array::from_fn(|_| parts.next()) else { return None };
    let small = |part: &str| whole(part).filter(|_| part.len() <= 2).map(|value| value as u32);
    let named = |part: &str| part.parse::<Month>().ok().map(|month| month.number_from_month());
    let has_name = named(a).or(named(b)).is_some();
    let separator = ['-', '/', '.'].into_iter().find(|&mark| text.split(mark).eq([a, b, c]));
    let (year, orders) = match (named(a), named(b)) {
        _ if !has_name && separator.is_none() => return None,
        (None, month) if a.len() == 4 => (a, [(month.or(small(b))?, small(c)?); 2]),
        (Some(month), _) => (c, [(month, small(b)?); 2]),
        (_, Some(month)) => (c, [(month, small(a)?); 2]),
        _ => (c, [(small(b)?, small(a)?), (small(a)?, small(b)?)]),
    };
    let number = whole(year)? as i32;
    let dates = orders.map(|(month, day)| NaiveDate::from_ymd_opt(number, month, day));
    match year.len() {
        _ if dates == [None; 2] => None,
        4 if number > 0 => Some(dates),
        // 1.2.10 and 10-11-12 are more often versions and codes.
        2 if has_name || separator == Some('/') => Some([None; 2]),
        _ => None,
    }
}

/// The nanoseconds of a time of day, and of its zone's lead on UTC.
fn zoned_clock(text: &str) -> Option<(i128, Option<i128>)> {
    let (time, zone) = text.split_at(text.find(['+', '-', 'Z', 'U', 'G']).unwrap_or(text.len()));
    let lead = match zone {
        "" => None,
        "Z" | "UTC" | "GMT" => Some(0),
        _ => {
            let sign = if zone.starts_with('-') { -1 } else { 1 };
            let digits = zone.strip_prefix(['+', '-'])?.replace(':', "");
            let (hours, minutes) = digits.split_at_checked(2).filter(|parts| parts.1.len() <= 2)?;
            let minutes = if minutes.is_empty() { 0 } else { whole(minutes)? };
            Some(sign * (60 * whole(hours)? + minutes) * i128::from(MINUTE))
        }
    };
    Some((clock(time.trim_end()).filter(|&nanos| nanos <= DAY.into())?, lead))
}

/// The nanoseconds of `9:30`, `09:30:15.25` or `9:30 pm`.
fn clock(text: &str) -> Option<i128> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let (hours, rest) = digits.trim_end().split_once(':')?;
    let (minutes, rest) = rest.split_once(':').unwrap_or((rest, "00"));
    let hours = match (whole(hours)?, &*text[digits.len()..].to_lowercase()) {
        (hours, "") => hours,
        (hours @ 1..=12, "am") => hours % 12,
        (hours @ 1..=12, "pm") => hours % 12 + 12,
        _ => return None,
    };
    let minutes = whole(minutes).filter(|&value| minutes.len() == 2 && value < 60)?;
    let seconds = seconds(rest).filter(|&value| rest.len() >= 2 && value < MINUTE.into())?;
    Some((60 * hours + minutes) * i128::from(MINUTE) + seconds)
}

/// The nanoseconds of `15` or `15.25` seconds.
fn seconds(text: &str) -> Option<i128> {
    let (count, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    let scale = 10_i128.pow(9_usize.checked_sub(fraction.len())? as u32);
    Some(whole(count)? * i128::from(SECOND) + whole(fraction)? * scale)
}

/// The nanoseconds of `1DT2H30M`. Months and years have no one length.
fn iso_duration(text: &str) -> Option<i128> {
    let (count, mut rest) = text.split_once('T').unwrap_or((text, ""));
    let mut nanos = if count.is_empty() && !rest.is_empty() {
        0
    } else {
        whole(count.strip_suffix('D')?)? * i128::from(DAY)
    };
    for (letter, unit) in [('H', HOUR), ('M', MINUTE), ('S', SECOND)] {
        if let Some((count, after)) = rest.split_once(letter) {
            (nanos, rest) = (nanos + seconds(count)? * i128::from(unit / SECOND), after);
        }
    }
    rest.is_empty().then_some(nanos)
}
