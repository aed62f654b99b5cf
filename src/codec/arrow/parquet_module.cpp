/* The calls of parquet.h, on libparquet. Reading and writing share a file because Arrow's headers are slow
 * to compile. */
#include <arrow/array/array_base.h>
#include <arrow/c/bridge.h>
#include <arrow/chunked_array.h>
#include <arrow/io/file.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <atomic>
#include <fcntl.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>
#include <parquet/column_reader.h>

extern "C" {
#include "codec/arrow/parquet.h"
}

using arrow::Status;

namespace
{

constexpr int64_t READ_BUFFER_BYTES = 32 * 1024, MEMORY_LIMIT_BYTES = 1024 * 1024 * 1024;

/* libparquet reports failure both ways. */
template <typename Work> Status status_of(Work work)
{
    try {
        return work();
    } catch (const std::exception &failure) {
        return Status::Invalid(failure.what());
    }
}

template <typename Work> bool attempt(error_kind kind, struct error *err, Work work)
{
    Status status = status_of(work);
    if (status.ok())
        return true;
    const char *what = status.IsOutOfMemory() ? "its pages take more than the limit of 1 GiB: " : "";
    *err = {kind, "", ""};
    (void)snprintf(err->message, sizeof err->message, "%s%s", what, status.message().c_str());
    err->message[strcspn(err->message, "\n")] = '\0';
    return false;
}

parquet_annotation annotation_of(const parquet::LogicalType &type)
{
    return type.is_enum()       ? PARQUET_ENUM
           : type.is_JSON()     ? PARQUET_JSON
           : type.is_UUID()     ? PARQUET_UUID
           : type.is_interval() ? PARQUET_INTERVAL
                                : PARQUET_PLAIN;
}

/* INT96 holds nanoseconds of any year, and Arrow must give up one of the two without a word. */
Status choose_int96_unit(parquet::ParquetFileReader &file, parquet::ArrowReaderProperties &properties)
{
    constexpr int64_t JULIAN_1970 = 2440588, NANOSECOND_RANGE_DAYS = 106750, BATCH = 1024;
    bool has_nanoseconds = false, has_far_year = false;
    std::vector<parquet::Int96> values(BATCH);
    std::vector<int16_t> definitions(BATCH), repetitions(BATCH);
    for (int leaf = 0; leaf < file.metadata()->num_columns(); leaf++) {
        bool is_int96 = file.metadata()->schema()->Column(leaf)->physical_type() == parquet::Type::INT96;
        for (int group = 0; is_int96 && group < file.metadata()->num_row_groups(); group++) {
            auto column = std::static_pointer_cast<parquet::Int96Reader>(file.RowGroup(group)->Column(leaf));
            int64_t count = 0;
            while (column->ReadBatch(BATCH, definitions.data(), repetitions.data(), values.data(), &count)) {
                for (size_t i = 0; i < static_cast<size_t>(count); i++) {
                    const auto &parts = values[i].value;
                    has_nanoseconds |= static_cast<int64_t>(uint64_t{parts[1]} << 32 | parts[0]) % 1000 != 0;
                    has_far_year |= std::abs(parts[2] - JULIAN_1970) > NANOSECOND_RANGE_DAYS;
                }
            }
        }
    }
    if (has_nanoseconds && has_far_year)
        return Status::Invalid("its INT96 timestamps have both nanoseconds and years outside 1678 to 2261");
    properties.set_coerce_int96_timestamp_unit(has_nanoseconds ? arrow::TimeUnit::NANO
                                                               : arrow::TimeUnit::MICRO);
    return Status::OK();
}

int64_t end_of_chunks(const parquet::RowGroupMetaData &group)
{
    int64_t end = 0;
    for (int leaf = 0; leaf < group.num_columns(); leaf++) {
        auto chunk = group.ColumnChunk(leaf);
        bool dictionary_first = chunk->has_dictionary_page() && chunk->dictionary_page_offset() > 0;
        int64_t start = dictionary_first ? chunk->dictionary_page_offset() : chunk->data_page_offset();
        end = std::max(end, start + chunk->total_compressed_size());
    }
    return end;
}

/* The next rows of every column, shared out among threads. */
struct ColumnReads {
    const std::vector<std::unique_ptr<parquet::arrow::ColumnReader>> &columns;
    int64_t rows;
    std::vector<Status> outcomes{columns.size()};
    std::vector<std::shared_ptr<arrow::ChunkedArray>> values{columns.size()};
    std::atomic<size_t> next{0};

    static void work(void *context, size_t /*thread*/)
    {
        auto &self = *static_cast<ColumnReads *>(context);
        for (size_t i = self.next++; i < self.columns.size(); i = self.next++)
            self.outcomes[i] =
                status_of([&] { return self.columns[i]->NextBatch(self.rows, &self.values[i]); });
    }
};

class Output : public arrow::io::OutputStream
{
  public:
    parquet_output *output = nullptr; /* nothing is written without it */
    void *context = nullptr;

    Status Write(const void *data, int64_t size) override
    {
        if (output)
            output(context, data, static_cast<size_t>(size));
        position += size;
        return Status::OK();
    }
    using OutputStream::Write;
    arrow::Result<int64_t> Tell() const override
    {
        return position;
    }
    Status Close() override
    {
        return Status::OK();
    }
    bool closed() const override
    {
        return false;
    }

  private:
    int64_t position = 0;
};

} // namespace

/* Each column is read by itself, since Arrow's own batch reader stops at the footer's count of rows. */
struct parquet_reader {
    arrow::CappedMemoryPool pool{arrow::system_memory_pool(), MEMORY_LIMIT_BYTES};
    std::unique_ptr<parquet::arrow::FileReader> file;
    std::shared_ptr<arrow::Schema> schema;
    std::vector<std::unique_ptr<parquet::arrow::ColumnReader>> columns;
    std::vector<parquet_annotation> annotations;
    std::vector<int64_t> rows_left; /* in each row group */
    size_t group = 0;

    Status open(int fd, parquet_footer *footer)
    {
        /* Unbuffered, or with pre-buffering, a whole row group would be in memory. */
        parquet::ReaderProperties pages(&pool);
        pages.enable_buffered_stream();
        pages.set_buffer_size(READ_BUFFER_BYTES);
        pages.set_page_checksum_verification(true);
        parquet::ArrowReaderProperties arrays(false);
        arrays.set_pre_buffer(false);

        ARROW_ASSIGN_OR_RAISE(auto input,
                              arrow::io::ReadableFile::Open(fcntl(fd, F_DUPFD_CLOEXEC, 0), &pool));
        ARROW_ASSIGN_OR_RAISE(int64_t file_bytes, input->GetSize());
        parquet::arrow::FileReaderBuilder builder;
        ARROW_RETURN_NOT_OK(builder.Open(input, pages));
        if (builder.raw_reader()->metadata()->is_encryption_algorithm_set())
            return Status::Invalid("it has encrypted columns, which are not supported");
        ARROW_RETURN_NOT_OK(choose_int96_unit(*builder.raw_reader(), arrays));
        ARROW_RETURN_NOT_OK(describe(*builder.raw_reader()->metadata(), file_bytes, footer));
        ARROW_ASSIGN_OR_RAISE(file, builder.memory_pool(&pool)->properties(arrays)->Build());
        ARROW_RETURN_NOT_OK(file->GetSchema(&schema));
        columns.resize(static_cast<size_t>(schema->num_fields()));
        for (size_t i = 0; i < columns.size(); i++)
            ARROW_RETURN_NOT_OK(file->GetColumn(static_cast<int>(i), &columns[i]));
        return arrow::ExportSchema(*schema, &footer->schema);
    }

    Status describe(const parquet::FileMetaData &metadata, int64_t file_bytes, parquet_footer *footer)
    {
        int64_t rows = 0, end = 0;
        for (int i = 0; i < metadata.num_row_groups(); i++) {
            auto row_group = metadata.RowGroup(i);
            if (row_group->num_rows() < 0 || __builtin_add_overflow(rows, row_group->num_rows(), &rows))
                return Status::Invalid("a row group's count of rows is damaged");
            rows_left.push_back(row_group->num_rows());
            end = std::max(end, end_of_chunks(*row_group));
        }
        /* Some writers leave the total at 0. */
        if (metadata.num_rows() && metadata.num_rows() != rows)
            return Status::Invalid("the footer counts ", metadata.num_rows(), " rows, and its row groups ",
                                   rows);
        for (int leaf = 0; leaf < metadata.num_columns(); leaf++)
            annotations.push_back(annotation_of(*metadata.schema()->Column(leaf)->logical_type()));
        footer->annotations = annotations.data();
        footer->leaf_count = annotations.size();
        footer->unclaimed_bytes =
            static_cast<uint64_t>(std::max<int64_t>(file_bytes - metadata.size() - end, 0));
        return Status::OK();
    }

    /* A batch keeps within a row group, so that each column has one dictionary. Past the last, one more row
     * is asked for, and there must be none. */
    Status read(int64_t most_rows, parquet_threads threads, ArrowArray *out)
    {
        while (group < rows_left.size() && !rows_left[group])
            group++;
        int64_t rows = group < rows_left.size() ? std::min(most_rows, rows_left[group]) : 0;
        ColumnReads reads{columns, std::max<int64_t>(rows, 1)};
        threads.run(std::min(threads.count, columns.size()), ColumnReads::work, &reads);
        arrow::ArrayVector arrays;
        for (size_t i = 0; i < columns.size(); i++) {
            const std::string &name = schema->field(static_cast<int>(i))->name();
            const auto &values = reads.values[i];
            const Status &status = reads.outcomes[i];
            if (!status.ok())
                return status.WithMessage("column ", name, ": ", status.message());
            if (values->length() != rows)
                return Status::Invalid("column ", name, " has ", rows ? "fewer" : "more",
                                       " rows than the footer says");
            for (const auto &chunk : values->chunks())
                if (chunk->length())
                    arrays.push_back(chunk);
        }
        if (!rows)
            return Status::OK();
        if (arrays.size() != columns.size())
            return Status::Invalid("a column's rows are not where the footer says");
        rows_left[group] -= rows;
        auto batch = arrow::RecordBatch::Make(schema, rows, std::move(arrays));
        ARROW_RETURN_NOT_OK(batch->Validate());
        return arrow::ExportRecordBatch(*batch, out);
    }
};

struct parquet_writer {
    std::shared_ptr<Output> output = std::make_shared<Output>();
    std::shared_ptr<arrow::Schema> schema;
    std::unique_ptr<parquet::arrow::FileWriter> file;

    Status open(ArrowSchema *described)
    {
        arrow::MemoryPool *pool = arrow::system_memory_pool();
        parquet::WriterProperties::Builder properties;
        properties.memory_pool(pool)->compression(arrow::Compression::SNAPPY)->enable_page_checksum();
        ARROW_ASSIGN_OR_RAISE(schema, arrow::ImportSchema(described));
        return parquet::arrow::FileWriter::Open(*schema, pool, output, properties.build()).Value(&file);
    }

    Status write(ArrowArray *rows)
    {
        ARROW_ASSIGN_OR_RAISE(auto batch, arrow::ImportRecordBatch(rows, schema));
        ARROW_ASSIGN_OR_RAISE(auto table, arrow::Table::FromRecordBatches({batch}));
        return file->WriteTable(*table, table->num_rows());
    }
};

extern "C" __attribute__((visibility("default"))) const parquet_calls parquet_module;

const parquet_calls parquet_module = {
    .open_reader =
        [](int fd, parquet_reader **out, parquet_footer *footer, struct error *err) {
            auto reader = std::make_unique<parquet_reader>();
            bool ok = attempt(ERROR_INPUT, err, [&] { return reader->open(fd, footer); });
            *out = ok ? reader.release() : nullptr;
            return ok;
        },
    .read =
        [](parquet_reader *reader, int64_t most_rows, parquet_threads threads, ArrowArray *out,
           struct error *err) {
            *out = {};
            return attempt(ERROR_INPUT, err, [&] { return reader->read(most_rows, threads, out); });
        },
    .close_reader = [](parquet_reader *reader) { delete reader; },
    .open_writer =
        [](ArrowSchema *schema, parquet_output *output, void *context, parquet_writer **out,
           struct error *err) {
            *out = new parquet_writer;
            (*out)->output->output = output;
            (*out)->output->context = context;
            return attempt(ERROR_SYSTEM, err, [&] { return (*out)->open(schema); });
        },
    .write_row_group =
        [](parquet_writer *writer, ArrowArray *rows, struct error *err) {
            return attempt(ERROR_SYSTEM, err, [&] { return writer->write(rows); });
        },
    .write_footer =
        [](parquet_writer *writer, struct error *err) {
            return attempt(ERROR_SYSTEM, err, [&] { return writer->file->Close(); });
        },
    .close_writer =
        [](parquet_writer *writer) {
            /* Its destructor writes a footer, which would make a part of the events look like all. */
            writer->output->output = nullptr;
            delete writer;
        },
};
