CREATE TABLE orders (id int PRIMARY KEY, region text NOT NULL, amount numeric(8, 2), note text);
ALTER TABLE orders REPLICA IDENTITY FULL;
INSERT INTO orders VALUES (1, 'eu', 1.5, 'first'), (2, 'us', NULL, NULL);

CREATE TABLE day_1 (id int PRIMARY KEY, v text NOT NULL);
ALTER TABLE day_1 REPLICA IDENTITY FULL;
CREATE TABLE day_2 (LIKE day_1 INCLUDING ALL);
INSERT INTO day_1 VALUES (1, 'a'), (2, 'b');
INSERT INTO day_2 VALUES (1, 'c');

CREATE TABLE outbox (id uuid PRIMARY KEY, aggregatetype text NOT NULL, aggregateid text NOT NULL, kind text, payload jsonb, at timestamp, part int);
INSERT INTO outbox VALUES (md5('1')::uuid, 'Order', 'o1', 'made', '{"id": 1}', localtimestamp - interval '1 day', 2);

CREATE TABLE signals (id varchar(42) PRIMARY KEY, type varchar(32) NOT NULL, data varchar(2048));
