//! A hit allocates nothing, from the socket's read to its write, in any protocol.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memglass_server::{Server, Settings};
use memglass_store::Config;

static BY_WORKERS: AtomicUsize = AtomicUsize::new(0);

/// By the system's name for the thread, which can be read without allocating.
fn is_worker() -> bool {
    let mut name = [0_u8; 16];
    // SAFETY: the call writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    name.starts_with(b"worker")
}

struct Counting;

// SAFETY: everything is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BY_WORKERS.fetch_add(is_worker().into(), Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_hit_allocates_nothing() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let mut settings = Settings::for_tests(Config::default());
    // A worker that has answered has started. Another might still be allocating for its start.
    settings.store.threads = 1;
    let server = Server::new(settings, &[]).unwrap();
    server.listen(listener.into(), None, false).unwrap();
    server.start().unwrap();

    let chained = "c".repeat(5000);
    let exchange = |stream: &mut TcpStream, request: &[u8], ending: &[u8]| {
        stream.write_all(request).unwrap();
        let (mut reply, mut len) = ([0; 16 << 10], 0);
        while !reply[..len].ends_with(ending) {
            len += Some(stream.read(&mut reply[len..]).unwrap()).filter(|&read| read > 0).unwrap();
        }
    };
    let sets = format!("set k 0 0 5 noreply\r\nvalue\r\nset c 0 0 5000\r\n{chained}\r\n");
    exchange(&mut TcpStream::connect(address).unwrap(), sets.as_bytes(), b"STORED\r\n");

    let binary_get = [&[0x80, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1][..], &[0; 12], b"k"].concat();
    for (request, ending) in [
        (&b"get k\r\n"[..], &b"value\r\nEND\r\n"[..]),
        (b"gets c k\r\n", b"value\r\nEND\r\n"),
        (b"mg c v\r\nmg k v c t k Oabc\r\n", b"value\r\n"),
        (b"mg aw== b v k\r\n", b"value\r\n"),
        (&binary_get, b"value"),
    ] {
        let stream = &mut TcpStream::connect(address).unwrap();
        // The worker's own buffers grow once, and so does the connection's memory of its reads.
        (0..300).for_each(|_| exchange(stream, request, ending));
        let before = BY_WORKERS.load(Relaxed);
        assert!(before > 0, "workers are not being counted");
        (0..3000).for_each(|_| exchange(stream, request, ending));
        assert_eq!(BY_WORKERS.load(Relaxed) - before, 0, "{}", request.escape_ascii());
    }
}
