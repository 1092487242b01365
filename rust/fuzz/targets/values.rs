#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| memglass_fuzz::values(input));
