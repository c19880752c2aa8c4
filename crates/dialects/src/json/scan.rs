//! The one pass over the bytes.

use smallvec::SmallVec;

use super::{Json, Kind, Node, Span, Token, string};

/// The deepest nesting of lists and objects.
pub const MAX_DEPTH: u8 = 128;
/// The most keys and values in a body. The largest embeddings call has 300,000.
pub const MAX_VALUES: usize = 2_000_000;
/// Keeps every offset and normalised length within 32 bits. The gateway's own limit on bodies is lower.
const MAX_BYTES: usize = 256 << 20;
/// Up to this many keys, comparing every pair is quicker than sorting.
const FEW_KEYS: usize = 16;
/// Agents' requests have about one key or value in this many bytes.
const USUAL_BYTES_PER_TOKEN: usize = 24;
const MOST_TOKENS_RESERVED: usize = 16_384;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("the body is not valid JSON: expected {expected} at byte {offset}")]
    Syntax { expected: &'static str, offset: usize },
    #[error("`{path}` is given twice")]
    Duplicate { path: String },
    #[error("the body is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("the body has more than {MAX_VALUES} keys and values, or more than {MAX_BYTES} bytes")]
    TooLarge,
}

impl<'a> Json<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, Fault> {
        if body.len() > MAX_BYTES {
            return Err(Fault::TooLarge);
        }
        let text = simdutf8::compat::from_utf8(body)
            .map_err(|error| Fault::Syntax { expected: "UTF-8", offset: error.valid_up_to() })?;
        let tokens = Vec::with_capacity((32 + body.len() / USUAL_BYTES_PER_TOKEN).min(MOST_TOKENS_RESERVED));
        let mut scanner = Scanner { json: Json { text, tokens }, at: 0 };
        scanner.value(0).map_err(|fault| *fault)?;
        match scanner.peek() {
            None => Ok(scanner.json),
            Some(_) => Err(*scanner.expected("the end")),
        }
    }
}

struct Scanner<'a> {
    json: Json<'a>,
    at: usize,
}

/// Boxed, so that success is returned in a register.
type Scanned = Result<(), Box<Fault>>;

impl Scanner<'_> {
    #[inline(always)]
    fn value(&mut self, depth: u8) -> Scanned {
        match self.peek() {
            Some(b'"') => self.string(depth),
            Some(b'{') => self.container(Kind::Object, b'}', depth),
            Some(b'[') => self.container(Kind::List, b']', depth),
            Some(b't') => self.word("true", Kind::True, depth),
            Some(b'f') => self.word("false", Kind::False, depth),
            Some(b'n') => self.word("null", Kind::Null, depth),
            _ => self.number(depth),
        }
    }

    fn container(&mut self, kind: Kind, closer: u8, depth: u8) -> Scanned {
        if depth == MAX_DEPTH {
            return Err(Fault::TooDeep.into());
        }
        let index = self.json.tokens.len();
        self.push(kind, self.at + 1, depth);
        // Keys of different lengths and last letters differ, which settles most objects without comparing any.
        let (mut keys_seen, mut keys_may_repeat) = (0u64, false);
        let mut more = !self.take(closer);
        while more {
            if self.json.tokens.len() >= MAX_VALUES {
                return Err(Fault::TooLarge.into());
            }
            if self.json.tokens.capacity() - self.json.tokens.len() < 2 {
                self.make_room();
            }
            if kind == Kind::Object {
                let mark = self.key(depth + 1)?;
                keys_may_repeat |= keys_seen & mark != 0;
                keys_seen |= mark;
            }
            self.value(depth + 1)?;
            more = self.take(b',');
            if !more && !self.take(closer) {
                return Err(self.expected("a comma or a closing bracket"));
            }
        }
        self.json.tokens[index].extent = self.json.tokens.len() as u32;
        self.json.tokens[index].span.end = self.at as u32;
        if keys_may_repeat && let Some(key) = repeated_key(Node { json: &self.json, index: index as u32 }) {
            return Err(Fault::Duplicate { path: key.path() }.into());
        }
        Ok(())
    }

    /// Reserves for the rest of the body at the rate so far. Doubling would leave as much again behind as garbage.
    #[cold]
    fn make_room(&mut self) {
        let (count, rest) = (self.json.tokens.len(), self.json.text.len() - self.at);
        let expected = count.saturating_mul(rest) / self.at;
        self.json.tokens.reserve((expected + expected / 8).min(MAX_VALUES - count) + 2);
    }

    /// Reads a key and its colon, and returns bits that any equal key shares.
    #[inline(always)]
    fn key(&mut self, depth: u8) -> Result<u64, Box<Fault>> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a key"));
        }
        self.string(depth)?;
        let token = self.json.tokens[self.json.tokens.len() - 1];
        let last_letter = u32::from(self.json.text.as_bytes()[self.at - 2]);
        if !self.take(b':') {
            return Err(self.expected("a colon"));
        }
        Ok(if token.escaped { u64::MAX } else { 1 << ((token.extent % 64 * 7 + last_letter) % 64) })
    }

    #[inline(always)]
    fn string(&mut self, depth: u8) -> Scanned {
        let found = string::scan(self.json.text, self.at + 1).map_err(|offset| {
            Box::new(Fault::Syntax { expected: "text, a valid escape or a closing quote", offset })
        })?;
        let span = Span { start: self.at as u32, end: found.end as u32 };
        let (extent, escaped, ascii) = (found.text_bytes as u32, found.escaped, found.ascii);
        self.json.tokens.push(Token { span, extent, kind: Kind::String, depth, escaped, ascii });
        self.at = found.end;
        Ok(())
    }

    fn word(&mut self, word: &'static str, kind: Kind, depth: u8) -> Scanned {
        if !self.json.text.as_bytes()[self.at..].starts_with(word.as_bytes()) {
            return Err(self.expected(word));
        }
        self.push(kind, self.at + word.len(), depth);
        Ok(())
    }

    fn number(&mut self, depth: u8) -> Scanned {
        let end = number_end(self.json.text.as_bytes(), self.at).ok_or_else(|| self.expected("a value"))?;
        self.push(Kind::Number, end, depth);
        Ok(())
    }

    /// Until a container is closed, it extends over all that follows.
    fn push(&mut self, kind: Kind, end: usize, depth: u8) {
        let span = Span { start: self.at as u32, end: end as u32 };
        self.json.tokens.push(Token { span, extent: u32::MAX, kind, depth, escaped: false, ascii: true });
        self.at = end;
    }

    /// The next byte that is not white space.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.json.text.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        if found {
            self.at += 1;
        }
        found
    }

    #[cold]
    fn expected(&self, expected: &'static str) -> Box<Fault> {
        Box::new(Fault::Syntax { expected, offset: self.at })
    }
}

fn number_end(bytes: &[u8], start: usize) -> Option<usize> {
    let is = |at: usize, any_of: &[u8]| bytes.get(at).is_some_and(|byte| any_of.contains(byte));
    let digits = |at: usize| {
        let count = bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(at + count)
    };
    let mut at = start + usize::from(is(start, b"-"));
    at = if is(at, b"0") { at + 1 } else { digits(at)? };
    if is(at, b".") {
        at = digits(at + 1)?;
    }
    if is(at, b"eE") {
        at = digits(at + 1 + usize::from(is(at + 1, b"+-")))?;
    }
    Some(at)
}

fn repeated_key(object: Node<'_>) -> Option<Node<'_>> {
    let mut keys: SmallVec<[_; FEW_KEYS]> = object.members().map(|(key, _)| (key.as_str(), key)).collect();
    if keys.len() <= FEW_KEYS {
        let repeats = |place: &usize| keys[..*place].iter().any(|(earlier, _)| *earlier == keys[*place].0);
        return (1..keys.len()).find(repeats).map(|place| keys[place].1);
    }
    keys.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    keys.windows(2).find(|pair| pair[0].0 == pair[1].0).map(|pair| pair[1].1)
}
