CREATE DATABASE IF NOT EXISTS shop;
USE shop;

CREATE TABLE IF NOT EXISTS customers (
    id    integer AUTO_INCREMENT PRIMARY KEY,
    email varchar(200) NOT NULL UNIQUE,
    tags  set('wholesale') NOT NULL DEFAULT ''
);
CREATE TABLE IF NOT EXISTS products (
    sku   varchar(40) PRIMARY KEY,
    name  text NOT NULL,
    price decimal(8, 2) NOT NULL
);
CREATE TABLE IF NOT EXISTS orders (
    id          bigint AUTO_INCREMENT PRIMARY KEY,
    customer_id integer NOT NULL DEFAULT 1,
    sku         varchar(40) NOT NULL,
    quantity    integer NOT NULL DEFAULT 1,
    status      varchar(20) NOT NULL DEFAULT 'placed',
    placed_at   timestamp(6) NOT NULL DEFAULT current_timestamp(6),
    FOREIGN KEY (customer_id) REFERENCES customers (id),
    FOREIGN KEY (sku) REFERENCES products (sku)
);

INSERT IGNORE INTO customers
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 20)
SELECT n, concat('customer', n, '@example.com'), if(n % 4 = 0, 'wholesale', '') FROM numbers;

INSERT IGNORE INTO products
VALUES ('valve', 'Brass valve', 12.50), ('hose', 'Hose, 20 m', 34.00), ('pump', 'Hand pump', 89.90)
