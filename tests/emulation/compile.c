/* Compiles device code for the host, once for all the processes that share a folder. */
#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "parts.h"

#if defined(__x86_64__) && defined(__FMA__)
#define FUSING " -mfma"
#else
#define FUSING ""
#endif

/* A shell command, whose parameters are the path without its suffix, the prelude and more flags. */
static char COMMAND[] =
    "g++ -std=c++17 -O1 -g1 -pipe -ffp-contract=off -fno-math-errno -fno-exceptions" FUSING
    " -Wall -Wextra -Werror -Wno-unknown-pragmas -Wno-unused-function -Wno-maybe-uninitialized"
    " -shared -fPIC -fvisibility=hidden -nodefaultlibs -include \"$2\" $3 -x c++ \"$1.cu\" -lm -lc"
    " -o \"$1.$$\" && mv \"$1.$$\" \"$1.so\"";
/* The other checks take much time, and have little to find in device code. */
static char SANITIZERS[] =
    "-fsanitize=address,alignment,bounds,shift,signed-integer-overflow,integer-divide-by-zero"
    " -fno-sanitize-recover=all -fno-sanitize-address-use-after-scope"
    " --param=asan-use-after-return=0 -lubsan";

typedef struct Image {
    struct Image *next;
    char text[PATH_MAX + 20];
} Image;
static Image *images;

char *read_file(const char *path, size_t *bytes) {
    FILE *file = fopen(path, "rbe");
    struct stat status;
    if (!file || fstat(fileno(file), &status))
        perror(path), abort();
    char *contents = calloc(status.st_size + 1, 1);
    *bytes = fread(contents, 1, status.st_size, file);
    fclose(file);
    return contents;
}

/* FNV-1a */
static uint64_t hash_text(uint64_t hash, const char *text) {
    while (*text)
        hash = (hash ^ (unsigned char)*text++) * 0x100000001b3;
    return hash;
}

static uint64_t hash_file(uint64_t hash, const char *path) {
    size_t bytes;
    char *text = read_file(path, &bytes);
    hash = hash_text(hash, text);
    free(text);
    return hash;
}

/* The compiler gets no preloaded sanitizer, and no Ctrl-C that is meant for the test. */
static void run_compiler(char *stem, char *flags) {
    char *words[] = {"env", "-u", "LD_PRELOAD",      "sh",  "-c", COMMAND,
                     "sh",  stem, HERE "/prelude.h", flags, NULL};
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t child;
    if (!posix_spawnp(&child, words[0], NULL, &attributes, words, environ))
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    posix_spawnattr_destroy(&attributes);
    LOCKED;
    numbers.compilations++;
}

static const char *keep(int architecture, const char *path) {
    LOCKED;
    Image wanted = {.next = images};
    snprintf(wanted.text, sizeof wanted.text, "sm_%d %s", architecture, path);
    for (const Image *image = images; image; image = image->next)
        if (!strcmp(image->text, wanted.text))
            return image->text;
    images = memcpy(malloc(sizeof wanted), &wanted, sizeof wanted);
    return images->text;
}

fsvm_compilation emulation_compile(void *, const char *source, int architecture,
                                   const void **image) {
    char *flags = numbers.sanitized ? SANITIZERS : "";
    uint64_t hash = hash_text(hash_text(0xcbf29ce484222325, __VERSION__), COMMAND);
    hash = hash_file(hash_file(hash, HERE "/prelude.h"), HERE "/registers.h");
    hash = hash_text(hash_text(hash, flags), source);

    const char *folder = getenv("FASTSVM_EMULATION_CACHE") ?: FOLDER;
    char stem[PATH_MAX - 4], path[PATH_MAX];
    mkdir(folder, 0777);
    snprintf(stem, sizeof stem, "%s/%016llx", folder, (unsigned long long)hash);
    snprintf(path, sizeof path, "%s.cu", stem);
    FILE *file = fopen(path, "ae");
    if (!file)
        return perror(path), FSVM_NOT_COMPILED;
    TEMP_FAILURE_RETRY(flock(fileno(file), LOCK_EX));
    snprintf(path, sizeof path, "%s.so", stem);
    if (access(path, R_OK) && !ftruncate(fileno(file), 0) && fputs(source, file) >= 0 &&
        !fflush(file))
        run_compiler(stem, flags);
    flock(fileno(file), LOCK_UN); /* which closing would not do after a fork */
    fclose(file);
    if (access(path, R_OK))
        return FSVM_NOT_COMPILED;
    *image = keep(architecture, path);
    return FSVM_COMPILED;
}
