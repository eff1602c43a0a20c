/* The conformance suite can fail: it names the fault in each of these back ends. */
#include "backend/gram.h"
#include "conformance/suite.h"
#include "loops.h"

static bool drop_last_term(Reader *reader, const Product *product) {
    Product fewer = *product;
    fewer.terms.count -= fewer.terms.count > 48;
    return CPU_BACKEND.multiply(reader, &fewer);
}

static bool never_compensate(Reader *reader, const Product *product) {
    Product plain = *product;
    plain.summation = SUM_PLAIN, plain.carries = NULL;
    return CPU_BACKEND.multiply(reader, &plain);
}

/* As if it added the terms in another order, which only moves the last bit. */
static bool follow_the_cache(Reader *reader, const Product *product) {
    const bool done = CPU_BACKEND.multiply(reader, product);
    if (fsvm_gram_cached_bytes(reader->gram) && product->rows.count && !product->queries)
        product->out[0] = nextafter(product->out[0], 0);
    return done;
}

static bool never_mirror(Reader *reader, const Block *block) {
    Block plain = *block;
    plain.form = block->form == BLOCK_SYMMETRIC ? BLOCK_VALUES : block->form;
    return CPU_BACKEND.block(reader, &plain);
}

static bool scan_first(Reader *reader, const Update *update, Scan *scan) {
    Update no_terms = *update;
    no_terms.terms.count = 0;
    return CPU_BACKEND.update(reader, &no_terms, scan) &&
           CPU_BACKEND.update(reader, update, &(Scan){0});
}

static int64_t stop_early(Reader *reader, const Subproblem *set, const SmoRun *run) {
    SmoRun shorter = *run;
    shorter.goal *= 2;
    return CPU_BACKEND.smo(reader, set, &shorter);
}

static void expect_broken(fsvm_backend backend, const Example *example, const char *rule) {
    const char *broken = try_backend(&backend, 0, example).broken;
    describe("a back end that breaks \"%s\"", rule);
    expect(broken && !strcmp(broken, rule), broken ? broken : "it passed");
}

/* The CPU's table, with another function for one entry. */
#define WITH(entry, function) (table = CPU_BACKEND, table.entry = function, table)

void check_planted_faults(void) {
    fsvm_backend table = LOOPS_BACKEND;
    Precision boastful[MOST_PRECISIONS];
    memcpy(boastful, table.precisions, (size_t)table.precision_count * sizeof *boastful);
    NumberType finer = *boastful->storage;
    finer.unit /= 16, boastful->storage = &finer, table.precisions = boastful;
    expect_broken(table, gaussian_example(), "a value is within its bound");
    expect_broken(WITH(multiply, drop_last_term), gaussian_example(),
                  "a product is within its bound");
    expect_broken(WITH(update, scan_first), gaussian_example(), "a scan lists the extremes");
    expect_broken(WITH(smo, stop_early), gaussian_example(), "steps go on to the goal");
    expect_broken(WITH(multiply, never_compensate), callers_example(FSVM_PRECOMPUTED, 0),
                  "a product is within its bound");
    expect_broken(WITH(block, never_mirror), callers_example(FSVM_PRECOMPUTED, 1e-7),
                  "a symmetric block is so to the bit");
    expect_broken(WITH(multiply, follow_the_cache), callers_example(FSVM_FUNCTION, 0),
                  "threads and cache change no bit");
}
