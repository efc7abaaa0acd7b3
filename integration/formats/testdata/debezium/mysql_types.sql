CREATE TABLE numbers (
  id int PRIMARY KEY,
  ti tinyint, tu tinyint unsigned, t1 tinyint(1), bo boolean,
  si smallint, su smallint unsigned, mi mediumint, mu mediumint unsigned,
  i int, iu int unsigned, iz int(5) unsigned zerofill, bi bigint, bu bigint unsigned,
  f float, fs float(7, 2), d double, ds double(12, 3), r real,
  de decimal(12, 2), dz decimal(10, 0), dl decimal(65, 30), du decimal(6, 3) unsigned,
  b1 bit(1), b9 bit(9), b64 bit(64)
);

INSERT INTO numbers VALUES
  (1, -128, 255, 1, true, -32768, 65535, -8388608, 16777215, -2147483648, 4294967295, 42,
   -9223372036854775808, 18446744073709551615, 1.5, 1.1, 1.2345678901234567e-5, -123456.125, 1e100,
   -1234567890.12, 9999999999, 12345678901234567890123456789012345.123456789012345678901234567891, 1.5,
   b'1', b'100000001', x'ff00000000000001'),
  (2, 127, 0, 5, false, 32767, 0, 8388607, 0, 2147483647, 0, 0,
   9223372036854775807, 9223372036854775807, 1e10, 0, 12345678, 0, 0, 0, 0, 0, 0, b'0', b'0', b'1');

INSERT INTO numbers (id) VALUES (3);

CREATE TABLE texts (
  id int PRIMARY KEY,
  c char(5), v varchar(300), tt tinytext, t text, mt mediumtext, lt longtext,
  latin varchar(10) CHARACTER SET latin1, exact varchar(10) COLLATE utf8mb4_bin,
  b binary(4), vb varbinary(10), tb tinyblob, bl blob, mb mediumblob, lb longblob,
  e enum('on', 'off', 'é'), s set('x', 'y', 'z'), j json
) CHARACTER SET utf8mb4;

INSERT INTO texts VALUES
  (1, 'ab ', 'quote " slash \\ line \n tab \t 😀 <&>', 'tiny', 'text ', 'medium', REPEAT('long', 100), 'é€', 'Exact',
   x'0100', x'fbff00', x'00', x'ff', x'fffe', x'fffefd', 'é', 'x,z', '12'),
  (2, '', '', '', '', '', '', '', '', '', '', '', '', '', '', 'on', '', '"text"');

INSERT INTO texts (id) VALUES (3);

CREATE TABLE times (
  id int PRIMARY KEY,
  y year, d date, t time, t3 time(3), t6 time(6), dt datetime, dt3 datetime(3), dt4 datetime(4), dt6 datetime(6),
  ts timestamp NULL, ts3 timestamp(3) NULL, ts6 timestamp(6) NULL
);

INSERT INTO times VALUES
  (1, 2024, '2024-03-04', '05:06:07', '05:06:07.125', '05:06:07.123456', '2024-03-04 05:06:07',
   '2024-03-04 05:06:07.125', '2024-03-04 05:06:07.1234', '2024-03-04 05:06:07.123456', '2024-03-04 05:06:07',
   '2024-03-04 05:06:07.125', '2024-03-04 05:06:07.123456'),
  (2, 1901, '1000-01-01', '00:00:00', '23:59:59.999', '00:00:00.000001', '1969-12-31 23:59:59',
   '9999-12-31 23:59:59.999', '1970-01-01 00:00:00', '1900-01-01 00:00:00.5', '2038-01-19 03:14:07',
   '1970-01-01 00:00:01.001', '2000-01-01 00:00:00.000001');

INSERT INTO times (id) VALUES (3);

CREATE TABLE durations (id int PRIMARY KEY, t time, t6 time(6));

INSERT INTO durations VALUES (1, '838:59:59', '100:00:00.5'), (2, '-838:59:59', '-01:02:03.25');

CREATE TABLE zeros (
  id int PRIMARY KEY,
  d date, dt datetime, ts timestamp NULL, rd date NOT NULL, rdt datetime NOT NULL, rdt6 datetime(6) NOT NULL
);

SET sql_mode = '';

INSERT INTO zeros VALUES (1, '0000-00-00', '0000-00-00', '0000-00-00', '0000-00-00', '0000-00-00', '0000-00-00');

CREATE TABLE shapes (id int PRIMARY KEY, p point, g geometry, l linestring, m multipolygon);

INSERT INTO shapes VALUES
  (1, POINT(1.5, -2), ST_GeomFromText('POINT(3 4)', 3857), ST_GeomFromText('LINESTRING(0 0, 1 1)'),
   ST_GeomFromText('MULTIPOLYGON(((0 0, 1 0, 1 1, 0 0)))')),
  (2, NULL, NULL, NULL, NULL);

CREATE TABLE defaults (
  id bigint unsigned AUTO_INCREMENT PRIMARY KEY,
  ti tinyint(1) NOT NULL DEFAULT 1, i int NOT NULL DEFAULT -5, o int DEFAULT 7, f double NOT NULL DEFAULT 1.5,
  de decimal(6, 2) NOT NULL DEFAULT 12.5, b bit(1) NOT NULL DEFAULT b'1', v varchar(10) NOT NULL DEFAULT 'text',
  e enum('a', 'b') NOT NULL DEFAULT 'b', s set('a', 'b') NOT NULL DEFAULT 'a,b', y year NOT NULL DEFAULT 2000,
  d date NOT NULL DEFAULT '2024-03-04', t time NOT NULL DEFAULT '05:06:07',
  dt datetime NOT NULL DEFAULT '2024-03-04 05:06:07', ts timestamp NOT NULL DEFAULT '2024-03-04 05:06:07',
  made datetime NOT NULL DEFAULT CURRENT_TIMESTAMP, seen timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP,
  required varchar(5) NOT NULL
);

INSERT INTO defaults (required) VALUES ('a'), ('b');

CREATE TABLE computed (
  id int PRIMARY KEY, n int, twice int AS (n * 2) VIRTUAL, thrice int AS (n * 3) STORED, unseen int INVISIBLE
);

INSERT INTO computed (id, n, unseen) VALUES (1, 2, 3);

CREATE TABLE `Odd-Keys` (`a b` varchar(5), n int, `1st` int, PRIMARY KEY (n, `a b`));

INSERT INTO `Odd-Keys` VALUES ('x', 1, 1), ('y', 2, 2), ('z', 3, 3);

CREATE TABLE unique_key (code varchar(5) NOT NULL, n int, UNIQUE KEY (code));

INSERT INTO unique_key VALUES ('a', 1), ('b', 2);

CREATE TABLE keyless (n int, v varchar(5));

INSERT INTO keyless VALUES (1, 'a');
