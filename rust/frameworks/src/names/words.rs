//! Looking for words in a key, whatever their case.

pub fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window.eq_ignore_ascii_case(part))
}

/// Whether a word of the key begins with one of these.
pub fn has_word(key: &[u8], words: &[&[u8]]) -> bool {
    let mut starts = (0..key.len()).filter(|&at| begins_word(key, at));
    starts.any(|at| words.iter().any(|word| begins_with(&key[at..], word)))
}

pub fn begins_word(key: &[u8], at: usize) -> bool {
    at == 0 || !key[at - 1].is_ascii_alphabetic()
}

pub fn begins_with(bytes: &[u8], part: &[u8]) -> bool {
    bytes.get(..part.len()).is_some_and(|start| start.eq_ignore_ascii_case(part))
}
