//! Ansible inventories in INI form.

use super::{HostList, expression, file::without_suffix};
use crate::input::{self, InputError, quoted, suggestion};
use rustc_hash::{FxHashMap, FxHashSet};

fn section(line: &str) -> Option<&str> {
    line.strip_prefix('[')?.strip_suffix(']').filter(|name| !name.contains(['[', ']'])).map(str::trim)
}

pub fn is_inventory(text: &str) -> bool {
    let has_range = |line: &str| line.split(['[', ']']).skip(1).step_by(2).any(|inside| inside.contains(':'));
    input::lines(text).any(|(_, line)| section(line).is_some() || has_range(line) || line.starts_with(';'))
}

/// Such as `01:08`, `1:9:2` or `a:f`.
fn range(inside: &str) -> Result<Vec<String>, InputError> {
    let parts: Vec<_> = inside.split(':').collect();
    let (first, last, step) = match parts[..] {
        [first, last] => (first, last, Some(1)),
        [first, last, step] => (first, last, step.parse().ok().filter(|step| *step > 0)),
        _ => return expression::slurm_range(inside),
    };
    let step = step.ok_or_else(|| InputError::new("the step of a range is a number above 0"))?;
    let mut values = Vec::new();
    match (first.as_bytes(), last.as_bytes()) {
        (&[low], &[high]) if low.is_ascii_alphabetic() && high.is_ascii_alphabetic() && low <= high => {
            values.extend((low..=high).step_by(step).map(|letter| char::from(letter).to_string()));
        }
        _ => expression::numbers(if first.is_empty() { "0" } else { first }, last, step, &mut values)?,
    }
    Ok(values)
}

pub fn parse(text: &str, group: Option<&str>) -> Result<HostList, InputError> {
    let mut members = Vec::new();
    let mut children: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
    let (mut name, mut kind) = ("ungrouped", "");
    for (number, line) in input::lines(text).filter(|(_, line)| !line.starts_with(';')) {
        let word = line.split_whitespace().next().unwrap_or_default();
        if let Some(heading) = section(line) {
            (name, kind) = heading.split_once(':').unwrap_or((heading, ""));
            children.entry(name).or_default();
            if !["", "children", "vars"].iter().any(|known| kind.eq_ignore_ascii_case(known)) {
                return Err(
                    InputError::new(format!("{} is no kind of section", quoted(kind))).on_line(number)
                );
            }
        } else if kind.eq_ignore_ascii_case("children") {
            children.entry(name).or_default().push(word);
        } else if kind.is_empty() {
            members.push((name, number, without_suffix(word)));
        }
    }

    let mut wanted = FxHashSet::default();
    let mut pending = Vec::from_iter(group.filter(|group| *group != "all"));
    if let Some(unknown) =
        pending.first().filter(|group| !children.contains_key(*group) && **group != "ungrouped")
    {
        let hint = suggestion(unknown, children.keys().copied());
        return Err(InputError::new(format!("there is no group named {}{hint}", quoted(unknown))));
    }
    while let Some(group) = pending.pop() {
        if wanted.insert(group) {
            pending.extend(children.get(group).into_iter().flatten());
        }
    }
    let mut list = HostList::default();
    for (_, number, pattern) in
        members.iter().filter(|(group, ..)| wanted.is_empty() || wanted.contains(group))
    {
        expression::expand(pattern, range, &mut list).map_err(|error| error.on_line(*number))?;
    }
    Ok(list)
}
