CREATE TYPE pair AS (a int, b text);
CREATE TABLE lossy (
    id int PRIMARY KEY, defaulted text DEFAULT 'default', nm name, composite pair, intervals interval[], large text, small int, forever date, never timestamp, bc timestamptz
);
ALTER TABLE lossy ALTER large SET STORAGE EXTERNAL;
