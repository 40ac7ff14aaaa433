CREATE TABLE study (
    id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE COLLATE NOCASE, site_code TEXT NOT NULL,
    blinded INTEGER NOT NULL, withholds INTEGER NOT NULL, high_grade_positive INTEGER NOT NULL,
    model_id TEXT
);

CREATE TABLE patient (
    id TEXT PRIMARY KEY, family_name TEXT NOT NULL, given_name TEXT NOT NULL, number TEXT NOT NULL,
    born TEXT, sex TEXT NOT NULL, skin_type TEXT NOT NULL, notes TEXT NOT NULL,
    study_id TEXT REFERENCES study, subject_code TEXT NOT NULL, consented TEXT, search TEXT NOT NULL
);
CREATE INDEX patient_by_number ON patient (ltrim(upper(number), '0'));
CREATE INDEX patient_by_study ON patient (study_id, upper(subject_code));

CREATE TABLE lesion (
    id TEXT PRIMARY KEY, patient_id TEXT NOT NULL REFERENCES patient ON DELETE CASCADE,
    number INTEGER NOT NULL, site TEXT NOT NULL, side TEXT NOT NULL, map_x REAL, map_y REAL,
    description TEXT NOT NULL, UNIQUE (patient_id, number)
);

CREATE TABLE reading (
    id TEXT PRIMARY KEY, lesion_id TEXT NOT NULL REFERENCES lesion ON DELETE CASCADE,
    reader TEXT NOT NULL, diagnosis TEXT NOT NULL, breslow_mm REAL
);
CREATE INDEX reading_by_lesion ON reading (lesion_id);

CREATE TABLE visit (
    id TEXT PRIMARY KEY, lesion_id TEXT NOT NULL REFERENCES lesion ON DELETE CASCADE,
    day TEXT NOT NULL, operator TEXT NOT NULL, immersion TEXT NOT NULL,
    ulcerated INTEGER NOT NULL, bleeding INTEGER NOT NULL, biopsied INTEGER NOT NULL,
    mucosal INTEGER NOT NULL, tattooed INTEGER NOT NULL,
    clinician_dx TEXT NOT NULL, biopsy_reason TEXT NOT NULL, notes TEXT NOT NULL, locked TEXT
);
CREATE INDEX visit_by_lesion ON visit (lesion_id, day);

CREATE TABLE image (
    id TEXT PRIMARY KEY, visit_id TEXT REFERENCES visit ON DELETE CASCADE,
    file TEXT NOT NULL UNIQUE, sha256 TEXT NOT NULL, made TEXT NOT NULL, mm_per_px REAL
);
CREATE INDEX image_by_visit ON image (visit_id, made);
CREATE INDEX image_by_content ON image (sha256);

CREATE TABLE analysis (
    id TEXT PRIMARY KEY, image_id TEXT NOT NULL REFERENCES image ON DELETE CASCADE,
    made TEXT NOT NULL, model_id TEXT NOT NULL, result TEXT NOT NULL, outline TEXT NOT NULL,
    thumbnail TEXT NOT NULL
);
CREATE INDEX analysis_by_image ON analysis (image_id);

-- Derived, and made again when missing.
CREATE TABLE comparison (
    before_id TEXT REFERENCES analysis ON DELETE CASCADE,
    after_id TEXT REFERENCES analysis ON DELETE CASCADE,
    comparison TEXT NOT NULL, PRIMARY KEY (before_id, after_id)
);
CREATE INDEX comparison_by_after ON comparison (after_id);

CREATE TABLE audit (
    number INTEGER PRIMARY KEY, made TEXT NOT NULL, operator TEXT NOT NULL,
    patient_id TEXT REFERENCES patient ON DELETE CASCADE,
    action TEXT NOT NULL, row_id TEXT NOT NULL, changes TEXT NOT NULL
);
CREATE INDEX audit_by_patient ON audit (patient_id);

-- The random ids of erased patients and images, so that a restore erases them again.
CREATE TABLE erased (id TEXT PRIMARY KEY, finished INTEGER NOT NULL DEFAULT 0);
CREATE TABLE doomed_file (file TEXT PRIMARY KEY);
