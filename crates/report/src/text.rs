//! The commands inside a finding's words.

#[derive(Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Words(&'a str),
    Command(&'a str),
}

/// A command stands between backticks. Options to give stand at the end, after "give".
pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let (mut rest, options) = match text.find(" give --") {
        Some(at) => text.split_at(at + " give ".len()),
        None => (text, ""),
    };
    // A sentence that only mentions an option ends with a full stop.
    let is_whole = !options.is_empty() && !options.ends_with('.');
    if !is_whole {
        rest = text;
    }
    let mut pieces = Vec::new();
    while let Some((before, after)) = rest.split_once('`')
        && let Some((command, after)) = after.split_once('`')
        && !command.trim().is_empty()
    {
        pieces.extend([Piece::Words(before), Piece::Command(command)]);
        rest = after;
    }
    pieces.push(Piece::Words(rest));
    pieces.extend(is_whole.then_some(Piece::Command(options)));
    pieces
}

#[cfg(test)]
mod tests {
    use super::Piece::{Command, Words};
    use super::*;

    #[test]
    fn commands_are_told_from_words() {
        assert_eq!(
            pieces("Run `lspci`, or give --rail 'a,b'"),
            [
                Words("Run "),
                Command("lspci"),
                Words(", or give "),
                Command("--rail 'a,b'")
            ]
        );
        for plain in [
            "a lone ` stays",
            "Or give --sample, and run again.",
            "`` is nothing",
        ] {
            assert_eq!(pieces(plain), [Words(plain)]);
        }
    }
}
