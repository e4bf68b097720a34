CREATE TABLE site (
    id TEXT NOT NULL,
    last_seq INTEGER NOT NULL DEFAULT 0,
    last_track INTEGER NOT NULL DEFAULT 0,
    last_person INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO site (id) VALUES (lower(hex(randomblob(16))));
