//! The patterns by which options name ports.

use crate::input::{InputError, quoted};
use crate::{PortId, Run, hosts};
use rdmatrix_proto::{PortFacts, Settings};
use std::collections::{BTreeMap, BTreeSet};
use wildmatch::WildMatch;

/// Matching tries each place for each range.
const MOST_RANGES: usize = 4;

/// The patterns of a list. A comma inside brackets parts none.
pub fn split(patterns: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    let parts = move |c| {
        is_inside = (is_inside || c == '[') && c != ']';
        c == ',' && !is_inside
    };
    patterns.split(parts).map(str::trim)
}

pub fn check_patterns(patterns: &str) -> Result<(), InputError> {
    match split(patterns).find(|pattern| pattern.matches('[').count() > MOST_RANGES) {
        Some(pattern) => Err(InputError::new(format!(
            "{} has more than {MOST_RANGES} ranges",
            quoted(pattern)
        ))),
        None => Ok(()),
    }
}

/// Whether `ranges`, such as `01-08,12`, has these digits, as wide as it writes them.
fn is_in_ranges(ranges: &str, digits: &str) -> bool {
    let Ok(number) = digits.parse::<u64>() else {
        return false;
    };
    ranges.split(',').any(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let bounds = first.parse().ok().zip(last.parse().ok());
        bounds.is_some_and(|(low, high)| (low..=high).contains(&number))
            && format!("{number:0width$}", width = first.len()) == digits
    })
}

/// How the two kinds of name read a pattern.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Name {
    /// In any letter case. Brackets hold ranges, as in a host expression.
    Host,
    /// Brackets hold ranges or, without a dash or a comma, single characters, as in a shell.
    Device,
}

impl Name {
    /// The lengths of those beginnings of `text` that the content of a pair of brackets stands for.
    fn lengths(self, inside: &str, text: &str) -> Vec<usize> {
        if self == Self::Device && !inside.contains(['-', ',']) {
            let first = text.chars().next().filter(|first| inside.contains(*first));
            return Vec::from_iter(first.map(char::len_utf8));
        }
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        (1..=digits)
            .filter(|length| is_in_ranges(inside, &text[..*length]))
            .collect()
    }

    fn fits(self, pattern: &str, name: &str) -> bool {
        let brackets = pattern
            .split_once('[')
            .and_then(|(before, rest)| Some((before, rest.split_once(']')?)));
        let Some((before, (inside, after))) = brackets else {
            return match self {
                Self::Host => WildMatch::new_case_insensitive(pattern).matches(name),
                Self::Device => WildMatch::new(pattern).matches(name),
            };
        };
        for (start, _) in name.char_indices() {
            for length in self.lengths(inside, &name[start..]) {
                if self.fits(before, &name[..start]) && self.fits(after, &name[start + length..]) {
                    return true;
                }
            }
        }
        false
    }
}

/// `pattern` has wildcards, and ranges as in a host expression.
pub fn matches_host(pattern: &str, host: &str) -> bool {
    Name::Host.fits(pattern, host)
}

fn parts(pattern: &str) -> (&str, &str) {
    pattern.split_once('/').unwrap_or(("*", pattern))
}

/// Whether any of the comma-separated patterns could name a port of this host.
pub fn concerns_host(patterns: &str, host: &str) -> bool {
    split(patterns).any(|pattern| matches_host(parts(pattern).0, host))
}

/// Whether any of the comma-separated patterns names the port, as `device`, `device:port`, or either after `host/`.
pub fn matches(patterns: &str, host: &str, port: &PortFacts) -> bool {
    matches_name(patterns, host, &port.name())
}

/// The same by the port's name, such as `mlx5_0:1`.
pub fn matches_name(patterns: &str, host: &str, port: &str) -> bool {
    let device = port.rsplit_once(':').map_or(port, |(device, _)| device);
    split(patterns).map(parts).any(|(hosts, ports)| {
        (Name::Device.fits(ports, device) || Name::Device.fits(ports, port))
            && matches_host(hosts, host)
    })
}

/// Whether --devices and --exclude-devices let the port be tested.
pub fn is_chosen(settings: &Settings, host: &str, port: &PortFacts) -> bool {
    let any = |patterns: &[String]| {
        patterns
            .iter()
            .any(|patterns| matches(patterns, host, port))
    };
    (settings.devices.is_empty() || any(&settings.devices)) && !any(&settings.excluded_devices)
}

/// Whether the user has asked for the port in particular. A wildcard in --devices or --rail does not count.
pub(super) fn is_insisted_on(settings: &Settings, host: &str, port: &PortFacts) -> bool {
    let choices = settings
        .devices
        .iter()
        .chain(&settings.rails)
        .flat_map(|patterns| split(patterns));
    let mut by_name = choices.filter(|pattern| !parts(pattern).1.contains(['*', '?']));
    by_name.any(|pattern| matches(pattern, host, port))
        || settings
            .included_devices
            .iter()
            .any(|patterns| matches(patterns, host, port))
}

/// Patterns that name these ports and no others, as short as they can be. Each is a host's name and a port.
pub fn naming<'a>(
    run: &'a Run,
    wanted: impl IntoIterator<Item = (&'a str, &'a PortFacts)>,
) -> String {
    let mut hosts_by_port: BTreeMap<(&str, u32), BTreeSet<&str>> = BTreeMap::new();
    for (host, port) in wanted {
        hosts_by_port
            .entry((&port.device, port.port))
            .or_default()
            .insert(host);
    }
    let (mut other_devices, mut other_ports) = (BTreeSet::new(), BTreeSet::new());
    for host in &run.hosts {
        for port in host.facts.iter().flat_map(|facts| &facts.ports) {
            let key = (port.device.as_str(), port.port);
            if !hosts_by_port
                .get(&key)
                .is_some_and(|hosts| hosts.contains(host.name.as_str()))
            {
                other_devices.insert(key.0);
                other_ports.insert(key);
            }
        }
    }
    let mut patterns = Vec::new();
    for (&(device, number), hosts) in &hosts_by_port {
        if !other_devices.contains(device) {
            patterns.push(device.to_owned());
        } else if !other_ports.contains(&(device, number)) {
            patterns.push(format!("{device}:{number}"));
        } else {
            patterns.extend(
                split(&hosts::fold(hosts)).map(|hosts| format!("{hosts}/{device}:{number}")),
            );
        }
    }
    patterns.sort_by(|a, b| natord::compare(a, b));
    patterns.dedup();
    patterns.join(",")
}

impl Run {
    /// As `naming`, for ports of the plan.
    pub fn patterns_for(&self, ports: impl IntoIterator<Item = PortId>) -> String {
        let named = |port| Some((self.host_of(port).name.as_str(), self.facts(port)?));
        naming(self, ports.into_iter().filter_map(named))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_in_a_device_hold_ranges_or_single_characters() {
        let devices = ["mlx5_0", "mlx5_1", "mlx5_8", "mlx5_9", "mlx5_10", "mlx5_89"];
        for (pattern, expected) in [
            ("mlx5_[89]", "mlx5_8 mlx5_9"),
            ("mlx5_[8-10]", "mlx5_8 mlx5_9 mlx5_10"),
            ("mlx5_[0,10]:1", "mlx5_0 mlx5_10"),
            ("n[1-2]/mlx[45]_[0-1]", "mlx5_0 mlx5_1"),
            ("*_[9]:[12]", "mlx5_9"),
            ("mlx5_[8", ""),
        ] {
            let is_named = |device: &&str| matches_name(pattern, "n1", &format!("{device}:1"));
            let named: Vec<_> = devices.into_iter().filter(is_named).collect();
            assert_eq!(named.join(" "), expected, "{pattern}");
        }
    }

    #[test]
    fn a_pattern_takes_a_host_expression() {
        let port = PortFacts {
            device: "mlx5_0".to_owned(),
            port: 1,
            ..PortFacts::default()
        };
        for (patterns, host, expected) in [
            ("gpu[01-04,12]/mlx5_0", "GPU12", true),
            ("gpu[01-04,12]/mlx5_0", "gpu3", false),
            ("gpu[1-4]/mlx5_0", "gpu41", false),
            ("a/x,r[1-2]n[9-11]*/mlx5_0:1", "r2n10-ib", true),
            ("gpu[1-4]/mlx5_1", "gpu2", false),
            ("gpu[1-4/mlx5_0", "gpu2", false),
        ] {
            assert_eq!(
                matches(patterns, host, &port),
                expected,
                "{patterns} {host}"
            );
        }
    }
}
