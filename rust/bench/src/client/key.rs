//! The forms that keys take.

use fastrand::Rng;

pub const KEY_BYTES: usize = 20;
/// What a plain key has room for beside a colon and the largest id.
pub const MAX_FAMILY_BYTES: usize = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    /// A family's name and a padded id. It is stored with no flags and no TTL.
    Plain([u8; KEY_BYTES]),
    Shaped(&'static Shape, u32),
}

/// How a framework names and stores one kind of value.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub parts: &'static [Part],
    pub flags: u32,
    pub ttl_seconds: u32,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Text(&'static str),
    Id,
    /// 32 hexadecimal digits that follow from the id.
    Digest,
}

impl Key {
    #[inline]
    pub fn plain(family: &str, id: u32) -> Self {
        let mut key = [b'0'; KEY_BYTES];
        key[..family.len()].copy_from_slice(family.as_bytes());
        key[family.len()] = b':';
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(id).as_bytes();
        key[KEY_BYTES - digits.len()..].copy_from_slice(digits);
        Self::Plain(key)
    }

    #[inline]
    pub fn write(&self, output: &mut Vec<u8>) {
        let (shape, id) = match *self {
            Self::Plain(ref bytes) => return output.extend_from_slice(bytes),
            Self::Shaped(shape, id) => (shape, id),
        };
        let mut rng = Rng::with_seed(id.into());
        for part in shape.parts {
            match part {
                Part::Text(text) => output.extend_from_slice(text.as_bytes()),
                Part::Id => output.extend_from_slice(itoa::Buffer::new().format(id).as_bytes()),
                Part::Digest => {
                    let bits = rng.u128(..);
                    output.extend(
                        (0..32).map(|n| b"0123456789abcdef"[(bits >> (4 * n)) as usize & 15]),
                    );
                }
            }
        }
    }

    pub fn to_vec(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes);
        bytes
    }

    /// The flags and the TTL that its value is stored with.
    pub fn flags_and_ttl(&self) -> (u32, u32) {
        match self {
            Self::Plain(_) => (0, 0),
            Self::Shaped(shape, _) => (shape.flags, shape.ttl_seconds),
        }
    }
}
