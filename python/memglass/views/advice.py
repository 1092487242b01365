"""What to do about each finding, in steps that a client without cas can take too."""

FIXES = {
    "stale_fill": (
        "add does not stop this after a delete. Put a version in the key, such as the row's "
        "time of change, so that a late fill lands on a key that nobody reads. Or delete the key "
        "again a few seconds after each change. A meta client can miss with mg N and fill with "
        "ms C."
    ),
    "lost_update": (
        "For a count, use incr or decr. Otherwise read with gets and write with cas, and on EXISTS "
        "start again. Without cas, as in Django, hold a lock that you take with add, or keep the "
        "data in the database and delete the key after each change."
    ),
    "blind_overwrite": (
        "Have each writer change the database and delete the key, so that the next reader loads "
        "the truth. Or read with gets before working out the value, then write with cas. "
        "replace would not have stopped this: the key existed."
    ),
    "flags_changed": (
        "Give every writer of these keys the same serializer and compression settings, "
        "or give each format a key prefix of its own."
    ),
    "ttl_kept_alive": (
        "If a job stores these keys, check that its source still changes, and that it does not "
        "read from the cache itself. If a reader writes back what it read, let the key expire "
        "instead. Where renewal is meant, use touch."
    ),
    "far_future": (
        "Send a TTL in seconds, or 0 for never. To expire a key at once, delete it. Where a date "
        "is meant, check whether the library adds the time itself, and divide milliseconds by 1000."
    ),
    "failing_client": "`memglass doctor` gives the causes, and a fix for each.",
    "stuck_lock": (
        "Make sure that the holder's work has ended, and delete the key with `memglass delete "
        "--pattern KEY`. Give every lock a TTL that is longer than the work."
    ),
    "flush": (
        "Django's cache.clear(), Rails.cache.clear and Laravel's cache:clear all flush. Delete "
        "only the keys that are meant, or put a version in them, and forbid flushing with -F. If "
        'it was meant, add "flush" to doctor.expected.'
    ),
    "too_large": (
        "Store less under each key, turn on the client's compression, or raise the limit with -I. "
        "Where appends make a value grow, go on under a new key now and then."
    ),
    "bad_key": (
        "Hash or URL-encode the part of the key that comes from users, so that the key has no "
        "spaces and at most 250 bytes."
    ),
    "not_a_number": (
        "Store the counter as plain digits, not as a float or through a serializer. In Rails, "
        "write it with raw: true."
    ),
    "expired_on_arrival": (
        "An exptime above 2592000 (30 days) is read as a Unix time. "
        "Send at most 2592000, or the current Unix time plus the TTL, and check the client's clock "
        "and time zone. A negative TTL expires at once, and so does Django's timeout of 0."
    ),
    "write_after_eviction": (
        "If the data can be rebuilt, reload it and store it with add, never set, which could "
        "overwrite a newer value. Do not recreate a login or a lock: log in or lock again. "
        "If this is frequent, raise -m."
    ),
    "bad_length": "Send the length of the value in bytes, after encoding it, not in characters.",
    "hidden_error": (
        "Turn noreply off for these writes and handle the error "
        "(pymemcache: default_noreply=False)."
    ),
    "stampede": (
        "Let one client load the value: it takes a lock with add, while the others wait and read "
        "again. Or have a job store the new value before the old one expires."
    ),
    "never_read": (
        "Stop storing these keys, or give them a short TTL. If they are meant to be read, check "
        "that the readers build the same key, with the same prefix and version."
    ),
    "never_hit": (
        "Take out of the key whatever differs between requests, such as a time, a cookie or a "
        "tracking parameter, and check that the TTL is longer than the time between reads."
    ),
}

# Why there is no rule for a group.
HOLDS_STATE = (
    "These keys hold state, as logins, counters and locks do, so the cache may have the only copy. "
    "No rule is offered, since it would remove them."
)
MAY_BE_REBUILT = (
    "A program that updates a cached row with set can look the same. If a miss does rebuild these "
    "values, give them a rule with {}."
)
RACES_ON_STATE = (
    "A race here means that requests overlapped, and that the last write undid the other's change. "
    "If that matters, make the requests take turns or use incr. If not, list the finding in "
    "doctor.expected."
)
IS_WARMING = (
    "The cache is still filling with these keys, and their hits may be yet to come, so no cap is "
    "offered. Ask again once it has settled."
)
IS_TOO_SLOW = (
    "These values have no TTL to refresh them by, and take longer to load than some clients wait "
    "for a reply. If yours wait longer, give the keys a rule with coalesce."
)
IS_SELDOM_READ = (
    "A few of these are read, and the cache may have the only copy, so no cap is offered."
)
RACES = {"stale_fill", "lost_update", "blind_overwrite"}

# The finding that an error would have been, had its client been told.
FINDING_OF_ERROR = {"too_large": "too_large", "non_numeric": "not_a_number"}

SAME_HASHING = (
    "Give every client the same list of nodes, spelled alike, and the same hashing. Libraries that "
    "cannot hash alike, such as pymemcache and PHP's, need one proxy in front, such as twemproxy."
)
LOSES_STATE = "That also drops the logins and locks there; a narrower pattern can spare them."
POOL_FIXES = {
    "stale_copy": (
        "Flush {nodes}, which missed these changes, as a node does while clients have failed over "
        f"from it. {LOSES_STATE} If this comes back, clients disagree on where the keys belong."
    ),
    "wrong_node": (
        "These clients disagree on where a key belongs, unless it has just moved, as in a "
        f"failover. {SAME_HASHING}"
    ),
    "leftover_copy": (
        "These old values will be served if the keys move back, as in a failover. Let them expire, "
        f"or flush {{nodes}} at a quiet time. {LOSES_STATE}"
    ),
}
STALE_BOTH_WAYS = (
    "Each side has missed changes that the other saw, so clients disagree on where a key belongs. "
    f"{SAME_HASHING} Only then flush {{nodes}}. {LOSES_STATE}"
)
