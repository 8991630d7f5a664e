-- A store as format 3 wrote it. Every later version must open it, so never edit it.
PRAGMA application_id = 1414874713;
PRAGMA user_version = 3;
BEGIN TRANSACTION;
CREATE TABLE sessions (
        id TEXT PRIMARY KEY, title TEXT NOT NULL, folder TEXT NOT NULL, model TEXT NOT NULL,
        created REAL NOT NULL, updated REAL NOT NULL, messages INTEGER NOT NULL DEFAULT 0,
        leaf TEXT, is_pinned INTEGER NOT NULL DEFAULT 0, is_archived INTEGER NOT NULL DEFAULT 0, titled_by TEXT NOT NULL DEFAULT '', title_words TEXT NOT NULL DEFAULT '', number INTEGER, shard INTEGER NOT NULL DEFAULT 0, checksum INTEGER NOT NULL DEFAULT 0);
INSERT OR REPLACE INTO sessions VALUES('abc123','A title','/somewhere','alpha',1.0,6.0,4,'e6',0,0,'',' a title ',1,1,5717360893);
INSERT OR REPLACE INTO sessions VALUES('def456','An agent','/somewhere','work:other',1.0,18.0,2,'a18',0,0,'',' an agent ',2,1,1389225880);
INSERT OR REPLACE INTO sessions VALUES('789fed','Café branches','/elsewhere','beta',2.0,9.0,2,'t5',1,1,'user',' cafe branches ',3,1,4300623636);
INSERT OR REPLACE INTO sessions VALUES('0ff','Cut off','/somewhere','alpha',1.0,1.0,1,'p0',0,0,'',' cut off ',4,1,1349374663);
INSERT OR REPLACE INTO sessions VALUES('5ee','Sight','/somewhere','alpha',1.0,1.0,0,'u0',0,0,'',' sight ',5,0,0);
CREATE TABLE entries (
        number INTEGER PRIMARY KEY, session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        id TEXT NOT NULL, parent TEXT, kind TEXT NOT NULL, created REAL NOT NULL, body TEXT NOT NULL,
        UNIQUE (session, id));
INSERT OR REPLACE INTO entries VALUES(1,'abc123','e0',NULL,'setup',0.0,'{"system":"Be brief.","date":"2026-01-01"}');
INSERT OR REPLACE INTO entries VALUES(2,'abc123','e1','e0','prompt',1.0,'{"text":"''; DROP TABLE entries; -- 北京\u0000"}');
INSERT OR REPLACE INTO entries VALUES(3,'abc123','e2','e1','reply',2.0,'{"text":"One.","reasoning":"Hm.","model":"alpha","origin":"local:a.gguf","usage":{"input_tokens":9,"cached_tokens":3,"output_tokens":2},"first_token_seconds":0.5}');
INSERT OR REPLACE INTO entries VALUES(4,'abc123','e3','e2','switch',3.0,'{"model":"beta"}');
INSERT OR REPLACE INTO entries VALUES(5,'abc123','e4','e3','prompt',4.0,'{"text":"Two?","notes":[{"kind":"switch","text":"[Switched.]"}]}');
INSERT OR REPLACE INTO entries VALUES(6,'abc123','e5','e4','compaction',5.0,'{"summary":"- One.","through":"e2","messages":2,"tokens_before":900,"tokens_after":200}');
INSERT OR REPLACE INTO entries VALUES(7,'abc123','e6','e5','reply',6.0,'{"text":"Tw","model":"beta","outcome":"failed","problem":"It broke.","remedy":"Mend it."}');
INSERT OR REPLACE INTO entries VALUES(8,'def456','a0',NULL,'think',0.0,'{"setting":"high"}');
INSERT OR REPLACE INTO entries VALUES(9,'def456','a1','a0','profile',1.0,'{"profile":"critic"}');
INSERT OR REPLACE INTO entries VALUES(10,'def456','a2','a1','tools_off',2.0,'{"names":["run_*"]}');
INSERT OR REPLACE INTO entries VALUES(11,'def456','a3','a2','setup',3.0,'{"system":"Be brief.","date":"2026-01-01","tools":[{"name":"look","description":"Look.","parameters":"{\"type\": \"object\"}"}]}');
INSERT OR REPLACE INTO entries VALUES(12,'def456','a4','a3','prompt',4.0,'{"text":"Fix it","kind":"steer"}');
INSERT OR REPLACE INTO entries VALUES(13,'def456','a5','a4','goal',5.0,'{"criteria":"It works"}');
INSERT OR REPLACE INTO entries VALUES(14,'def456','a6','a5','consent',6.0,'{"host":"example.com"}');
INSERT OR REPLACE INTO entries VALUES(15,'def456','a7','a6','recalled',7.0,'{"prompt":"a4","passages":["User: Earlier."]}');
INSERT OR REPLACE INTO entries VALUES(16,'def456','a8','a7','reply',8.0,'{"calls":[{"id":"c1","name":"look","arguments":"{}"}],"native":"[1]","host":"example.com","cost_usd":0.25}');
INSERT OR REPLACE INTO entries VALUES(17,'def456','a9','a8','changed',9.0,'{"path":"/some%FFwhere/a","before":"eJwrAQAAdQB1","after":"0000000000000000000000000000000000000000000000000000000000000000"}');
INSERT OR REPLACE INTO entries VALUES(18,'def456','a10','a9','tool_result',10.0,'{"call_id":"c1","name":"look","text":"Seen.","error":"failed","images":[{"media_type":"image/png","data":"AA=="}],"outcome":"1 line","diff":"+a","seconds":1.5}');
INSERT OR REPLACE INTO entries VALUES(19,'def456','a11','a10','charge',11.0,'{"usage":{"input_tokens":9,"cached_tokens":3,"output_tokens":2,"cache_write_tokens":1,"estimated":true},"cost_usd":0.5}');
INSERT OR REPLACE INTO entries VALUES(20,'def456','a12','a11','unsigned',12.0,'{"origin":"anthropic:example.com:m"}');
INSERT OR REPLACE INTO entries VALUES(21,'def456','a13','a12','retried',13.0,'{}');
INSERT OR REPLACE INTO entries VALUES(22,'def456','a14','a13','judged',14.0,'{"verdict":"unmet","reason":"Not yet."}');
INSERT OR REPLACE INTO entries VALUES(23,'def456','a15','a14','probed',15.0,'{}');
INSERT OR REPLACE INTO entries VALUES(24,'def456','a16','a15','pinned',16.0,'{"entry":"a4","is_pinned":true}');
INSERT OR REPLACE INTO entries VALUES(25,'def456','a17','a16','compaction',17.0,'{"summary":"S","through":"a8","messages":1,"tokens_before":9,"tokens_after":2,"tier":"fallback","reason":"full","held":["a4"],"files":[{"path":"a","text":"t"}],"cleared_through":"a10","trimmed_through":"a9","results_cleared":1,"previous":"a0"}');
INSERT OR REPLACE INTO entries VALUES(26,'def456','a18','a17','undone',18.0,'{"restored":["a"]}');
INSERT OR REPLACE INTO entries VALUES(27,'789fed','t0',NULL,'own_settings',2.0,'{"values":"{\"temperature\": 0.5}"}');
INSERT OR REPLACE INTO entries VALUES(28,'789fed','t1','t0','prompt',3.0,'{"text":"Who calls parseReply?"}');
INSERT OR REPLACE INTO entries VALUES(29,'789fed','t2','t1','reply',4.0,'{"text":"Nobody.","seconds":2.5,"reasoning_seconds":1.0,"tokens_per_second":18.0}');
INSERT OR REPLACE INTO entries VALUES(30,'789fed','t3','t0','undone',5.0,'{"restored":["a"],"reversals":[{"path":"/b/a","before":null,"after":"1111111111111111111111111111111111111111111111111111111111111111","new_folders":1}],"is_edit":true}');
INSERT OR REPLACE INTO entries VALUES(31,'789fed','t4',NULL,'cleared',6.0,'{}');
INSERT OR REPLACE INTO entries VALUES(32,'789fed','t5','t2','stepped',9.0,'{}');
INSERT OR REPLACE INTO entries VALUES(33,'0ff','p0',NULL,'prompt',1.0,'{"text":"Hi"}');
INSERT OR REPLACE INTO entries VALUES(34,'5ee','u0',NULL,'unseen',1.0,'{"origin":"local:a.gguf","digests":["0000000000000000000000000000000000000000000000000000000000000000"]}');
CREATE TABLE pending (
        id TEXT PRIMARY KEY, session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        parent TEXT, created REAL NOT NULL, body TEXT NOT NULL, owner TEXT NOT NULL);
INSERT OR REPLACE INTO pending VALUES('p1','0ff','p0',2.0,'{"text":"Half an ans"}','1:0');
CREATE TABLE drafts (place TEXT NOT NULL, text TEXT NOT NULL);
INSERT OR REPLACE INTO drafts VALUES('abc123','Unsent');
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT OR REPLACE INTO state VALUES('last_model','alpha');
INSERT OR REPLACE INTO state VALUES('favourites','["groq:m"]');
INSERT OR REPLACE INTO state VALUES('grants:/somewhere','["shell:git commit"]');
CREATE INDEX sessions_by_update ON sessions (updated, is_archived, number, shard);
CREATE INDEX sessions_by_pin ON sessions (is_pinned, updated);
CREATE INDEX sessions_by_folder ON sessions (folder, updated);
CREATE UNIQUE INDEX sessions_by_number ON sessions (number);
CREATE INDEX entries_by_session ON entries (session);
CREATE INDEX prompts_by_time ON entries (created) WHERE kind = 'prompt';
CREATE TABLE shards (number INTEGER PRIMARY KEY, size INTEGER NOT NULL);
INSERT OR REPLACE INTO shards VALUES(1,94);
CREATE TABLE memories (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, folder TEXT NOT NULL,
        key TEXT NOT NULL, value TEXT NOT NULL, text TEXT NOT NULL, source TEXT NOT NULL, session TEXT NOT NULL,
        entry TEXT NOT NULL, created REAL NOT NULL, updated REAL NOT NULL, history TEXT NOT NULL,
        words TEXT NOT NULL, is_embedded INTEGER NOT NULL DEFAULT 0);
INSERT OR REPLACE INTO memories VALUES(1,'f1','fact','','dog nam','Zoë','My dog is called Zoë.','user','','',1.0,2.0,'[["My dog is called Rex.", "Rex", "noticed", "abc123", "e1", 1.0]]','§f0 dog nam zoe',0);
INSERT OR REPLACE INTO memories VALUES(2,'s1','summary','/somewhere','summary abc123','','They counted.','chat','abc123','',4.0,4.0,'','§ef4ccaabb count',0);
INSERT OR REPLACE INTO memories VALUES(3,'t1','turn','/somewhere','turn e4','','User: Two?','chat','abc123','e4',3.0,3.0,'','§ef4ccaabb two',0);
CREATE INDEX memories_by_key ON memories (key);
CREATE INDEX memories_by_session ON memories (session);
CREATE INDEX facts_by_update ON memories (updated) WHERE kind = 'fact';
CREATE INDEX episodes_by_update ON memories (updated) WHERE kind != 'fact';
CREATE INDEX memories_to_embed ON memories (number) WHERE is_embedded = 0;
CREATE VIRTUAL TABLE words_of_memories USING fts5(words, content = '', columnsize = 0, detail = none, tokenize = 'ascii');
INSERT OR REPLACE INTO words_of_memories_data VALUES(1,X'0308');
INSERT OR REPLACE INTO words_of_memories_data VALUES(10,X'000000000101010001010101');
INSERT OR REPLACE INTO words_of_memories_data VALUES(137438953473,X'000000380630636F756E74020103646F670101036E616D01010374776F0301037A6F6501010BC2A7656634636361616262020103026630010408060606060F');
INSERT OR REPLACE INTO words_of_memories_idx VALUES(1,X'',2);
INSERT OR REPLACE INTO words_of_memories_config VALUES('version',4);
CREATE TABLE memory_vectors (
        number INTEGER PRIMARY KEY, memory INTEGER NOT NULL UNIQUE REFERENCES memories ON DELETE CASCADE,
        scope TEXT NOT NULL, vector BLOB NOT NULL);
CREATE TABLE chores (
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, job TEXT NOT NULL, entry TEXT NOT NULL,
        host TEXT NOT NULL, owner TEXT NOT NULL, queued REAL NOT NULL, failures INTEGER NOT NULL,
        PRIMARY KEY (session, job, entry));
INSERT OR REPLACE INTO chores VALUES('abc123','summary','','','',4000000000.0,0);
CREATE TABLE forgotten (entry TEXT PRIMARY KEY, since REAL NOT NULL);
INSERT OR REPLACE INTO forgotten VALUES('a4',5.0);
CREATE INDEX recalled_entries ON entries (number) WHERE kind = 'recalled';
CREATE TABLE pictures (digest TEXT PRIMARY KEY, owner TEXT NOT NULL, data TEXT NOT NULL);
CREATE TABLE picture_uses (
        session TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (session, digest)) WITHOUT ROWID;
CREATE INDEX uses_by_picture ON picture_uses (digest);
CREATE VIRTUAL TABLE words_1 USING fts5(words, content = '', columnsize = 0, tokenize = 'ascii', prefix = '1 2 3');
INSERT OR REPLACE INTO words_1_data VALUES(1,X'0812');
INSERT OR REPLACE INTO words_1_data VALUES(10,X'000000000104040004010101020101030101040101');
INSERT OR REPLACE INTO words_1_data VALUES(137438953473,X'0000013C053064726F7082808080800202020107656E7472696573828080808002020401036F6E65828080808003020201057461626C658280808080020203020177828080808007020203016F82808080800502020103E4BAAC82808080800202060103E58C978280808080020205000231648280808080020202010165828080808002020401016F828080808003020201017482808080800202030302020202020103E4BAAC82808080800202060103E58C978280808080020205000332647282808080800202020102656E828080808002020401026F6E8280808080030202010274618280808080020203020177828080808005020202020200043364726F82808080800202020103656E74828080808002020401036F6E658280808080030202010374616282808080800202030202776F8280808080050202040E110D0F0B0B0D0D0C0B0B110D0D0D0C0C0C0E0E0D0D0D');
INSERT OR REPLACE INTO words_1_data VALUES(274877906945,X'0000005B043066697884808080800C02020102697484808080800C02030002316684808080800C020201016984808080800C0203000332666984808080800C02020102697484808080800C020300043366697884808080800C0202040D0C0C0B0D0C');
INSERT OR REPLACE INTO words_1_data VALUES(412316860417,X'0000012F063063616C6C7386808080801C020301066E6F626F647986808080801D02020105706172736586808080801C020606057265706C7986808080801C020401057265706C7986808080801C0207010377686F86808080801C02020102C2A686808080801C02050002316386808080801C020301016E86808080801D020201017086808080801C04040401017286808080801C020701017786808080801C02020102C2A686808080801C0205000332636186808080801C020301026E6F86808080801D02020102706186808080801C0404040102726586808080801C02070102776886808080801C020200043363616C86808080801C020301036E6F6286808080801D0202010370617286808080801C040404010372657086808080801C0207010377686F86808080801C0202040F100F0F0F0D0C0C0B0C0B0B0C0D0C0D0C0C0E0D0E0D');
INSERT OR REPLACE INTO words_1_data VALUES(549755813889,X'0000002903306869888080808021020200023168888080808021020200033268698880808080210202040C0C');
INSERT OR REPLACE INTO words_1_idx VALUES(1,X'',2);
INSERT OR REPLACE INTO words_1_idx VALUES(2,X'',2);
INSERT OR REPLACE INTO words_1_idx VALUES(3,X'',2);
INSERT OR REPLACE INTO words_1_idx VALUES(4,X'',2);
INSERT OR REPLACE INTO words_1_config VALUES('version',4);
COMMIT;
