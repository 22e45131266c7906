//! The rows of a CSV file.

use crate::input::InputError;
use crate::rails::most_common;

pub(super) struct Row {
    pub line: usize,
    pub fields: csv::StringRecord,
}

/// At least one row, all of one width. Narrower lines before the first are a launcher's messages, and are dropped.
pub(super) fn rows(text: &str, delimiter: u8) -> Result<Vec<Row>, InputError> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All);
    let (mut rows, mut line, mut counted) = (Vec::new(), 1, 0);
    for record in builder.from_reader(text.as_bytes()).into_records() {
        let fields = record.map_err(InputError::new)?;
        // The reader's position is that of the empty lines before the record.
        let rest = &text[fields
            .position()
            .map_or(counted, |place| place.byte() as usize)..];
        let start = text.len() - rest.trim_start_matches('\n').len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        if fields.iter().any(|field| !field.is_empty()) && !fields[0].starts_with('#') {
            rows.push(Row { line, fields });
        }
    }
    let Some((width, _)) = most_common(rows.iter().map(|row| row.fields.len())) else {
        return Err(InputError::new("the file is empty").on_line(1));
    };
    if width < 2 {
        let message = "no columns were found. If they are not parted by commas, give --delimiter";
        return Err(InputError::new(message).on_line(rows[0].line));
    }
    let messages = rows
        .iter()
        .take_while(|row| row.fields.len() < width)
        .count();
    rows.drain(..messages);
    match rows.iter().find(|row| row.fields.len() != width) {
        Some(row) => {
            let message = format!(
                "this row has {} fields, and most have {width}",
                row.fields.len()
            );
            Err(InputError::new(message).on_line(row.line))
        }
        None => Ok(rows),
    }
}
