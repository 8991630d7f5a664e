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
INSERT INTO "entries" VALUES(8,'def456','a0',NULL,'think',0.0,'{"setting":"high"}');
INSERT INTO "entries" VALUES(9,'def456','a1','a0','profile',1.0,'{"profile":"critic"}');
INSERT INTO "entries" VALUES(10,'def456','a2','a1','tools_off',2.0,'{"names":["run_*"]}');
INSERT INTO "entries" VALUES(11,'def456','a3','a2','setup',3.0,'{"system":"Be brief.","date":"2026-01-01","tools":[{"name":"look","description":"Look.","parameters":"{\"type\": \"object\"}"}]}');
INSERT INTO "entries" VALUES(12,'def456','a4','a3','prompt',4.0,'{"text":"Fix it","notes":[],"kind":"steer"}');
INSERT INTO "entries" VALUES(13,'def456','a5','a4','goal',5.0,'{"criteria":"It works"}');
INSERT INTO "entries" VALUES(14,'def456','a6','a5','consent',6.0,'{"host":"example.com"}');
INSERT INTO "entries" VALUES(15,'def456','a7','a6','recalled',7.0,'{"prompt":"a4","passages":["User: Earlier."]}');
INSERT INTO "entries" VALUES(16,'def456','a8','a7','reply',8.0,'{"text":"","reasoning":"","model":"","origin":"","outcome":"completed","problem":"","remedy":"","usage":{"input_tokens":0,"cached_tokens":0,"output_tokens":0,"cache_write_tokens":0,"estimated":false},"seconds":0.0,"first_token_seconds":null,"reasoning_seconds":0.0,"tokens_per_second":null,"calls":[{"id":"c1","name":"look","arguments":"{}"}],"native":"[1]","host":"example.com","cost_usd":0.25}');
INSERT INTO "entries" VALUES(17,'def456','a9','a8','changed',9.0,'{"path":"/some%FFwhere/a","before":"eJwrAQAAdQB1","after":"0000000000000000000000000000000000000000000000000000000000000000"}');
INSERT INTO "entries" VALUES(18,'def456','a10','a9','tool_result',10.0,'{"call_id":"c1","name":"look","text":"Seen.","error":"failed","images":[{"media_type":"image/png","data":"AA=="}],"outcome":"1 line","diff":"+a","seconds":1.5}');
INSERT INTO "entries" VALUES(19,'def456','a11','a10','charge',11.0,'{"usage":{"input_tokens":9,"cached_tokens":3,"output_tokens":2,"cache_write_tokens":1,"estimated":true},"cost_usd":0.5}');
INSERT INTO "entries" VALUES(20,'def456','a12','a11','unsigned',12.0,'{"origin":"anthropic:example.com:m"}');
INSERT INTO "entries" VALUES(21,'def456','a13','a12','retried',13.0,'{}');
INSERT INTO "entries" VALUES(22,'def456','a14','a13','judged',14.0,'{"verdict":"unmet","reason":"Not yet."}');
INSERT INTO "entries" VALUES(23,'def456','a15','a14','probed',15.0,'{}');
INSERT INTO "entries" VALUES(24,'def456','a16','a15','pinned',16.0,'{"entry":"a4","is_pinned":true}');
INSERT INTO "entries" VALUES(25,'def456','a17','a16','compaction',17.0,'{"summary":"S","through":"a8","messages":1,"tokens_before":9,"tokens_after":2,"tier":"fallback","reason":"full","held":["a4"],"files":[{"path":"a","text":"t"}],"cleared_through":"a10","trimmed_through":"a9","results_cleared":1,"previous":"a0"}');
INSERT INTO "entries" VALUES(26,'def456','a18','a17','undone',18.0,'{"restored":["a"]}');
CREATE TABLE pending (
        id TEXT PRIMARY KEY, session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        parent TEXT, created REAL NOT NULL, body TEXT NOT NULL, owner TEXT NOT NULL);
CREATE TABLE sessions (
        id TEXT PRIMARY KEY, title TEXT NOT NULL, folder TEXT NOT NULL, model TEXT NOT NULL,
        created REAL NOT NULL, updated REAL NOT NULL, messages INTEGER NOT NULL DEFAULT 0,
        leaf TEXT);
INSERT INTO "sessions" VALUES('abc123','A title','/somewhere','alpha',1.0,6.0,4,'e6');
INSERT INTO "sessions" VALUES('def456','An agent','/somewhere','work:other',1.0,5.0,2,'a18');
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "state" VALUES('last_model','alpha');
INSERT INTO "state" VALUES('favourites','["groq:m"]');
INSERT INTO "state" VALUES('grants:/somewhere','["shell:git commit"]');
CREATE INDEX sessions_by_update ON sessions (updated);
COMMIT;
