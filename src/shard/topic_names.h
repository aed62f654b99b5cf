/* The names of an app's own topics. The caller frees each. */
#pragma once

char *topic_name_state(const char *app, const char *stream); /* APP.STREAM.state */
char *topic_name_reports(const char *app);                   /* APP.reports */
char *topic_name_commands(const char *app);                  /* APP.commands */

/* The stream whose state topic this is, or NULL if it is none of the app's. */
char *topic_name_stream_of_state(const char *app, const char *topic);
