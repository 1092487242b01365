//! Replies of the binary protocol.

use memglass_store::{Hit, Output};

use super::answer::Answer;
use crate::Binary;
use crate::error::Status;

const RESPONSE_MAGIC: u8 = 0x81;

/// A response up to its value, which the caller appends.
fn begin(
    out: &mut Vec<u8>,
    request: Binary,
    status: Status,
    [extras, key]: [&[u8]; 2],
    value_len: usize,
    cas: u64,
) {
    out.extend_from_slice(&[RESPONSE_MAGIC, request.opcode]);
    out.extend_from_slice(&(key.len() as u16).to_be_bytes());
    out.extend_from_slice(&[extras.len() as u8, 0, 0, status as u8]);
    out.extend_from_slice(&((extras.len() + key.len() + value_len) as u32).to_be_bytes());
    out.extend_from_slice(&request.opaque);
    out.extend_from_slice(&cas.to_be_bytes());
    out.extend_from_slice(extras);
    out.extend_from_slice(key);
}

pub fn success(out: &mut Vec<u8>, request: Binary, key: &[u8], value: &[u8], cas: u64) {
    begin(out, request, Status::Success, [&[], key], value.len(), cas);
    out.extend_from_slice(value);
}

/// A quiet request hears only of failure.
pub fn status(out: &mut Vec<u8>, request: Binary, status: Status, cas: u64) {
    if !(request.quiet && status == Status::Success) {
        begin(out, request, status, [&[], &[]], status.text().len(), cas);
        out.extend_from_slice(status.text().as_bytes());
    }
}

/// A failure with a body of its own.
pub fn failure(out: &mut Vec<u8>, request: Binary, status: Status, text: &str) {
    begin(out, request, status, [&[], &[]], text.len(), 0);
    out.extend_from_slice(text.as_bytes());
}

pub fn status_of(answer: Answer) -> Status {
    match answer {
        Answer::Stored | Answer::Deleted => Status::Success,
        Answer::Exists => Status::Exists,
        Answer::NotFound => Status::NotFound,
        Answer::NotStored => Status::NotStored,
    }
}

pub fn hit(out: &mut Output, request: Binary, hit: &Hit, with_value: bool) {
    let item = hit.item;
    let key = if request.echo_key { item.key() } else { &[] };
    let value_len = if with_value { item.value_len() } else { 0 };
    begin(out, request, Status::Success, [&item.flags().to_be_bytes(), key], value_len, hit.cas);
    if with_value {
        out.push_value(item);
    }
}

pub fn miss(out: &mut Vec<u8>, request: Binary, key: &[u8]) {
    match request {
        Binary { quiet: true, .. } => {}
        Binary { echo_key: true, .. } => begin(out, request, Status::NotFound, [&[], key], 0, 0),
        _ => status(out, request, Status::NotFound, 0),
    }
}
