//! The families that real keys end up in.

use std::collections::BTreeSet;

use fastrand::Rng;
use memglass_families::Learner;

use crate::keys::generate;
use crate::{feed, patterns};

/// Each template's keys have its pattern after 300 of them, however they are batched, and keep it.
fn assert_learns(cases: &[(impl AsRef<str>, impl AsRef<str>)]) {
    let templates: Vec<_> = cases.iter().map(|case| case.0.as_ref()).collect();
    for (seed, batch) in [(1, 7), (2, 100), (3, 1000)] {
        let (mut learner, mut random) = (Learner::new(Vec::new()), Rng::with_seed(seed));
        feed(&mut learner, &generate(&templates, 300 * cases.len(), &mut random), batch);
        for (template, pattern) in cases {
            let found = patterns(&learner, &generate(&[template], 100, &mut random));
            assert_eq!(found, BTreeSet::from([pattern.as_ref().into()]), "in batches of {batch}");
        }
        let all = |learner: &Learner| -> Vec<_> {
            learner.matcher().families().map(|(_, it)| it.pattern.clone()).collect()
        };
        let before = all(&learner);
        assert!(before.len() <= cases.len() + 3, "{before:?} in batches of {batch}");
        feed(&mut learner, &generate(&templates, 4_000, &mut random), 500);
        assert_eq!(all(&learner), before, "in batches of {batch}");
    }
}

#[test]
fn obvious_identifiers_collapse_at_once() {
    let keys = ["product:1001:status", "config:feature_flag", "user:7", "user:7:profile"];
    let mut learner = Learner::new(Vec::new());
    feed(&mut learner, &keys, 1);
    let expected = ["product:*:status", "config:feature_flag", "user:*", "user:*:profile"];
    assert_eq!(patterns(&learner, &keys), expected.map(String::from).into());
}

#[test]
fn a_key_without_a_family_is_reported_under_its_shape() {
    assert_eq!(Learner::new(Vec::new()).matcher().pattern_of(b"cart:7"), "cart:*");
}

#[test]
fn every_kind_of_identifier_collapses() {
    for field in [
        "n",
        "md5",
        "uuid",
        "token",
        "short",
        "base64url",
        "name",
        "slug",
        "title",
        "joined",
        "laravel",
    ] {
        assert_learns(&[(format!("item:{{{field}}}"), "item:*")]);
        assert_learns(&[(format!(":1:product:{{{field}}}:html"), ":1:product:*:html")]);
    }
}

#[test]
fn addresses_and_times_collapse() {
    assert_learns(&[
        (":1:user:{email}", ":1:user:*@*"),
        ("page:https://{name}.example.org/{path}?q={word}", "page:https://*"),
        ("file:/{path}", "file:/*"),
        ("sales:2031-{dd}-{dd}T{dd}:{dd}:{dd}", "sales:*:*:*"),
        ("post:{slug}-{n}", "post:*"),
    ]);
}

#[test]
fn names_that_are_only_joined_to_an_identifier_stay() {
    assert_learns(&[
        ("post_{slug}", "post_*"),
        ("user_profile_{name}", "user_profile_*"),
        ("tag-{name}", "tag-*"),
        ("feed{n}", "feed*"),
    ]);
}

#[test]
fn sibling_namespaces_stay_apart() {
    let names = "cart user order stock price review search menu banner coupon invoice wishlist";
    for field in ["n", "slug"] {
        let case = |name| (format!("shop:{name}:{{{field}}}"), format!("shop:{name}:*"));
        assert_learns(&names.split(' ').map(case).collect::<Vec<_>>());
    }
}

#[test]
fn namespaces_stay_beside_a_position_that_varies() {
    assert_learns(&[
        (":1:{name}", ":1:*"),
        (":1:{name}:inbox", ":1:*:inbox"),
        (":1:cart:{n}", ":1:cart:*"),
    ]);
}

#[test]
fn django() {
    assert_learns(&[
        (
            ":1:views.decorators.cache.cache_page..GET.{md5}.{md5}.en-us.UTC",
            ":1:views.decorators.cache.cache_page..GET.*.*.en-us.UTC",
        ),
        (
            ":1:views.decorators.cache.cache_header..{md5}.en-us.UTC",
            ":1:views.decorators.cache.cache_header..*.en-us.UTC",
        ),
        (":1:template.cache.sidebar.{md5}", ":1:template.cache.sidebar.*"),
        (":1:django.contrib.sessions.cached_db{token}", ":1:django.contrib.sessions.cached_db*"),
        ("shop:1:django.contrib.sessions.cache{token}", "shop:*:django.contrib.sessions.cache*"),
        (":1:product:{slug}", ":1:product:*"),
    ]);
}

#[test]
fn rails() {
    assert_learns(&[
        ("views/products/_product:{md5}/products/{n}-{n}", "views/products/_product:*/products/*"),
        (
            "views/products/index:{md5}/products/query-{md5}",
            "views/products/index:*/products/query-*",
        ),
        ("users/{n}/unread_count", "users/*/unread_count"),
        ("views/products/show:{md5}/products/{n}", "views/products/show:*/products/*"),
        ("_session_id:2::{md5}{md5}", "_session_id:*::*"),
        ("rack:session:{md5}", "rack:session:*"),
    ]);
}

#[test]
fn wordpress_and_php() {
    assert_learns(&[
        ("1900000000123456:wp_:posts:{n}", "*:wp_:posts:*"),
        ("1900000000123456:wp_:post_meta:{n}", "*:wp_:post_meta:*"),
        ("1900000000123456:wp_:options:{title}", "*:wp_:options:*"),
        ("1900000000654321::userlogins:{name}", "*::userlogins:*"),
        ("memc.sess.key.{token}", "memc.sess.key.*"),
        ("memc.sess.key.lock.{token}", "memc.sess.key.lock.*"),
    ]);
}

/// A query's key ends in PHP's `microtime()`, from which the object cache has taken the space.
#[test]
fn wordpress_with_a_salt() {
    let cases = [
        ("posts:{n}", "posts:*"),
        ("posts:wp_query:{md5}:0.{n}001900000000", "posts:wp_query:*:*.*"),
        ("posts:get_page_by_path:{md5}:0.{n}001900000000", "posts:get_page_by_path:*:*.*"),
        ("terms:get_terms:{md5}:0.{n}001900000000", "terms:get_terms:*:*.*"),
        ("category_relationships:{n}", "category_relationships:*"),
        ("options:alloptions", "options:alloptions"),
        ("users:{n}", "users:*"),
        ("useremail:{email}", "useremail:*@*"),
        ("userslugs:{name}", "userslugs:*"),
    ];
    assert_learns(&cases.map(|(key, pattern)| {
        (format!("blog:1900000000123456:wp_:{key}"), format!("blog:*:wp_:{pattern}"))
    }));
}

#[test]
fn mediawiki() {
    assert_learns(&[
        ("WANCache:enwiki:page:{dd}:{sha1}|#|v", "WANCache:enwiki:page:*:*|#|v"),
        ("WANCache:global:user:id:enwiki:{n}|#|v", "WANCache:global:user:id:enwiki:*|#|v"),
        ("WANCache:global:user:id:enwiki:{n}|#|t", "WANCache:global:user:id:enwiki:*|#|t"),
        ("enwiki:pcache:idhash:{n}-0!canonical", "enwiki:pcache:idhash:*!canonical"),
        ("enwiki:pcache:idoptions:{n}", "enwiki:pcache:idoptions:*"),
        (
            "WANCache:enwiki:backlinks:ns{dd}%3A{heading}|#|t",
            "WANCache:enwiki:backlinks:ns*%3A*|#|t",
        ),
        ("enwiki:MWSession:{token}", "enwiki:MWSession:*"),
        (
            "WANCache:enwiki:user-quicktouched:id:{n}|#|t",
            "WANCache:enwiki:user-quicktouched:id:*|#|t",
        ),
        (
            "WANCache:global:SqlBlobStore-blob:enwiki:tt%3A{n}|#|v",
            "WANCache:global:SqlBlobStore-blob:enwiki:tt%3A*|#|v",
        ),
    ]);
}

#[test]
fn loki() {
    assert_learns(&[
        ("fake/{x64}/{xtime}:{xtime}:{x32}", "fake/*/*:*:*"),
        ("billing/{x64}:{xtime}:{xtime}:{x32}", "billing/*:*:*:*"),
    ]);
}

#[test]
fn a_family_of_identifiers_takes_in_no_words() {
    for (template, pattern, others) in [
        (":1:{sha1}", ":1:*", &[":1:site_settings", ":1:lock:7", ":1:throttle_user_7"][..]),
        ("shop:1:{md5}", "shop:*:*", &["shop:1:menu", "shop:1:cart:7"]),
        ("app_cache:{laravel}", "app_cache:*", &["app_cache:featuredProductsList"]),
        ("page:{n}", "page:*", &["page:7:lock", "page:home"]),
    ] {
        let (mut learner, mut random) = (Learner::new(Vec::new()), Rng::with_seed(1));
        let keys = generate(&[template], 5000, &mut random);
        feed(&mut learner, &keys, 100);
        feed(&mut learner, others, 1);
        feed(&mut learner, &generate(&[template], 5000, &mut random), 100);
        assert_eq!(patterns(&learner, &keys), [pattern.into()].into());
        assert!(!patterns(&learner, others).contains(pattern), "{others:?}");
    }
}

#[test]
fn a_family_of_identifiers_widens_once_words_are_many() {
    let (mut learner, mut random) = (Learner::new(Vec::new()), Rng::with_seed(1));
    feed(&mut learner, &generate(&["page:{md5}"], 5000, &mut random), 100);
    let slugs = generate(&["page:{slug}"], 2000, &mut random);
    feed(&mut learner, &slugs, 100);
    assert_eq!(patterns(&learner, &slugs), ["page:*".into()].into());
}
