//! Telling a token that was drawn at random from words, numbers and hexadecimal hashes.

use std::ops::Range;

const MIN_TOKEN_BYTES: usize = 18;
/// The [`oddity`] that some stretch of a token adds up to.
const MIN_ODDITY: i32 = 24;
const MAX_PLAIN_LETTERS: usize = 15;
/// So many hexadecimal digits in a row are a hash, even with a name straight before them.
const HASH_DIGITS: usize = 16;

/// The parts of `key` that look drawn at random, in order, without a prefix such as `sk_live_`.
///
/// A star counts as a digit, so that a token is still found in a pattern that stars its digits.
pub fn tokens(key: &[u8]) -> impl Iterator<Item = Range<usize>> {
    runs(key, |byte| is_in_word(byte) || is_joiner(byte))
        .filter(|run| run.len() >= MIN_TOKEN_BYTES && is_random(&key[run.clone()]))
        .filter_map(|run| {
            let text = &key[run.clone()];
            let is_odd = |word: &[u8]| !is_plain(word) && !is_number_or_hash(word);
            let odd = span(runs(text, is_in_word).filter(|word| is_odd(&text[word.clone()])))?;
            (odd.len() >= MIN_TOKEN_BYTES).then(|| run.start + odd.start..run.start + odd.end)
        })
}

/// Whether `word` is like `cart`, `Cart`, `CART`, `v2` or `1`.
pub(super) fn is_plain(word: &[u8]) -> bool {
    let letters = match word {
        [letters @ .., last] if is_digit(*last) => letters,
        _ => word,
    };
    let is_capitalized = matches!(letters, [first, rest @ ..]
        if first.is_ascii_alphabetic() && rest.iter().all(u8::is_ascii_lowercase));
    letters.len() <= MAX_PLAIN_LETTERS
        && (is_capitalized || letters.iter().all(u8::is_ascii_uppercase))
}

/// Base64 has these among its letters, and names have them between their words.
pub(super) fn is_joiner(byte: u8) -> bool {
    matches!(byte, b'-' | b'_' | b'+')
}

/// The longest stretches of `bytes` in which each byte `belongs`.
pub(super) fn runs(
    bytes: &[u8],
    belongs: impl Fn(u8) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(|&byte| belongs(byte))?;
        end = start + bytes[start..].iter().take_while(|&&byte| belongs(byte)).count();
        Some(start..end)
    })
}

/// From the start of the first range to the end of the last.
pub(super) fn span(ranges: impl Iterator<Item = Range<usize>>) -> Option<Range<usize>> {
    ranges.reduce(|first, last| first.start..last.end)
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || is_digit(byte)
}

fn is_digit(byte: u8) -> bool {
    byte.is_ascii_digit() || byte == b'*'
}

/// A group of a UUID is one too, and so is a word of three quarters digits, such as a timestamp.
fn is_number_or_hash(word: &[u8]) -> bool {
    let is_hex = |byte: u8| byte.is_ascii_hexdigit() || is_digit(byte);
    4 * word.iter().filter(|&&byte| is_digit(byte)).count() >= 3 * word.len()
        || runs(word, is_hex).any(|hex| hex.len() >= word.len().clamp(4, HASH_DIGITS))
}

fn is_random(text: &[u8]) -> bool {
    const BETWEEN_WORDS: i32 = -4;
    let mut sum = 0;
    text.split(|&byte| is_joiner(byte)).any(|word| {
        sum = (sum + BETWEEN_WORDS).max(0);
        !is_number_or_hash(word)
            && word.windows(2).any(|pair| {
                sum = (sum + oddity(pair[0], pair[1])).max(0);
                sum >= MIN_ODDITY
            })
    })
}

/// How much likelier `second` is to follow `first` in a token than in a name. The weights are those
/// that best told tokens from the identifiers of programs and the names of files.
fn oddity(first: u8, second: u8) -> i32 {
    if first == second {
        return 0; // Padding, such as `xxxxxxxx`.
    }
    let is_vowel = |letter: u8| b"aeiouy".contains(&letter.to_ascii_lowercase());
    let is_capital = second.is_ascii_uppercase();
    let sequence = match (is_digit(first), is_digit(second)) {
        (true, true) => 0,
        (true, false) | (false, true) => 4,
        _ if first.is_ascii_lowercase() && is_capital => 3,
        _ => match (is_vowel(first), is_vowel(second)) {
            (true, true) => 0,
            (false, false) => 1 + i32::from(is_capital),
            _ => -2 + i32::from(is_capital),
        },
    };
    let rarity = match second.to_ascii_lowercase() {
        b'j' | b'q' | b'x' | b'z' => 4,
        b'k' | b'v' | b'w' | b'y' => 3,
        _ => 0,
    };
    sequence + rarity
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    const BASE62: &str = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    const HEX: &str = "0123456789abcdef";
    const SAMPLE: usize = 100_000;

    fn tokens(key: &str) -> Vec<&str> {
        super::tokens(key.as_bytes()).map(|token| &key[token]).collect()
    }

    fn draw(random: &mut Rng, alphabet: &str, length: usize) -> String {
        (0..length).map(|_| char::from(random.choice(alphabet.bytes()).unwrap())).collect()
    }

    #[test]
    fn a_token_is_found_without_the_name_around_it() {
        let token = "q7ZkT2vXw9LpB4mRj6YcN8sH";
        for key in ["{}", "laravel_cache_{}", ":1:api:sk_live_{}:usage", "ghp_{}-v2", "/reset/{}/"]
        {
            assert_eq!(tokens(&key.replace("{}", token)), [token], "{key}");
        }
        assert_eq!(tokens("t:q7ZkT2-vXw9Lp_B4mRj6Yc"), ["q7ZkT2-vXw9Lp_B4mRj6Yc"]);
        assert_eq!(tokens("t:qZkTvXwLp*BmRjYcNsH"), ["qZkTvXwLp*BmRjYcNsH"]);
        let jwt = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4iLCJleHAiOjF9.Vb8xQ2mZk7Jw4TqL9yXc";
        assert_eq!(tokens(jwt), jwt.split('.').collect::<Vec<_>>());
    }

    #[test]
    fn ordinary_keys_have_none() {
        for key in [
            "post:10-best-4k-tvs-of-2031-for-ps5-and-xbox-series-x",
            "sku:iphone15promax-256gb-5g-titanium",
            "WANCache:wiki:page:Category%3AQuartz_and_Onyx_Jewellery_(1920s)|#|v",
            "wiki:title:%D0%9C%D0%BE%D1%81%D0%BA%D0%B2%D0%B0%D0%9C%D0%BE",
            "App.Http.Controllers.ProductRecommendationsV2Controller",
            "XMLHttpRequestEventTargetFactoryImpl",
            "wort:Donaudampfschifffahrtsgesellschaftskapitaen",
            "report_20310517T101112Z_20310518T101112Z",
            "thumb_fill-1920x1080-c100_format-webp",
            "views/products/7-20310517101112123456",
            "pad:xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
            "user*_order*_line*_v*",
        ] {
            assert_eq!(tokens(key), [""; 0]);
        }
    }

    #[test]
    fn hashes_and_uuids_are_never_tokens() {
        let mut random = Rng::with_seed(1);
        for _ in 0..SAMPLE / 10 {
            let mut hex = |length| draw(&mut random, HEX, length);
            let uuid = [8, 4, 4, 4, 12].map(&mut hex).join("-");
            for key in [
                format!("cart_{uuid}_{}", uuid.to_uppercase()),
                format!(":1:{}", hex(40)),
                format!("sha256{}-thumbnail", hex(64)),
                format!("app-{}-{}", hex(8), hex(20)),
                format!(":1:views.decorators.cache.cache_page..GET.{}.{}.en-us", hex(32), hex(32)),
            ] {
                assert_eq!(tokens(&key), [""; 0]);
            }
        }
    }

    #[test]
    fn few_tokens_are_missed() {
        let base64 = format!("{BASE62}-_");
        let mut random = Rng::with_seed(2);
        for (alphabet, length, most_missed) in [
            (BASE62, 40, 0),
            (BASE62, 32, 10),
            (BASE62, 20, 1000),
            (&base64, 43, 10),
            (&base64, 22, 6000),
            (&BASE62[..36], 32, 100),
            (&BASE62[26..], 26, 100),
        ] {
            let missed = (0..SAMPLE)
                .filter(|_| tokens(&draw(&mut random, alphabet, length)).is_empty())
                .count();
            println!("{length} of {alphabet}: {missed} of {SAMPLE} missed");
            assert!(missed <= most_missed);
        }
    }
}
