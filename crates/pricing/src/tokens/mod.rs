//! Local token counting. A conversation resends its earlier turns, so the counts of long pieces are remembered.

mod words;

use std::{
    borrow::Cow,
    hash::{BuildHasher, RandomState},
    mem,
    sync::OnceLock,
};

use foldhash::HashMap;
use parking_lot::Mutex;

use self::words::WordCounts;

/// A shorter piece is counted about as quickly as it is looked up.
const SHORTEST_REMEMBERED_BYTES: usize = 128;
/// Two generations of this many counts take about 2 MB.
const GENERATION_ENTRIES: usize = 50_000;

/// A published vocabulary. Each is loaded by the first count that needs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tokenizer {
    Cl100k,
    O200k,
}

impl Tokenizer {
    fn vocabulary(self) -> &'static bpe_openai::Tokenizer {
        match self {
            Self::Cl100k => bpe_openai::cl100k_base(),
            Self::O200k => bpe_openai::o200k_base(),
        }
    }

    fn count(self, text: &str) -> u64 {
        self.vocabulary().count(text) as u64
    }
}

/// Counts tokens in time linear in the text. It keeps hashes, never the text itself.
#[derive(Debug, Default)]
pub struct TokenCounter {
    /// Keyed at random, so that a caller cannot craft a long piece that takes the count of a short one.
    hasher: RandomState,
    remembered: Mutex<Generations>,
    /// One for each tokenizer.
    words: [OnceLock<WordCounts>; 2],
}

impl TokenCounter {
    /// Counts the text that `read` makes of a piece as it is `written`. A remembered piece is not read.
    pub fn count<'a>(&self, tokenizer: Tokenizer, written: &'a [u8], read: fn(&'a [u8]) -> Cow<'a, str>) -> u64 {
        let count = || self.words[tokenizer as usize].get_or_init(|| WordCounts::new(tokenizer)).count(&read(written));
        if written.len() < SHORTEST_REMEMBERED_BYTES {
            return count();
        }
        let hash = self.hasher.hash_one((tokenizer, written));
        let remembered = self.remembered.lock().get(hash);
        let tokens = remembered.unwrap_or_else(count);
        self.remembered.lock().insert(hash, tokens);
        tokens
    }
}

/// When the young generation fills, the old one is dropped, and with it whatever was not used since.
#[derive(Debug, Default)]
struct Generations {
    young: HashMap<u64, u64>,
    old: HashMap<u64, u64>,
}

impl Generations {
    fn get(&self, hash: u64) -> Option<u64> {
        self.young.get(&hash).or_else(|| self.old.get(&hash)).copied()
    }

    fn insert(&mut self, hash: u64, tokens: u64) {
        if self.young.len() >= GENERATION_ENTRIES {
            self.old = mem::take(&mut self.young);
        }
        self.young.insert(hash, tokens);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_piece_is_remembered_for_each_tokenizer_apart() {
        let (counter, piece) = (TokenCounter::default(), "नमस्ते दुनिया ".repeat(20));
        for tokenizer in [Tokenizer::O200k, Tokenizer::Cl100k, Tokenizer::O200k] {
            assert_eq!(counter.count(tokenizer, piece.as_bytes(), String::from_utf8_lossy), tokenizer.count(&piece));
        }
        assert_ne!(Tokenizer::O200k.count(&piece), Tokenizer::Cl100k.count(&piece));
        assert_eq!(counter.remembered.lock().young.len(), 2);
    }

    #[test]
    fn only_counts_in_use_are_kept() {
        let mut generations = Generations::default();
        for hash in 1..=5 * GENERATION_ENTRIES as u64 {
            generations.insert(hash, hash);
            generations.insert(0, generations.get(0).unwrap_or(hash));
        }
        assert_eq!((generations.get(0), generations.get(1)), (Some(1), None));
        assert!(generations.young.len() + generations.old.len() <= 2 * GENERATION_ENTRIES);
    }
}
