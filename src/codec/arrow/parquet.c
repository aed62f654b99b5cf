#include "codec/arrow/parquet.h"

#include "base/module.h"

bool parquet_load(const struct parquet_calls **calls, struct error *err)
{
    return module_load("parquet", (const void **)calls, err) ||
           error_hint(err, "Parquet needs Apache Arrow's libparquet: install snapcdc's .deb or image, or run "
                           "deploy/install-arrow in its source and build again");
}
