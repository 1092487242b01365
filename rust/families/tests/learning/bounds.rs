//! What holds whatever keys arrive, and how ids come and go.

use std::collections::BTreeSet;

use fastrand::Rng;
use memglass_families::{FamilyId, Learner, MAX_LEARNED, MAX_NAMED};
use memglass_journal::Pattern;

use crate::keys::{fill, generate};
use crate::{feed, patterns};

fn named(names: impl IntoIterator<Item = impl ToString>) -> Vec<(String, Vec<Pattern>)> {
    let family = |name: String| (name.clone(), vec![Pattern::new(format!("{name}:*").as_bytes())]);
    names.into_iter().map(|name| family(name.to_string())).collect()
}

fn binary_key(random: &mut Rng) -> Vec<u8> {
    (0..random.usize(1..=250)).map(|_| random.u8(..)).collect()
}

#[test]
fn any_keys_leave_the_families_bounded_true_and_stable() {
    for seed in 0..3 {
        let mut random = Rng::with_seed(seed);
        let mut learner = Learner::new(named(0..MAX_NAMED));
        let mut items = [0; FamilyId::COUNT];
        for _ in 0..60 {
            let namespaces = generate(&["{name}:{word}/", "{name}_", "{name}."], 9, &mut random);
            let key = |random: &mut Rng| match random.u8(..6) {
                0 => binary_key(random),
                1 => {
                    (0..random.usize(..99)).map(|_| b"ab1:/-_@.*?\\"[random.usize(..12)]).collect()
                }
                _ => {
                    let field = ["{n}", "{slug}", "{email}", "{token}"][random.usize(..4)];
                    (namespaces[random.usize(..9)].clone() + &fill(field, random)).into_bytes()
                }
            };
            let keys: Vec<_> = (0..random.usize(..400)).map(|_| key(&mut random)).collect();
            keys.iter().for_each(|key| learner.observe(key));

            let before = learner.matcher();
            let Some(matcher) = learner.publish(|id| items[id.index()]) else { continue };
            assert_eq!(matcher.generation(), before.generation() + 1);
            assert!(matcher.families().count() <= MAX_NAMED + MAX_LEARNED);
            assert!(!matcher.families().eq(before.families()));
            for (id, family) in matcher.families() {
                if matcher.new_ids().contains(&id) {
                    assert_eq!((before.family(id), items[id.index()]), (None, 0));
                } else {
                    assert_eq!(before.family(id), Some(family));
                }
                assert!(!family.pattern.contains(|c: char| c.is_control() || c.is_whitespace()));
            }
            for key in &keys {
                assert!(Pattern::new(matcher.pattern_of(key).as_bytes()).matches(key));
                items[matcher.classify(key).index()] += 1;
            }
            (0..40).for_each(|_| items[random.usize(..FamilyId::COUNT)] = 0);
        }
    }
}

#[test]
fn binary_keys_make_few_families() {
    let (mut learner, mut random) = (Learner::new(Vec::new()), Rng::with_seed(1));
    let keys: Vec<_> = (0..20_000).map(|_| binary_key(&mut random)).collect();
    feed(&mut learner, &keys, 500);
    assert_eq!(patterns(&learner, &generate(&["{md5}"], 9, &mut random)), ["*".into()].into());
    assert!(learner.matcher().families().count() < 20);
}

#[test]
fn a_rare_family_is_learned_beside_a_flood() {
    let (mut learner, mut random) = (Learner::new(Vec::new()), Rng::with_seed(1));
    let mut templates = vec!["page:{slug}"; 499];
    templates.push("cart:{name}");
    let changes = feed(&mut learner, &generate(&templates, 30_000, &mut random), 1000);
    assert_eq!(patterns(&learner, &["cart:ann", "cart:bob"]), ["cart:*".into()].into());
    assert!(changes <= 4, "{changes}");
}

#[test]
fn users_who_write_in_bursts_do_not_each_get_a_family() {
    let (mut learner, mut random) = (Learner::new(Vec::new()), Rng::with_seed(1));
    let mut bursts = |users| -> Vec<_> {
        let users = generate(&["user:{name}:post:"], users, &mut random);
        users.iter().flat_map(|user| (0..30).map(move |post| format!("{user}{post}"))).collect()
    };
    feed(&mut learner, &bursts(300), 500);
    let later = bursts(1000);
    assert_eq!(feed(&mut learner, &later, 500), 0);
    assert_eq!(patterns(&learner, &later), ["user:*:post:*".into()].into());
}

#[test]
fn idle_families_make_way_unless_they_hold_many_items() {
    let (mut learner, mut random) = (Learner::new(Vec::new()), Rng::with_seed(1));
    let old = generate(&["{name}.{name}:"], MAX_LEARNED, &mut random);
    let kinds = |start: &String| format!("{}{{n}}:{}", start.replace('.', "_"), &start[..4]);
    let old: Vec<_> = old.iter().map(kinds).collect();
    feed(&mut learner, &generate(&old, 2000, &mut random), 2000);
    let before = learner.matcher();
    assert_eq!(before.families().count(), MAX_LEARNED);

    let (empty, _) = before.families().nth(40).unwrap();
    for _ in 0..220 {
        (0..990).for_each(|_| learner.observe(b"cart:1"));
        (0..10).for_each(|_| learner.observe(fill("cart:{n}", &mut random).as_bytes()));
        learner.publish(|id| if id == empty { 0 } else { 5000 });
    }
    let after = learner.matcher();
    let gone: Vec<_> = before.families().filter(|(id, _)| after.family(*id).is_none()).collect();
    assert_eq!(gone, [(empty, before.family(empty).unwrap())]);
    assert_eq!(patterns(&learner, &["cart:1"]), BTreeSet::from(["cart:*".into()]));
}

#[test]
fn named_families_come_first_and_keep_their_ids_through_a_reload() {
    let mut learner = Learner::new(named(["cart", "login"]));
    let first = learner.matcher();
    assert_eq!(Some(first.classify(b"cart:1:items")), first.id_of("cart"));
    assert_eq!(feed(&mut learner, &["cart:1:items"], 1), 0);
    learner.set_named(named(["cart", "login"]));
    assert!(learner.publish(|_| 0).is_none());

    learner.set_named(named(["page", "cart"]));
    let second = learner.publish(|_| 0).unwrap();
    assert_eq!(second.id_of("cart"), first.id_of("cart"));
    assert_eq!(second.new_ids(), [second.id_of("page").unwrap()]);
    assert_eq!(second.classify(b"login:1"), FamilyId::OTHER);
}

#[test]
fn a_name_waits_for_an_id_that_no_item_carries() {
    let mut learner = Learner::new(named(0..MAX_NAMED));
    learner.set_named(named(MAX_NAMED..2 * MAX_NAMED));
    assert_eq!(learner.publish(|_| 1).unwrap().families().count(), MAX_NAMED - 1);
    assert!(learner.publish(|_| 1).is_none());
    assert_eq!(learner.publish(|_| 0).unwrap().families().count(), MAX_NAMED);
}
