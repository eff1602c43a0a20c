/* Lines of LIBSVM's text format: some numbers, then index:value pairs. */
#include <stdlib.h>

#include "fastsvm.h"
#include "runtime/base.h"

enum { LONGEST_NUMBER = 400, EXACT_POWERS = 22, EXACT_DIGITS = 15, HUGE_EXPONENT = 100000 };

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\v' || c == '\f'; }
static bool ends_field(char c) { return is_blank(c) || c == '\n' || c == '#'; }

static bool is_hex_digit(char c) { return is_digit(c) || ((c | 32) >= 'a' && (c | 32) <= 'f'); }

static const char *past_blanks(const char *at) {
    while (is_blank(*at))
        at++;
    return at;
}

/* Stops growing once it is past `most`. NULL without a digit. */
static const char *read_whole(const char *at, int64_t most, int64_t *value) {
    if (!is_digit(*at))
        return NULL;
    for (*value = 0; is_digit(*at); at++)
        *value = *value > most ? *value : 10 * *value + (*at - '0');
    return at;
}

/* strtod gets the digits without their point, which depends on the locale. */
static double by_strtod(char *digits, int count, char marker, int64_t exponent) {
    char *end = digits + count;
    *end++ = marker, *end++ = exponent < 0 ? '-' : '+';
    for (int64_t unit = 100 * HUGE_EXPONENT; unit; unit /= 10)
        *end++ = (char)('0' + llabs(exponent) / unit % 10);
    *end = 0;
    return strtod(digits, NULL);
}

/* Correctly rounded. Few digits and a small power are both exact, and so need one operation
 * (Clinger, 1990). */
static double value_of(char *digits, int count, int64_t exponent) {
    static const double POWERS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (count <= EXACT_DIGITS && llabs(exponent) <= EXACT_POWERS) {
        int64_t whole = 0;
        for (int k = 0; k < count; k++)
            whole = 10 * whole + (digits[k] - '0');
        return exponent < 0 ? (double)whole / POWERS[-exponent] : (double)whole * POWERS[exponent];
    }
    return count ? by_strtod(digits, count, 'e', exponent) : 0;
}

/* A finite number that ends its field, or NULL. It is decimal, or hexadecimal as from C's %a. */
static const char *read_number(const char *at, double *value) {
    char digits[LONGEST_NUMBER + 16];
    const bool negative = *at == '-';
    at += negative || *at == '+';
    const bool hex = at[0] == '0' && (at[1] == 'x' || at[1] == 'X');
    int count = 0;
    if (hex)
        memcpy(digits, "0x0", 3), count = 3, at += 2;
    const char *first = at, *point = NULL;
    for (; at - first < LONGEST_NUMBER; at++)
        if (*at == '.' && !point)
            point = at;
        else if (!is_digit(*at) && !(hex && is_hex_digit(*at)))
            break;
        else if (count || *at != '0')
            digits[count++] = *at;
    if (at - first == (point != NULL))
        return NULL;
    int64_t exponent = point ? (point + 1 - at) * (hex ? 4 : 1) : 0, written;
    if (hex ? *at == 'p' || *at == 'P' : *at == 'e' || *at == 'E') {
        const bool down = *++at == '-';
        if (!(at = read_whole(at + (down || *at == '+'), HUGE_EXPONENT, &written)))
            return NULL;
        exponent += down ? -written : written;
    }
    *value = hex ? by_strtod(digits, count, 'p', exponent) : value_of(digits, count, exponent);
    *value = negative ? -*value : *value;
    return ends_field(*at) && isfinite(*value) ? at : NULL;
}

/* Moves `field` past the pair. */
static fsvm_fault read_pair(fsvm_table *table, int64_t *last, const char **field) {
    int64_t index;
    double value;
    const char *at = read_whole(*field + (**field == '+'), table->last_index, &index);
    if (!at || *(at = past_blanks(at)) != ':')
        return FSVM_NO_PAIR;
    if (index < table->first_index || index > table->last_index)
        return index > table->last_index ? FSVM_HIGH_INDEX : FSVM_LOW_INDEX;
    if (index <= *last)
        return index == *last ? FSVM_REPEATED_INDEX : FSVM_FALLING_INDEX;
    if (!(at = read_number(past_blanks(at + 1), &value)))
        return FSVM_NO_VALUE;
    table->columns[table->entries] = (int32_t)((*last = index) - table->first_index);
    table->values[table->entries++] = value;
    *field = at;
    return FSVM_NO_FAULT;
}

/* Moves `field` to the end of the line's data, or to the field that is at fault. */
static fsvm_fault read_line(fsvm_table *table, const char **field) {
    int64_t count = 0, last = -1, query;
    for (;; count++) {
        *field = past_blanks(*field);
        const char *next;
        fsvm_fault fault;
        if (ends_field(**field))
            break;
        if (count < table->leading) {
            if (!(next =
                      read_number(*field, &table->numbers[table->rows * table->leading + count])))
                return FSVM_NO_NUMBER;
            *field = next;
        } else if (count == table->leading && !strncmp(*field, "qid:", 4) &&
                   (next = read_whole(*field + 4, 0, &query)) && ends_field(*next)) {
            *field = next;
        } else if ((fault = read_pair(table, &last, field))) {
            return fault;
        }
    }
    if (count)
        table->ends[table->rows++] = table->entries;
    return count && count < table->leading ? FSVM_NO_NUMBER : FSVM_NO_FAULT;
}

fsvm_fault fsvm_read_table(const char *text, int64_t length, fsvm_table *table) {
    table->rows = table->entries = 0;
    for (const char *at = text; at < text + length; at++) {
        const fsvm_fault fault = read_line(table, &at);
        table->place = at - text;
        if (fault)
            return fault;
        at = memchr(at, '\n', (size_t)(length - table->place));
    }
    return FSVM_NO_FAULT;
}
