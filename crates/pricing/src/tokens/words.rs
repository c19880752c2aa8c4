//! Counts text a word at a time, and remembers each word's count. Most words recur, and the tokenizer takes fifty times
//! as long over one as a look-up does.

use std::{
    hash::{BuildHasher, Hasher, RandomState},
    iter,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use super::Tokenizer;

/// They take 4 MB.
const SLOTS: usize = 1 << 19;
/// A slot is a word's tag, with its count in these bits.
const COUNT_BITS: u64 = 0xff;

#[derive(Debug)]
pub(super) struct WordCounts {
    tokenizer: Tokenizer,
    hasher: RandomState,
    placer: foldhash::quality::RandomState,
    /// A word has one place, and takes it from whichever was there.
    slots: Box<[AtomicU64]>,
}

impl WordCounts {
    pub fn new(tokenizer: Tokenizer) -> Self {
        let slots = iter::repeat_with(AtomicU64::default).take(SLOTS).collect();
        Self { tokenizer, hasher: RandomState::new(), placer: Default::default(), slots }
    }

    pub fn count(&self, text: &str) -> u64 {
        words(text).map(|word| self.count_word(word)).sum()
    }

    fn count_word(&self, word: &str) -> u64 {
        let tag = self.tag_of(word.as_bytes());
        let slot = &self.slots[self.placer.hash_one(tag) as usize % SLOTS];
        let remembered = slot.load(Relaxed);
        // An empty slot has the tag of seven zero bytes, and no count.
        if remembered & !COUNT_BITS == tag && remembered != 0 {
            return remembered & COUNT_BITS;
        }
        let tokens = self.tokenizer.count(word);
        if tokens <= COUNT_BITS {
            slot.store(tag | tokens, Relaxed);
        }
        tokens
    }

    /// A caller must not be able to craft a word that takes the count of another. So a short word is its own tag,
    /// after bytes that UTF-8 never has, and a longer one gets a keyed hash.
    fn tag_of(&self, word: &[u8]) -> u64 {
        let tag = if word.len() < size_of::<u64>() {
            word.iter().fold(u64::MAX, |tag, byte| tag << 8 | u64::from(*byte))
        } else {
            let mut hasher = self.hasher.build_hasher();
            hasher.write(word);
            hasher.finish()
        };
        tag << COUNT_BITS.count_ones()
    }
}

/// Cuts the text only where both vocabularies start a new token whatever surrounds the cut, so that the counts of the
/// parts add up to that of the whole: after an ASCII letter or digit that no word goes on from, and before the space
/// that leads a word.
fn words(mut text: &str) -> impl Iterator<Item = &str> {
    iter::from_fn(move || {
        let is_cut = |at: usize| match text.as_bytes()[at] {
            // An apostrophe may begin a contraction.
            byte if byte.is_ascii_alphanumeric() || byte == b'\'' || !byte.is_ascii() => false,
            _ if text.as_bytes()[at - 1].is_ascii_alphanumeric() => true,
            byte => byte == b' ' && text[at + 1..].starts_with(|next: char| !next.is_whitespace()),
        };
        let (word, rest) = text.split_at((1..text.len()).find(|at| is_cut(*at)).unwrap_or(text.len()));
        text = rest;
        Some(word).filter(|word| !word.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// One of each class of character that the vocabularies' patterns tell apart, and what they treat specially.
    const PARTS: &[&str] = &[
        " ", " ", " ", "\n", "\r", "\t", "\u{a0}", "\u{3000}", "\u{b}", "\0", "the", "A", "HTTP", "s", "ll", "'", "'",
        "7", "2027", "٣", "/", ".", "(", "_", "é", "\u{301}", "ǅ", "ʰ", "語", "Ж", "😀", "ſ",
    ];

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(4000))]

        #[test]
        fn the_words_count_as_the_whole_does(parts in prop::collection::vec(prop::sample::select(PARTS), 0..24)) {
            let text = parts.concat();
            for tokenizer in [Tokenizer::O200k, Tokenizer::Cl100k] {
                let split = |text| tokenizer.vocabulary().split(text);
                prop_assert_eq!(words(&text).flat_map(split).collect::<Vec<_>>(), split(&text).collect::<Vec<_>>());
            }
        }
    }

    #[test]
    fn a_remembered_count_is_the_tokenizers() {
        let text = [include_str!("words.rs"), &"語".repeat(400), "a", &"\0".repeat(7)].concat();
        let counts = WordCounts::new(Tokenizer::O200k);
        assert_eq!([counts.count(&text), counts.count(&text)], [Tokenizer::O200k.count(&text); 2]);
    }
}
