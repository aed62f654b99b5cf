#!/usr/bin/env bash
# The playground's source: changes a table a little every few seconds.
set -euo pipefail

psql --quiet --set ON_ERROR_STOP=1 <<'SQL'
BEGIN;
CREATE TABLE IF NOT EXISTS stock (sku int PRIMARY KEY, item text, units int);
INSERT INTO stock SELECT sku, 'item ' || sku, 100 FROM generate_series(1, 50) AS sku WHERE NOT EXISTS (TABLE stock);
COMMIT;
SQL

while true; do
    psql --quiet --set ON_ERROR_STOP=1 <<'SQL'
UPDATE stock SET units = units - 1 WHERE random() < 0.05;
INSERT INTO stock SELECT max(sku) + 1, 'item ' || max(sku) + 1, 100 FROM stock;
DELETE FROM stock WHERE sku = (SELECT min(sku) FROM stock);
SQL
    sleep 5
done
