//! JSON strings. Most of a request is plain ASCII in long strings, so that is passed over many bytes at a time.

use std::{
    borrow::Cow,
    sync::atomic::{AtomicU8, Ordering::Relaxed},
};

use unicode_normalization::char::decompose_compatible;
use wide::{bytemuck::cast, i8x16};

const LANES: usize = 16;
const BLOCK_BYTES: usize = 64;

pub(super) struct Scanned {
    /// The offset after the closing quote.
    pub end: usize,
    pub text_bytes: usize,
    pub escaped: bool,
    pub ascii: bool,
}

/// Reads the string whose text begins at `start`. The error is the offset of the fault.
#[inline(always)]
pub(super) fn scan(text: &str, start: usize) -> Result<Scanned, usize> {
    let rest = &text.as_bytes()[start..];
    let length = rest.first_chunk().map_or(0, |first| stops_in(first).trailing_zeros() as usize);
    if length < LANES && rest.get(length) == Some(&b'"') {
        return Ok(Scanned { end: start + length + 1, text_bytes: length, escaped: false, ascii: true });
    }
    scan_blocks(text, start)
}

fn scan_blocks(text: &str, start: usize) -> Result<Scanned, usize> {
    let bytes = text.as_bytes();
    let (mut escaped, mut ascii) = (false, true);
    // What the characters that are not plain take as they are written, and as text.
    let (mut written_bytes, mut read_bytes) = (0, 0);
    let mut block = start;
    loop {
        let (mut stops, mut next_block) = (stops_in_block(&bytes[block..]), block + BLOCK_BYTES);
        while stops != 0 {
            let at = block + stops.trailing_zeros() as usize;
            let (length, written) = match &bytes[at..] {
                [b'\\', letter, ..] if ESCAPED[usize::from(*letter)] != 0 => {
                    escaped = true;
                    (1, 2)
                }
                [b'"', ..] => {
                    let text_bytes = at - start - written_bytes + read_bytes;
                    return Ok(Scanned { end: at + 1, text_bytes, escaped, ascii });
                }
                escape @ [b'\\', ..] => {
                    escaped = true;
                    unicode_escape(escape).map(|(character, written)| (longest_form(character), written)).ok_or(at)?
                }
                [0x80..=0xff, ..] => {
                    ascii = false;
                    text[at..]
                        .chars()
                        .next()
                        .map(|character| (longest_form(character), character.len_utf8()))
                        .ok_or(at)?
                }
                _ => return Err(at),
            };
            (written_bytes, read_bytes) = (written_bytes + written, read_bytes + length);
            stops &= u64::MAX.unbounded_shl((at + written - block) as u32);
            next_block = next_block.max(at + written);
        }
        block = next_block;
    }
}

/// A bit for each quote, backslash, control character or byte outside ASCII.
#[inline(always)]
fn stops_in(bytes: &[u8; LANES]) -> u32 {
    let (lanes, each) = (cast::<_, i8x16>(*bytes), |byte: u8| i8x16::splat(byte.cast_signed()));
    // As signed numbers, the bytes outside ASCII are below the space too.
    (lanes.simd_lt(each(b' ')) | lanes.simd_eq(each(b'"')) | lanes.simd_eq(each(b'\\'))).to_bitmask()
}

/// The same for the first block of `bytes`, whose end counts as a control character.
#[inline(always)]
fn stops_in_block(bytes: &[u8]) -> u64 {
    let stops = |block: &[u8; BLOCK_BYTES]| {
        block.as_chunks().0.iter().rfold(0, |later, part| later << LANES | u64::from(stops_in(part)))
    };
    bytes.first_chunk().map(stops).unwrap_or_else(|| {
        let mut padded = [0; BLOCK_BYTES];
        padded[..bytes.len()].copy_from_slice(bytes);
        stops(&padded)
    })
}

/// Some tokenizers normalise first, which turns one character into as many as eighteen.
#[inline(always)]
fn longest_form(character: char) -> usize {
    /// For the Basic Multilingual Plane. Zero until the character is first seen.
    static KNOWN: [AtomicU8; 1 << 16] = [const { AtomicU8::new(0) }; _];
    let known = KNOWN.get(character as usize);
    known.map(|length| length.load(Relaxed).into()).filter(|length| *length > 0).unwrap_or_else(|| {
        let length = normalised_length(character).max(character.len_utf8());
        known.inspect(|known| known.store(length as u8, Relaxed));
        length
    })
}

#[cold]
fn normalised_length(character: char) -> usize {
    let mut length = 0;
    decompose_compatible(character, |part| length += part.len_utf8());
    length
}

/// What each byte stands for after a backslash, or zero.
static ESCAPED: [u8; 256] = {
    let (mut table, letters, meanings) = ([0; _], br#""\/bfnrt"#, b"\"\\/\x08\x0c\n\r\t");
    let mut place = 0;
    while place < letters.len() {
        table[letters[place] as usize] = meanings[place];
        place += 1;
    }
    table
};

/// The character of the escape that `bytes` begin with, and the escape's length.
#[inline(always)]
fn escape(bytes: &[u8]) -> Option<(char, usize)> {
    match ESCAPED[usize::from(*bytes.get(1)?)] {
        0 => unicode_escape(bytes),
        byte => Some((byte.into(), 2)),
    }
}

/// Half a surrogate pair, which JavaScript clients send when they cut a string, reads as the replacement character.
fn unicode_escape(bytes: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16))
    };
    let character = char::decode_utf16([unit(0)?].into_iter().chain(std::iter::once(6).filter_map(unit))).next()?;
    let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
    Some((character, 6 * character.len_utf16()))
}

/// The text of a string that has been scanned, given without its quotes.
pub(crate) fn unescape(mut written: &str) -> Cow<'_, str> {
    let mut text = String::new();
    while let Some(at) = memchr::memchr(b'\\', written.as_bytes())
        && let Some((character, length)) = escape(&written.as_bytes()[at..])
    {
        text.reserve(written.len());
        text.push_str(&written[..at]);
        text.push(character);
        written = &written[at + length..];
    }
    if text.is_empty() { Cow::Borrowed(written) } else { Cow::Owned(text + written) }
}
