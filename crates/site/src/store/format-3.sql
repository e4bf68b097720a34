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
