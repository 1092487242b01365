//! Tests of the crate as a whole, on real files.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::task::Waker;
use std::thread;

use fastrand::Rng;
use memglass_engine::{FlashHolding, Stub};

use crate::*;

const MIB: u64 = 1 << 20;
const HOUR_MS: u64 = 3_600_000;

fn files(sizes: &[u64]) -> Vec<File> {
    let sized = |&mib: &u64| {
        let file = tempfile::tempfile().unwrap();
        file.set_len(mib * MIB).unwrap();
        file
    };
    sizes.iter().map(sized).collect()
}

fn open(files: &[File]) -> Flash {
    Flash::new(
        files.iter().map(|file| file.try_clone().unwrap()).collect(),
        Default::default(),
        MIB as usize,
    )
    .unwrap()
}

/// Some are records with much in common, and the others noise of any length.
fn values(count: usize, seed: u64) -> Vec<Vec<u8>> {
    let mut random = Rng::with_seed(seed);
    let mut value = |_| {
        let number = random.u32(..);
        let record = format!(r#"{{"customer":{number},"status":"waiting for the carrier"}}"#);
        let mut noise = vec![0; [100, 5000, 100_000][random.usize(..100) / 49]];
        random.fill(&mut noise);
        if random.bool() { record.repeat(random.usize(1..20)).into() } else { noise }
    };
    (0..count).map(&mut value).collect()
}

fn write(flash: &Flash, values: &[Vec<u8>]) -> Vec<Option<Stub>> {
    let mut writer = Writer::new(flash, true);
    let write_batch = |batch: &[Vec<u8>]| {
        batch.iter().for_each(|value| writer.push(value[..].into(), Purpose::Demotion));
        writer.finish().0
    };
    values.chunks(100).flat_map(write_batch).collect()
}

fn read(flash: &Flash, stub: Stub) -> Option<Vec<u8>> {
    let mut value = None;
    flash.load_each(&[stub], |loaded| value = loaded.ok().map(|it| it.pieces().joined().into()));
    value
}

#[test]
fn values_come_back_from_several_files_and_after_a_restart() {
    let (files, values) = (files(&[8, 40]), values(9000, 1));
    let flash = open(&files);
    let stubs: Vec<_> = write(&flash, &values).into_iter().map(Option::unwrap).collect();
    assert!(flash.regions().iter().any(|region| region.dictionaries != 0));

    let successor = open(&files);
    assert!(successor.adopt(&flash.state()));
    let later = write(&successor, &values[..200]).into_iter().map(Option::unwrap);
    for (stub, value) in stubs.into_iter().zip(&values).chain(later.zip(&values)) {
        assert_eq!(read(&successor, stub).as_ref(), Some(value));
    }
}

#[test]
fn a_state_is_refused_once_the_files_have_changed() {
    let mut files = files(&[8, 8]);
    let first = open(&files);
    write(&first, &values(10, 1));
    let state = first.state();
    assert!((0..state.len()).step_by(7).all(|len| !open(&files).adopt(&state[..len])));
    files.reverse();
    assert!(!open(&files).adopt(&state));
    files.reverse();
    assert!(open(&files).adopt(&state));
    write(&open(&files), &values(10, 2));
    assert!(!open(&files).adopt(&state));
}

#[test]
fn damage_never_gives_another_value() {
    let (files, values, mut random) = (files(&[16]), values(3000, 2), Rng::with_seed(3));
    let flash = open(&files);
    let stubs = write(&flash, &values);
    for _ in 0..2000 {
        files[0].write_all_at(&[random.u8(..)], random.u64(..12 * MIB)).unwrap();
    }
    let results = stubs.iter().zip(&values).map(|(stub, it)| Some(read(&flash, (*stub)?)? == *it));
    let results: Vec<_> = results.collect();
    assert!(results.contains(&None) && results.contains(&Some(true)));
    assert!(!results.contains(&Some(false)));
}

#[test]
fn a_full_file_keeps_a_region_for_rescues_and_gives_up_its_oldest() {
    let flash = open(&files(&[8]));
    let stubs = write(&flash, &values(6000, 4));
    assert_eq!(flash.regions().iter().filter(|region| region.serial == 0).count(), 1);
    let mut live = vec![FlashHolding::default(); Stub::MAX_REGIONS];
    for stub in stubs.iter().flatten() {
        live[stub.region()] += FlashHolding { items: 1, bytes: stub.footprint(), value_bytes: 0 };
    }
    let victim = |live: &[_]| flash.review(live).map(|it| (it.region, it.keeps_all));
    assert_eq!(victim(&live), Some((0, false)));
    live[5].bytes /= 2;
    assert_eq!(victim(&live), Some((5, true)));
    live[5] = FlashHolding::default();
    assert_eq!(victim(&live), None);
}

#[test]
fn reads_wait_for_memory_and_get_it_in_order() {
    let (flash, value) = (open(&files(&[16])), vec![7; 600 << 10]);
    let stub = write(&flash, std::slice::from_ref(&value))[0].unwrap();
    let [first, second] = [(); 2].map(|()| flash.ask([stub; 3].into_iter(), Waker::noop()));
    assert_eq!(first.stubs().len(), 1);
    assert!(flash.read_queue().1 < MIB as usize);
    let await_value = |ticket: &Ticket| loop {
        match ticket.insist(0) {
            Progress::Done(loaded) => return loaded.pieces().joined().into_owned(),
            _ => thread::yield_now(),
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| flash.serve_reads());
        // Nobody takes the first, so in the end the second gets its memory.
        let loaded = await_value(&second);
        flash.set_closed(true);
        assert!(loaded == value);
    });
    assert!(matches!(first.progress(0), Progress::Revoked));
    drop((first, second));
    assert_eq!(flash.read_queue(), (0, 0));
}

#[test]
fn writes_count_against_the_budget_for_a_day() {
    let flash = open(&files(&[16]));
    flash.allowance(None, 1000 * HOUR_MS);
    write(&flash, &values(1000, 5));
    let written = flash.counters().get(Count::BytesWritten);
    let allowance = |budget, hours: u64| flash.allowance(Some(budget), (1000 + hours) * HOUR_MS);
    assert_eq!(allowance(3 * written, 0), Allowance::Ample);
    assert_eq!(allowance(2 * written, 1), Allowance::Tight);
    assert_eq!(allowance(written, 24), Allowance::Spent);
    assert_eq!(allowance(written, 25), Allowance::Ample);
}
