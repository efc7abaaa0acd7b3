INSERT INTO orders VALUES (3, 'eu', 3, 'é😀'), (4, 'us', 4, NULL);
UPDATE orders SET amount = 10 WHERE id < 3;
UPDATE orders SET id = 5 WHERE id = 4;
DELETE FROM orders WHERE id = 1;

INSERT INTO day_2 VALUES (2, 'd');
UPDATE day_1 SET v = 'e' WHERE id = 1;
DELETE FROM day_2 WHERE id = 1;

INSERT INTO outbox VALUES
    (md5('2')::uuid, 'Order', 'o1', 'paid', '{"n": 3000000000, "x": 1.50, "ok": true, "no": null, "none": [], "tags": ["a", null], "in": {"k": "v"}, "lines": [{"q": 1}, {"q": 2}]}', localtimestamp - interval '1 day', 0),
    (md5('3')::uuid, 'Customer', 'c1', NULL, '"text"', localtimestamp - interval '1 day', NULL),
    (md5('4')::uuid, 'Customer', 'c2', 'gone', NULL, localtimestamp - interval '1 day', 1);
UPDATE outbox SET kind = 'seen';
DELETE FROM outbox;

INSERT INTO signals VALUES ('s', 'execute-snapshot', '{"data-collections": ["public.orders"], "additional-conditions": [{"data-collection": "public.orders", "filter": "id > 2"}]}');
