//! A row for each pair.

use super::readings::{Readings, is_value};
use super::table::Row;
use crate::hosts;
use crate::input::{InputError, quoted};

/// Each is a column's heading, or its number from 1.
#[derive(Default)]
pub struct Columns {
    pub source: Option<String>,
    pub destination: Option<String>,
    /// Instead of those two: an expression for both hosts, such as `n[1,3]`.
    pub pair: Option<String>,
    pub value: Option<String>,
    /// Only rows that have each of these texts in its column count.
    pub only: Vec<(String, String)>,
}

impl Columns {
    pub(super) fn are_chosen(&self) -> bool {
        [&self.source, &self.destination, &self.pair, &self.value]
            .iter()
            .any(|column| column.is_some())
            || !self.only.is_empty()
    }
}

fn find(first: &Row, column: &str) -> Result<usize, InputError> {
    let by_number = column
        .parse::<usize>()
        .ok()
        .filter(|number| (1..=first.fields.len()).contains(number));
    let by_heading = || {
        first
            .fields
            .iter()
            .position(|heading| heading.eq_ignore_ascii_case(column))
    };
    by_number
        .map(|number| number - 1)
        .or_else(by_heading)
        .ok_or_else(|| {
            let message = format!(
                "there is no column {}; give a heading, or a number from 1 to {}",
                quoted(column),
                first.fields.len()
            );
            InputError::new(message).on_line(first.line)
        })
}

fn value_column(first: &Row, columns: &Columns) -> Result<usize, InputError> {
    let usual_width = if columns.pair.is_some() { 2 } else { 3 };
    match (&columns.value, first.fields.len()) {
        (Some(column), _) => find(first, column),
        (None, width) if width == usual_width => Ok(width - 1),
        (None, width) => {
            let message = format!(
                "there are {width} columns, where a source, a destination and a value make 3. Choose them with \
                 --source, --destination and --value, such as --value {width}"
            );
            Err(InputError::new(message).on_line(first.line))
        }
    }
}

fn hosts_of(row: &Row, column: usize) -> Result<[String; 2], InputError> {
    let names = hosts::expand(&row.fields[column]).map_err(|error| error.on_line(row.line))?;
    names.try_into().map_err(|_| {
        InputError::new(format!("{} is not two hosts", quoted(&row.fields[column])))
            .on_line(row.line)
    })
}

/// The ranks of an MPI program print at once, so its heading may stand anywhere. It has no number, and no
/// host of another row.
fn heading(rows: &[Row]) -> Option<&Row> {
    let words = rows.iter().find(|row| !row.fields.iter().any(is_value))?;
    let is_known = |field: &str| {
        words
            .fields
            .iter()
            .any(|word| word.eq_ignore_ascii_case(field))
    };
    let mut others = rows.iter().filter(|row| row.fields != words.fields);
    others
        .all(|row| !row.fields.iter().any(is_known))
        .then_some(words)
}

pub(super) fn read(rows: &[Row], columns: &Columns, into: &mut Readings) -> Result<(), InputError> {
    let first = heading(rows).unwrap_or(&rows[0]);
    let value = value_column(first, columns)?;
    let source = find(first, columns.source.as_deref().unwrap_or("1"))?;
    let destination = find(first, columns.destination.as_deref().unwrap_or("2"))?;
    let pair = columns
        .pair
        .as_deref()
        .map(|column| find(first, column))
        .transpose()?;
    let only: Vec<_> = columns
        .only
        .iter()
        .map(|(column, text)| Ok((find(first, column)?, text)))
        .collect::<Result<_, InputError>>()?;
    let has_heading = !is_value(&first.fields[value]);
    for row in rows
        .iter()
        .filter(|row| !has_heading || row.fields != first.fields)
    {
        if !only
            .iter()
            .all(|(column, text)| row.fields[*column].eq_ignore_ascii_case(text))
        {
            continue;
        }
        let [from, to] = match pair {
            Some(column) => hosts_of(row, column)?,
            None => [source, destination].map(|column| row.fields[column].to_owned()),
        };
        into.add(&from, &to, &row.fields[value], row.line)?;
    }
    Ok(())
}
