//! The text commands that change no item.

use memglass_journal::MAX_KEY_LEN;
use memglass_store::Tuning;

use super::line::style_of;
use crate::error::{self, BAD_FORMAT, Error, UNKNOWN_COMMAND};
use crate::request::decoded_len;
use crate::words::unsigned;
use crate::{
    Admin, Classes, Command, Detail, Dump, Frame, Meta, Refusal, StatsGroup, Style, Watch, Words,
};

/// memcached's bound, up to which its tools ask.
const MAX_CLASS_ID: u32 = 63;

type OrError<T = Admin<'static>> = Result<T, &'static Error>;

pub fn parse<'a>(blank: Frame<'a>, name: &[u8], line: Words<'a>) -> Frame<'a> {
    let mut words = line;
    let admin = match name {
        b"mn" => Ok(Admin::Noop),
        b"version" => Ok(Admin::Version),
        b"quit" => Ok(Admin::Quit),
        b"stats" => stats(words),
        b"watch" => watch(words),
        b"doctor" => (words.next().map(|word| unsigned(word).ok_or(BAD_FORMAT)).transpose())
            .map(|seconds| Admin::Doctor { seconds }),
        b"top" => Ok(Admin::Top),
        b"keys" => Ok(Admin::Keys),
        b"size" => Ok(Admin::Size),
        b"clients" => Ok(Admin::Clients),
        b"sample" => Ok(Admin::Sample),
        b"peek" => return keyed(blank, words, Admin::Peek),
        b"me" => return keyed(blank, words, Admin::Inspect),
        b"explain" => return keyed(blank, words, Admin::Explain),
        b"rules" => return keyed(blank, words, Admin::Rules),
        b"delete_matching" => {
            // A word that was meant to hold it back must not be passed over.
            let flags = || line.skip(1);
            if flags().enumerate().any(|flag| !matches!(flag, (0, b"b") | (_, b"dry_run"))) {
                return blank.refused(BAD_FORMAT.into());
            }
            let dry_run = flags().any(|word| word == b"dry_run");
            return keyed(blank, words, Admin::DeleteMatching { dry_run });
        }
        b"tail" => {
            let reads = line.skip(1).any(|word| word == b"r");
            return keyed(blank, words, Admin::Tail { reads });
        }
        b"lru_crawler" => crawler(words),
        b"slabs" => slabs(words),
        b"extstore" => extstore(words).map(Admin::Extstore).ok_or(UNKNOWN_COMMAND),
        b"verbosity" => words.next().and_then(unsigned).map(Admin::Verbosity).ok_or(BAD_FORMAT),
        b"cache_memlimit" => (words.next().and_then(unsigned))
            .map(|megabytes| Admin::MemoryLimit { megabytes })
            .ok_or(UNKNOWN_COMMAND),
        b"shutdown" => match words.next() {
            None | Some(b"graceful") => Ok(Admin::Shutdown),
            Some(_) => Err(error::BAD_SHUTDOWN_MODE),
        },
        b"refresh_certs" => Ok(Admin::RefreshCertificates),
        // A browser that has been pointed here must not get as far as its request's body.
        _ if words.last().is_some_and(|word| word.starts_with(b"HTTP/")) => {
            return blank.refused(Refusal::hang_up());
        }
        _ => Err(UNKNOWN_COMMAND),
    };
    let always_answers = matches!(
        name,
        b"mn"
            | b"version"
            | b"stats"
            | b"watch"
            | b"doctor"
            | b"top"
            | b"keys"
            | b"size"
            | b"clients"
            | b"sample"
    ) || matches!(admin, Ok(Admin::Dump(..)));
    Frame {
        command: admin.map_or_else(Command::from, Command::Admin),
        style: if always_answers { Style::TEXT } else { style_of(line) },
        ..blank
    }
}

/// `<key> [b]`.
fn keyed<'a>(blank: Frame<'a>, mut words: Words<'a>, admin: Admin<'a>) -> Frame<'a> {
    let key = words.next().unwrap_or_default();
    let base64 = words.next() == Some(b"b");
    let len = if base64 { decoded_len(key) } else { Some(key.len()) };
    let is_pattern = matches!(admin, Admin::Tail { .. } | Admin::DeleteMatching { .. });
    let is_optional = matches!(admin, Admin::Tail { .. } | Admin::Rules);
    if !len.is_some_and(|len| (is_optional || len > 0) && (is_pattern || len <= MAX_KEY_LEN)) {
        return blank;
    }
    let style = Style::Meta(Meta { base64, ..Meta::default() });
    Frame { key, command: Command::Admin(admin), style, ..blank }
}

fn stats(mut words: Words) -> OrError {
    if { words }.next() != Some(b"cachedump") {
        return stats_in_any_protocol(words);
    }
    let [_, class, limit] = words.take_words().ok_or(error::CACHEDUMP_USAGE)?;
    let (class, limit) = unsigned::<u32>(class).zip(unsigned(limit)).ok_or(BAD_FORMAT)?;
    if class > MAX_CLASS_ID {
        return Err(error::BAD_SLAB);
    }
    let limit = if limit == 0 { u64::MAX } else { limit };
    Ok(Admin::Dump(Dump::Items { limit }, Classes(1 << class)))
}

/// Every form of `stats` but `cachedump`, which only the text protocol has.
pub fn stats_in_any_protocol(words: Words) -> OrError {
    stats_group(words).map(Admin::Stats)
}

fn stats_group(mut words: Words) -> OrError<StatsGroup> {
    Ok(match words.next() {
        None => StatsGroup::General,
        Some(b"settings") => StatsGroup::Settings,
        Some(b"items") => StatsGroup::Items,
        Some(b"slabs") => StatsGroup::Slabs,
        Some(b"sizes") => StatsGroup::Sizes,
        Some(b"conns") => StatsGroup::Connections,
        Some(b"audit") => StatsGroup::Audit,
        Some(b"families") => StatsGroup::Families,
        Some(b"rules") => StatsGroup::Rules,
        Some(b"extstore") => StatsGroup::Extstore,
        Some(b"reset") => StatsGroup::Reset,
        Some(b"detail") => StatsGroup::Detail(match words.next() {
            Some(b"on") => Detail::On,
            Some(b"off") => Detail::Off,
            Some(b"dump") => Detail::Dump,
            _ => return Err(error::DETAIL_USAGE),
        }),
        Some(_) => return Err(error::UNKNOWN_STATS),
    })
}

impl StatsGroup {
    /// The group that `stats <name>` asks for.
    pub fn named(name: &str) -> Option<Self> {
        stats_group(Words::of(name.as_bytes())).ok()
    }
}

fn watch(words: Words) -> OrError {
    let mut watch = Watch::default();
    for kind in words {
        match kind {
            b"fetchers" => watch.fetchers = true,
            b"mutations" => watch.mutations = true,
            b"evictions" => watch.evictions = true,
            b"deletions" => watch.deletions = true,
            b"connevents" | b"sysevents" | b"rawcmds" | b"proxyreqs" | b"proxyevents"
            | b"proxyuser" => return Err(error::UNSUPPORTED_WATCH),
            _ => return Err(UNKNOWN_COMMAND),
        }
    }
    watch.fetchers |= watch == Watch::default();
    Ok(Admin::Watch(watch))
}

fn crawler(mut words: Words) -> OrError {
    match (words.next().unwrap_or_default(), words.next()) {
        (b"metadump", Some(list)) => Ok(Admin::Dump(Dump::Metadata, classes(list)?)),
        (b"mgdump", Some(list)) => Ok(Admin::Dump(Dump::Keys, classes(list)?)),
        (b"crawl", Some(list)) => classes(list).map(|_| Admin::IgnoredTuning),
        (b"sleep" | b"tocrawl", Some(number)) => ignored_number(number),
        (b"enable", _) => Ok(Admin::Crawler { enabled: true }),
        (b"disable", _) => Ok(Admin::Crawler { enabled: false }),
        _ => Err(UNKNOWN_COMMAND),
    }
}

fn slabs(mut words: Words) -> OrError {
    let Some([b"automove", setting]) = words.take_words() else { return Err(UNKNOWN_COMMAND) };
    let value = words.next().unwrap_or_default();
    match setting {
        b"ratio" | b"freeratio" => {
            let ratio = str::from_utf8(value).ok().and_then(|text| text.parse::<f64>().ok());
            ratio.map(|_| Admin::IgnoredTuning).ok_or(UNKNOWN_COMMAND)
        }
        b"window" => match unsigned::<u32>(value).ok_or(BAD_FORMAT)? {
            3..=1800 => Ok(Admin::IgnoredTuning),
            _ => Err(error::BAD_AUTOMOVE_WINDOW),
        },
        level => match unsigned::<u32>(level).ok_or(BAD_FORMAT)? {
            0..=2 => Ok(Admin::IgnoredTuning),
            _ => Err(UNKNOWN_COMMAND),
        },
    }
}

fn extstore(mut words: Words) -> Option<Option<Tuning>> {
    let [name, value] = words.take_words()?;
    let number = unsigned::<u32>(value);
    Some(match name {
        b"item_size" => Some(Tuning::ItemSize(number?)),
        b"item_age" => Some(Tuning::ItemAge(number?)),
        b"recache_rate" => Some(Tuning::Recache(number? > 0)),
        b"max_frag" => str::from_utf8(value).ok()?.parse::<f64>().ok().map(|_| None)?,
        b"free_memchunks" | b"low_ttl" | b"compact_under" | b"drop_under" | b"max_sleep"
        | b"drop_unread" => number.map(|_| None)?,
        _ => return None,
    })
}

fn ignored_number(word: &[u8]) -> OrError {
    unsigned::<u32>(word).map(|_| Admin::IgnoredTuning).ok_or(BAD_FORMAT)
}

fn classes(list: &[u8]) -> OrError<Classes> {
    if matches!(list, b"all" | b"hash") {
        return Ok(Classes(u64::MAX));
    }
    list.split(|&byte| byte == b',').try_fold(Classes(0), |Classes(bits), id| {
        let id = unsigned(id).filter(|id| (1..=MAX_CLASS_ID).contains(id));
        Ok(Classes(bits | 1 << id.ok_or(error::BAD_CLASS)?))
    })
}
