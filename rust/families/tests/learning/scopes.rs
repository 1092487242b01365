//! The globs that a rule about one family gets.

use fastrand::Rng;
use memglass_families::Learner;
use memglass_journal::Pattern;

use crate::feed;
use crate::keys::generate;

fn learner_of(templates: &[&str]) -> Learner {
    let mut learner = Learner::new(Vec::new());
    feed(&mut learner, &generate(templates, 300 * templates.len(), &mut Rng::with_seed(1)), 100);
    learner
}

fn globs(learner: &Learner, key: &str) -> Vec<String> {
    let scope = learner.scope(&learner.matcher().pattern_of(key.as_bytes()), Some(key.as_bytes()));
    scope.globs.into_iter().map(|glob| String::from_utf8(glob).unwrap()).collect()
}

#[test]
fn a_pattern_that_catches_no_other_family_stays() {
    assert_eq!(globs(&learner_of(&["product:{n}", "cart:{n}"]), "product:7"), ["product:*"]);
}

#[test]
fn a_pattern_without_a_name_is_narrowed_before_any_other_key_has_come() {
    let hash = "0123456789abcdef".repeat(2);
    assert_eq!(
        globs(&learner_of(&[":1:{md5}"]), &format!(":1:{hash}")),
        [format!(":1:{}", "?".repeat(32))]
    );
    assert_eq!(globs(&learner_of(&[":1:{n}"]), ":1:77"), [":1:77"]);
    assert_eq!(globs(&learner_of(&["{n}"]), "a*b"), ["a\\*b"]);
}

#[test]
fn no_glob_catches_a_key_of_another_family() {
    let templates = [
        "product:{n}",
        "product:{n}:status",
        "product:featured",
        "app:{sha1}",
        "app:menu",
        "app:user:{n}",
        "{word}:{n}:html",
        "shop:1:{md5}",
        "shop:1:cart:{n}",
    ];
    let (learner, mut random) = (learner_of(&templates), Rng::with_seed(2));
    let (matcher, keys) = (learner.matcher(), generate(&templates, 900, &mut random));
    for key in &keys[..templates.len()] {
        let globs: Vec<_> =
            globs(&learner, key).iter().map(|it| Pattern::new(it.as_bytes())).collect();
        let caught = keys.iter().filter(|key| globs.iter().any(|it| it.matches(key.as_bytes())));
        assert!(caught.clone().any(|it| it == key), "{globs:?} misses {key}");
        for other in caught {
            assert_eq!(
                matcher.classify(other.as_bytes()),
                matcher.classify(key.as_bytes()),
                "{key} and {other}"
            );
        }
    }
}

#[test]
fn state_that_was_seen_before_a_family_was_learned_counts_for_it_alone() {
    let mut learner = Learner::new(Vec::new());
    learner.observe_state(b"page:7:views");
    feed(
        &mut learner,
        &generate(&["page:{n}", "page:{n}:views"], 600, &mut Rng::with_seed(1)),
        100,
    );
    assert!(learner.scope("page:*:views", None).holds_state);
    assert!(!learner.scope("page:*", None).holds_state);
}
