//! How numbers and foreign text are shown.

/// Replaces what a terminal would act on, or XML cannot hold, or would reorder the text around it.
pub fn printable(text: &str) -> String {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    text.chars()
        .map(|c| {
            if c.is_whitespace() {
                ' '
            } else if is_unsafe(c) {
                '\u{fffd}'
            } else {
                c
            }
        })
        .collect()
}

/// The decimals that give a value at least this many significant digits.
pub fn decimals(value: f64, digits: i32) -> usize {
    if value.is_normal() {
        (digits - 1 - value.abs().log10().floor() as i32).clamp(0, 12) as usize
    } else {
        0
    }
}

pub fn significant(value: f64, digits: i32) -> String {
    format!("{value:.*}", decimals(value, digits))
}

/// A share in percent, to two digits.
pub fn percent(share: f64) -> String {
    format!("{}%", significant(100.0 * share, 2))
}

pub fn rate(gbps: f64) -> String {
    rate_to(gbps, 3)
}

fn rate_to(gbps: f64, digits: i32) -> String {
    if gbps < 1.0 {
        format!("{} Mb/s", significant(gbps * 1e3, digits))
    } else {
        format!("{} Gb/s", significant(gbps, digits))
    }
}

/// Two rates, with as many digits as it takes to tell them apart.
pub fn distinct_rates(one: f64, other: f64) -> [String; 2] {
    distinct([one, other], rate_to)
}

/// The same for plain numbers.
pub fn distinct_numbers(one: f64, other: f64) -> [String; 2] {
    distinct([one, other], significant)
}

fn distinct(values: [f64; 2], show: fn(f64, i32) -> String) -> [String; 2] {
    let shown = |digits| values.map(|value| show(value, digits));
    let mut longer = (3..=9).map(shown);
    longer.find(|[one, other]| one != other).unwrap_or(shown(3))
}

pub fn bytes(count: u64) -> String {
    let power = (count.max(1).ilog2() / 10).min(4);
    let value = count as f64 / 1024f64.powi(power as i32);
    let unit = ["B", "KiB", "MiB", "GiB", "TiB"][power as usize];
    format!("{value:.*} {unit}", usize::from(value.fract() != 0.0))
}

/// Such as "60 s" and "90 min".
pub fn time(length: std::time::Duration) -> String {
    match length.as_secs_f64() {
        seconds @ ..600.0 => format!("{seconds} s"),
        seconds => format!("{:.0} min", seconds / 60.0),
    }
}

/// Such as "1,024".
pub fn grouped(number: usize) -> String {
    number
        .to_string()
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy)
        .collect::<Vec<_>>()
        .join(",")
}

/// Such as "1 cell" and "1,024 cells".
pub fn count(number: usize, noun: &str) -> String {
    let ending = if number == 1 {
        ""
    } else if noun.ends_with("ch") {
        "es"
    } else {
        "s"
    };
    format!("{} {noun}{ending}", grouped(number))
}

/// The first few of a list, and how many more there are.
pub fn some_of(items: &[String], most: usize) -> String {
    match items.len().checked_sub(most) {
        Some(more @ 2..) => format!("{} and {more} more", items[..most].join(", ")),
        _ => items.join(", "),
    }
}

/// Seconds since 1970, as RFC 3339 in UTC.
pub fn timestamp(seconds: u64) -> String {
    const END_OF_9999: u64 = 253_402_300_799;
    humantime::format_rfc3339_seconds(
        std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds.min(END_OF_9999)),
    )
    .to_string()
}

/// Such as 14:05:09, in UTC.
pub fn time_of_day(seconds: u64) -> String {
    format!(
        "{:02}:{:02}:{:02}",
        seconds / 3600 % 24,
        seconds / 60 % 60,
        seconds % 60
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reading_never_looks_like_the_limit_that_it_breaks() {
        assert_eq!(distinct_rates(247.3, 340.0), ["247 Gb/s", "340 Gb/s"]);
        assert_eq!(
            distinct_rates(349.97, 350.0),
            ["349.97 Gb/s", "350.00 Gb/s"]
        );
        assert_eq!(distinct_numbers(20.004, 20.0), ["20.004", "20.000"]);
    }
}
