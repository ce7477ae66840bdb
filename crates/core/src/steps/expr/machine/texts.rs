//! Functions of text. Positions and lengths count Unicode code points.

use std::borrow::Cow;
use std::ops::Range;

use super::lanes::{present, text_at, written};
use crate::error::Result;
use crate::frame::{Column, Texts};
use crate::limits;

/// A position or a count: the nearest integer, small enough that sums of a few cannot overflow.
pub fn whole(number: f64) -> Option<i64> {
    const FAR: i64 = 1 << 60;
    let number = present(number)?;
    let truncated = number as i64;
    Some(if truncated as f64 == number { truncated } else { number.round_ties_even() as i64 }.clamp(-FAR, FAR))
}

pub fn length(text: &str) -> i64 {
    (if text.is_ascii() { text.len() } else { text.chars().count() }) as i64
}

/// The first `count` characters, or if it is negative, all but so many last ones.
pub fn left(text: &str, count: i64) -> &str {
    cut(text, |length| 0..if count < 0 { length + count } else { count })
}

/// The last `count` characters, or if it is negative, all but so many first ones.
pub fn right(text: &str, count: i64) -> &str {
    cut(text, |length| (if count < 0 { -count } else { length - count })..length)
}

/// The characters from `position` on, where 1 is the first and −1 the last. A negative `count`
/// takes those before it.
pub fn substring(text: &str, position: i64, count: Option<i64>) -> &str {
    cut(text, |length| {
        let start = if position < 0 { length + position } else { position - 1 };
        let end = count.map_or(length.max(start), |count| start + count);
        start.min(end)..start.max(end)
    })
}

/// The characters of `text` that lie in the range which `span` gives for its length.
#[inline]
fn cut(text: &str, span: impl FnOnce(i64) -> Range<i64>) -> &str {
    let length = length(text);
    let Range { start, end } = span(length);
    let byte = |position: i64| match position.clamp(0, length) as usize {
        position if length as usize == text.len() => position,
        position => text.char_indices().nth(position).map_or(text.len(), |(byte, _)| byte),
    };
    &text[byte(start)..byte(end.max(start))]
}

/// The part at `position` between the `separator`s, where 1 is the first and −1 the last. With no
/// separator, each character is a part.
pub fn split_part<'t>(text: &'t str, separator: &str, position: i64) -> &'t str {
    fn pick(mut sizes: impl Iterator<Item = usize> + Clone, gap: usize, position: i64) -> Option<Range<usize>> {
        let place = if position < 0 { sizes.clone().count() as i64 + position } else { position - 1 };
        let start: usize = sizes.by_ref().take(place.try_into().ok()?).map(|size| size + gap).sum();
        Some(start..start + sizes.next()?)
    }
    match *separator.as_bytes() {
        [] => substring(text, position, Some(1)),
        // In short text, a plain loop is over before a search has begun.
        [only] => {
            let parts = text.as_bytes().split(|&byte| byte == only);
            pick(parts.map(<[u8]>::len), 1, position).map_or("", |part| &text[part])
        }
        _ => pick(text.split(separator).map(str::len), separator.len(), position).map_or("", |part| &text[part]),
    }
}

pub fn concatenate(left: &Column<'_>, right: &Column<'_>, rows: usize) -> Result<Column<'static>> {
    let left = text_at(left);
    let right = text_at(right);
    let pairs = || (0..rows).map(|row| left(row).zip(right(row)));
    for (row, pair) in pairs().enumerate() {
        let bytes = pair.map_or(0, |(left, right)| left.len() + right.len());
        limits::BUILT_TEXT_BYTES.check(bytes).map_err(|error| error.at_row(row).remedy("Shorten it with left()"))?;
    }
    Ok(written(pairs(), |(left, right), text| text.extend([left, right])))
}

/// The first operand, with the third wherever it has the second. An empty second changes nothing.
pub fn replace(operands: &[&Column<'_>], rows: usize) -> Result<Column<'static>> {
    let [text, old, new] = [0, 1, 2].map(|place| text_at(operands[place]));
    let cells = || (0..rows).map(|row| Some((text(row)?, old(row)?, new(row)?)));
    for (row, cell) in cells().enumerate() {
        let grows = cell.filter(|(_, old, new)| !old.is_empty() && new.len() > old.len());
        let bytes =
            grows.map_or(0, |(text, old, new)| text.len() + text.matches(old).count() * (new.len() - old.len()));
        limits::BUILT_TEXT_BYTES.check(bytes).map_err(|error| error.at_row(row).remedy("Shorten it with left()"))?;
    }
    Ok(written(cells(), |(text, old, new), replaced| match old {
        "" => replaced.push_str(text),
        _ => replaced.push_str(&text.replace(old, new)),
    }))
}

/// `texts` in small letters. Each character becomes one other, whatever is beside it.
pub fn lower(texts: &Texts) -> Column<'static> {
    recase(texts, str::make_ascii_lowercase, |char| char.to_lowercase().next().unwrap_or(char))
}

/// `texts` in capitals. Each character becomes one other, so `ß` is `ẞ` and not `SS`.
pub fn upper(texts: &Texts) -> Column<'static> {
    recase(texts, str::make_ascii_uppercase, |char| {
        let mut capitals = char.to_uppercase();
        let shifted = |by| char::from_u32(u32::from(char) + by);
        let capital = match char {
            _ if capitals.len() == 1 => capitals.next(),
            'ß' => Some('ẞ'),
            // Greek letters with an iota below.
            'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => shifted(8),
            'ᾳ' | 'ῃ' | 'ῳ' => shifted(9),
            _ => None,
        };
        capital.unwrap_or(char)
    })
}

fn recase(texts: &Texts, ascii: fn(&mut str), any: impl Fn(char) -> char) -> Column<'static> {
    match texts.with_ascii(ascii) {
        Some(recased) => Column::Texts(Cow::Owned(recased)),
        None => written(texts.iter(), |text, into| into.extend(text.chars().map(&any))),
    }
}
