-- Retention has a clock of its own, which neither a file's date nor the host's clock can move.
-- saved_utc is what the host's clock said at retention_now. Format 2 had only the site's timeline, which a
-- recording or a command may have left far from its tracks, so the clock starts at the latest track.
ALTER TABLE site ADD retention_now INTEGER NOT NULL DEFAULT 0;
ALTER TABLE site ADD saved_utc INTEGER NOT NULL DEFAULT 0;
UPDATE site SET retention_now = min(coalesce((SELECT max(last_time) FROM track), now), unixepoch() * 1000000 - to_utc);
UPDATE site SET saved_utc = retention_now + to_utc;

-- These are on the retention clock: track.kept_from, person.kept_until, event.logged, alias.merged and edit.made.
ALTER TABLE track ADD kept_from INTEGER NOT NULL DEFAULT 0;
-- The generation of a second vector, made from the thumbnail: see portrait.rs.
ALTER TABLE track ADD renewed INTEGER;
UPDATE track SET kept_from = last_time;
CREATE INDEX track_by_age ON track (kept_from);
CREATE INDEX open_tracks ON track (id) WHERE open;
UPDATE event SET logged = (SELECT retention_now FROM site) WHERE logged > (SELECT retention_now FROM site);
UPDATE alias SET merged = (SELECT retention_now FROM site) WHERE merged > (SELECT retention_now FROM site);

DELETE FROM note WHERE key = 'resumes';

-- The end of the grace that follows a release.
ALTER TABLE person ADD kept_until INTEGER;
-- The linker moves no track of somebody who was named or held.
UPDATE track SET pinned = 1 WHERE person IN (SELECT id FROM person WHERE held OR name IS NOT NULL);

-- Operators' edits that can still be undone, and a track of each person that they touched.
CREATE TABLE edit (id INTEGER PRIMARY KEY, made INTEGER NOT NULL, action TEXT NOT NULL, undo TEXT NOT NULL) STRICT;
CREATE TABLE edit_track (
    track INTEGER NOT NULL,
    edit INTEGER NOT NULL REFERENCES edit ON DELETE CASCADE,
    PRIMARY KEY (track, edit)
) STRICT, WITHOUT ROWID;
CREATE INDEX edit_track_by_edit ON edit_track (edit);

-- Erasures that have begun and not finished, with the tracks that each has removed so far.
CREATE TABLE erasure (id INTEGER PRIMARY KEY, job TEXT NOT NULL, tracks INTEGER NOT NULL DEFAULT 0) STRICT;

-- Views of pictures are many, so they are counted apart and push no other record out.
ALTER TABLE audit ADD picture INTEGER NOT NULL DEFAULT 0;
CREATE INDEX audit_by_kind ON audit (picture);

-- The linker would give `track` to the person of `origin`, but for an operator's word.
CREATE TABLE suggestion (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    track INTEGER NOT NULL REFERENCES track ON DELETE CASCADE,
    origin INTEGER NOT NULL REFERENCES track ON DELETE CASCADE,
    is_merge INTEGER NOT NULL,
    confidence REAL NOT NULL,
    dismissed INTEGER NOT NULL
) STRICT;
CREATE INDEX suggestion_by_track ON suggestion (track);
CREATE INDEX suggestion_by_origin ON suggestion (origin);

-- A zone or a line.
CREATE TABLE area (id INTEGER PRIMARY KEY, camera INTEGER NOT NULL, name TEXT NOT NULL, UNIQUE (camera, name)) STRICT;
-- The crossing of a line, or a stay in a zone, which has no `is_in`, and no `until` while it lasts.
CREATE TABLE passage (
    track INTEGER NOT NULL REFERENCES track ON DELETE CASCADE,
    area INTEGER NOT NULL,
    time INTEGER NOT NULL,
    is_in INTEGER,
    until INTEGER
) STRICT;
CREATE INDEX passage_by_track ON passage (track);
CREATE INDEX open_stays ON passage (track) WHERE is_in IS NULL AND until IS NULL;

-- Counts for an hour or a day, from `start` in seconds of UTC. Each `kind` is a TotalKind, in its order. `place` is a
-- camera or an area, and `onward` is where a flow leads.
CREATE TABLE total (
    is_day INTEGER NOT NULL,
    start INTEGER NOT NULL,
    kind INTEGER NOT NULL,
    place INTEGER NOT NULL,
    onward INTEGER NOT NULL,
    visitors INTEGER NOT NULL,
    visits INTEGER NOT NULL,
    returns INTEGER NOT NULL,
    ins INTEGER NOT NULL,
    outs INTEGER NOT NULL,
    milliseconds INTEGER NOT NULL,
    PRIMARY KEY (is_day, start, kind, place, onward)
) STRICT, WITHOUT ROWID;
-- Tracks up to this one are from before there were totals.
ALTER TABLE site ADD counted_after INTEGER NOT NULL DEFAULT 0;
UPDATE site SET counted_after = last_track;

-- The watchlist. `added` and `until` are in UTC.
CREATE TABLE watch (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    is_staff INTEGER NOT NULL,
    min_confidence REAL NOT NULL,
    reason TEXT,
    who TEXT NOT NULL,
    added INTEGER NOT NULL,
    until INTEGER NOT NULL
) STRICT;
CREATE INDEX watch_by_end ON watch (until);
-- A photo, which has no `track`, `camera` or times, or a copy from a track, which it may outlast.
CREATE TABLE watch_picture (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    watch INTEGER NOT NULL REFERENCES watch ON DELETE CASCADE,
    generation INTEGER NOT NULL,
    renewed INTEGER,
    crops INTEGER NOT NULL,
    grey INTEGER NOT NULL,
    has_thumbnail INTEGER NOT NULL,
    track INTEGER,
    camera INTEGER,
    first_time INTEGER,
    last_time INTEGER
) STRICT;
CREATE INDEX watch_picture_by_watch ON watch_picture (watch);
CREATE TABLE watch_portrait (
    picture INTEGER PRIMARY KEY REFERENCES watch_picture ON DELETE CASCADE,
    bytes BLOB NOT NULL
) STRICT;
-- A track's watch.matched. `confirmed` is NULL until somebody has looked at it.
CREATE TABLE alert (
    track INTEGER PRIMARY KEY REFERENCES track ON DELETE CASCADE,
    watch INTEGER NOT NULL REFERENCES watch ON DELETE CASCADE,
    seq INTEGER NOT NULL UNIQUE,
    time INTEGER NOT NULL,
    confidence REAL NOT NULL,
    confirmed INTEGER
) STRICT;
CREATE INDEX alert_by_watch ON alert (watch);
-- A track that matched a staff entry. It stays when the entry ends, so that its person stays out of the totals.
CREATE TABLE staff (track INTEGER PRIMARY KEY REFERENCES track ON DELETE CASCADE, watch INTEGER NOT NULL) STRICT;
CREATE INDEX staff_by_watch ON staff (watch);
-- Administrators get the new right.
UPDATE token SET rights = json_insert(rights, '$[#]', 'watch') WHERE json_array_length(rights) = 4;
