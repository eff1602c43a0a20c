#include "kernel/program.h"

/* The step whose packed rows give this one's values, or -1 if they do not come from vectors. */
static int32_t source_of(const Program *program, int32_t index) {
    if (index < 0 || !reads_vectors(&program->steps[index].given))
        return -1;
    return program->steps[index].given.first < 0 ? index : program->steps[index].given.first;
}

/* A power of two that brings what a step's readers take near 1, within float32's range. */
static double scale_of(const Program *program, int32_t source) {
    double largest = 0;
    for (int32_t i = source + 1; i < program->count; i++) {
        const fsvm_step *step = &program->steps[i].given;
        if (reads_input(step) || (source_of(program, step->first) != source &&
                                  source_of(program, step->second) != source))
            continue;
        if (!has_factor(step))
            return 1;
        largest = max_real(largest, step->a);
    }
    const int power = is_quadratic(&program->steps[source].given) ? 2 : 1;
    return largest > 0 ? ldexp(1, (int)max_int(ilogb(largest) / power, -1000)) : 1;
}

static void choose_scales(Program *program) {
    for (int32_t i = 0; i < program->count; i++) {
        Step *step = &program->steps[i];
        const int32_t own = source_of(program, i), read = source_of(program, step->given.first);
        step->frame.scale = own == i  ? scale_of(program, i)
                            : own < 0 ? 1
                                      : program->steps[own].frame.scale;
        if (read < 0 || !has_factor(&step->given))
            continue;
        const Step *source = &program->steps[read];
        step->scaled.a /= source->frame.scale;
        step->scaled.a /= is_quadratic(&source->given) ? source->frame.scale : 1;
    }
}

/* Each step overwrites a tile that no later one reads, so that few are in the cache at once. */
static bool assign_tiles(Worker *worker, Program *program) {
    int32_t *holders = team_temporary(worker, program->count, sizeof *holders);
    for (int32_t i = 0; holders && i < program->count; i++) {
        int32_t tile = 0;
        while (tile < program->tiles && program->steps[holders[tile]].last_use > i)
            tile++;
        program->tiles += tile == program->tiles;
        program->steps[i].tile = tile;
        holders[tile] = i;
    }
    return !team_stopped(worker);
}

bool program_create(Worker *worker, const fsvm_kernel *kernel, Program *program) {
    *program = (Program){.steps = team_allocate(worker, kernel->count, sizeof(Step))};
    if (!program->steps)
        return false;
    for (; program->count < kernel->count; program->count++) {
        const fsvm_step step = kernel->steps[program->count];
        program->steps[program->count] = (Step){.given = step, .scaled = step};
        if (step.first >= 0)
            program->steps[step.first].last_use = program->count;
        if (step.second >= 0)
            program->steps[step.second].last_use = program->count;
    }
    choose_scales(program);
    return assign_tiles(worker, program);
}

static double cycles_of(const Step *step, const StepCosts *costs) {
    switch (step->given.operation) {
    case FSVM_MATERN:
        return costs->exponential + costs->root;
    case FSVM_RBF:
    case FSVM_TANH:
    case FSVM_EXP:
        return costs->exponential;
    default:
        return step->given.first < 0 ? step->frame.cycles : costs->pass;
    }
}

bool program_survey(Worker *worker, Program *program, const StepCosts *costs, Rows rows,
                    Extent *extents) {
    StepCosts used = *costs;
    /* These need plain rows: a linear kernel's meet w, and neighbours bound their own errors. */
    if (program_is(program, FSVM_PRODUCT) || program_is(program, FSVM_DISTANCE))
        used.integer_column = used.shares.dense = 0;
    for (int32_t i = 0; i < program->count; i++, extents += rows.count) {
        Step *step = &program->steps[i];
        const bool surveyed =
            !reads_input(&step->given) ||
            frame_survey(worker, &step->given, &used, &rows.inputs[step->given.input], rows.rows,
                         rows.count, &step->frame, extents);
        memory_attach(program->steps, step->frame.centre.columns);
        memory_attach(program->steps, step->frame.dictionary.columns);
        memory_attach(program->steps, step->frame.split.kinds);
        if (!surveyed)
            return false;
        program->cycles += cycles_of(step, costs);
    }
    program->cycles = max_real(program->cycles, costs->exponential); /* any tile is reduced too */
    return true;
}

bool program_uses_integers(const Program *program, const Precision *precision) {
    for (int32_t i = 0; i < program->count; i++)
        if (step_uses_integers(&program->steps[i], precision))
            return true;
    return false;
}

bool program_has(const Program *program, fsvm_operation operation) {
    for (int32_t i = 0; i < program->count; i++)
        if (program->steps[i].given.operation == (int32_t)operation)
            return true;
    return false;
}
