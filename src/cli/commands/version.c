#include "cli/help/help.h"

#include <curl/curl.h>
#include <jansson.h>
#include <libpq-fe.h>
#include <librdkafka/rdkafka.h>
#include <lmdb.h>
#include <microhttpd.h>
#include <openssl/crypto.h>
#include <sqlite3.h>
#include <utf8proc.h>
#include <xxhash.h>
#include <zlib.h>
#include <zstd.h>

void help_version(struct buffer *out)
{
    int major = 0, minor = 0, patch = 0;
    mdb_version(&major, &minor, &patch);
    unsigned xxhash = XXH_versionNumber();

    buffer_format(out, "snapcdc %s\n", SNAPCDC_VERSION);
    buffer_format(out, "  librdkafka %s\n", rd_kafka_version_str());
    buffer_format(out, "  OpenSSL %s\n", OpenSSL_version(OPENSSL_VERSION_STRING));
    buffer_format(out, "  LMDB %d.%d.%d\n", major, minor, patch);
    buffer_format(out, "  Jansson %s\n", jansson_version_str());
    buffer_format(out, "  xxHash %u.%u.%u\n", xxhash / 10000, xxhash / 100 % 100, xxhash % 100);
    buffer_format(out, "  utf8proc %s\n", utf8proc_version());
    buffer_format(out, "  zlib %s\n", zlibVersion());
    buffer_format(out, "  zstd %s\n", ZSTD_versionString());
    buffer_format(out, "  libcurl %s\n", curl_version_info(CURLVERSION_NOW)->version);
    buffer_format(out, "  libmicrohttpd %s\n", MHD_get_version());
    buffer_format(out, "  libpq %d.%d\n", PQlibVersion() / 10000, PQlibVersion() % 10000);
    buffer_format(out, "  SQLite %s\n", sqlite3_libversion());
    /* These cannot be asked at run time. */
    buffer_format(out, "  built with %s\n", SNAPCDC_BUILT_WITH);
}
