/* Each back end passes the conformance suite. */
#include "backend/cpu/costs.h"
#include "backend/gram.h"
#include "conformance/slack.h"
#include "faults.h"
#include "loops.h"

typedef struct {
    int runs[MOST_PRECISIONS], cached;
} Coverage;

static Coverage of_cpu, of_loops;

static void check_one(const char *name, const fsvm_backend *backend, int isa,
                      const Example *example, Coverage *coverage) {
    const Verdict verdict = try_backend(backend, isa, example);
    describe("%s, %s, %s, precision %d", name, example->name, verdict.setting, verdict.precision);
    expect(!verdict.broken, verdict.broken);
    for (int k = 0; k < backend->precision_count; k++)
        coverage->runs[k] += verdict.ran[k];
    coverage->cached += verdict.cached;
}

static void check_example(const Example *example) {
    for (int isa = 0; isa < isa_count; isa++)
        check_one(fsvm_isa_name(isa), &CPU_BACKEND, isa, example, &of_cpu);
    const bool is_slow = example->matrix.width >= WIDE_COLUMNS || example->count > 1000;
    if (thorough || example->cursory || !is_slow)
        check_one("loops", &LOOPS_BACKEND, 0, example, &of_loops);
}

/* Under --brief, all but the first example run only in float32 and float64. */
static void check_slack(void) {
    const int64_t held = resources_held();
    Precision precisions[MOST_PRECISIONS];
    fsvm_backend dear = CPU_BACKEND;
    for (int k = 0; k < dear.precision_count; k++)
        precisions[k] = CPU_BACKEND.precisions[k], precisions[k].cost *= 100;
    dear.precisions = precisions;
    int runs[MOST_PRECISIONS] = {0};
    for (const NarrowExample *example = NARROW_EXAMPLES; example->name; example++)
        for (int isa = 0; isa < isa_count; isa++) {
            const SlackVerdict found =
                try_slack(&dear, isa, example, brief && example > NARROW_EXAMPLES ? 0x6 : ~0u);
            expect_slack_kept(fsvm_isa_name(isa), example, found, true);
            for (int k = 0; k < dear.precision_count; k++)
                runs[k] += found.verdict.ran[k];
        }
    const NarrowExample *line = NARROW_EXAMPLES + 1;
    expect_slack_kept("loops", line, try_slack(&LOOPS_BACKEND, 0, line, 1u << 1), false);
    describe("all narrow examples");
    for (int k = 1; k < dear.precision_count; k++)
        expect(runs[k] > 0, "each precision runs, but perhaps integers");
    expect(resources_held() == held, "nothing leaks");
}

void check_backends(void) {
    check_slack();
    each_example(check_example);
    describe("all examples");
    expect(of_cpu.runs[1] > of_cpu.runs[2] / 2, "most programs run in float32");
    expect(of_cpu.runs[0] > 0 || STEP_COSTS.integer_column > STEP_COSTS.dense_column,
           "some run in integers, where those pay");
    expect(of_loops.runs[0] > 0 && of_cpu.cached > 0, "some run in bfloat16, and some are cached");
}
