//! Events as JSON: the one encoding behind the audit log, plugins, `tail` and `explain`.

use std::fmt::Display;
use std::io::Write;
use std::sync::RwLockReadGuard;

use super::writers::Names;
use super::{Address, Event, Facts, WriterId, Writers};

/// Appends JSON to a buffer. Commas come by themselves.
pub struct Json<'a> {
    out: &'a mut Vec<u8>,
    names: RwLockReadGuard<'a, Names>,
    /// Events come in runs from one connection, and formatting an address is slow.
    last_address: (Option<Address>, String),
}

impl<'a> Json<'a> {
    pub fn new(out: &'a mut Vec<u8>, writers: &'a Writers) -> Self {
        Self { out, names: writers.names(), last_address: (None, String::new()) }
    }

    /// Text around the JSON, such as a line's first word or its ending.
    pub fn raw(&mut self, text: &str) -> &mut Self {
        self.out.extend_from_slice(text.as_bytes());
        self
    }

    pub fn object(&mut self, fields: impl FnOnce(&mut Self)) -> &mut Self {
        fields(self.raw("{"));
        self.raw("}")
    }

    pub fn list<T>(&mut self, items: impl Iterator<Item = T>, each: impl Fn(&mut Self, T)) {
        self.raw("[");
        items.for_each(|item| each(self.separate(b'['), item));
        self.raw("]");
    }

    /// The value must follow.
    pub fn field(&mut self, name: &str) -> &mut Self {
        self.separate(b'{').name(name).raw(":")
    }

    /// A string that needs no escaping.
    pub fn name(&mut self, name: &str) -> &mut Self {
        self.raw("\"").raw(name).raw("\"")
    }

    pub fn integer(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    pub fn number(&mut self, number: impl Display) -> &mut Self {
        write!(self.out, "{number}").expect("a Vec takes any write");
        self
    }

    /// Seconds, from a count of units that are `10^-places` of one.
    pub fn seconds(&mut self, count: u64, places: u32) -> &mut Self {
        let per_second = 10_u64.pow(places);
        // The added 1 keeps the fraction's leading zeros.
        let mut fraction = itoa::Buffer::new();
        let fraction = &fraction.format(per_second + count % per_second)[1..];
        self.integer(count / per_second).raw(".").raw(fraction)
    }

    pub fn or_null<T>(
        &mut self,
        value: Option<T>,
        write: impl FnOnce(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        match value {
            Some(value) => write(self, value),
            None => self.raw("null"),
        }
    }

    /// Any bytes, as text that is inert and gives them back exactly.
    pub fn text(&mut self, bytes: &[u8]) -> &mut Self {
        quote(bytes, self.out);
        self
    }

    pub fn writer(&mut self, writer: WriterId) -> &mut Self {
        match self.names.get(writer) {
            Some(name) => quote(name, self.out),
            None => self.out.extend_from_slice(b"null"),
        }
        self
    }

    /// The fields that describe an item.
    pub fn facts(&mut self, Facts { flags, ttl, size, cas }: Facts) -> &mut Self {
        self.field("flags").integer(flags).field("ttl").integer(ttl);
        self.field("size").integer(size).field("cas").integer(cas)
    }

    pub fn event(&mut self, event: &Event) -> &mut Self {
        let Event { record, key, value } = event;
        let item = record.item();
        self.object(|json| {
            json.field("seq").integer(record.seq).field("time").seconds(record.unix_us, 6);
            json.field("op").name(record.op.name());
            json.field("key").or_null(Some(*key).filter(|key| !key.is_empty()), Self::text);
            json.field("outcome").name(record.outcome.name());
            json.field("reason").or_null(record.reason().map(|reason| reason.name()), Self::name);
            json.field("writer").writer(record.origin.writer);
            json.field("address").or_null(record.origin.address(), Self::address);
            json.field("flags").or_null(item.map(|item| item.flags), Self::integer);
            json.field("ttl").or_null(record.ttl(), Self::integer);
            json.field("size").or_null(item.map(|item| item.size), Self::integer);
            let cas = item.map(|item| item.cas).filter(|&cas| cas != 0);
            json.field("cas").or_null(cas, Self::integer);
            json.field("previous").or_null(record.previous(), |json, previous| {
                json.object(|json| {
                    json.field("writer").writer(previous.writer).facts(previous.facts);
                    json.field("age").seconds(previous.age_ms, 3);
                })
            });
            json.field("findings").list(record.findings(), |json, finding| {
                json.name(finding.name());
            });
            if let Some(value) = value {
                json.field("value").text(value);
            }
        })
    }

    fn address(&mut self, address: Address) -> &mut Self {
        if self.last_address.0 != Some(address) {
            self.last_address = (Some(address), format!("\"{address}\""));
        }
        self.out.extend_from_slice(self.last_address.1.as_bytes());
        self
    }

    fn separate(&mut self, opener: u8) -> &mut Self {
        if self.out.last() == Some(&opener) { self } else { self.raw(",") }
    }
}

fn quote(bytes: &[u8], out: &mut Vec<u8>) {
    const HEX: &[u8; 16] = b"0123456789ABCDEF";
    let percent = |byte: &u8| [b'%', HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]];
    // Hangul fillers count as letters, but show as nothing.
    let is_blank = |c| matches!(c, '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}');
    out.push(b'"');
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '"' | '\\' => out.extend([b'\\', character as u8]),
                ' '..='~' if character != '%' => out.push(character as u8),
                _ => {
                    let mut utf8 = [0; 4];
                    let utf8 = character.encode_utf8(&mut utf8).as_bytes();
                    if character.is_alphanumeric() && !is_blank(character) {
                        out.extend_from_slice(utf8);
                    } else {
                        out.extend(utf8.iter().flat_map(percent));
                    }
                }
            }
        }
        out.extend(chunk.invalid().iter().flat_map(percent));
    }
    out.push(b'"');
}
