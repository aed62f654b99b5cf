/* The SQLite driver's own handle, for loading rows in bulk. */
#pragma once

#include <sqlite3.h>

#include "database/db.h"

/* Of a connected SQLite database. */
sqlite3 *sqlite_handle(const struct db *db);

/* Fails with the connection's last error, unless the status is SQLITE_OK or SQLITE_DONE. */
bool sqlite_check(struct db *db, int status, struct error *err);
