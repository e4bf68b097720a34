-- Times are microseconds on the site's steady timeline; adding to_utc gives UTC.
ALTER TABLE site ADD now INTEGER NOT NULL DEFAULT 0;
ALTER TABLE site ADD to_utc INTEGER NOT NULL DEFAULT 0;
ALTER TABLE site ADD expired_seq INTEGER NOT NULL DEFAULT 0;
UPDATE site SET expired_seq = last_seq;

CREATE TABLE camera (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE) STRICT;
-- Each embedder that has made vectors. Those of two generations are never compared.
CREATE TABLE generation (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE) STRICT;

CREATE TABLE track (
    id INTEGER PRIMARY KEY,
    camera INTEGER NOT NULL,
    number INTEGER NOT NULL,
    open INTEGER NOT NULL,
    first_time INTEGER NOT NULL,
    last_time INTEGER NOT NULL,
    -- Little-endian f32: the first box, the last box and the velocity.
    path BLOB NOT NULL,
    generation INTEGER NOT NULL,
    crops INTEGER NOT NULL,
    grey INTEGER NOT NULL,
    description BLOB,
    has_thumbnail INTEGER NOT NULL DEFAULT 0,
    person INTEGER,
    verdict_seq INTEGER,
    pinned INTEGER NOT NULL DEFAULT 0,
    confidence REAL
) STRICT;
CREATE INDEX track_by_person ON track (person, last_time);
CREATE INDEX track_by_time ON track (last_time);
-- The vector and the thumbnail: see portrait.rs.
CREATE TABLE portrait (track INTEGER PRIMARY KEY, bytes BLOB NOT NULL) STRICT;

-- Only people whom an operator has named or held have a row.
CREATE TABLE person (id INTEGER PRIMARY KEY, name TEXT, held INTEGER NOT NULL DEFAULT 0) STRICT;
CREATE TABLE alias (was INTEGER PRIMARY KEY, person INTEGER NOT NULL, merged INTEGER NOT NULL) STRICT;
CREATE INDEX alias_by_person ON alias (person);
CREATE INDEX alias_by_time ON alias (merged);

CREATE TABLE event (
    seq INTEGER PRIMARY KEY,
    logged INTEGER NOT NULL,
    track INTEGER,
    from_track INTEGER,
    person INTEGER,
    was INTEGER,
    json TEXT NOT NULL
) STRICT;
CREATE INDEX event_by_time ON event (logged);
CREATE INDEX event_by_track ON event (track) WHERE track IS NOT NULL;
CREATE INDEX event_by_from_track ON event (from_track) WHERE from_track IS NOT NULL;
CREATE INDEX event_by_person ON event (person) WHERE person IS NOT NULL;
CREATE INDEX event_by_was ON event (was) WHERE was IS NOT NULL;
-- Numbers that may have been given out without reaching the disk.
CREATE TABLE lost (first INTEGER PRIMARY KEY, last INTEGER NOT NULL) STRICT;

-- What was learned of the site, and each reader's place in the log.
CREATE TABLE note (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
CREATE TABLE token (name TEXT PRIMARY KEY, sha256 BLOB NOT NULL UNIQUE, rights TEXT NOT NULL) STRICT;
CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    utc INTEGER NOT NULL,
    who TEXT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL
) STRICT;
