// The values that a state dict's pickle may build, and the few PyTorch functions that it may name.
#include "compiler/checkpoint/pickle_objects.h"

#include "compiler/checkpoint/tensor.h"
#include "compiler/support/fail.h"
#include "compiler/support/memory.h"
#include "compiler/support/text.h"

#include <string.h>

typedef enum {
    MAKES_NOTHING,
    MAKES_DICT,
    MAKES_FIRST_ARGUMENT,
    MAKES_TENSOR,
    MAKES_TYPED_TENSOR,
    MAKES_WRAPPED_TENSOR
} Product;

typedef struct Global {
    const char *name;
    Product product;
    const char *stored_as; // For a storage class or a dtype, its safetensors name.
} Global;

static const Global globals[] = {
    {"collections.OrderedDict", MAKES_DICT, NULL},
    {"torch._utils._rebuild_tensor", MAKES_TENSOR, NULL},
    {"torch._utils._rebuild_tensor_v2", MAKES_TENSOR, NULL},
    {"torch._utils._rebuild_tensor_v3", MAKES_TYPED_TENSOR, NULL},
    {"torch._utils._rebuild_parameter", MAKES_FIRST_ARGUMENT, NULL},
    {"torch._utils._rebuild_parameter_with_state", MAKES_FIRST_ARGUMENT, NULL},
    {"torch._tensor._rebuild_from_type_v2", MAKES_WRAPPED_TENSOR, NULL},
    {"torch.Tensor", MAKES_NOTHING, NULL},
    {"torch.Size", MAKES_FIRST_ARGUMENT, NULL},
    {"torch.FloatStorage", .stored_as = "F32"},
    {"torch.BFloat16Storage", .stored_as = "BF16"},
    {"torch.HalfStorage", .stored_as = "F16"},
    {"torch.DoubleStorage", .stored_as = "F64"},
    {"torch.LongStorage", .stored_as = "I64"},
    {"torch.IntStorage", .stored_as = "I32"},
    {"torch.ShortStorage", .stored_as = "I16"},
    {"torch.CharStorage", .stored_as = "I8"},
    {"torch.ByteStorage", .stored_as = "U8"},
    {"torch.BoolStorage", .stored_as = "BOOL"},
    {"torch.ComplexFloatStorage", .stored_as = "C64"},
    {"torch.storage.UntypedStorage", .stored_as = "U8"},
    {"torch.uint16", .stored_as = "U16"},
    {"torch.uint32", .stored_as = "U32"},
    {"torch.uint64", .stored_as = "U64"},
    {"torch.float8_e4m3fnuz", .stored_as = "F8_E4M3FNUZ"},
    {"torch.float8_e5m2fnuz", .stored_as = "F8_E5M2FNUZ"},
    {"torch.float8_e8m0fnu", .stored_as = "F8_E8M0"},
    {"torch.float8_e4m3fn", .stored_as = "F8_E4M3"},
    {"torch.float8_e5m2", .stored_as = "F8_E5M2"},
};

// A storage's persistent id is ("storage", class, key, device, elements).
enum { ID_CLASS = 1, ID_KEY, ID_FIELDS = 5 };
enum { ARGUMENT_STORAGE, ARGUMENT_OFFSET, ARGUMENT_SHAPE, ARGUMENT_STRIDES, ARGUMENT_DTYPE = 6 };

// A tensor with attributes of its own, as trainers leave them, is (function, class, arguments, attributes).
enum { WRAPPED_FUNCTION = 0, WRAPPED_ARGUMENTS = 2 };

void pickle_fail(const char *source, const char *cause) {
    fail("%s: its pickle is corrupt (%s); download it again", source, cause);
}

static const Object *tuple_item(const char *source, const Object *tuple, int index, ObjectKind kind) {
    if (tuple->kind != OBJECT_TUPLE || index >= tuple->count || tuple->items[index]->kind != kind)
        pickle_fail(source, "a tensor is described by the wrong kind of value");
    return tuple->items[index];
}

static int64_t tuple_extent(const char *source, const Object *tuple, int index) {
    int64_t extent = tuple_item(source, tuple, index, OBJECT_INTEGER)->integer;
    if (extent < 0 || extent > MAX_EXTENT)
        pickle_fail(source, "a size, stride or offset is out of range");
    return extent;
}

// A Python dict of flags may follow the fixed arguments; it marks a tensor as negated or conjugated.
static void flags_refuse(const char *source, const Object *arguments, int index) {
    if (index < arguments->count && arguments->items[index]->count)
        fail("%s: holds a tensor that is a lazily negated view; save it after .resolve_neg()", source);
}

static Object tensor_rebuild(const char *source, const Object *arguments, bool typed) {
    const Object *storage = tuple_item(source, arguments, ARGUMENT_STORAGE, OBJECT_STORAGE),
                 *shape = tuple_item(source, arguments, ARGUMENT_SHAPE, OBJECT_TUPLE),
                 *strides = tuple_item(source, arguments, ARGUMENT_STRIDES, OBJECT_TUPLE),
                 *type = typed ? tuple_item(source, arguments, ARGUMENT_DTYPE, OBJECT_GLOBAL)
                               : storage->items[ID_CLASS];
    flags_refuse(source, arguments, ARGUMENT_DTYPE + typed);
    if (!type->global->stored_as || shape->count != strides->count)
        pickle_fail(source, "a tensor has no type, or strides that do not match its shape");
    if (shape->count > MAX_RANK)
        fail("%s: holds a tensor with more axes than the limit of %d", source, MAX_RANK);

    int bits;
    Tensor tensor = {.stored_as = type->global->stored_as, .rank = shape->count};
    tensor.dtype = dtype_parse(tensor.stored_as, &bits);
    for (int axis = 0; axis < tensor.rank; axis++)
        tensor.shape[axis] = tuple_extent(source, shape, axis);
    int64_t elements = tensor_make_contiguous(&tensor);
    int64_t first = tuple_extent(source, arguments, ARGUMENT_OFFSET), end = first + 1;
    for (int axis = 0; axis < tensor.rank && elements; axis++) {
        int64_t stride = tuple_extent(source, strides, axis), reach;
        if (elements < 0 || __builtin_mul_overflow(tensor.shape[axis] - 1, stride, &reach) ||
            reach > MAX_EXTENT)
            pickle_fail(source, "a tensor is too large");
        if (tensor.shape[axis] > 1)
            tensor.stride[axis] = stride;
        end += reach;
    }
    tensor.offset = (uint64_t)first * (bits / 8);
    PickledTensor *pickled = NEW(PickledTensor);
    *pickled =
        (PickledTensor){tensor, storage->items[ID_KEY]->string, elements ? (uint64_t)end * (bits / 8) : 0};
    return (Object){OBJECT_TENSOR, .tensor = pickled};
}

Object object_global(const char *source, const char *module, const char *name) {
    size_t length = strlen(module);
    for (const Global *global = globals; global < globals + LENGTH_OF(globals); global++)
        if (strncmp(global->name, module, length) == 0 && global->name[length] == '.' &&
            text_equals(global->name + length + 1, name))
            return (Object){OBJECT_GLOBAL, .global = global};
    fail("%s: its pickle names %.200s.%.200s, but only tensors and plain containers are accepted; nothing in "
         "it was run. Use a safetensors copy of the model",
         source, module, name);
}

Object object_call(const char *source, const Object *function, const Object *arguments) {
    Product product = function->kind == OBJECT_GLOBAL && arguments->kind == OBJECT_TUPLE
                          ? function->global->product
                          : MAKES_NOTHING;
    if (product == MAKES_WRAPPED_TENSOR) {
        product = tuple_item(source, arguments, WRAPPED_FUNCTION, OBJECT_GLOBAL)->global->product;
        arguments = tuple_item(source, arguments, WRAPPED_ARGUMENTS, OBJECT_TUPLE);
    }
    if (product == MAKES_TENSOR || product == MAKES_TYPED_TENSOR)
        return tensor_rebuild(source, arguments, product == MAKES_TYPED_TENSOR);
    if (product == MAKES_DICT && arguments->count == 0)
        return (Object){.kind = OBJECT_DICT};
    if (product == MAKES_FIRST_ARGUMENT && arguments->count > 0 &&
        (arguments->items[0]->kind == OBJECT_TENSOR || arguments->items[0]->kind == OBJECT_TUPLE))
        return *arguments->items[0];
    pickle_fail(source, "it makes a call that torch.save() never writes");
}

Object object_storage(const char *source, const Object *id) {
    tuple_item(source, id, ID_CLASS, OBJECT_GLOBAL);
    tuple_item(source, id, ID_KEY, OBJECT_STRING);
    tuple_extent(source, id, ID_FIELDS - 1);
    return (Object){OBJECT_STORAGE, .items = id->items};
}
