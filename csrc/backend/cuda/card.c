#include "backend/cuda/card.h"

#include <stdarg.h>
#include <stdio.h>

void card_note(Card *card, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    lock_acquire(&card->lock);
    vsnprintf(card->failure, sizeof card->failure, format, arguments);
    lock_release(&card->lock);
    va_end(arguments);
}

/* A lack of memory is often cured, and has an error of its own. */
static Status noted(Card *card, const char *name, Status status) {
    const char *error = NULL;
    if (!name || !status || status == STATUS_NOT_READY || status == STATUS_OUT_OF_MEMORY)
        return status;
    card->driver.error_name(status, &error);
    card_note(card, "the driver answered %s with %s (%u)", name, error ? error : "an unknown error",
              status);
    return status;
}

bool card_is_inherited(const Card *card) { return process_number() != card->process; }

bool card_enter(Card *card) {
    return !card_is_inherited(card) &&
           !noted(card, "push_context", card->driver.push_context(card->context));
}

Status card_leave(Card *card, const char *name, Status status) {
    Context context;
    noted(card, "pop_context", card->driver.pop_context(&context)); /* the work itself is done */
    return noted(card, name, status);
}

bool succeeded(Worker *worker, Status status) {
    if (status)
        team_fail(worker,
                  status == STATUS_OUT_OF_MEMORY ? FSVM_NO_DEVICE_MEMORY : FSVM_DEVICE_ERROR);
    return !status;
}

/* For the calls that need no context. It does nothing once one has failed. */
#define ASK(name, ...)                                                                             \
    (status = status ? status : noted(card, #name, card->driver.name(__VA_ARGS__)))

static Status describe(Card *card, int ordinal) {
    Status status = STATUS_SUCCESS;
    int major = 0, minor = 0;
    ASK(version, &card->facts.driver_version);
    ASK(get_device, &card->handle, ordinal);
    ASK(get_name, card->facts.name, sizeof card->facts.name - 1, card->handle);
    ASK(get_attribute, &major, ATTRIBUTE_MAJOR, card->handle);
    ASK(get_attribute, &minor, ATTRIBUTE_MINOR, card->handle);
    ASK(get_attribute, &card->float64_ratio, ATTRIBUTE_FLOAT64_RATIO, card->handle);
    card->facts.architecture = 10 * major + minor;
    return status;
}

fsvm_error card_open(Card *card, int ordinal) {
    *card = (Card){.process = process_number(), .lock = LOCK_INITIALIZER};
    if (!driver_load(&card->driver, card->failure, sizeof card->failure))
        return FSVM_NO_DRIVER;
    Status status = STATUS_SUCCESS;
    int count = 0;
    ASK(init, 0);
    ASK(count_devices, &count);
    if (status == STATUS_STUB_LIBRARY || status == STATUS_NO_DEVICE)
        return status == STATUS_NO_DEVICE ? FSVM_NO_DEVICE : FSVM_NO_DRIVER;
    if (!status && (ordinal < 0 || ordinal >= count)) {
        card_note(card, "the driver sees %d card%s", count, count == 1 ? "" : "s");
        return FSVM_NO_DEVICE;
    }
    status = status ? status : describe(card, ordinal);
    size_t free_bytes;
    if (!ASK(retain_context, &card->context, card->handle) &&
        (status = CALL(card, get_memory, &free_bytes, &card->facts.memory)))
        card->driver.release_context(card->handle);
    return !status                          ? FSVM_OK
           : status == STATUS_OUT_OF_MEMORY ? FSVM_NO_DEVICE_MEMORY
                                            : FSVM_DEVICE_ERROR;
}

void card_close(Card *card) {
    card->driver.release_context(card->handle);
    lock_destroy(&card->lock);
}
