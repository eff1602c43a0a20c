# The declarations of csrc/fastsvm.h, where they are documented.
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t


cdef extern from "<stdbool.h>":
    ctypedef bint c_bool "bool"

cdef extern from "fastsvm.h" nogil:
    ctypedef enum fsvm_error:
        FSVM_OK
        FSVM_NO_MEMORY
        FSVM_INTERRUPTED
        FSVM_OVERFLOW
        FSVM_NOT_SYMMETRIC
        FSVM_BAD_DIAGONAL
        FSVM_CHANGED
        FSVM_UNSUPPORTED
        FSVM_NO_DRIVER
        FSVM_NO_DEVICE
        FSVM_NO_DEVICE_MEMORY
        FSVM_DEVICE_ERROR
        FSVM_DEVICE_FAULT

    const char *fsvm_isa_name(int isa)

    ctypedef struct fsvm_objects:
        void *objects
        const int32_t *rows
        int64_t count

    ctypedef struct fsvm_backend:
        pass

    ctypedef struct fsvm_event:
        double seconds, pieces, cycles

    ctypedef struct fsvm_trace:
        fsvm_event *events
        int64_t capacity, count

    ctypedef struct fsvm_call:
        int isa
        int threads
        int (*poll)(void *context, double share_done) noexcept nogil
        int (*compare)(void *, const fsvm_objects *, const fsvm_objects *, double *) noexcept nogil
        void *context
        const fsvm_backend *backend
        double *compiling
        fsvm_trace *trace

    ctypedef enum fsvm_compilation:
        FSVM_COMPILED
        FSVM_COMPILING
        FSVM_NOT_COMPILED

    ctypedef struct fsvm_cuda_settings:
        int ordinal
        bint pools
        fsvm_compilation (*compile)(void *, const char *, int, const void **) noexcept nogil
        void *context

    enum: FSVM_MESSAGE_BYTES

    ctypedef struct fsvm_card:
        char name[FSVM_MESSAGE_BYTES]
        int architecture, driver_version
        size_t memory

    fsvm_error fsvm_cuda_open(const fsvm_cuda_settings *, fsvm_backend **, fsvm_card *, char *)
    void fsvm_cuda_close(fsvm_backend *)
    bint fsvm_cuda_is_inherited(const fsvm_backend *)
    void fsvm_cuda_failure(fsvm_backend *, char *)

    ctypedef struct fsvm_matrix:
        int64_t height, width
        const double *values
        const void *starts
        const void *columns
        bint wide_indices
        void *objects
        const float *float32_values

    ctypedef struct fsvm_array:
        int64_t width, row_stride, column_stride
        const void *values
        bint is_float32

    fsvm_error fsvm_copy_rows(const fsvm_call *, const fsvm_array *, const int32_t *, int64_t, double *,
                              c_bool *)
    fsvm_error fsvm_variance(const fsvm_call *, const fsvm_matrix *, const double *, double *)
    fsvm_error fsvm_fingerprints(const fsvm_call *, const fsvm_matrix *, uint64_t *)
    fsvm_error fsvm_combine(const fsvm_call *, const fsvm_matrix *, const fsvm_matrix *,
                            const fsvm_matrix *, double *)

    ctypedef struct fsvm_lexicon:
        const double *letters
        int32_t length, bits
        int64_t *places

    fsvm_error fsvm_find_words(const fsvm_call *, const fsvm_lexicon *, const fsvm_matrix *, bint,
                               int64_t *)

    ctypedef struct fsvm_table:
        int64_t leading, first_index, last_index
        double *numbers
        int64_t *ends
        int32_t *columns
        double *values
        int64_t rows, entries, place

    int fsvm_read_table(const char *, int64_t, fsvm_table *)

    enum:
        FSVM_OPERATIONS
        FSVM_MOST_MISMATCHES
        FSVM_LONGEST_MISMATCH_WORD

    ctypedef struct fsvm_step:
        pass

    ctypedef struct fsvm_kernel:
        const fsvm_step *steps
        int32_t count, inputs
        bint indefinite

    fsvm_error fsvm_diagonal(const fsvm_call *, const fsvm_kernel *, const fsvm_matrix *, double *)

    ctypedef struct fsvm_selection:
        const int32_t *rows
        const int32_t *group_starts
        int32_t groups

    ctypedef struct fsvm_gram:
        pass

    fsvm_error fsvm_gram_create(const fsvm_call *, const fsvm_kernel *, const fsvm_matrix *,
                                const fsvm_selection *, size_t, fsvm_gram **)
    void fsvm_gram_destroy(fsvm_gram *)
    size_t fsvm_gram_cached_bytes(const fsvm_gram *)
    double fsvm_gram_computing_cycles(const fsvm_gram *)
    const double *fsvm_gram_diagonal(const fsvm_gram *)
    double fsvm_gram_diagonal_error(const fsvm_gram *)
    fsvm_error fsvm_gram_evaluate(const fsvm_call *, fsvm_gram *, const fsvm_matrix *, double, double *)
    fsvm_error fsvm_gram_near_cost(const fsvm_call *, fsvm_gram *, double, double *)
    fsvm_error fsvm_gram_multiply(const fsvm_call *, fsvm_gram *, const fsvm_matrix *, double, double *,
                                  int32_t, const double *, double *)
    fsvm_error fsvm_gram_multiply_part(const fsvm_call *, fsvm_gram *, const int32_t *, int32_t,
                                       const int32_t *, int32_t, double, int32_t, const double *, double *)

    const double FSVM_DISTANCE_ROUNDING

    ctypedef struct fsvm_neighbours:
        int32_t count
        const double *diagonal
        int32_t *rows
        double *values

    fsvm_error fsvm_find_neighbours(const fsvm_call *, fsvm_gram *, const fsvm_matrix *,
                                    const fsvm_neighbours *)

    ctypedef struct fsvm_medoids:
        int32_t count
        int32_t *rows
        const double *weights
        size_t most_bytes
        int64_t most_passes, passes
        bint converged

    fsvm_error fsvm_find_medoids(const fsvm_call *, fsvm_gram *, fsvm_medoids *)

    enum: FSVM_START_GRADIENT, FSVM_START_MULTIPLE

    ctypedef struct fsvm_rules:
        int32_t start, stop, bias, held_out_row
        double least_squared_distance

    ctypedef struct fsvm_problem:
        int32_t size, split
        const int32_t *rows
        const int8_t *y
        const double *p
        const double *upper
        double totals[2]
        double tol
        double *alpha
        double *gradient
        fsvm_rules rules

    enum: FSVM_STAGES

    ctypedef struct fsvm_effort:
        pass

    ctypedef struct fsvm_settings:
        double earliest_stop, latest_stop
        int64_t max_steps
        bint shrinking
        fsvm_effort *profile
        double *gap
        int64_t families, uses

    ctypedef struct fsvm_certificate:
        pass

    fsvm_error fsvm_solve(const fsvm_call *, fsvm_gram *, const fsvm_problem *, int64_t,
                          const fsvm_settings *, fsvm_certificate *)

    ctypedef struct fsvm_model:
        fsvm_gram *vectors
        int32_t classes
        const int32_t *rows
        const int32_t *class_starts
        const double *coefficients
        const double *intercepts
        double tol
        double norm

    ctypedef struct fsvm_decisions:
        double *values
        int32_t *votes
        double *margins

    ctypedef struct fsvm_queries:
        const fsvm_matrix *inputs
        const int32_t *rows
        int64_t count

    double fsvm_model_norm(const fsvm_model *)
    fsvm_error fsvm_predict(const fsvm_call *, const fsvm_model *, fsvm_queries, const fsvm_decisions *)

    ctypedef struct fsvm_weights:
        int32_t count
        const double *values
        const int64_t *starts
        const int64_t *columns
        const int32_t *planes
        const int32_t *directory
        int64_t buckets
        int32_t shift

    ctypedef struct fsvm_hyperplanes:
        fsvm_weights weights
        const double *intercepts
        int32_t classes
        const double *origin

    ctypedef struct fsvm_samples:
        int64_t count
        const int64_t *starts
        const double *values
        const double *weights
        const int8_t *y

    fsvm_error fsvm_fit_sigmoids(const fsvm_call *, const fsvm_samples *, double *)
    fsvm_error fsvm_couple(const fsvm_call *, int64_t, int64_t, const double *, double *)

    ctypedef struct fsvm_rows:
        int64_t height, width
        const void *values
        const void *starts
        const void *columns
        bint is_float32, wide_starts, wide_columns

    ctypedef struct fsvm_linear_task:
        fsvm_rows rows
        const int32_t *labels
        const double *targets
        const double *sample_weights
        int32_t count
        const int32_t *positives
        const double *costs
        bint squared, l1
        double epsilon, bias, tol
        int64_t max_steps
        double seconds
        double *weights

    fsvm_error fsvm_solve_linear(const fsvm_call *, const fsvm_linear_task *, fsvm_certificate *)

    fsvm_error fsvm_apply_hyperplanes(const fsvm_call *, const fsvm_hyperplanes *, const fsvm_rows *,
                                      bint, const fsvm_decisions *, double *squares)
