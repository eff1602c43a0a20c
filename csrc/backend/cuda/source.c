#include "backend/cuda/source.h"

#include <stdarg.h>
#include <stdio.h>

#include "backend/cpu/operand.h"

/* The files in device/, which the build turns into strings. */
extern const char TEXT_tasks[], TEXT_common[], TEXT_passes[], TEXT_steps[], TEXT_near[],
    TEXT_tiles[];

/* Longer programs are not unrolled. They compile far sooner, but their values leave the registers.
 */
enum { MOST_UNROLLED_STEPS = 10, MOST_UNROLLED_ARRAYS = 3 };

/* With no memory yet, it only counts. */
typedef struct {
    char *memory;
    size_t length, room;
} Text;

__attribute__((format(printf, 2, 3))) static void add(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text->length +=
        (size_t)vsnprintf(text->memory ? text->memory + text->length : NULL,
                          text->memory ? text->room - text->length : 0, format, arguments);
    va_end(arguments);
}

static const char *term_of(const PackedStep *part) {
    const bool differs = part->method == BY_DIFFERENCES;
    switch (part->step->operation) {
    case FSVM_MINIMUM:
        return "MINIMUM";
    case FSVM_MANHATTAN:
        return differs ? "ABSOLUTE" : "OVERLAP";
    case FSVM_CHI_SQUARED:
        return differs ? "CHI_SQUARED" : "HARMONIC";
    default:
        return differs                                   ? "SQUARE"
               : part->method == BY_COMPENSATED_PRODUCTS ? "EXACT_PRODUCT"
                                                         : "PRODUCT";
    }
}

static void add_step(Text *text, const Step *steps, const Precision *precision, int32_t index) {
    static const char *const FUNCTIONS[FSVM_OPERATIONS] = {[FSVM_RBF] = "RBF",
                                                           [FSVM_MATERN] = "MATERN",
                                                           [FSVM_POLYNOMIAL] = "POLYNOMIAL",
                                                           [FSVM_TANH] = "TANH",
                                                           [FSVM_EXP] = "EXP",
                                                           [FSVM_SUM] = "SUM",
                                                           [FSVM_TIMES] = "TIMES",
                                                           [FSVM_NORMALIZE] = "NORMALIZE",
                                                           [FSVM_TANIMOTO] = "TANIMOTO"};
    const fsvm_step *step = &steps[index].given;
    const PackedStep *part = &(PackedStep){method_of(&steps[index], precision), .step = step};
    const int out = steps[index].tile, u = step->first < 0 ? out : steps[step->first].tile;
    const int v = step->second < 0 ? u : steps[step->second].tile;
    if (!reads_input(step))
        add(text, " transform<%s, %lldll>(tile, %d, v[%d], v[%d], v[%d]);",
            FUNCTIONS[step->operation], (long long)step->degree, index, u, v, out);
    else if (part->method == BY_JOINING)
        add(text, " add_offsets(tile, %d, v[%d], v[%d]);", index, u, out);
    else if (part->method == BY_READING)
        add(text, " precomputed(tile, %d, v[%d]);", index, out);
    else if (has_rows(part) && precision->truncations)
        add(text, " dense_on_tensor_cores(tile, %d, v[%d]);", index, out);
    else if (has_rows(part))
        add(text, " %s<%s>(tile, %d, v[%d]);",
            steps[index].frame.layout == LAYOUT_DENSE ? "dense" : "sparse", term_of(part), index,
            out);
}

/* With no program, the passes. */
static void write_source(Text *text, const Program *program, const Precision *precision) {
    add(text, "%s\n%s\n", TEXT_tasks, TEXT_common);
    if (!program) {
        add(text, "%s", TEXT_passes);
        return;
    }
    const bool on_tensor_cores = precision->truncations;
    const bool unrolls =
        program->count <= MOST_UNROLLED_STEPS && program->tiles <= MOST_UNROLLED_ARRAYS;
    add(text, "typedef %s Real;\n", is_reduced(precision) ? "float" : "double");
    add(text, "typedef %s Stored;\n", on_tensor_cores ? "unsigned" : "Real");
    add(text, "#define TENSOR_CORES %d\n#define COMPENSATED %d\n", on_tensor_cores,
        precision->compensated);
    add(text, "#define VALUES_FOR %s\n", unrolls ? "UNROLLED_FOR" : "_Pragma(\"unroll 1\") for");
    add(text, "enum { ARRAYS = %d, RESULT = %d };\n#define PROGRAM", program->tiles,
        program->steps[program->count - 1].tile);
    for (int32_t i = 0; i < program->count; i++)
        add_step(text, program->steps, precision, i);
    add(text, "\n\n%s\n%s\n%s", TEXT_steps, TEXT_near, TEXT_tiles);
}

char *source_of(Worker *worker, const Program *program, const Precision *precision) {
    Text text = {0};
    write_source(&text, program, precision);
    text = (Text){team_allocate(worker, 1, text.length + 1), 0, text.length + 1};
    if (text.memory)
        write_source(&text, program, precision);
    return text.memory;
}
