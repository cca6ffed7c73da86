// The readers of safetensors headers, pickles and settings, and views of tensors.
#include "compiler/checkpoint/pickle.h"
#include "compiler/checkpoint/safetensors.h"
#include "compiler/checkpoint/settings.h"
#include "compiler/checkpoint/view.h"
#include "compiler/support/json.h"
#include "compiler/support/memory.h"
#include "compiler/support/text.h"
#include "tests/unit/refusal.h"

// Single quotes stand for double ones.
static Checkpoint header_parse(const char *quoted, uint64_t data_bytes) {
    char *header = text_format("%s", quoted);
    for (char *quote = header; (quote = strchr(quote, '\''));)
        *quote = '"';
    Shard *shard = NEW(Shard);
    *shard = (Shard){"shard", "shard", 8 + strlen(header) + data_bytes, 8, strlen(header)};
    Checkpoint checkpoint = {.folder = "folder"};
    safetensors_parse(&checkpoint, shard, header);
    return checkpoint;
}

static void header_gives_places_beyond_32_bits(void **state) {
    (void)state;
    Checkpoint checkpoint =
        header_parse("{'__metadata__':{'format':'pt'},"
                     "'b':{'dtype':'F32','shape':[],'data_offsets':[6000000000,6000000004]},"
                     "'none':{'dtype':'F16','shape':[0,5],'data_offsets':[0,0]},"
                     "'a':{'dtype':'BF16','shape':[3,1000000000],'data_offsets':[0,6000000000]}}  ",
                     6000000004);
    assert_int_equal(checkpoint.tensor_count, 3);
    const Tensor *b = &checkpoint.tensors[0], *a = &checkpoint.tensors[2];
    assert_int_equal(b->offset, b->shard->bytes - 4);
    assert_int_equal(a->dtype, DTYPE_BF16);
    assert_int_equal(a->stride[0], 1000000000);
}

static void header_may_hold_any_type_and_metadata(void **state) {
    (void)state;
    Checkpoint checkpoint =
        header_parse(" {'a':{'dtype':'F8_E4M3FNUZ','shape':[2],'data_offsets':[0,2],'more':1},"
                     "'b':{'dtype':'F4','shape':[2,3],'data_offsets':[2,5]},'__metadata__':null}\n",
                     5);
    assert_int_equal(checkpoint.tensor_count, 2);
    const char *text = "{\"a\": \"{[,\\\"{\", \"b\": [1, [2]]}";
    JsonSize size = json_measure(text, strlen(text));
    assert_int_equal(size.values, 5);
    assert_int_equal(size.outer_values, 2);
    assert_int_equal(size.depth, 3);
}

#define ENTRY(name, dtype, shape, offsets) \
    "'" name "':{'dtype':'" dtype "','shape':" shape ",'data_offsets':" offsets "}"

static void bad_headers_are_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"[]", "not a JSON object"},
        {"{'w':7}", "w needs a dtype"},
        {"{" ENTRY("w", "F32", "[2]", "[0]") "}", "two data_offsets"},
        {"{" ENTRY("w", "F24", "[2]", "[0,8]") "}", "unknown dtype F24"},
        {"{" ENTRY("w", "F32", "[3]", "[0,8]") "}", "w is F32 [3], which does not fit"},
        {"{" ENTRY("w", "F32", "[2]", "[8,0]") "}", "does not fit"},
        {"{" ENTRY("w", "F32", "[-2]", "[0,8]") "}", "whole number"},
        {"{" ENTRY("w", "F32", "[2.5]", "[0,8]") "}", "whole number"},
        {"{" ENTRY("w", "F32", "[2]", "[0,1e30]") "}", "whole number"},
        {"{" ENTRY("w", "U8", "[4294967296,4294967296]", "[0,0]") "}", "does not fit"},
        {"{" ENTRY("w", "U8", "[1,1,1,1,1,8]", "[0,8]") "}", "more axes"},
        {"{" ENTRY("w", "F32", "[1]", "[4,8]") "}", "belong to no tensor"},
        {"{" ENTRY("w", "F32", "[2]", "[0,8]") "," ENTRY("x", "F32", "[1]", "[4,8]") "}", "x overlaps"},
        {"{" ENTRY("w", "F32", "[3]", "[0,12]") "}", "download it again"},
        {"{" ENTRY("w", "F32", "[1]", "[0,4]") "}", "its header describes"},
    };
    for (int i = 0; i < LENGTH_OF(cases); i++)
        assert_refused(header_parse(cases[i][0], 8), cases[i][1]);
}

#define BYTES(literal) (const uint8_t *)(literal), sizeof(literal) - 1

// {"w": a bf16 tensor of storage "7", from element 5, with this shape and these strides}
#define STATE_DICT(layout)                                                           \
    "\x80\x02"                                                                       \
    "ccollections\nOrderedDict\nq\0)R(\x8c\x01wctorch._utils\n_rebuild_tensor_v2\n(" \
    "(\x8c\x07storagectorch\nBFloat16Storage\n\x8c\x01"                              \
    "7\x8c\x03"                                                                      \
    "cpuK\x63tQK\x05" layout "\x89h\0)RtRu}b."
#define TRANSPOSED "K\x02K\x03\x86K\x01K\x02\x86"
#define WITH_ATTRIBUTES                                                                                      \
    "}\x8c\x01wctorch._tensor\n_rebuild_from_type_v2\n(ctorch._utils\n_rebuild_tensor_v3\nctorch\nTensor\n(" \
    "(\x8c\x07storagectorch.storage\nUntypedStorage\n\x8c\x01z\x8c\x03gpuK\x63tQK\x05" TRANSPOSED            \
    "\x89}ctorch\nfloat8_e8m0fnu\nt}\x8c\x05splitK\x01stRs."
#define HUGE "\x8a\x06\0\0\0\0\0\x40"

static void pickle_gives_offsets_and_strides(void **state) {
    (void)state;
    int count;
    const PickledTensor *read = pickle_read("file", BYTES(STATE_DICT(TRANSPOSED)), &count);
    assert_int_equal(count, 1);
    assert_string_equal(read->tensor.name, "w");
    assert_string_equal(read->storage, "7");
    assert_int_equal(read->tensor.dtype, DTYPE_BF16);
    assert_int_equal(read->tensor.offset, 10);
    assert_int_equal(read->tensor.stride[0], 1);
    assert_int_equal(read->tensor.stride[1], 2);
    assert_int_equal(read->storage_end, 22);
}

static void pickle_may_give_a_tensor_attributes(void **state) {
    (void)state;
    int count;
    const PickledTensor *read = pickle_read("file", BYTES(WITH_ATTRIBUTES), &count);
    assert_int_equal(count, 1);
    assert_string_equal(read->tensor.stored_as, "F8_E8M0");
    assert_int_equal(read->storage_end, 11);
}

static void bad_pickles_are_refused(void **state) {
    (void)state;
    static const struct {
        const uint8_t *bytes;
        size_t length;
        const char *words;
    } cases[] = {
        {BYTES("\x80\x02"
               "cargparse\nNamespace\n)R."),
         "names argparse.Namespace"},
        {BYTES("\x80\x04\x8c\x08"
               "builtins\x8c\x05print\x93."),
         "names builtins.print"},
        {BYTES("(iargparse\nNamespace\n."), "opcode 0x69"},
        {BYTES("ctorch\nFloatStorage\n)R."), "never writes"},
        {BYTES("ctorch\nTensor\n)R."), "never writes"},
        {BYTES("]."), "state dict"},
        {BYTES("}\x8c\x05"
               "epochK\x03s."),
         "epoch is not a named tensor"},
        {BYTES("}h\x07."), "never stored"},
        {BYTES("}r\xff\xff\xff\xff."), "skips numbers"},
        {BYTES("}t."), "lacks its operand"},
        {BYTES("X\xff\xff\xff\xff"), "ends too early"},
        {BYTES(STATE_DICT("K\x02\x85J\xff\xff\xff\xff\x85")), "out of range"},
        {BYTES(STATE_DICT("K\x02\x85)")), "do not match"},
        {BYTES(STATE_DICT(HUGE "\x85" HUGE "\x85")), "too large"},
    };
    int count;
    for (int i = 0; i < LENGTH_OF(cases); i++)
        assert_refused(pickle_read("file", cases[i].bytes, cases[i].length, &count), cases[i].words);
    static const uint8_t whole[] = STATE_DICT(TRANSPOSED);
    for (size_t length = 0; length < sizeof whole - 1; length++)
        assert_refused(pickle_read("file", whole, length, &count), "ends too early");
}

static void settings_are_json_or_text(void **state) {
    (void)state;
    cJSON *config = settings_parse("a=1 b.c=gelu b.d=[1,2] a=1e-5 e=True f=None g=1x h=");
    assert_string_equal(
        cJSON_PrintUnformatted(config),
        "{\"b\":{\"c\":\"gelu\",\"d\":[1,2]},\"a\":1e-05,\"e\":true,\"f\":null,\"g\":\"1x\",\"h\":\"\"}");
    assert_refused(setting_apply(config, "a.b=1"), "a is not an object");
    assert_refused(setting_apply(config, "b..c=1"), "KEY=VALUE");
    assert_refused(setting_apply(config, "b={\"c\":}"), "invalid JSON");
}

static void views_address_the_right_elements(void **state) {
    (void)state;
    Tensor tensor = {"w", &(Shard){.path = "shard"}, .rank = 2, .shape = {12, 5}, .stride = {5, 1}};
    View experts = view_split(view_of(&tensor), 0, 3);
    View two_rows = view_transpose(view_slice(view_select(experts, 0, 2), 0, 1, 2), 0, 1);
    assert_int_equal(two_rows.offset, 45);
    assert_memory_equal(two_rows.shape, ((int64_t[MAX_RANK]){5, 2}), sizeof two_rows.shape);
    assert_memory_equal(two_rows.stride, ((int64_t[MAX_RANK]){1, 5}), sizeof two_rows.stride);
    assert_int_equal(view_elements(two_rows), 10);
    assert_memory_equal(view_merge(experts, 0).stride, tensor.stride, sizeof tensor.stride);
    assert_refused(view_merge(view_transpose(experts, 0, 1), 0), "permuted");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(header_gives_places_beyond_32_bits),
        cmocka_unit_test(header_may_hold_any_type_and_metadata),
        cmocka_unit_test(bad_headers_are_refused),
        cmocka_unit_test(pickle_gives_offsets_and_strides),
        cmocka_unit_test(pickle_may_give_a_tensor_attributes),
        cmocka_unit_test(bad_pickles_are_refused),
        cmocka_unit_test(settings_are_json_or_text),
        cmocka_unit_test(views_address_the_right_elements),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
