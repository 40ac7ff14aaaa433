PRAGMA application_id = 1145263426;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE analysis (
    id TEXT PRIMARY KEY, image_id TEXT NOT NULL REFERENCES image ON DELETE CASCADE,
    made TEXT NOT NULL, model_id TEXT NOT NULL, result TEXT NOT NULL, outline TEXT NOT NULL,
    thumbnail TEXT NOT NULL
);
INSERT INTO "analysis" VALUES('50f52b01a3b24d07b6909b2cda2b92d1','28da591b9e7141d49b365fff54010bce','2027-01-04T12:49:32+00:00','1dc7a0c5411bf283','{"input":"0fcb132c269d4aed82a1aa74ed004fa0.jpg","status":"ok","reasons":[],"simulated":false,"recommendation":"consider_biopsy","melanoma_score":0.112615,"diagnoses":{"mel":0.112615,"nv":0.028259,"bkl":0.856685,"bcc":0.000619,"akiec":0.001034,"vasc":0.000601,"df":0.000187},"thresholds":{"melanoma":0.01093,"carcinoma":0.24632},"measurements":{"reflectance":{"465":0.11725,"550":0.16263,"610":0.24482},"skin_reflectance":{"465":0.49693,"550":0.50289,"610":0.50289},"variegation":{"465":0.08743,"550":0.09348,"610":0.09784},"asymmetry":{"465":1.3088,"550":1.1036,"610":0.87628}},"notes":[],"checks":[{"name":"Unlike dermoscopy","value":68.606,"allowed":"at most","limit":100,"unit":"%","finding":null},{"name":"Looks like a lesion","value":99.982,"allowed":"at least","limit":10.0,"unit":"%","finding":null},{"name":"Blank inside the outline","value":0.0,"allowed":"at most","limit":35,"unit":"%","finding":null},{"name":"Brightness","value":194.0,"allowed":"at least","limit":60,"unit":"of 255","finding":null},{"name":"Overexposed","value":0.0,"allowed":"at most","limit":20,"unit":"%","finding":null},{"name":"Sharpness","value":0.473,"allowed":"at least","limit":0.23,"unit":"","finding":null},{"name":"Hair over the lesion","value":0.0,"allowed":"at most","limit":15,"unit":"%","finding":null}],"skin_snr":{},"drive_limited_nm":[],"timing_s":{},"capture_id":null,"calibration_id":null,"model_id":"1dc7a0c5411bf283"}','[[126,44],[125,45],[123,45],[122,46],[121,46],[119,48],[118,48],[114,52],[112,52],[111,53],[108,53],[107,54],[106,54],[104,56],[102,56],[101,57],[101,58],[97,62],[97,64],[95,66],[95,67],[93,69],[93,70],[92,71],[92,72],[90,74],[90,75],[89,76],[89,77],[79,87],[79,95],[80,96],[80,97],[81,98],[81,99],[82,100],[82,105],[83,106],[82,107],[82,127],[83,128],[83,129],[85,131],[85,132],[90,137],[91,137],[92,138],[93,138],[94,139],[95,139],[96,140],[97,140],[98,141],[101,141],[102,142],[103,142],[104,143],[106,143],[107,144],[112,144],[113,145],[114,145],[116,147],[117,147],[118,148],[119,148],[121,150],[122,150],[124,152],[127,152],[128,153],[133,153],[134,152],[141,152],[142,151],[143,151],[145,149],[146,149],[148,147],[148,146],[151,143],[151,139],[152,138],[152,130],[153,129],[153,128],[154,127],[154,126],[159,121],[159,120],[162,117],[162,115],[163,114],[163,92],[164,91],[164,88],[165,87],[164,86],[164,82],[163,81],[163,80],[158,75],[157,75],[156,74],[156,73],[154,71],[154,70],[153,69],[153,68],[152,67],[152,64],[151,63],[151,62],[146,57],[145,57],[143,55],[142,55],[141,54],[141,53],[137,49],[137,48],[135,46],[134,46],[133,45],[132,45],[131,44]]','');
CREATE TABLE audit (
    number INTEGER PRIMARY KEY, made TEXT NOT NULL, operator TEXT NOT NULL,
    patient_id TEXT REFERENCES patient ON DELETE CASCADE,
    action TEXT NOT NULL, row_id TEXT NOT NULL, changes TEXT NOT NULL
);
INSERT INTO "audit" VALUES(1,'2027-01-04T12:49:31+00:00','Operator',NULL,'study added','c61e1678b76a490a96ed298368c9595c','{"name": [null, "Pilot"], "site_code": [null, "A"]}');
INSERT INTO "audit" VALUES(2,'2027-01-04T12:49:31+00:00','Operator','fde82e62a4d14f918d17981663750d05','patient added','fde82e62a4d14f918d17981663750d05','{"family_name": [null, "Example"], "given_name": [null, "\u00c5se"], "number": [null, "7"], "born": [null, "1950-02-03"], "study_id": [null, "c61e1678b76a490a96ed298368c9595c"], "subject_code": [null, "S1"]}');
INSERT INTO "audit" VALUES(3,'2027-01-04T12:49:31+00:00','Operator','fde82e62a4d14f918d17981663750d05','lesion added','5d257a61d1f54aa1afde71153a06afa2','{"patient_id": [null, "fde82e62a4d14f918d17981663750d05"], "number": [null, 1]}');
INSERT INTO "audit" VALUES(4,'2027-01-04T12:49:31+00:00','Operator','fde82e62a4d14f918d17981663750d05','visit added','bd37d601d4eb4f949973f5e7916a09ee','{"lesion_id": [null, "5d257a61d1f54aa1afde71153a06afa2"], "day": [null, "2026-03-01"]}');
INSERT INTO "audit" VALUES(5,'2027-01-04T12:49:31+00:00','Operator','fde82e62a4d14f918d17981663750d05','reading added','c74753078a1e4dae975f880ccfc43cd3','{"lesion_id": [null, "5d257a61d1f54aa1afde71153a06afa2"], "reader": [null, "A"], "diagnosis": [null, "invasive"], "breslow_mm": [null, 0.6]}');
INSERT INTO "audit" VALUES(6,'2027-01-04T12:49:31+00:00','Operator','fde82e62a4d14f918d17981663750d05','image added','28da591b9e7141d49b365fff54010bce','{"visit_id": [null, "bd37d601d4eb4f949973f5e7916a09ee"], "file": [null, "0fcb132c269d4aed82a1aa74ed004fa0.jpg"], "made": [null, "2027-01-04T12:49:31+00:00"]}');
INSERT INTO "audit" VALUES(7,'2027-01-04T12:49:32+00:00','Operator','fde82e62a4d14f918d17981663750d05','analysis added','50f52b01a3b24d07b6909b2cda2b92d1','{"image_id": [null, "28da591b9e7141d49b365fff54010bce"], "made": [null, "2027-01-04T12:49:32+00:00"], "model_id": [null, "1dc7a0c5411bf283"]}');
CREATE TABLE comparison (
    before_id TEXT REFERENCES analysis ON DELETE CASCADE,
    after_id TEXT REFERENCES analysis ON DELETE CASCADE,
    comparison TEXT NOT NULL, PRIMARY KEY (before_id, after_id)
);
CREATE TABLE doomed_file (file TEXT PRIMARY KEY);
CREATE TABLE erased (id TEXT PRIMARY KEY, finished INTEGER NOT NULL DEFAULT 0);
CREATE TABLE image (
    id TEXT PRIMARY KEY, visit_id TEXT REFERENCES visit ON DELETE CASCADE,
    file TEXT NOT NULL UNIQUE, sha256 TEXT NOT NULL, made TEXT NOT NULL, mm_per_px REAL
);
INSERT INTO "image" VALUES('28da591b9e7141d49b365fff54010bce','bd37d601d4eb4f949973f5e7916a09ee','0fcb132c269d4aed82a1aa74ed004fa0.jpg','e0065b65281ada74424955be2b57f4dd798c9053bc9f5930538019c64852159b','2027-01-04T12:49:31+00:00',NULL);
CREATE TABLE lesion (
    id TEXT PRIMARY KEY, patient_id TEXT NOT NULL REFERENCES patient ON DELETE CASCADE,
    number INTEGER NOT NULL, site TEXT NOT NULL, side TEXT NOT NULL, map_x REAL, map_y REAL,
    description TEXT NOT NULL, UNIQUE (patient_id, number)
);
INSERT INTO "lesion" VALUES('5d257a61d1f54aa1afde71153a06afa2','fde82e62a4d14f918d17981663750d05',1,'','',NULL,NULL,'');
CREATE TABLE patient (
    id TEXT PRIMARY KEY, family_name TEXT NOT NULL, given_name TEXT NOT NULL, number TEXT NOT NULL,
    born TEXT, sex TEXT NOT NULL, skin_type TEXT NOT NULL, notes TEXT NOT NULL,
    study_id TEXT REFERENCES study, subject_code TEXT NOT NULL, consented TEXT, search TEXT NOT NULL
);
INSERT INTO "patient" VALUES('fde82e62a4d14f918d17981663750d05','Example','Åse','7','1950-02-03','','','','c61e1678b76a490a96ed298368c9595c','S1',NULL,'example ase 7 s1 1950-02-03');
CREATE TABLE reading (
    id TEXT PRIMARY KEY, lesion_id TEXT NOT NULL REFERENCES lesion ON DELETE CASCADE,
    reader TEXT NOT NULL, diagnosis TEXT NOT NULL, breslow_mm REAL
);
INSERT INTO "reading" VALUES('c74753078a1e4dae975f880ccfc43cd3','5d257a61d1f54aa1afde71153a06afa2','A','invasive',0.6);
CREATE TABLE study (
    id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE COLLATE NOCASE, site_code TEXT NOT NULL,
    blinded INTEGER NOT NULL, withholds INTEGER NOT NULL, high_grade_positive INTEGER NOT NULL,
    model_id TEXT
);
INSERT INTO "study" VALUES('c61e1678b76a490a96ed298368c9595c','Pilot','A',0,0,0,NULL);
CREATE TABLE visit (
    id TEXT PRIMARY KEY, lesion_id TEXT NOT NULL REFERENCES lesion ON DELETE CASCADE,
    day TEXT NOT NULL, operator TEXT NOT NULL, immersion TEXT NOT NULL,
    ulcerated INTEGER NOT NULL, bleeding INTEGER NOT NULL, biopsied INTEGER NOT NULL,
    mucosal INTEGER NOT NULL, tattooed INTEGER NOT NULL,
    clinician_dx TEXT NOT NULL, biopsy_reason TEXT NOT NULL, notes TEXT NOT NULL, locked TEXT
);
INSERT INTO "visit" VALUES('bd37d601d4eb4f949973f5e7916a09ee','5d257a61d1f54aa1afde71153a06afa2','2026-03-01','','',0,0,0,0,0,'','','',NULL);
CREATE INDEX patient_by_number ON patient (ltrim(upper(number), '0'));
CREATE INDEX patient_by_study ON patient (study_id, upper(subject_code));
CREATE INDEX reading_by_lesion ON reading (lesion_id);
CREATE INDEX visit_by_lesion ON visit (lesion_id, day);
CREATE INDEX image_by_visit ON image (visit_id, made);
CREATE INDEX image_by_content ON image (sha256);
CREATE INDEX analysis_by_image ON analysis (image_id);
CREATE INDEX comparison_by_after ON comparison (after_id);
CREATE INDEX audit_by_patient ON audit (patient_id);
COMMIT;
