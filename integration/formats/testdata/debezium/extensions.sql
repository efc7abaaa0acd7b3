CREATE TABLE extended (
    id int PRIMARY KEY, h hstore, ci citext, lt ltree, g geometry, gp geometry(point, 4326), gg geography, v vector(2), hv halfvec(2), sv sparsevec(5), cis citext[], gs geometry[]
);
INSERT INTO extended VALUES
    (1, 'a=>1, "k \"q\""=>NULL, zebra=>"x\\y", b=>2', 'AbC', 'a.b', 'LINESTRING(0 0, 1 1)', 'SRID=4326;POINT(1 2)', 'POINT(1 2)', '[1,2.1]', '[1,2.5]', '{1:1.5,4:2}/5', '{A}', '{"POINT(1 2)"}'),
    (2, '', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}/5', NULL, NULL);
