-- A store as format 1 wrote it. Every later version must open it, so never edit it.
PRAGMA application_id = 1414874713;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE drafts (place TEXT NOT NULL, text TEXT NOT NULL);
INSERT INTO "drafts" VALUES('abc123','Unsent');
CREATE TABLE entries (
        number INTEGER PRIMARY KEY, session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        id TEXT NOT NULL, parent TEXT, kind TEXT NOT NULL, created REAL NOT NULL, body TEXT NOT NULL,
        UNIQUE (session, id));
INSERT INTO "entries" VALUES(1,'abc123','e0',NULL,'setup',0.0,'{"system":"Be brief.","date":"2026-01-01"}');
INSERT INTO "entries" VALUES(2,'abc123','e1','e0','prompt',1.0,'{"text":"''; DROP TABLE entries; -- 北京\u0000","notes":[]}');
INSERT INTO "entries" VALUES(3,'abc123','e2','e1','reply',2.0,'{"text":"One.","reasoning":"Hm.","model":"alpha","origin":"local:a.gguf","outcome":"completed","problem":"","remedy":"","usage":{"input_tokens":9,"cached_tokens":3,"output_tokens":2,"estimated":false},"seconds":0.0,"first_token_seconds":0.5,"reasoning_seconds":0.0,"tokens_per_second":null}');
INSERT INTO "entries" VALUES(4,'abc123','e3','e2','switch',3.0,'{"model":"beta"}');
INSERT INTO "entries" VALUES(5,'abc123','e4','e3','prompt',4.0,'{"text":"Two?","notes":[{"kind":"switch","text":"[Switched.]"}]}');
INSERT INTO "entries" VALUES(6,'abc123','e5','e4','compaction',5.0,'{"summary":"- One.","through":"e2","messages":2,"tokens_before":900,"tokens_after":200,"tier":"summarise"}');
INSERT INTO "entries" VALUES(7,'abc123','e6','e5','reply',6.0,'{"text":"Tw","reasoning":"","model":"beta","origin":"","outcome":"failed","problem":"It broke.","remedy":"Mend it.","usage":{"input_tokens":0,"cached_tokens":0,"output_tokens":0,"estimated":false},"seconds":0.0,"first_token_seconds":null,"reasoning_seconds":0.0,"tokens_per_second":null}');
CREATE TABLE pending (
        id TEXT PRIMARY KEY, session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        parent TEXT, created REAL NOT NULL, body TEXT NOT NULL, owner TEXT NOT NULL);
CREATE TABLE sessions (
        id TEXT PRIMARY KEY, title TEXT NOT NULL, folder TEXT NOT NULL, model TEXT NOT NULL,
        created REAL NOT NULL, updated REAL NOT NULL, messages INTEGER NOT NULL DEFAULT 0,
        leaf TEXT);
INSERT INTO "sessions" VALUES('abc123','A title','/somewhere','alpha',1.0,6.0,4,'e6');
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "state" VALUES('last_model','alpha');
CREATE INDEX sessions_by_update ON sessions (updated);
COMMIT;
