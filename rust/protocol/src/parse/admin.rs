//! The text commands that change no item.

use memglass_journal::MAX_KEY_LEN;

use super::text::style_of;
use super::{Words, meta, unsigned};
use crate::error::{self, BAD_FORMAT, Error, UNKNOWN_COMMAND};
use crate::{
    Admin, Classes, Command, Detail, Dump, Frame, Meta, Refusal, StatsGroup, Style, Watch,
};

/// memcached's bound, up to which its tools ask.
const MAX_CLASS_ID: u32 = 63;

type Outcome<T = Admin<'static>> = Result<T, &'static Error>;

pub fn parse<'a>(blank: Frame<'a>, name: &[u8], line: Words<'a>) -> Frame<'a> {
    let mut words = line;
    let admin = match name {
        b"mn" => Ok(Admin::Noop),
        b"version" => Ok(Admin::Version),
        b"quit" => Ok(Admin::Quit),
        b"stats" => stats(words),
        b"watch" => watch(words),
        b"doctor" => Ok(Admin::Doctor),
        b"top" => Ok(Admin::Top),
        b"me" => return keyed(blank, words, Admin::Inspect),
        b"explain" => return keyed(blank, words, Admin::Explain),
        b"tail" => return keyed(blank, words, Admin::Tail),
        b"lru_crawler" => crawler(words),
        b"slabs" => slabs(words),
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
            return blank.refused(Refusal::HANG_UP);
        }
        _ => Err(UNKNOWN_COMMAND),
    };
    let always_answers =
        matches!(name, b"mn" | b"version" | b"stats" | b"watch" | b"doctor" | b"top")
            || matches!(admin, Ok(Admin::Dump(..)));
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
    let len = if base64 { meta::decoded_len(key) } else { Some(key.len()) };
    if !len.is_some_and(|len| admin == Admin::Tail || (1..=MAX_KEY_LEN).contains(&len)) {
        return blank;
    }
    let style = Style::Meta(Meta { base64, ..Meta::default() });
    Frame { key, command: Command::Admin(admin), style, ..blank }
}

fn stats(mut words: Words) -> Outcome {
    if { words }.next() != Some(b"cachedump") {
        return stats_group(words).map(Admin::Stats);
    }
    let [_, class, limit] = words.take_words().ok_or(error::CACHEDUMP_USAGE)?;
    let (class, limit) = unsigned::<u32>(class).zip(unsigned(limit)).ok_or(BAD_FORMAT)?;
    if class > MAX_CLASS_ID {
        return Err(error::BAD_SLAB);
    }
    let limit = if limit == 0 { u64::MAX } else { limit };
    Ok(Admin::Dump(Dump::Items { limit }, Classes(1 << class)))
}

pub fn stats_group(mut words: Words) -> Outcome<StatsGroup> {
    Ok(match words.next() {
        None => StatsGroup::General,
        Some(b"settings") => StatsGroup::Settings,
        Some(b"items") => StatsGroup::Items,
        Some(b"slabs") => StatsGroup::Slabs,
        Some(b"sizes") => StatsGroup::Sizes,
        Some(b"conns") => StatsGroup::Connections,
        Some(b"audit") => StatsGroup::Audit,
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
    /// From what follows `stats`.
    pub fn named(name: &str) -> Option<Self> {
        stats_group(Words::of(name.as_bytes())).ok()
    }
}

fn watch(words: Words) -> Outcome {
    let mut watch = Watch::default();
    for kind in words {
        match kind {
            b"mutations" => watch.mutations = true,
            b"evictions" => watch.evictions = true,
            b"deletions" => watch.deletions = true,
            b"fetchers" | b"connevents" | b"sysevents" | b"rawcmds" | b"proxyreqs"
            | b"proxyevents" | b"proxyuser" => return Err(error::UNSUPPORTED_WATCH),
            _ => return Err(UNKNOWN_COMMAND),
        }
    }
    if watch == Watch::default() { Err(error::UNSUPPORTED_WATCH) } else { Ok(Admin::Watch(watch)) }
}

fn crawler(mut words: Words) -> Outcome {
    match (words.next().unwrap_or_default(), words.next()) {
        (b"metadump", Some(list)) => Ok(Admin::Dump(Dump::Metadata, classes(list)?)),
        (b"mgdump", Some(list)) => Ok(Admin::Dump(Dump::Keys, classes(list)?)),
        (b"crawl", Some(list)) => classes(list).map(|_| Admin::Needless),
        (b"sleep" | b"tocrawl", Some(number)) => needless_number(number),
        (b"enable", _) => Ok(Admin::Crawler { enabled: true }),
        (b"disable", _) => Ok(Admin::Crawler { enabled: false }),
        _ => Err(UNKNOWN_COMMAND),
    }
}

fn slabs(mut words: Words) -> Outcome {
    match words.take_words() {
        Some([b"automove", level]) => needless_number(level),
        _ => Err(UNKNOWN_COMMAND),
    }
}

fn needless_number(word: &[u8]) -> Outcome {
    unsigned::<u32>(word).map(|_| Admin::Needless).ok_or(BAD_FORMAT)
}

fn classes(list: &[u8]) -> Outcome<Classes> {
    if matches!(list, b"all" | b"hash") {
        return Ok(Classes(u64::MAX));
    }
    list.split(|&byte| byte == b',').try_fold(Classes(0), |Classes(bits), id| {
        let id = unsigned(id).filter(|id| (1..=MAX_CLASS_ID).contains(id));
        Ok(Classes(bits | 1 << id.ok_or(error::BAD_CLASS)?))
    })
}
