#!/usr/bin/env bash
# The playground's source: changes a table a little, sends all of it, and does so again.
set -euo pipefail

psql --quiet --set ON_ERROR_STOP=1 <<'SQL'
CREATE TABLE IF NOT EXISTS stock AS
SELECT sku, 'item ' || sku AS item, 100 AS units FROM generate_series(1, 50) AS sku;
SQL

while true; do
    psql --quiet --set ON_ERROR_STOP=1 <<'SQL'
UPDATE stock SET units = units - 1 WHERE random() < 0.05;
INSERT INTO stock SELECT max(sku) + 1, 'item ' || max(sku) + 1, 100 FROM stock;
DELETE FROM stock WHERE sku = (SELECT min(sku) FROM stock);
SQL
    snapcdc send --topic stock --key sku --type sku=number,units=number --exec 'psql --csv --command "TABLE stock"'
    sleep 10
done
