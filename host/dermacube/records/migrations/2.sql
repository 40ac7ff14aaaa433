CREATE TABLE scoring (
    id TEXT PRIMARY KEY, image_id TEXT NOT NULL REFERENCES image ON DELETE CASCADE,
    checklist TEXT NOT NULL, answers TEXT NOT NULL, UNIQUE (image_id, checklist)
);
