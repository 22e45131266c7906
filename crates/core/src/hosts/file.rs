//! Host files, told apart by their content.

use super::{HostList, ansible, expression};
use crate::input::{self, InputError, quoted, slurm_value};
use std::net::{IpAddr, Ipv6Addr};
use std::path::Path;

const MOST_INCLUDED: usize = 256;

/// As `parse_file`, with the files that a slurm.conf includes.
pub fn read_file(path: &Path, group: Option<&str>) -> Result<Vec<String>, InputError> {
    let (mut text, mut paths, mut next) = (String::new(), vec![path.to_owned()], 0);
    while let Some(own) = paths.get(next).cloned() {
        let part = input::read(&own).map_err(|error| {
            if next == 0 { error } else { InputError::new(format!("it includes {error}")).in_file(path) }
        })?;
        next += 1;
        // Read by itself first, so that an error has this file's name and line.
        slurm_conf(&part, None).map_err(|error| error.in_file(&own))?;
        for (number, line) in input::lines(&part) {
            let Some(name) = included(line) else { continue };
            if paths.len() > MOST_INCLUDED {
                let message =
                    format!("more than {MOST_INCLUDED} files are included; does one include itself?");
                return Err(InputError::new(message).on_line(number).in_file(&own));
            }
            paths.push(own.parent().unwrap_or(&own).join(name));
        }
        text.extend([&part, "\n"]);
    }
    parse_file(&text, group).map_err(|error| error.in_file(path))
}

/// The file that a line of a slurm.conf includes.
fn included(line: &str) -> Option<&str> {
    let (word, name) = line.split_once(char::is_whitespace)?;
    word.eq_ignore_ascii_case("Include").then_some(name.trim())
}

/// The hosts of a plain, Open MPI or MPICH host file, an Ansible inventory or a slurm.conf.
/// `group` picks one group of an inventory, or one partition of a slurm.conf.
pub fn parse_file(text: &str, group: Option<&str>) -> Result<Vec<String>, InputError> {
    let list = if input::lines(text).any(|(_, line)| slurm_value(line, "NodeName").is_some()) {
        slurm_conf(text, group)?
    } else if ansible::is_inventory(text) {
        ansible::parse(text, group)?
    } else if let Some(group) = group {
        return Err(InputError::new(format!(
            "a plain host file has no groups, so none named {}",
            quoted(group)
        )));
    } else {
        plain(text)?
    };
    Some(list.into_names())
        .filter(|names| !names.is_empty())
        .ok_or_else(|| InputError::new("the file names no host"))
}

fn slurm_conf(text: &str, partition: Option<&str>) -> Result<HostList, InputError> {
    let (mut nodes, mut chosen, mut sets) = (HostList::default(), None, Vec::new());
    for (number, line) in input::joined_lines(text) {
        let value = |key| slurm_value(&line, key).filter(|value| !value.eq_ignore_ascii_case("DEFAULT"));
        if let Some(names) = value("NodeName") {
            nodes.add_expression(names).map_err(|error| error.on_line(number))?;
        }
        sets.extend(value("NodeSet").map(str::to_owned));
        if partition.is_some() && value("PartitionName") == partition {
            chosen = Some((number, value("Nodes").unwrap_or_default().to_owned()));
        }
    }
    match (partition, chosen) {
        (Some(name), None) => Err(InputError::new(format!("there is no partition named {}", quoted(name)))),
        (_, Some((number, names))) if !names.eq_ignore_ascii_case("ALL") => {
            let mut list = HostList::default();
            list.add_expression(&names).map_err(|error| error.on_line(number))?;
            match sets.iter().find(|set| list.contains(set)) {
                Some(set) => {
                    let message = format!(
                        "the NodeSet {} is not read; give the hosts that `sinfo` prints",
                        quoted(set)
                    );
                    Err(InputError::new(message).on_line(number))
                }
                None => Ok(list),
            }
        }
        _ => Ok(nodes),
    }
}

/// Drops MPICH's `:4` and `:ifhn=name` from a word.
pub fn without_suffix(word: &str) -> &str {
    let after_ranges = word.rfind(']').unwrap_or(0);
    match word[after_ranges..].split_once(':') {
        Some((before, suffix)) if word.parse::<Ipv6Addr>().is_err() => {
            let is_option = |part: &str| part.parse::<u32>().is_ok() || part.contains('=');
            if suffix.split(':').all(is_option) { &word[..after_ranges + before.len()] } else { word }
        }
        _ => word,
    }
}

/// The words of a line that are not settings such as `slots=4`, or `slots = 4`.
fn host_words(line: &str) -> Result<Vec<&str>, InputError> {
    let words: Vec<_> = expression::items(line)?.into_iter().map(without_suffix).collect();
    let settings = words.iter().position(|word| word.contains('='));
    let mut end =
        settings.map_or(words.len(), |at| at.saturating_sub(usize::from(words[at].starts_with('='))));
    // Some schedulers write a count after the name.
    if end == 2 && words[1].parse::<u32>().is_ok() {
        end = 1;
    }
    if end == 0 && settings.is_some() {
        return Err(InputError::new(format!("{} does not start with a host name", quoted(line))));
    }
    let is_address = |word: &&str| word.parse::<IpAddr>().is_ok();
    if end > 1 && is_address(&words[0]) && !words[1..end].iter().any(is_address) {
        return Err(InputError::new(format!(
            "{} may be one host or several; keep its address or its name",
            quoted(line)
        )));
    }
    Ok(words[..end].to_vec())
}

fn plain(text: &str) -> Result<HostList, InputError> {
    let (mut listed, mut excluded, mut previous) = (HostList::default(), HostList::default(), "");
    for (number, line) in input::lines(text) {
        if std::mem::replace(&mut previous, line) == line {
            continue;
        }
        let add = |word: &str| match word.strip_prefix('^') {
            // Open MPI's way to leave a host out.
            Some(name) => excluded.add_expression(name),
            None => listed.add_expression(word),
        };
        host_words(line)
            .and_then(|words| words.into_iter().try_for_each(add))
            .map_err(|error| error.on_line(number))?;
    }
    let mut list = HostList::default();
    listed.into_names().iter().filter(|name| !excluded.contains(name)).try_for_each(|name| list.add(name))?;
    Ok(list)
}
