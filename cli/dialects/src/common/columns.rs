//! Cells of a listing, measured as a terminal shows them.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Which side of its cell text keeps to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    /// Blanks follow it.
    Left,
    /// Blanks come before it.
    Right,
}

/// Appends `text` and the blanks that bring it to `width`. Longer text is kept whole.
pub fn pad(line: &mut String, text: &str, width: usize, align: Align) {
    let shown = if text.is_ascii() { text.len() } else { text.width() };
    let blanks = std::iter::repeat_n(' ', width.saturating_sub(shown));
    match align {
        Align::Left => {
            line.push_str(text);
            line.extend(blanks);
        }
        Align::Right => {
            line.extend(blanks);
            line.push_str(text);
        }
    }
}

/// The same, but longer text is cut to `width`, between characters.
pub fn fit(line: &mut String, text: &str, width: usize, align: Align) {
    let mut taken = 0;
    let past_the_end = text.char_indices().find(|&(_, character)| {
        taken += character.width().unwrap_or(0);
        taken > width
    });
    pad(line, &text[..past_the_end.map_or(text.len(), |(at, _)| at)], width, align);
}
