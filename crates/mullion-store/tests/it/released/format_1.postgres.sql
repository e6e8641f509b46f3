-- What pg_dump --inserts gave of a store of format 1, without its settings and the schema's name.
CREATE TABLE mullion_audit (
    id bigint NOT NULL,
    oldest bigint NOT NULL,
    newest bigint NOT NULL,
    size bigint NOT NULL,
    records text NOT NULL
);
ALTER TABLE mullion_audit ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME mullion_audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE mullion_cells (
    space text NOT NULL,
    tenant text NOT NULL,
    app text NOT NULL,
    collection text NOT NULL,
    key bytea NOT NULL,
    value bytea NOT NULL
);
CREATE TABLE mullion_entries (
    name text NOT NULL,
    app text NOT NULL,
    body text NOT NULL,
    revision bigint NOT NULL,
    removed bigint NOT NULL
);
CREATE TABLE mullion_meta (
    format bigint NOT NULL,
    revision bigint NOT NULL,
    last_rule bigint NOT NULL
);
CREATE TABLE mullion_revisions (
    revision bigint NOT NULL,
    stamp bigint NOT NULL
);
INSERT INTO mullion_audit OVERRIDING SYSTEM VALUE VALUES (1, 1798557369653973, 1798557369658507, 2, '[[1798557369653973,"change","operator","cli","root",null,"app.install","allowed","install of files (cluster)",0,null],[1798557369658507,"change","operator","cli","root",null,"binding.add","allowed","binding of role reader of files to group:staff (cluster)",0,null]]');
INSERT INTO mullion_audit OVERRIDING SYSTEM VALUE VALUES (2, 1798557369855440, 1798557369855440, 1, '[[1798557369855440,"change","operator","cli","root",null,"member.add","allowed","membership of analyst in group:staff (cluster)",0,null]]');
INSERT INTO mullion_audit OVERRIDING SYSTEM VALUE VALUES (3, 1798557370326465, 1798557370326465, 1, '[[1798557370326465,"change","mullion","catalogue",null,null,"app.first_seen","allowed","list of files",0,null]]');
INSERT INTO mullion_audit OVERRIDING SYSTEM VALUE VALUES (4, 1798557370331609, 1798557370331609, 1, '[[1798557370331609,"change","operator","cli","root",null,"app.pin","allowed","pin of files",0,null]]');
INSERT INTO mullion_audit OVERRIDING SYSTEM VALUE VALUES (5, 1798557370522630, 1798557370522630, 1, '[[1798557370522630,"change","operator","cli","root","acme","app.disable","allowed","install of files (tenant:acme)",0,null]]');
INSERT INTO mullion_audit OVERRIDING SYSTEM VALUE VALUES (6, 1798557370650219, 1798557370650219, 1, '[[1798557370650219,"change","operator","cli","root",null,"rule.add","allowed","deny call on prefix \"wi\" of a/files/tools to group:staff (rule 1)",0,null]]');
INSERT INTO mullion_audit OVERRIDING SYSTEM VALUE VALUES (7, 1798557370772081, 1798557370772081, 1, '[[1798557370772081,"change","operator","cli","root",null,"rule.add","allowed","allow read,write on notes to analyst (rule 2)",0,null]]');
INSERT INTO mullion_audit OVERRIDING SYSTEM VALUE VALUES (8, 1798557370885272, 1798557370885272, 1, '[[1798557370885272,"change","operator","cli","root","acme","rule.add","allowed","allow admin on everything to lead in tenant acme (rule 3)",0,null]]');
INSERT INTO mullion_audit OVERRIDING SYSTEM VALUE VALUES (9, 1798557371009914, 1798557371009914, 1, '[[1798557371009914,"change","operator","cli","root","default","key.add","allowed","key a237992093720279 of analyst (tenant:default)",0,null]]');
INSERT INTO mullion_audit OVERRIDING SYSTEM VALUE VALUES (10, 1798557371337278, 1798557371337278, 1, '[[1798557371337278,"change","operator","cli","root","acme","credential.set","allowed","token of crm",0,null]]');
INSERT INTO mullion_audit OVERRIDING SYSTEM VALUE VALUES (11, 1798557371347845, 1798557371347845, 1, '[[1798557371347845,"change","operator","cli","root","acme","credential.list","allowed","the credentials of crm",0,null]]');
INSERT INTO mullion_audit OVERRIDING SYSTEM VALUE VALUES (12, 1798557371646380, 1798557371646380, 1, '[[1798557371646380,"change","lead","cli","root","acme","key.add","allowed","key a74245f0ae61e010 of intern (tenant:acme)",0,null]]');
INSERT INTO mullion_audit OVERRIDING SYSTEM VALUE VALUES (13, 1798557371638275, 1798557371638275, 1, '[[1798557371638275,"call","lead","cli","root","acme","mullion_admin_create_key","allowed","a built-in for callers with the admin right: allow admin on everything to lead in tenant acme (rule 3)",18735,"{\"action\":\"create_key\",\"user\":\"intern\"}"]]');
INSERT INTO mullion_audit OVERRIDING SYSTEM VALUE VALUES (14, 1798557371973747, 1798557371973747, 1, '[[1798557371973747,"change","lead","cli","root","acme","member.add","allowed","membership of intern in group:interns (tenant:acme)",0,null]]');
INSERT INTO mullion_audit OVERRIDING SYSTEM VALUE VALUES (15, 1798557371961112, 1798557371961112, 1, '[[1798557371961112,"call","lead","cli","root","acme","mullion_admin_add_member","allowed","a built-in for callers with the admin right: allow admin on everything to lead in tenant acme (rule 3)",22222,"{\"action\":\"add_member\",\"group\":\"interns\",\"who\":\"intern\"}"]]');
INSERT INTO mullion_audit OVERRIDING SYSTEM VALUE VALUES (16, 1798557372289409, 1798557372289409, 1, '[[1798557372289409,"call","analyst","cli","root","default","mullion_data_put","allowed","a built-in for callers whom a rule allows to write some data",5534,"{\"action\":\"put\",\"tree\":\"notes\",\"key\":\"k\",\"value\":\"v\"}"]]');
INSERT INTO mullion_audit OVERRIDING SYSTEM VALUE VALUES (17, 1798557373950102, 1798557373954788, 23, '[[1798557373951414,"call","analyst","stdio","root","default","files_wipe","denied","no binding gives the caller the role writer",41,"{}"],[1798557373951664,"call","analyst","stdio","root","default","odd\u0000name","denied","there is no app `odd\u0000name`",10,"{}"],[1798557373950102,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",5006,"{\"q\": \"it''s \\\"\\u00e9\\\" \\\\ \\ud83d\\ude00\", \"n\": 18446744073709551616}"],[1798557373952530,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",2729,"{}"],[1798557373951792,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",3587,"{}"],[1798557373954324,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",1110,"{}"],[1798557373952042,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",3469,"{}"],[1798557373952510,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",3055,"{}"],[1798557373952276,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",3360,"{}"],[1798557373952716,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",2975,"{}"],[1798557373952290,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",3498,"{}"],[1798557373952975,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",2834,"{}"],[1798557373953660,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",2259,"{}"],[1798557373953859,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",2188,"{}"],[1798557373953634,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",2456,"{}"],[1798557373953229,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",2972,"{}"],[1798557373952738,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",3585,"{}"],[1798557373953444,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",3127,"{}"],[1798557373953838,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",2762,"{}"],[1798557373954119,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",2657,"{}"],[1798557373954562,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",2635,"{}"],[1798557373954788,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",2409,"{}"],[1798557373954500,"call","analyst","stdio","root","default","files_read","allowed","app:files:reader is bound to group:staff",2866,"{}"]]');
INSERT INTO mullion_cells VALUES ('secret', 'acme', 'crm', '', '\x746f6b656e', '\xbc5d39c5405a8367875d53ef2ab202d2f60e2dbfed5e1771ce3502f324db16d98b11591d986e49943a4acb86cd3bd48cf997bd0f0335f69fc539c5fc9c6f57354de9642c9e1b7c7c814d2b5b6b8793fd65f7');
INSERT INTO mullion_cells VALUES ('secret', '', 'crm', '', '\x6170703a6c6973746572', '\xe2e85c6b66e62a75461a3ba9c907151f1faf17cbc88c36815c0d489c304da5dab6b0ebf4af3946b68f64d2baa639bbdbd44de503ae0bc33fce632fbfefe5118fe92110aacc9cdca114e9f468f42473b7d3dda928f25d0048d399f1bb190a8e5475fd2a4d87ea83c2dc9671b69c4470f31e53ea82f0523aed825f8bf8306d60e886c6560203515930a64f97367f4da8380efc82810400ab883121b44c32');
INSERT INTO mullion_cells VALUES ('tree', 'default', '', 'notes', '\x6b', '\x76');
INSERT INTO mullion_entries VALUES ('install	files	cluster', 'files', '{"install":["files","cluster",{"state":"enabled","manifest":{"slug":"files","trees":[],"roles":[],"tools":[]},"consented":[]}]}', 1, 0);
INSERT INTO mullion_entries VALUES ('binding	files	cluster	group:staff	"reader"', 'files', '{"binding":["files",{"role":"reader","who":"group:staff","reach":"cluster"}]}', 1, 0);
INSERT INTO mullion_entries VALUES ('membership	cluster	group:staff	analyst', '', '{"membership":{"group":"group:staff","member":"analyst","reach":"cluster"}}', 2, 0);
INSERT INTO mullion_entries VALUES ('first_seen	files', 'files', '{"first_seen":["files",["read"]]}', 3, 0);
INSERT INTO mullion_entries VALUES ('pin	files', 'files', '{"pin":["files",[{"name":"read","digest":"a208149f23259c74aeffed41ddfc487b1e7f3d69e205e70b64cc6e37ccbf1aed","definition":"{\"annotations\":{\"readOnlyHint\":true},\"inputSchema\":{\"type\":\"object\"},\"name\":\"read\"}"},{"name":"wipe","digest":"f619f4d94459f17c52bd575c6622bd0145bfe6cbd7aaeb09b837d24ee368b2d4","definition":"{\"inputSchema\":{\"type\":\"object\"},\"name\":\"wipe\"}"}]]}', 4, 0);
INSERT INTO mullion_entries VALUES ('install	files	tenant:acme', 'files', '{"install":["files",{"tenant":"acme"},{"state":"disabled","manifest":null,"consented":[]}]}', 5, 0);
INSERT INTO mullion_entries VALUES ('rule	1', '', '{"rule":[1,{"who":"group:staff","operations":"call","target":{"tree":["a/files/tools",{"prefix":"wi"}]},"effect":"deny","reach":"cluster","origin":"rule 1"}]}', 6, 0);
INSERT INTO mullion_entries VALUES ('rule	2', '', '{"rule":[2,{"who":"analyst","operations":"read,write","target":{"tree":["notes","whole"]},"effect":"allow","reach":"cluster","origin":"rule 2"}]}', 7, 0);
INSERT INTO mullion_entries VALUES ('rule	3', '', '{"rule":[3,{"who":"lead","operations":"admin","target":"cluster","effect":"allow","reach":{"tenant":"acme"},"origin":"rule 3"}]}', 8, 0);
INSERT INTO mullion_entries VALUES ('key	"a237992093720279"', '', '{"key":{"id":"a237992093720279","sha256":"8612812899c8f42bb0a23ab05929d076362e68bcf545200b459c830f6c9061d2","user":"analyst","tenant":"default","other_tenants":[],"label":"fixture","created":"2026-12-29T15:16:11.001824063Z","expires":null,"confined":false}}', 9, 0);
INSERT INTO mullion_entries VALUES ('key	"a74245f0ae61e010"', '', '{"key":{"id":"a74245f0ae61e010","sha256":"654569885000cd1eaa580e11f7a35b01148a6c22a3701814cdb63bde2cf27c70","user":"intern","tenant":"acme","other_tenants":[],"label":"","created":"2026-12-29T15:16:11.643726154Z","expires":null,"confined":true}}', 10, 0);
INSERT INTO mullion_entries VALUES ('membership	tenant:acme	group:interns	intern', '', '{"membership":{"group":"group:interns","member":"intern","reach":{"tenant":"acme"}}}', 11, 0);
INSERT INTO mullion_meta VALUES (1, 11, 3);
INSERT INTO mullion_revisions VALUES (0, 0);
INSERT INTO mullion_revisions VALUES (1, 3303385242382055278);
INSERT INTO mullion_revisions VALUES (2, -8325886978952130558);
INSERT INTO mullion_revisions VALUES (3, 1695143394129034830);
INSERT INTO mullion_revisions VALUES (4, -7971451636797492296);
INSERT INTO mullion_revisions VALUES (5, 5436882637459660977);
INSERT INTO mullion_revisions VALUES (6, -5543960582023329823);
INSERT INTO mullion_revisions VALUES (7, 5343293245261252132);
INSERT INTO mullion_revisions VALUES (8, -4168965533412747540);
INSERT INTO mullion_revisions VALUES (9, -4162850867856216404);
INSERT INTO mullion_revisions VALUES (10, -220466422804623976);
INSERT INTO mullion_revisions VALUES (11, -6768622827101860190);
SELECT pg_catalog.setval('mullion_audit_id_seq', 17, true);
ALTER TABLE ONLY mullion_audit
    ADD CONSTRAINT mullion_audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY mullion_cells
    ADD CONSTRAINT mullion_cells_pkey PRIMARY KEY (space, tenant, app, collection, key);
ALTER TABLE ONLY mullion_entries
    ADD CONSTRAINT mullion_entries_pkey PRIMARY KEY (name);
ALTER TABLE ONLY mullion_revisions
    ADD CONSTRAINT mullion_revisions_pkey PRIMARY KEY (revision);
CREATE INDEX mullion_audit_by_time ON mullion_audit USING btree (oldest);
CREATE INDEX mullion_entries_by_app ON mullion_entries USING btree (app) WHERE (app <> ''::text);
CREATE INDEX mullion_entries_by_revision ON mullion_entries USING btree (removed, revision);
