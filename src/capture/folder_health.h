/* What `status` must know of a stream's folder while another process may have it, or has failed to open it.
 */
#pragma once

#include "stream/status.h"

/* Shows that a service has the stream, until the result is closed. It is -1 while the folder does not exist.
 */
int folder_health_claim(const char *dir);
bool folder_health_is_claimed(const char *dir);

/* Keeps why a run failed in the file `failure`, or with NULL removes that. Its own failure is ignored. */
void folder_health_note(const char *dir, const struct error *failure);

/* Sets `failure` and `worker`. */
void folder_health_read(const char *dir, bool has_service, struct stream_status *status);
