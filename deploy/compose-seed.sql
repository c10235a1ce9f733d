-- A table of shops, and a list that keeps them warm. Safe to run again.
CREATE TABLE IF NOT EXISTS shop (id bigint PRIMARY KEY, name text NOT NULL, price numeric NOT NULL);
INSERT INTO shop SELECT id, 'Shop ' || id, 5 + id % 50 FROM generate_series(1, 1000) id ON CONFLICT DO NOTHING;

INSERT INTO preheat.lists (name, key_pattern, query, ttl)
VALUES ('shops', 'shop:*', 'SELECT id, name, price FROM shop WHERE id = ANY($1)', '30 seconds') ON CONFLICT DO NOTHING;
INSERT INTO preheat.hot_keys (list, id) SELECT 'shops', id::text FROM shop ON CONFLICT DO NOTHING;
