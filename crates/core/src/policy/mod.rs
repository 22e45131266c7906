//! What a site requires of a run, beyond working links.

use crate::hosts;
use crate::input::{self, InputError};
use rdmatrix_proto::Probe;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// Rules for `rdmatrix run --policy` and `rdmatrix gate`. Every key is optional.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// Let `gate` judge a simulated run.
    pub allow_simulated: bool,
    /// Rules for write-bw.
    pub bandwidth: Bandwidth,
    /// Rules for read-bw.
    pub read_bandwidth: Bandwidth,
    /// Rules for send-bw.
    pub send_bandwidth: Bandwidth,
    pub latency: Latency,
    pub ports: Ports,
    pub counters: Counters,
    pub waivers: Vec<Waiver>,
}

#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Bandwidth {
    /// The least reading, in Gb/s.
    #[serde(deserialize_with = "positive")]
    pub min_gbps: Option<f64>,
    /// The least reading, as a share of the slower end's link rate.
    #[serde(deserialize_with = "share")]
    pub min_share_of_link: Option<f64>,
    /// The least reading, as a share of the median of like cells.
    #[serde(deserialize_with = "share")]
    pub min_share_of_median: Option<f64>,
    /// The greatest share by which a direction may fall short of the opposite one.
    #[serde(deserialize_with = "share")]
    pub max_asymmetry: Option<f64>,
    /// The least that the ports of each leaf, and of each half of a rail, get while all send, as a share of their link rate.
    #[serde(deserialize_with = "share")]
    pub min_loaded_share_of_link: Option<f64>,
}

/// Round trips, in microseconds.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Latency {
    /// The greatest median.
    #[serde(deserialize_with = "positive")]
    pub max_us: Option<f64>,
    /// The greatest 99th percentile. It needs the latency probe.
    #[serde(deserialize_with = "positive")]
    pub max_p99_us: Option<f64>,
}

/// What each tested port must be.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ports {
    /// The least number of active, tested ports on each host.
    pub per_host: Option<usize>,
    /// The least nominal link rate.
    #[serde(deserialize_with = "positive")]
    pub rate_gbps: Option<f64>,
    /// The RDMA MTU, in bytes.
    pub mtu: Option<u32>,
    /// The firmware releases that are allowed. `*` stands for any text.
    pub firmware: Vec<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Counters {
    /// Names of counters, as in sysfs.
    pub must_not_rise: Vec<String>,
}

/// Lets a known fault pass for a time.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    /// A host expression. A finding is waived if all its suspects are among these hosts. For a cable between
    /// switches, give the name of one of them.
    #[serde(deserialize_with = "host_expression")]
    #[schemars(with = "String")]
    pub hosts: Vec<String>,
    /// Only findings about this device or port, such as `mlx5_1` or `mlx5_1:1`.
    pub port: Option<String>,
    /// Only findings of this cause.
    pub cause: Option<String>,
    /// Why, for the report.
    #[serde(deserialize_with = "text")]
    pub reason: String,
    /// The last day on which it holds, in UTC, such as 2027-03-31.
    #[serde(deserialize_with = "date")]
    pub expires: String,
}

fn positive<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    let value = f64::deserialize(input)?;
    if value.is_finite() && value > 0.0 {
        Ok(Some(value))
    } else {
        Err(D::Error::custom("expected a number above 0"))
    }
}

fn share<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    let value = f64::deserialize(input)?;
    let wrong = || D::Error::custom("expected a share above 0 and up to 1, such as 0.8 for 80%");
    if value > 0.0 && value <= 1.0 {
        Ok(Some(value))
    } else {
        Err(wrong())
    }
}

fn host_expression<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let names = hosts::expand(&String::deserialize(input)?).map_err(D::Error::custom)?;
    if names.is_empty() {
        Err(D::Error::custom("a waiver names at least one host"))
    } else {
        Ok(names)
    }
}

fn text<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let text = crate::words::printable(String::deserialize(input)?.trim());
    if text.is_empty() {
        Err(D::Error::custom("a waiver gives its reason"))
    } else {
        Ok(text)
    }
}

fn date<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let date = match toml::Value::deserialize(input)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    let is_day = humantime::parse_rfc3339(&format!("{date}T00:00:00Z")).is_ok();
    if is_day {
        Ok(date)
    } else {
        Err(D::Error::custom("expected a date, such as 2027-03-31"))
    }
}

impl Policy {
    /// Whether a reading or a counter that met the other policy could break this one.
    pub fn asks_more_than(&self, other: &Self) -> bool {
        // Each rule as a number that grows with its strictness. One that is not set is the least.
        let rules = |policy: &Self| {
            let most = |limit: Option<f64>| limit.map(|limit| -limit);
            let of_table = |own: &Bandwidth| {
                [
                    own.min_gbps,
                    own.min_share_of_link,
                    own.min_share_of_median,
                    most(own.max_asymmetry),
                    own.min_loaded_share_of_link,
                ]
            };
            let tables = [
                &policy.bandwidth,
                &policy.read_bandwidth,
                &policy.send_bandwidth,
            ]
            .map(of_table);
            [
                tables.as_flattened(),
                &[most(policy.latency.max_us), most(policy.latency.max_p99_us)],
            ]
            .concat()
        };
        rules(self)
            .into_iter()
            .zip(rules(other))
            .any(|(own, other)| own > other)
            || self
                .counters
                .must_not_rise
                .iter()
                .any(|name| !other.counters.must_not_rise.contains(name))
    }

    pub fn parse(text: &str) -> Result<Self, InputError> {
        input::toml(text)
    }

    /// A probe's rules, and the name of their table.
    pub fn bandwidth_of(&self, probe: Probe) -> Option<(&'static str, &Bandwidth)> {
        match probe {
            Probe::WriteBw => Some(("bandwidth", &self.bandwidth)),
            Probe::ReadBw => Some(("read_bandwidth", &self.read_bandwidth)),
            Probe::SendBw => Some(("send_bandwidth", &self.send_bandwidth)),
            _ => None,
        }
    }
}

impl Waiver {
    /// `now` is in seconds since 1970.
    pub fn holds_at(&self, now: u64) -> bool {
        crate::words::timestamp(now)[..10] <= *self.expires
    }
}
