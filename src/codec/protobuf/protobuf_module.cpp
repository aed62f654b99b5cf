/* The call of descriptor.h, on libprotobuf. */
#include <algorithm>
#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/descriptor_database.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <map>
#include <span>

extern "C" {
#include "codec/protobuf/descriptor.h"
}

namespace pb = google::protobuf;

namespace
{

/* libprotobuf's parser recurses without a limit. */
constexpr int BRACE_DEPTH_LIMIT = 100;

/* Keeps the first error. */
struct Errors : pb::io::ErrorCollector, pb::DescriptorPool::ErrorCollector {
    std::string first, file;

    void note(const std::string &text)
    {
        first = first.empty() ? text : first;
    }
    void AddError(int line, int /*column*/, const std::string &message) override
    {
        note(file + " line " + std::to_string(line + 1) + ": " + message);
    }
    void AddError(const std::string &name, const std::string &element, const pb::Message * /*descriptor*/,
                  ErrorLocation /*location*/, const std::string &message) override
    {
        note(name + ": " + element + ": " + message);
    }
};

bool check_text(struct bytes text, Errors &errors)
{
    pb::io::ArrayInputStream stream(text.data, static_cast<int>(text.size));
    pb::io::Tokenizer tokens(&stream, &errors);
    int depth = 0;
    for (bool is_first = true; errors.first.empty() && tokens.Next(); is_first = false) {
        const std::string &token = tokens.current().text;
        depth = std::max(0, depth + (token == "{") - (token == "}"));
        if (depth > BRACE_DEPTH_LIMIT)
            errors.note(errors.file + " is past the nesting limit of " + std::to_string(BRACE_DEPTH_LIMIT));
        if (is_first && token == "edition")
            errors.note(errors.file + " uses Protobuf editions; only proto2 and proto3 are supported");
    }
    return errors.first.empty();
}

/* The parser puts a map's entry type among the nested messages. Confluent's message indexes count only those
 * that the text declares. */
void move_map_entries_last(pb::RepeatedPtrField<pb::DescriptorProto> &messages)
{
    std::stable_partition(messages.pointer_begin(), messages.pointer_end(),
                          [](const pb::DescriptorProto *message) { return !message->options().map_entry(); });
    for (auto &message : messages)
        move_map_entries_last(*message.mutable_nested_type());
}

struct Sources : pb::SimpleDescriptorDatabase {
    std::span<const proto_source> sources;
    Errors errors;

    bool parse(const proto_source &source, pb::FileDescriptorProto *out)
    {
        int size = static_cast<int>(source.content.size);
        errors.file = source.name;
        if (source.is_serialized) {
            if (!out->ParseFromArray(source.content.data, size))
                errors.note(errors.file + " is neither .proto text nor a descriptor in base64");
            else if (out->syntax() == "editions")
                errors.note(errors.file + " uses Protobuf editions; only proto2 and proto3 are supported");
            return errors.first.empty();
        }
        pb::io::ArrayInputStream stream(source.content.data, size);
        pb::io::Tokenizer tokens(&stream, &errors);
        pb::compiler::Parser parser;
        parser.RecordErrorsTo(&errors);
        if (!check_text(source.content, errors) || !parser.Parse(&tokens, out))
            return false;
        move_map_entries_last(*out->mutable_message_type());
        return true;
    }

    bool FindFileByName(const std::string &name, pb::FileDescriptorProto *out) override
    {
        auto source =
            std::ranges::find_if(sources, [&](const proto_source &each) { return name == each.name; });
        const pb::FileDescriptor *standard = pb::DescriptorPool::generated_pool()->FindFileByName(name);
        if (standard)
            standard->CopyTo(out);
        else if (source == sources.end() || !parse(*source, out))
            return false;
        out->set_name(name);
        return true;
    }
};

/* Copies descriptors to the caller's memory. Types refer to each other, so they wait in a list. */
struct Exporter {
    proto_allocator *allocate;
    void *context;
    Errors &errors;
    std::map<const pb::Descriptor *, proto_message *> messages{};
    std::map<const pb::EnumDescriptor *, proto_enum *> enums{};
    std::vector<const pb::Descriptor *> met{};

    template <typename Item> Item *make(size_t count)
    {
        size_t size = count * sizeof(Item[1]);
        return static_cast<Item *>(memset(allocate(context, size), 0, size));
    }

    struct bytes copy(const std::string &text)
    {
        return {static_cast<char *>(memcpy(make<char>(text.size() + 1), text.data(), text.size())),
                text.size()};
    }

    proto_number *copy(const std::map<int32_t, proto_number> &numbers)
    {
        auto *all = make<proto_number>(numbers.size()), *next = all;
        for (const auto &pair : numbers)
            *next++ = pair.second;
        return all;
    }

    proto_message *message_of(const pb::Descriptor *type)
    {
        proto_message *&message = messages[type];
        if (!message) {
            message = make<proto_message>(1);
            message->index = static_cast<uint32_t>(met.size());
            met.push_back(type);
        }
        return message;
    }

    const proto_enum *enum_of(const pb::EnumDescriptor *type)
    {
        proto_enum *&made = enums[type];
        if (made)
            return made;
        std::map<int32_t, proto_number> values;
        for (int i = 0; i < type->value_count(); i++)
            values.insert(
                {type->value(i)->number(), {type->value(i)->number(), 0, copy(type->value(i)->name())}});
        made = make<proto_enum>(1);
        *made = {type->full_name() == "google.protobuf.NullValue", copy(values),
                 static_cast<uint32_t>(values.size())};
        return made;
    }

    proto_field field_of(const pb::FieldDescriptor &field)
    {
        const pb::Descriptor *message = field.message_type();
        const pb::EnumDescriptor *values = field.enum_type();
        if ((message && message->file()->is_placeholder()) || (values && values->file()->is_placeholder()))
            errors.note("the field " + field.full_name() + " has the type " +
                        (message ? message->full_name() : values->full_name()) +
                        ", which neither the schema nor its references define");
        bool is_optional = field.has_presence() && !field.containing_type()->options().map_entry();
        return {copy(field.name()),
                field.number(),
                static_cast<proto_type>(field.type()),
                field.is_repeated()   ? PROTO_REPEATED
                : field.is_required() ? PROTO_REQUIRED
                : is_optional         ? PROTO_OPTIONAL
                                      : PROTO_IMPLICIT,
                field.real_containing_oneof() ? field.real_containing_oneof()->index() : -1,
                message ? message_of(message) : nullptr,
                values ? enum_of(values) : nullptr};
    }

    template <typename Child> void add_nested(proto_message *parent, int count, Child child)
    {
        parent->nested_count = static_cast<uint32_t>(count);
        parent->nested = make<const proto_message *>(parent->nested_count);
        for (int i = 0; i < count; i++)
            parent->nested[i] = message_of(child(i));
    }

    void fill(const pb::Descriptor &type, proto_message *message)
    {
        std::map<int32_t, proto_number> numbers;
        message->name = copy(type.full_name()).data;
        message->is_map_entry = type.options().map_entry();
        message->field_count = static_cast<uint32_t>(type.field_count());
        message->oneof_count = static_cast<uint32_t>(type.real_oneof_decl_count());
        auto *fields = make<proto_field>(message->field_count);
        for (uint32_t i = 0; i < message->field_count; i++) {
            fields[i] = field_of(*type.field(static_cast<int>(i)));
            numbers[fields[i].number] = {fields[i].number, i, {}};
        }
        message->fields = fields;
        message->by_number = copy(numbers);
    }

    void run(const pb::FileDescriptor &file, proto_descriptors *out)
    {
        add_nested(&out->file, file.message_type_count(), [&](int i) { return file.message_type(i); });
        for (size_t done = 0; done < met.size();) {
            const pb::Descriptor *type = met[done++];
            fill(*type, messages[type]);
            if (type->file() == &file)
                add_nested(messages[type], type->nested_type_count(),
                           [&](int i) { return type->nested_type(i); });
        }
        out->message_count = static_cast<uint32_t>(met.size());
        out->messages = make<proto_message *>(met.size());
        for (size_t i = 0; i < met.size(); i++)
            out->messages[i] = messages[met[i]];
    }
};

bool describe(const proto_source *sources, size_t count, proto_allocator *allocate, void *context,
              proto_descriptors *out, struct error *err)
{
    const pb::LogSilencer silencer;
    Sources database;
    database.sources = {sources, count};
    pb::DescriptorPool pool(&database, &database.errors);
    /* Registries leave out imports that they build in, and most only define options. */
    pool.AllowUnknownDependencies();
    const pb::FileDescriptor *file = pool.FindFileByName(sources->name);
    if (file)
        Exporter{allocate, context, database.errors}.run(*file, out);
    if (file && database.errors.first.empty())
        return true;
    *err = {ERROR_INPUT, "", ""};
    (void)snprintf(err->message, sizeof err->message, "%s", database.errors.first.c_str());
    return false;
}

} // namespace

extern "C" __attribute__((visibility("default"))) const protobuf_calls protobuf_module;

const protobuf_calls protobuf_module = {describe};
